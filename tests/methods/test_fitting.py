"""Fitting on arrays and on batch sources, without a store."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dabias_core.errors import DabiasError
from dabias_core.methods.fitting import fit_method
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.batch_source import BatchSource, concatenate_inputs
from tests.helpers import make_blobs
from tests.synthetic_tasks import make_task

SETTINGS = {"channels": (4, 8, 8), "hidden": 16, "epochs": 1, "batch_size": 16}


def assert_equal(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@pytest.mark.parametrize("method", ["sca", "dann-mmd", "fixmatch", "auto"])
def test_fitting_on_arrays_creates_no_store(method, tmp_path, monkeypatch):
    monkeypatch.setenv("DABIAS_HOME", str(tmp_path / "store"))
    rng = np.random.default_rng(0)
    (x, y), (target, target_labels) = make_blobs(rng, 150), make_blobs(rng, 150, shift=0.5)
    data = TrainingData.from_arrays(x, y, target)
    model = fit_method(method, data, {"components": 3} if method == "sca" else {"epochs": 30})
    assert np.mean(model(data.target).argmax(1).numpy() == target_labels) > 0.9
    assert not (model.training or model.bounded or (tmp_path / "store").exists())


def test_seed_determines_the_weights_and_leaves_the_global_generator_unchanged():
    data, rng_state = make_task("images").data, torch.get_rng_state()
    first, second, third = (fit_method("ddc", data, SETTINGS, seed=seed) for seed in (1, 1, 2))
    assert_equal(first.state_dict(), second.state_dict())
    assert not torch.equal(first(data.x), third(data.x))
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_target_is_withheld_from_a_method_that_does_not_use_it():
    data = make_task("mean shift").data
    with_target = fit_method("kpca-dg", data, {"components": 3})
    without_target = fit_method("kpca-dg", replace(data, target=data.x[:0]), {"components": 3})
    assert_equal(with_target.state_dict(), without_target.state_dict())


def test_uint8_images_become_pixels_between_0_and_1():
    images = np.random.default_rng(0).integers(256, size=(6, 8, 8), dtype=np.uint8)
    data = TrainingData.from_arrays(images, [0, 1] * 3)
    assert_equal(data.x, torch.from_numpy(images)[:, None] / 255)
    assert fit_method("convnet", data, SETTINGS).bounded
    assert not fit_method("convnet", replace(data, x=data.x - 0.5), SETTINGS).bounded


def test_mtae_ignores_labeled_target_samples_at_any_position():
    data = make_task("images").data
    x = torch.cat([torch.full((4, 1, 8, 8), 9.0), data.x])
    y, domains = torch.cat([data.y[:4], data.y]), torch.cat([torch.full((4,), 2), data.domains])
    data = TrainingData.from_arrays(x, y, domains=domains)
    model = fit_method("mtae", data, {"epochs": 1, "hidden": 4}, source_count=2)
    (batch,) = next(model.create_view_batches(data))
    assert batch.max() <= 1


@pytest.mark.parametrize(
    "method",
    [
        *("convnet", "drcn", "drcn-st", "scae", "reversegrad", "ddc", "dan", "convnet-svm"),
        *("adabn", "deep-coral", "fixmatch", "mixup", "groupdro", "irm"),
    ],
)
def test_batch_source_gives_the_same_weights_and_is_read_in_batches(method, monkeypatch):
    monkeypatch.setattr("dabias_core.methods.erm.BATCH_NORM_BATCH_SIZE", 64)
    data, batch_sizes = make_task("images").data, []
    columns = {name: torch.cat([column] * 3) for name, column in vars(data).items()}

    def create_source(x):
        def load_rows(indices):
            batch_sizes.append(len(indices))
            return x[indices].numpy()

        return BatchSource(load_rows, tuple(x.shape))

    sources = {name: create_source(columns[name]) for name in ("x", "target")}
    settings = (
        SETTINGS | {"epochs": 0.2} | ({"pretraining_epochs": 0.1} if method == "scae" else {})
    )
    expected = fit_method(method, TrainingData(**columns), settings)
    actual = fit_method(method, TrainingData(**columns | sources), settings)
    assert_equal(actual.state_dict(), expected.state_dict())
    assert max(batch_sizes) <= 256 < len(columns["target"])


@pytest.mark.parametrize(("method", "settings"), [("fixmatch", SETTINGS), ("coral", {})])
def test_memory_mapped_arrays_give_the_same_model(tmp_path, method, settings):
    data = make_task("images").data
    for name in ("x", "target"):
        np.save(tmp_path / name, (255 * getattr(data, name)).byte().numpy())

    def load_data(mmap_mode):
        x, target = (np.load(tmp_path / f"{name}.npy", mmap_mode) for name in ("x", "target"))
        return TrainingData.from_arrays(x, data.y, target)

    mapped, loaded = load_data("r"), load_data(None)
    assert isinstance(mapped.x, BatchSource)
    actual, expected = fit_method(method, mapped, settings), fit_method(method, loaded, settings)
    is_target = np.arange(240) % 3 == 0
    assert_equal(
        actual.map_by_domain(actual, mapped.x, is_target),
        expected.map_by_domain(expected, loaded.x, is_target),
    )


def test_concatenated_source_keeps_the_order_of_the_indices():
    x, indices = torch.arange(7.0).view(7, 1, 1, 1), np.array([5, 0, 6, 2, 3, 3])
    source = concatenate_inputs(BatchSource(x.__getitem__, (3, 1, 1, 1)), x[3:])
    assert_equal(source[indices], x[indices])
    assert_equal(torch.cat(list(source.split(4))), x)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros(4)}, r"x is float64 of shape \(4,\)"),
        ({"x": [["a"]] * 4}, "x is <U1"),
        ({"x": np.zeros((0, 2))}, "at least 2 samples"),
        ({"x": np.full((4, 2), np.nan)}, "x contains NaN"),
        ({"y": [0, 1, 0]}, r"y is int64 of shape \(3,\); give integers of shape \(4,\)"),
        ({"y": [0.5, 1, 0, 1]}, "y is float64"),
        ({"y": [0, 1, 0, -1]}, "y contains -1"),
        ({"target": np.zeros((4, 3))}, r"target has samples of shape \(1, 1, 3\)"),
    ],
)
def test_invalid_arrays_are_refused(arrays, message):
    with pytest.raises(DabiasError, match=message):
        TrainingData.from_arrays(**{"x": np.zeros((4, 2)), "y": [0, 1, 0, 1]} | arrays)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("dann-mmd", {}, "method='dann-mmd' needs unlabeled target samples"),
        ("mtae", {}, "at least 2 sources, but source_count=1"),
        ("sdbn", {}, "method='sdbn' needs images"),
        ("nn", {"class_count": 2}, "y contains 2, but class_count=2"),
        ("nn", {"parameters": {"epochs": -1}}, "epochs=-1 is invalid for method='nn'"),
        ("nn", {"parameters": {"epoch": 1}}, "epoch=1 is invalid"),
        (
            "nn",
            {"parameters": {"epochs": 200, "learning_rate": 10, "weight_decay": 1}},
            r"diverged: loss 'classification' is nan .* \(learning_rate=10\)",
        ),
    ],
)
def test_invalid_fit_is_refused(method, arguments, message):
    data = TrainingData.from_arrays(*make_blobs(np.random.default_rng(0), 30))
    with pytest.raises(DabiasError, match=message):
        fit_method(method, data, **arguments)
