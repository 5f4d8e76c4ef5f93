"""The text and galleries of Compare and the Inspect pages, through AppTest."""

import re
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
import torch
from PIL import Image

from dabias_core import api
from dabias_core.experiments.views import load_run
from tests.helpers import make_blobs
from tests.ui.app_driver import get_component_data, get_text, get_widget, run_queued_jobs

TABLE = {"dataset": "table", "source": "train", "target": "prod"}
DIGITS = {"dataset": "rotated-digits", "source": "0", "target": "15"}
SMALL_CONVNET = {"epochs": 1, "source_images": 20, "channels": (4, 4, 4), "hidden": 8}


@pytest.fixture(autouse=True)
def shorten_decoder_training(monkeypatch):
    monkeypatch.setattr("dabias_core.methods.fitted_decoder.STEP_COUNT", 1)


@pytest.fixture
def table_runs(store):
    """Raw's and PCA's runs on a table whose target is unlabeled and far from the source."""
    rng = np.random.default_rng(0)
    api.add("table", {"train": make_blobs(rng, 120), "prod": make_blobs(rng, 120)[0] + 50})
    return [api.run("table", "train", "prod", method) for method in ("raw", "pca")]


def decode_tiles(app, alt_pattern):
    """Decode the gallery images whose alternative text matches `alt_pattern`."""
    markup = "".join(data["markup"] for data in get_component_data(app, "gallery"))
    payloads = re.findall(rf'base64,([^"]+)" alt="{alt_pattern}"', markup)
    return np.stack([Image.open(BytesIO(b64decode(payload))) for payload in payloads])


def get_figure_text(app):
    return "".join(data["figure_json"] for data in get_component_data(app, "chart"))


def test_an_unlabeled_target_has_no_ranking_and_export_needs_a_selection(table_runs, open_app):
    app = open_app("compare", **TABLE)
    text = get_text(app)
    assert "Target accuracy is unknown, because prod has no labels" in text
    assert re.search(r"predict the same class for \d+ of 120 target rows", text)
    assert "Source accuracy (%)" in get_figure_text(app)
    assert not re.search("estimate|highest|dabias export|image", text)
    get_widget(app.selectbox, "Export a model").select("PCA").run()
    assert f"dabias export {table_runs[1].id}" in get_text(app)


def test_fully_separable_embeddings_are_not_ranked(store, table_runs, open_app):
    app = run_queued_jobs(store, open_app("embeddings", **TABLE, **{"with": "pca"}))
    assert "No run mixes the domains: separability is 100%." in get_text(app)
    assert not re.search("image|estimate", get_text(app))
    assert "PCA trustworthiness" in get_figure_text(app)


@pytest.mark.parametrize(
    ("page_name", "expected"),
    [
        ("filters", "The test rows that activate the unit most"),
        ("jacobians", "with respect to the columns"),
        ("reconstructions", "RMS error on these target rows"),
    ],
)
def test_views_of_a_table_name_rows_and_columns(store, table_runs, open_app, page_name, expected):
    text = get_text(run_queued_jobs(store, open_app(page_name, **TABLE)))
    assert expected in text
    assert "The inputs of Raw and PCA are feature vectors" in text
    assert "pixel" not in text


def test_feature_maps_belong_to_the_images_above_them(store, open_app):
    run = api.run("rotated-digits", "0", "15", "convnet", settings=SMALL_CONVNET)
    app = open_app("filters", **DIGITS, runs=run.request.label, **{f"unit-{run.id[:8]}": "2"})
    assert "Unit 2" in get_text(run_queued_jobs(store, app))
    feature_maps = decode_tiles(app, "map in 15")
    images = decode_tiles(app, r"\d from 15")[-len(feature_maps) :]
    modules = load_run(store, run).model.encoder.modules()
    convolution = next(module for module in modules if isinstance(module, torch.nn.Conv2d))
    expected = convolution(torch.tensor(images[:, None] / 255).float())[:, 2].relu().numpy()
    np.testing.assert_allclose(
        feature_maps / feature_maps.max(), expected / expected.max(), atol=0.02
    )
