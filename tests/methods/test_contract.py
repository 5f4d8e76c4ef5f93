"""The checks that every method in the catalog must pass.

The ones that train run unmarked on one method per kind of encoder, and are `slow` for the others.
"""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from dabias_core.catalog.method_info import Family
from dabias_core.catalog.methods import METHODS
from dabias_core.errors import DabiasError
from dabias_core.experiments.models import (
    build_training_data,
    create_model,
    fit_request,
    load_input_tensor,
    load_model,
)
from dabias_core.inspection.jacobians import compute_mean_jacobian
from dabias_core.inspection.registry import (
    EmbeddingConfig,
    FiltersConfig,
    JacobiansConfig,
    ReconstructionsConfig,
)
from dabias_core.jobs import foreground, queue
from dabias_core.methods.training import Descent, run_stages
from dabias_core.nn.devices import CPU
from dabias_core.nn.seeding import use_seed
from dabias_core.store.files import read_arrays
from dabias_core.store.home import Store
from tests.helpers import make_short_request, train_run

REPRESENTATIVE_METHODS = ("dann-mmd", "mtae", "sca", "coral", "sa", "tsc", "drcn", "fixmatch")
GRADIENT_METHODS = [n for n, info in METHODS.items() if "epochs" in info.parameters.model_fields]


def mark_slow_unless_representative(names):
    return [
        pytest.param(name, marks=() if name in REPRESENTATIVE_METHODS else pytest.mark.slow)
        for name in names
    ]


@pytest.fixture(scope="module", params=mark_slow_unless_representative(METHODS))
def method(request):
    return request.param


@pytest.fixture(scope="module", autouse=True)
def shorten_shared_work():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dabias_core.experiments.metrics_callback.EVALUATION_FRACTIONS", (0, 0.5))
        patch.setattr("dabias_core.methods.fitted_decoder.STEP_COUNT", 50)
        yield


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("contract"))


def is_convolutional(method):
    return "channels" in METHODS[method].parameters.model_fields and method not in ("mlp", "sda")


def get_epoch_count(method):
    if METHODS[method].family == Family.SPARSE:
        return 60
    return 8 if is_convolutional(method) else 15


@pytest.fixture(scope="module")
def run(shared_store, small_digits, method):
    request = make_short_request(small_digits, method, epochs=get_epoch_count(method))
    return train_run(shared_store, small_digits, request)


def corrupt_withheld_data(dataset, method):
    """Change the target labels, the test images and, unless `method` adapts, the target images.

    For the target-supervised upper bound, the sources are withheld instead of the target.
    """
    is_target = dataset.get_domain_mask(["30"])
    labels, images = dataset.labels.copy(), dataset.images.copy()
    label_mask = dataset.test | (~is_target if METHODS[method].ceiling else is_target)
    labels[label_mask] = np.random.default_rng(0).permutation(labels[label_mask])
    image_mask = dataset.test if METHODS[method].uses_target else label_mask
    images[image_mask] = 255 - images[image_mask]
    return replace(dataset, labels=labels, images=images)


def test_every_kind_of_encoder_has_a_representative(small_digits):
    def get_layer_types(method):
        encoder = create_model(small_digits, make_short_request(small_digits, method)).encoder
        return {type(module) for module in encoder.modules() if not list(module.children())}

    covered_types = set().union(*map(get_layer_types, REPRESENTATIVE_METHODS))
    for name in METHODS:
        assert get_layer_types(name) <= covered_types, name


@pytest.mark.parametrize("method", METHODS)
def test_training_data_excludes_withheld_data(small_digits, method):
    request = make_short_request(small_digits, method)
    expected = build_training_data(small_digits, request, CPU)
    actual = build_training_data(corrupt_withheld_data(small_digits, method), request, CPU)
    torch.testing.assert_close(vars(actual), vars(expected), rtol=0, atol=0)


def test_accuracy_is_above_chance(run):
    assert run.result.source_accuracy > 0.4  # chance is 0.1
    assert run.result.target_accuracy > 0.3


def test_loaded_model_reproduces_the_stored_predictions(run, small_digits):
    indices, model = run.predictions["rows"], load_model(small_digits, run)
    x = load_input_tensor(small_digits, run.request.task, indices)
    predicted = model.map_by_domain(model, x, small_digits.get_domain_mask(["30"])[indices]).argmax(
        1
    )
    assert predicted.tolist() == run.predictions["predicted"].tolist()


