"""Source samples go through the sources' mapping, and target samples through the target's."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA

from dabias_core import api
from dabias_core.methods import base
from tests.helpers import make_blobs
from tests.synthetic_tasks import fit_model, make_task

SETTINGS = {"channels": (4, 8, 8), "hidden": 16, "epochs": 4, "components": 4}


@pytest.mark.parametrize(
    ("method", "baseline", "task_name"),
    [("adabn", "convnet-bn", "images"), ("label-shift", "logistic", "label shift")],
)
def test_source_mapping_equals_the_source_only_baseline(method, baseline, task_name):
    data = make_task(task_name).data
    model, baseline_model = (fit_model(name, data, SETTINGS) for name in (method, baseline))
    target_logits = model(data.x)
    torch.testing.assert_close(model.map_by_domain(model, data.x, False), baseline_model(data.x))
    assert not torch.allclose(target_logits, baseline_model(data.x), atol=0.1)
    assert torch.equal(model(data.x), target_logits)


@pytest.mark.parametrize("method", ["coral", "sa"])
def test_source_features_are_those_that_the_classifier_was_fitted_on(method):
    data = make_task("mean shift").data
    model = fit_model(method, data, SETTINGS)
    features = model.map_by_domain(model.encoder, data.x, is_target=False)
    torch.testing.assert_close(features, model.classifier.features, atol=1e-4, rtol=0)


def test_convnet_sa_classifies_the_source_in_its_own_subspace():
    data = make_task("mean shift").data
    model = fit_model("convnet-sa", data, SETTINGS)
    source, target = (model.encoder(x).double().numpy() for x in (data.x, data.target))
    source_pca, target_pca = PCA(4).fit(source), PCA(4).fit(target)
    aligned = source_pca.inverse_transform(source_pca.transform(source)) - source_pca.mean_
    expected = model.classifier(torch.from_numpy(aligned + target_pca.mean_).float())
    logits = model.map_by_domain(model, data.x, is_target=False)
    torch.testing.assert_close(logits, expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("method", ["adabn", "deep-coral", "fixmatch", "auto"])
def test_each_domain_is_normalized_by_its_own_statistics(method):
    data = make_task("images").data
    model = fit_model(method, data, SETTINGS | {"epochs": 10})
    is_target = torch.randperm(360, generator=torch.Generator().manual_seed(0)) < 120
    x = torch.empty(360, 1, 8, 8)
    x[is_target], x[~is_target] = data.target, data.x
    normalization = model.encoder[0][2]
    outputs = model.map_by_domain(model.encoder[0][:3], x, is_target)
    for mask in (is_target, ~is_target):
        torch.testing.assert_close(outputs[mask].mean((0, 2, 3)), normalization.bias)


def test_state_dict_without_source_tensors_has_one_mapping():
    data = make_task("mean shift").data
    fitted = fit_model("coral", data, {})
    state, model = fitted.state_dict(), type(fitted)(fitted.p, fitted.shape, 3, 2)
    model.load_weights({k: v for k, v in state.items() if not k.startswith("source_state")})
    assert torch.equal(model.map_by_domain(model.encoder, data.x, False), data.x.flatten(1))


def test_results_and_exports_use_each_domains_mapping(store, tmp_path):
    """The target is the source moved so far that the other domain's mapping has chance accuracy."""
    rng = np.random.default_rng(0)
    source_x, source_y = make_blobs(rng, 300)
    api.add("far", {"a": (source_x, source_y), "b": make_blobs(rng, 300, shift=30)})
    run = api.run("far", "a", "b", "coral", settings={"validation": 0.2})
    result, evaluation = run.result, run.history.checkpoints[-1]
    assert min(result.source_accuracy, result.target_accuracy, evaluation.source_accuracy) > 0.9
    assert result.validation["source"] > 0.9
    assert evaluation.domain_separability < 0.7

    pipeline = api.model(run)
    source = torch.from_numpy(source_x)
    predicted = pipeline.map_by_domain(pipeline, source, is_target=False).argmax(1)
    assert np.mean(predicted.numpy() == source_y) > 0.9

    api.export(run, tmp_path / "export")
    table = pd.read_csv(tmp_path / "export" / "predictions.csv")
    assert (table["label"] == table["predicted"]).groupby(table["domain"]).mean().min() > 0.9


def test_channels_last_is_dropped_on_devices_where_it_is_faulty(monkeypatch):
    model = fit_model("convnet-bn", make_task("images").data, SETTINGS | {"epochs": 1})
    assert not model.to("cpu").encoder[1][0].weight.is_contiguous()
    monkeypatch.setattr(base, "CONTIGUOUS_DEVICE_TYPES", ("cpu",))
    assert all(weight.is_contiguous() for weight in model.to("cpu").parameters())
