"""An ablated method equals its baseline, and an ineffective MMD term is reported."""

from dataclasses import replace

import pytest
import torch

from dabias_core.catalog.methods import METHODS
from dabias_core.methods.fitting import import_method_class
from tests.synthetic_tasks import fit_model, make_parameters, make_task

# Without dropout, and with one batch per epoch, the order of random draws does not matter.
NETWORK = {"hidden": 16, "epochs": 30, "dropout": 0, "batch_size": 240}


@pytest.mark.parametrize(
    ("method", "ablation"),
    [
        ("deep-coral", NETWORK | {"coral_weight": 0}),
        ("fixmatch", NETWORK | {"threshold": 1}),
        ("tsc", {"mmd_weight": 0, "atoms": 8, "iterations": 3}),
        ("undo-bias", {"bias_penalty": 1e3}),
        ("lre-svm", {"coupling": 1e-9}),
        ("meda", {"mmd_weight": 0, "graph_weight": 0, "geodesic": False}),
    ],
)
def test_an_ablated_method_has_its_baselines_logits(method, ablation, monkeypatch):
    monkeypatch.setattr("dabias_core.nn.precision._has_bfloat16", lambda _: False)
    data = make_task("mean shift").data
    if method == "meda":  # its preprocessing pools both domains
        data = replace(data, target=data.x)
    ablated = fit_model(method, data, ablation)
    baseline = fit_model(METHODS[method].baseline, data, ablation)
    torch.testing.assert_close(ablated(data.target), baseline(data.target), atol=0.05, rtol=0)


@pytest.mark.parametrize("method", [name for name, info in METHODS.items() if info.baseline])
def test_a_method_and_its_baseline_have_the_same_network_and_classifier(method):
    data = make_task("images").data

    def describe_architecture(name):
        model = import_method_class(METHODS[name])(make_parameters(name, data, {}), (1, 8, 8), 3, 2)
        return [weight.shape for weight in model.encoder.parameters()], type(model.classifier)

    layers, classifier = describe_architecture(method)
    baseline_layers, baseline_classifier = describe_architecture(METHODS[method].baseline)
    assert layers == baseline_layers
    assert classifier is baseline_classifier or method == "centroids"  # it replaces the classifier


def test_convnet_sa_without_alignment_predicts_as_its_baseline():
    data = make_task("mean shift").data
    data, settings = replace(data, target=data.x), NETWORK | {"components": 16}
    names = ("convnet-sa", METHODS["convnet-sa"].baseline)
    aligned, baseline = (fit_model(name, data, settings)(data.x) for name in names)
    torch.testing.assert_close(aligned, baseline, atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("method", "weak_settings"), [("tca", {"penalty": 100}), ("usca", {"delta": 1})]
)
def test_an_ineffective_mmd_term_is_reported_with_its_cause(method, weak_settings):
    data, ((name, value),) = make_task("mean shift").data, weak_settings.items()
    assert fit_model(method, data, {}).explanation == ""
    assert f"{name} from {value}." in fit_model(method, data, weak_settings).explanation
    x, target = ((inputs - inputs.mean(0)) / inputs.std(0) for inputs in (data.x, data.target))
    standardized = replace(data, x=x, target=target, domains=0 * data.domains)
    assert (
        "almost nothing to remove" in fit_model(method, standardized, {"components": 8}).explanation
    )
