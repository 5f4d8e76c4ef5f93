"""`api.model` takes the data as it was imported, and predicts what its run did."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from dabias_core import api
from dabias_core.errors import DabiasError
from tests.helpers import SHAPES, draw_shape_photo, make_blobs

COLUMNS = ["Speed", "time", "heat", "load"]  # not in sorted order
SETTINGS = {"convnet-bn": {"epochs": 20}}
SCALES, OFFSETS = np.array([50, 2, 0.01, 1]), np.array([300, 1.7e9, -5, 0])


@pytest.fixture
def tables(store):
    rng = np.random.default_rng(0)
    samples = {name: make_blobs(rng, 120) for name in ("train", "prod")}
    tables = {
        name: pd.DataFrame(x[:, :4] * SCALES + OFFSETS, columns=COLUMNS).assign(label=y)
        for name, (x, y) in samples.items()
    }
    api.add("sensors", tables)
    return tables


def get_target_predictions(run, source_count):
    """Return the test samples' indices within the target, and their stored predictions."""
    indices, predicted = run.predictions["rows"], run.predictions["predicted"]
    is_target = indices >= source_count
    return indices[is_target] - source_count, predicted[is_target]


@pytest.mark.parametrize("method", ["logistic", "sca", "convnet-bn"])
def test_table_pipeline_accepts_raw_rows_in_every_form(tables, method):
    run = api.run("sensors", "train", "prod", method, settings=SETTINGS.get(method))
    rows, expected = get_target_predictions(run, 120)
    table, model = tables["prod"].iloc[rows], deepcopy(api.model(run))
    assert np.mean(expected == table["label"]) > 0.9
    for inputs in (
        table[COLUMNS].to_numpy(),
        torch.tensor(table[COLUMNS].to_numpy()),
        table[["label", *reversed(COLUMNS)]],
        torch.from_numpy(api.load("sensors").inputs(run.request.task, rows + 120)),
    ):
        assert model(inputs).argmax(1).tolist() == expected.tolist()
    with pytest.raises(DabiasError, match=r"shape \(30, 3\).*speed, time, heat, load"):
        model(np.zeros((30, 3)))
    with pytest.raises(DabiasError, match="column 'heat'"):
        model(table.drop(columns="heat"))


def test_table_decoder_reconstructs_raw_values(tables):
    model = api.model(api.run("sensors", "train", "prod", "ae", settings={"hidden": 32}))
    inputs = tables["prod"][COLUMNS].to_numpy()
    reconstructions = model.decoder(model.encoder(inputs)).flatten(1).numpy()
    assert (np.abs(reconstructions - inputs).mean(0) < 0.5 * inputs.std(0)).all()


def test_pipeline_behaves_as_a_torch_module_with_the_stored_keys(tables):
    run = api.run("sensors", "train", "prod", "nn", settings={"epochs": 1})
    model, inputs = api.model(run), tables["prod"][COLUMNS].to_numpy()
    stored_state, logits = load_file(run.weights_file), model(inputs)
    torch.testing.assert_close(dict(model.state_dict()), stored_state, rtol=0, atol=0)
    assert torch.equal(model.method(model.preprocessing(inputs)), logits)

    model.encoder[1].weight.zero_()
    assert not torch.equal(model(inputs), logits)
    model.load_state_dict(stored_state)
    features = []
    model.encoder.register_forward_hook(lambda _module, _inputs, output: features.append(output))
    assert torch.equal(model.to("cpu").float()(inputs), logits)
    assert torch.equal(model.classifier(*features), logits)
    assert model.decoder is None


def test_photo_pipeline_accepts_the_imported_uint8_images(store):
    labels = np.arange(48) % 3
    images = {
        name: np.stack(
            [draw_shape_photo([*SHAPES][y], first + index) for index, y in enumerate(labels)]
        )
        for name, first in (("train", 0), ("prod", 100))
    }
    api.add("shapes", {name: (x, labels) for name, x in images.items()}, encoder="pixels")
    run = api.run("shapes", "train", "prod", "logistic")
    (rows, expected), model = get_target_predictions(run, 48), api.model(run)
    assert len(set(expected)) == 3
    for inputs in (images["prod"][rows], api.load("shapes").images[rows + 48]):
        assert model(inputs).argmax(1).tolist() == expected.tolist()
    with pytest.raises(DabiasError, match=r"floats of shape \(n, 3, 32, 32\)"):
        model(torch.rand(2, 32, 32, 3))