def test_weights_depend_on_neither_callbacks_nor_withheld_data(run, small_digits, method):
    dataset = corrupt_withheld_data(small_digits, method)
    data = build_training_data(dataset, run.request, CPU, preload=False)
    model = fit_request(dataset, run.request, data)
    expected = load_model(small_digits, run).state_dict()
    torch.testing.assert_close(model.state_dict(), expected, rtol=0, atol=0)


def test_jacobian_matches_finite_differences(run, small_digits):
    encoder = load_model(small_digits, run).double().encoder
    with use_seed(0):
        x = torch.rand(1, 1, 16, 16).double()
    offsets = 1e-6 * torch.eye(256).double().view(-1, 1, 16, 16)
    expected = (encoder(x + offsets) - encoder(x - offsets)).T / 2e-6
    assert expected.abs().max() > 1e-4
    jacobian = compute_mean_jacobian(encoder, x).flatten(1)
    torch.testing.assert_close(jacobian, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ("view", "array_name"),
    [
        (EmbeddingConfig(projection="pca", replay=True), "points"),
        (FiltersConfig(), "filters"),
        (JacobiansConfig(), "directions"),
        (ReconstructionsConfig(), "outputs"),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_view_is_finite_and_not_constant(run, shared_store, view, array_name):
    queue.enqueue_view(shared_store, run, view)
    foreground.run_job(shared_store, queue.get_view_job_id(run, view))
    arrays = read_arrays(run.get_view_file(view))
    assert all(np.isfinite(array).all() for array in arrays.values() if array.dtype.kind == "f")
    assert arrays[array_name].astype(float).std() > 0


class ForbidMetaTensors(TorchFunctionMode):
    """With `meta` as the default device, this detects a tensor created without a device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        assert not any(t.is_meta for t in tensors), f"{function} got a default-device tensor"
        return function(*args, **(kwargs or {}))


def test_tensors_stay_on_the_device_of_the_data(small_digits, method):
    request = make_short_request(small_digits, method, epochs=0.5)
    model, data = (
        create_model(small_digits, request),
        build_training_data(small_digits, request, CPU),
    )
    with torch.device("meta"), ForbidMetaTensors():
        list(run_stages(model.stages(data)))
        assert model(data.x[:2]).device == CPU


class ForbidSynchronization(TorchFunctionMode):
    """Detects the operations that make the host wait for a GPU."""

    FUNCTION_NAMES = frozenset(
        {"item", "tolist", "numpy", "cpu", "nonzero", "unique", "bincount", "__bool__", "__float__"}
    )

    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert getattr(function, "__name__", "") not in self.FUNCTION_NAMES, function
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize("method", mark_slow_unless_representative(GRADIENT_METHODS))
def test_step_does_not_synchronize_with_the_device(small_digits, method):
    request = make_short_request(small_digits, method, epochs=1, batch_size=32)
    stages = create_model(small_digits, request).stages(
        build_training_data(small_digits, request, CPU)
    )
    for stage in (stage for stage in stages if isinstance(stage, Descent)):
        steps = stage.run()
        list(islice(steps, stage.steps - 1))
        with ForbidSynchronization():
            assert next(steps)


def test_thesis_settings_reduce_the_loss(shared_store, small_digits, method):
    sizes = {"hidden": (100, 100, 100)} if METHODS[method].family == Family.SPARSE else {}
    sizes |= {"channels": (8, 8, 8)} if is_convolutional(method) else {}
    request = make_short_request(small_digits, method, "thesis", epochs=2, **sizes)
    run = train_run(shared_store, small_digits, request)
    loss_names = {name for record in run.history.losses for name in record.losses}
    if not loss_names or method in ("tsc", "graph-sc"):  # solved exactly, or nearly
        assert run.result.source_accuracy > 0.4
        return
    name = "classification" if "classification" in loss_names else "reconstruction"
    losses = [record.losses[name] for record in run.history.losses if name in record.losses]
    assert np.mean(losses[len(losses) // 2 :]) < np.mean(losses[: len(losses) // 2])


def test_semi_supervised_training_on_feature_vectors(shared_store, small_vectors, method):
    if METHODS[method].needs_images or METHODS[method].ceiling:
        with pytest.raises(DabiasError, match=r"requires images|already trains on the target's"):
            make_short_request(small_vectors, method, target_labels=2)
        return
    request = make_short_request(
        small_vectors, method, epochs=get_epoch_count(method), target_labels=2
    )
    run = train_run(shared_store, small_vectors, request)
    assert "semi-supervised" in run.request.label
    assert run.result.target_accuracy > 0.3
    assert len(run.predictions["rows"]) == 900 - 20
