"""Each modern method against its equation, or on the kind of shift that it targets."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import sqrtm
from torch.nn import functional as F

from dabias_core import api
from dabias_core.catalog import modern_parameters as parameters
from dabias_core.catalog.methods import METHODS
from dabias_core.experiments.models import build_training_data, create_model, load_model
from dabias_core.experiments.requests import make_baseline_request, make_request
from dabias_core.methods.model_selection import (
    compute_neighbor_kappa,
    select_ensemble,
    select_network,
)
from dabias_core.methods.reweighting import estimate_prior_ratios
from dabias_core.nn.devices import CPU
from dabias_core.nn.graph import build_knn_edges
from dabias_core.nn.mmd import build_mmd_coefficients
from tests.helpers import (
    compute_reference_kernel,
    make_blobs,
    make_short_request,
    train_run,
)
from tests.synthetic_tasks import fit_on_rows


def test_coral_gives_the_source_the_targets_mean_and_covariance(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    x = x * np.where(domains[:, None] == 2, np.arange(1, 7), 1)
    model = fit_on_rows("coral", x, y[:50], domains, parameters.CORAL(ridge=1e-9))
    source, target = np.cov(x[:50].T, bias=True), np.cov(x[50:].T, bias=True)
    expected = (x[:50] - x[:50].mean(0)) @ np.linalg.inv(sqrtm(source)) @ sqrtm(target)
    np.testing.assert_allclose(model.classifier.features, expected + x[50:].mean(0), atol=1e-5)


def test_meda_equals_its_dense_solution(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    p = parameters.MEDA(components=3, conditional=0.6, iterations=10)
    model, is_labeled = fit_on_rows("meda", x, y[:50], domains, p), np.arange(75) < 50
    z, scores = model.encoder[:-1](torch.tensor(x)), model(torch.tensor(x))
    i, j = build_knn_edges(z, p.neighbours)
    graph = np.zeros((75, 75))
    graph[i, j] = graph[j, i] = (z[i] * z[j]).sum(1).clamp_min(1e-6)
    laplacian = np.eye(75) - graph / np.sqrt(np.outer(graph.sum(0), graph.sum(0)))
    e = build_mmd_coefficients(torch.tensor(y[:50]), scores[50:].argmax(1), 4).double().numpy()
    mmd = 0.4 * 4 * e[:, :1] @ e[:, :1].T + 0.6 * e[:, 1:] @ e[:, 1:].T
    gram = compute_reference_kernel(z, z, float(model.encoder[-1].width))
    system = (np.diag(is_labeled) + 10 * mmd / np.linalg.norm(mmd) + laplacian) @ gram
    beta = np.linalg.solve(system + 0.1 * np.eye(75), np.eye(4)[y] * is_labeled[:, None])
    np.testing.assert_allclose(scores, gram @ beta, atol=1e-4)


def test_em_recovers_the_target_class_priors():
    x, _ = make_blobs(np.random.default_rng(0), 5000, (7, 2, 1), 0, 2)
    bayes_logits = torch.tensor(x[:, :3])
    ratios = estimate_prior_ratios(bayes_logits, torch.full((3,), 1 / 3))
    np.testing.assert_allclose(ratios / 3, [0.7, 0.2, 0.1], atol=0.02)


def test_irm_penalty_averages_gradient_products_of_distinct_samples(small_digits):
    model = create_model(small_digits, make_short_request(small_digits, "irm", penalty=1))
    logits, y, domains = torch.randn(7, 10), torch.arange(7), torch.tensor([0, 0, 0, 1, 1, 1, 1])
    gradients = torch.func.jacrev(lambda w: model.compute_sample_losses(w * logits, y))(
        torch.tensor(1.0)
    )
    is_pair = (domains[:, None] == domains) & ~torch.eye(7, dtype=bool)
    expected = [gradients.outer(gradients)[is_pair & (domains == d)].mean() for d in (0, 1)]
    actual = model.compute_risk(logits, y, F.one_hot(domains, 3).float(), 1)["invariance"]
    torch.testing.assert_close(actual, sum(expected) / 2)


@pytest.mark.slow
def test_groupdro_upweights_the_source_with_label_noise(store, small_digits):
    labels = np.where(
        small_digits.get_domain_mask(["15"]), np.roll(small_digits.labels, 1), small_digits.labels
    )
    dataset = replace(small_digits, fingerprint="noisy", labels=labels)
    run = train_run(store, dataset, make_short_request(dataset, "groupdro"))
    clean_log_weight, noisy_log_weight, _ = load_model(dataset, run).log_weights
    assert noisy_log_weight > clean_log_weight + 0.1


@pytest.mark.slow
def test_adabn_differs_from_its_baseline_only_in_the_running_statistics(store, small_digits):
    baseline, adapted = (
        load_model(
            small_digits,
            train_run(store, small_digits, make_short_request(small_digits, name, epochs=1)),
        )
        for name in ("convnet-bn", "adabn")
    )
    torch.testing.assert_close(list(baseline.parameters()), list(adapted.parameters()))
    target = build_training_data(
        small_digits, make_short_request(small_digits, "adabn"), CPU
    ).target
    block = adapted.encoder[0]
    torch.testing.assert_close(block[2].running_mean, block[:2](target).mean((0, 2, 3)))


@pytest.mark.parametrize("effort", ["quick", "standard", "thesis"])
def test_a_network_inherits_its_baselines_hyperparameters(small_digits, effort):
    for name in (name for name, info in METHODS.items() if "tone" in info.parameters.model_fields):
        request = make_request(
            small_digits, small_digits.make_task(["0", "15"], "30"), name, effort
        )
        assert request.parameters["rotation"] == request.parameters["skew"] == 0
        if baseline := make_baseline_request(small_digits, request):
            assert baseline.parameters.items() <= request.parameters.items()


def run_auto_and_baseline(target_priors=(1, 1, 1), shift=0.0, std=1.0):
    """Return the results of both methods on Gaussian blobs."""
    rng = np.random.default_rng(0)
    source = make_blobs(rng, 800, (1, 1, 1), 0, std)
    api.add("blobs", {"a": source, "b": make_blobs(rng, 1200, target_priors, shift, std)})
    return (api.run("blobs", "a", "b", name).result for name in ("auto", "unadapted"))


def test_auto_selects_alignment_under_a_mean_shift(store):
    auto, baseline = run_auto_and_baseline(shift=2.5)
    assert auto.target_accuracy > baseline.target_accuracy + 0.05
    assert auto.explanation.startswith("Selected an ensemble")


def test_auto_keeps_the_source_only_model_without_shift(store):
    auto, baseline = run_auto_and_baseline(std=2)
    assert auto.target_accuracy == baseline.target_accuracy
    assert auto.explanation.startswith("Kept the source-only model, because an MMD test")


def test_auto_selects_only_the_prior_correction_under_label_shift(store):
    auto, baseline = run_auto_and_baseline(target_priors=(16, 3, 1), std=2.5)
    assert auto.target_accuracy > baseline.target_accuracy + 0.05
    assert auto.explanation.startswith("Selected label-shift correction")


@pytest.mark.slow
def test_auto_keeps_the_source_only_network_when_the_target_lacks_most_classes(store, small_digits):
    mask = ~small_digits.get_domain_mask(["30"]) | (small_digits.labels < 3)
    dataset = replace(
        small_digits,
        fingerprint="partial",
        training=small_digits.training & mask,
        test=small_digits.test & mask,
    )
    auto, baseline = (
        train_run(store, dataset, make_short_request(dataset, name))
        for name in ("auto", "unadapted")
    )
    assert auto.result.explanation.startswith("Kept the source-only model")
    assert (auto.predictions["predicted"] == baseline.predictions["predicted"]).all()


def test_neighbor_kappa_is_zero_for_constant_predictions():
    edges = torch.tensor([[0, 2], [1, 3]])
    assert compute_neighbor_kappa(torch.tensor([0, 0, 1, 1]), edges) == 1
    assert compute_neighbor_kappa(torch.tensor([1, 1, 1, 1]), edges) == 0


def test_selection_rules():
    assert select_ensemble([0.5, 0.4, 0.51, 0.3, 0.3]) == [0]
    assert select_ensemble([0.5, 0.55, 0.6, 0.4, 0.7]) == [0, 2, 4]
    assert select_ensemble([0.5, 0.7, 0.6, 0.4, 0.7]) == [1]
    assert select_network([0.8, 0.79, 0.5]) == [0]
    assert select_network([0.8, 0.5, 0.79]) == [2]


def test_an_auto_ensemble_accepts_raw_inputs(store):
    rng = np.random.default_rng(0)
    (x, y), (target, labels) = make_blobs(rng, 200), make_blobs(rng, 200, shift=2.5)
    scales = 10.0 ** np.linspace(-2, 2, 12)
    api.add("blobs", {"a": (x * scales + 50, y), "b": (target * scales + 50, labels)})
    run = api.run("blobs", "a", "b", "auto")
    assert "an ensemble" in run.result.explanation
    raw_rows = (np.r_[x, target] * scales + 50)[run.predictions["rows"]]
    assert api.model(run)(raw_rows).argmax(1).tolist() == run.predictions["predicted"].tolist()
