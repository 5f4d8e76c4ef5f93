"""The equations and the specific effects of the thesis's network methods."""

from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import kl_div
from torch import nn

from dabias_core import api
from dabias_core.experiments.models import build_training_data, create_model, fit_request
from dabias_core.inspection.jacobians import compute_mean_jacobian
from dabias_core.methods.dhn import compute_free_energy, compute_generalized_kl, create_patch_mask
from dabias_core.methods.mtae import select_random_tuples
from dabias_core.nn.devices import CPU
from dabias_core.nn.kernels import compute_median_squared_distance
from dabias_core.nn.mmd import compute_squared_mmd
from tests.helpers import make_short_request


def create_model_and_data(dataset, method, effort="quick", **settings):
    request = make_short_request(dataset, method, effort, **settings)
    return create_model(dataset, request), build_training_data(dataset, request, CPU)


def fit_short_request(dataset, method, **settings):
    request = make_short_request(dataset, method, **settings)
    return fit_request(dataset, request, build_training_data(dataset, request, CPU))


def compute_domain_mmd(module, data, unbiased=True):
    source, target = module(data.x), module(data.target)
    return compute_squared_mmd(source, target, compute_median_squared_distance(source), unbiased)


@pytest.fixture(scope="module")
def data(small_digits):
    return build_training_data(small_digits, make_short_request(small_digits, "dann-mmd"), CPU)


def test_free_energy_marginalizes_the_hidden_units():
    layer, bias, v = nn.Linear(4, 3), torch.randn(4), torch.rand(5, 4)
    states = torch.cartesian_prod(*[torch.tensor([0.0, 1.0])] * 3)
    energies = -(v @ bias)[:, None] - layer(v) @ states.T
    torch.testing.assert_close(compute_free_energy(layer, bias, v), -(-energies).logsumexp(1))


def test_sparsity_penalty_is_the_generalized_kl_divergence():
    h = torch.tensor([0.02, 0.1, 0.7])
    assert float(compute_generalized_kl(h, 0.1)) == pytest.approx(kl_div(h.numpy(), 0.1).sum())


@pytest.mark.slow
def test_dhn_is_robust_to_border_noise_and_dbn_is_not(store):
    """The thesis's Table 3.3, at the default effort."""
    dbn, dhn = (api.run("noisy-digits", "clean", "border", name).result for name in ("dbn", "dhn"))
    assert min(dbn.source_accuracy, dhn.source_accuracy) > 0.88
    assert dbn.target_accuracy < 0.4
    assert dhn.target_accuracy > 0.85


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 16, 23), (1, 5, 5)])
def test_patches_are_squares_that_cover_the_image(shape):
    mask = create_patch_mask(shape, 16, 7).view(-1, *shape)
    assert mask.any(0).all()
    assert (mask.sum((1, 2, 3)) == shape[0] * min(7, shape[1]) ** 2).all()
    assert (mask.any(3).sum(2) == min(7, shape[1])).all()


@pytest.mark.parametrize("method", ["sdbn", "sdhn"])
def test_masked_weights_stay_zero_during_fine_tuning(small_digits, method):
    first_layer = fit_short_request(small_digits, method, epochs=3).layers[0]
    assert ((first_layer.weight != 0).sum(1) == 49).all()


@pytest.mark.parametrize("schedule", ["joint", "alternating"])
def test_dann_reduces_the_mmd_of_the_pre_activations(small_digits, data, schedule):
    adapted = fit_short_request(small_digits, "dann-mmd", schedule=schedule, mmd_weight=30)
    baseline_mmd = compute_domain_mmd(fit_short_request(small_digits, "nn").encoder[:-1], data)
    assert compute_domain_mmd(adapted.encoder[:-1], data) < 0.5 * baseline_mmd


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=60))
def test_random_tuples_balance_every_class_across_domains(samples):
    labels, domains = torch.tensor(samples).T
    tuples, counts = select_random_tuples(labels, domains, 3), Counter(samples)
    assert all(row == [0, 1, 2] for row in domains[tuples].tolist())
    assert all(len(set(row)) == 1 for row in labels[tuples].tolist())
    assert len(tuples.unique()) == tuples.numel()
    assert len(tuples) == sum(min(counts[label, d] for d in range(3)) for label in range(5))


