"""Views of trained runs."""

from base64 import b64encode

import numpy as np

from dabias_core import api
from dabias_core.experiments.views import compute_view
from dabias_core.inspection.registry import EmbeddingConfig, JacobiansConfig, ProbeConfig
from tests.helpers import make_blobs, make_short_request, train_run


def test_a_probe_transforms_its_image_and_finds_it_among_the_neighbors(
    store, small_digits, monkeypatch
):
    monkeypatch.setattr("dabias_core.methods.fitted_decoder.STEP_COUNT", 1)
    run = train_run(store, small_digits, make_short_request(small_digits, "raw"))
    index = small_digits.get_split_indices(["0"], test=False)[5]

    def compute_probe(**settings):
        return compute_view(store, run, ProbeConfig(**settings))

    original = compute_probe(row=index)
    assert original.neighbor_indices[0] == index
    assert original.class_ranking[0] == small_digits.labels[index]
    rotated = compute_probe(row=index, degrees=90)
    np.testing.assert_array_equal(rotated.input_image[0], np.rot90(small_digits.images[index, 0]))
    assert compute_probe(row=index, size=0.5).input_image.sum() < 0.4 * original.input_image.sum()
    upload = b64encode((255 - small_digits.images[index]).repeat(3, 0).tobytes()).decode()
    assert compute_probe(upload=upload, inverted=True).neighbor_indices[0] == index


def test_an_embedding_uses_each_domains_mapping(store):
    """The shift is so large that the other domain's mapping gives chance accuracy."""
    rng = np.random.default_rng(0)
    api.add("shifted", {"a": make_blobs(rng, 300), "b": make_blobs(rng, 300, shift=30)})
    run = api.run("shifted", "a", "b", "coral")
    embedding = compute_view(store, run, EmbeddingConfig(projection="pca", points=100))
    assert np.mean(embedding.predictions[0] == api.load("shifted").labels[embedding.indices]) > 0.9


def test_source_probes_and_jacobians_of_adabn_equal_its_baselines(store, small_digits, monkeypatch):
    monkeypatch.setattr("dabias_core.methods.fitted_decoder.STEP_COUNT", 1)
    monkeypatch.setattr("dabias_core.inspection.jacobians.EXAMPLES_PER_DOMAIN", 1)
    settings = {"epochs": 1, "channels": (4, 4, 4), "hidden": 8}
    runs = [
        train_run(store, small_digits, make_short_request(small_digits, method, **settings))
        for method in ("adabn", "convnet-bn")
    ]
    config = ProbeConfig(row=int(small_digits.get_split_indices(["0"], test=True)[0]))
    adapted, baseline = (compute_view(store, run, config) for run in runs)
    assert adapted.class_ranking.tolist() == baseline.class_ranking.tolist()
    assert adapted.neighbor_indices.tolist() == baseline.neighbor_indices.tolist()

    adapted, baseline = (
        compute_view(store, run, JacobiansConfig()).singular_values for run in runs
    )
    np.testing.assert_allclose(adapted[:2], baseline[:2], atol=1e-5)
    assert not np.allclose(adapted[2], baseline[2], atol=1e-2)