def test_each_mtae_decoder_reconstructs_its_own_domain(small_digits, data):
    model, views = fit_short_request(small_digits, "mtae", epochs=30), data.x.unflatten(0, (2, -1))
    for input_view in views:
        reconstructions = model.decoder(model.encoder(input_view)).transpose(0, 1)
        errors = (reconstructions[:, None] - views).square().flatten(2).mean(2)
        assert errors.argmin(1).tolist() == [0, 1]


def test_contraction_penalty_is_the_squared_jacobian_norm(small_digits):
    model, data = create_model_and_data(small_digits, "cae", contraction=1)
    expected = compute_mean_jacobian(model.encoder, data.x[:1]).square().sum()
    penalties = model.compute_penalties(model.encoder(data.x[:1]))
    torch.testing.assert_close(penalties["contraction"], expected)


@pytest.mark.parametrize(
    ("method", "baseline"),
    [("dann-mmd", "nn"), *((name, "convnet") for name in ("drcn", "reversegrad", "ddc", "dan"))],
)
@pytest.mark.parametrize("effort", ["quick", pytest.param("thesis", marks=pytest.mark.slow)])
def test_baseline_has_the_same_network_and_labeled_step_count(
    small_digits, method, baseline, effort
):
    def describe_training(name):
        model, data = create_model_and_data(small_digits, name, effort, epochs=1)
        (stage,) = model.stages(data)
        losses = [objective.losses(*next(objective.batches)) for objective in stage.objectives]
        assert stage.steps == len(losses)
        labeled_step_count = sum("classification" in terms for terms in losses)
        return repr([model.encoder, model.classifier]), labeled_step_count

    assert describe_training(method) == describe_training(baseline)


@pytest.mark.parametrize(
    ("method", "settings", "expected_stages"),
    [
        ("dhn", {}, ["Sparse", "RBM,", "RBM,", "Fine-tuning"]),
        ("sae", {"depth": 2}, ["Sparse", "Sparse", "Fine-tuning"]),
        ("sdbn", {"depth": 1, "classifier": "svm"}, ["RBM,", "Fitting"]),
        ("d-mtae", {"classifier": "finetune"}, ["Autoencoding", "Fine-tuning"]),
        ("dae-dann", {}, ["Autoencoder,", "Training"]),
        ("scae", {"epochs": 5}, ["Autoencoder,"] * 3 + ["Fine-tuning"]),
    ],
)
def test_variant_has_its_stages_and_learns(small_digits, method, settings, expected_stages):
    settings = {"epochs": 30} | settings
    model, data = create_model_and_data(small_digits, method, **settings)
    assert [stage.name.split()[0] for stage in model.stages(data)] == expected_stages
    predicted = fit_short_request(small_digits, method, **settings)(data.x).argmax(1)
    assert (predicted == data.y).float().mean() > 0.2


@pytest.mark.parametrize(
    ("method", "expected_count"),
    [("drcn", 300), ("drcn-s", 600), ("drcn-st", 900), ("scae", 900), ("scae-t", 300)],
)
def test_variant_reconstructs_its_own_domains(small_digits, method, expected_count):
    model, data = create_model_and_data(small_digits, method)
    assert len(model.get_unlabeled_inputs(data)) == expected_count


def test_reversegrad_reverses_only_the_gradient_of_the_features(small_digits):
    model, _ = create_model_and_data(small_digits, "reversegrad", domain_weight=0.5)
    z = torch.randn(6, 128, requires_grad=True)
    loss = model.alignment([z[:3], None], [z[3:], None], ramp=1)["domain"]
    plain_loss = nn.BCEWithLogitsLoss()(model.critic(z)[:, 0], (torch.arange(6) >= 3).float())
    inputs = [z, model.critic[0].weight]
    z_gradient, weight_gradient = torch.autograd.grad(plain_loss, inputs)
    expected = (-0.5 * z_gradient, weight_gradient)
    torch.testing.assert_close(torch.autograd.grad(loss, inputs), expected)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ddc", "dan"])
def test_deep_mmd_penalty_reduces_the_mmd_of_the_features(small_digits, data, method):
    models = (
        fit_short_request(small_digits, method, epochs=8, mmd_weight=weight) for weight in (1, 0)
    )
    penalized, unpenalized = (compute_domain_mmd(m.encoder, data, unbiased=False) for m in models)
    assert penalized < 0.7 * unpenalized
