"""Each method's adaptation term, at its default weight, lowers the quantity that it penalizes.

The control is the same run without the term: its weight at zero, or else the method's baseline.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pytest
import torch
from torch.nn import functional as F

from dabias_core.catalog.methods import METHODS
from dabias_core.inspection.jacobians import compute_mean_jacobian
from dabias_core.nn.augmentations import add_masking_noise
from dabias_core.nn.graph import build_knn_edges
from dabias_core.nn.kernels import compute_median_squared_distance
from dabias_core.nn.linalg import fit_predict_ridge
from dabias_core.nn.mmd import compute_squared_mmd
from dabias_core.nn.seeding import use_seed
from tests.synthetic_tasks import fit_model, make_task


def encode_domains(model, task, function=None):
    function = function or model.encoder
    source = model.map_by_domain(function, task.data.x, is_target=False)
    return source, model.map_by_domain(function, task.data.target, is_target=True)


def compute_relative_mmd(a, b):
    """The squared linear MMD, relative to the pooled variance."""
    return (a.mean(0) - b.mean(0)).square().sum() / torch.cat([a, b]).var(0).sum()


def measure_linear_mmd(model, task):
    return compute_relative_mmd(*encode_domains(model, task))


def measure_intersource_mmd(model, task):
    z, domains = model.encoder(task.data.x), task.data.domains
    return compute_relative_mmd(z[domains == 0], z[domains == 1])


def measure_conditional_mmd(model, task):
    source, target = encode_domains(model, task)
    labels, pseudo_labels = task.data.y, model(task.data.target).argmax(1)
    differences = [
        source[labels == c].mean(0) - target[pseudo_labels == c].mean(0) for c in range(3)
    ]
    return torch.stack(differences).square().sum() / source.var(0).sum()


def measure_mmd(model, task, function=None):
    source, target = encode_domains(model, task, function)
    bandwidth = compute_median_squared_distance(torch.cat([source, target]))
    return compute_squared_mmd(source, target, bandwidth, unbiased=False)


def measure_preactivation_mmd(model, task):
    return measure_mmd(model, task, model.encoder[:-1])


def measure_logit_mmd(model, task):
    return measure_mmd(model, task, model)


def measure_coral_distance(model, task):
    source, target = (z.T.cov() for z in encode_domains(model, task))
    return (source - target).square().sum() / (source + target).square().sum()


def measure_source_variance(model, task):
    source, target = encode_domains(model, task)
    return source.var(0).sum() / target.var(0).sum()


def measure_within_class_ratio(model, task):
    z, y = model.encoder(task.data.x), task.data.y
    return sum(z[y == c].var(0).sum() for c in range(3)) / 3 / z.var(0).sum()


def measure_laplacian_energy(model, task):
    x = task.data.pool_inputs()
    z, (i, j) = model.encoder(x), build_knn_edges(x.flatten(1), 10)
    return (z[i] - z[j]).square().sum(1).mean() / z.var(0).sum()


def measure_sparsity_error(model, task):
    return (model.encoder(task.data.x).mean(0) - 0.1).abs().mean()


def measure_affected_unit_fraction(model, task):
    """The fraction of the features that depend on one corner pixel."""
    perturbed = task.data.x.clone()
    perturbed[:, :, 0, 0] += 1
    return (model.encoder(perturbed) != model.encoder(task.data.x)).any(0).float().mean()


def measure_jacobian_norm(model, task):
    return sum(
        compute_mean_jacobian(model.encoder, x[None]).square().sum() for x in task.data.x[:10]
    )


def measure_other_view_error(model, task):
    """The last decoder's MSE, from a first-source image to its view in the second source."""
    first, second = task.data.x.chunk(2)
    return F.mse_loss(model.decoder(model.encoder(first))[:, -1], second)


def measure_reconstruction_error(model, task):
    x = model.get_unlabeled_inputs(task.data)
    return F.mse_loss(model.decoder(model.encoder(x))[:, 0], x)


def measure_masking_sensitivity(model, task):
    """The error of a linear decoder from the pretrained features of masked target images."""
    x = task.data.target.repeat(8, 1, 1, 1)
    z, half = model.encoder[:3](add_masking_noise(x, 0.3)).flatten(1), len(x) // 2
    return F.mse_loss(
        fit_predict_ridge(z[:half], x[:half].flatten(1), z[half:]), x[half:].flatten(1)
    )


def measure_target_error(model, task):
    return (model(task.data.target).argmax(1) != task.target_labels).float().mean()


def measure_prior_error(model, task):
    priors = task.target_labels.bincount() / len(task.target_labels)
    return (model(task.data.target).softmax(1).mean(0) - priors).abs().sum()


def measure_source_axis_weight(model, task):
    weight = model.classifier.weight
    return weight[:, 3].square().sum() / weight[:, :3].square().sum()


def measure_likelihood_rank(model, task):
    """The singular values beyond the first, of one class's likelihood matrix (2.89)."""
    x = F.pad(F.normalize(task.data.x[task.data.y == 0].flatten(1)), (0, 1), value=1)
    weight = model.classifier.weight[model.classifier.labels == 0]
    return torch.linalg.svdvals((weight @ x.T).sigmoid())[1:].sum()


def measure_inconsistency(model, task):
    """The cross-entropy of augmented target images against their original pseudo-labels."""
    x = task.data.target.repeat(8, 1, 1, 1)
    return F.cross_entropy(model(model.augment(x)), model(x).argmax(1))


def measure_interpolation_error(model, task):
    """The MSE between the probabilities of interpolated inputs and the interpolated labels."""
    x, labels = task.data.x, F.one_hot(task.data.y).float()
    probabilities = model(x.lerp(x.roll(1, 0), 0.35)).softmax(1)
    return F.mse_loss(probabilities, labels.lerp(labels.roll(1, 0), 0.35))


def measure_worst_source_loss(model, task):
    losses = F.cross_entropy(model(task.data.x), task.data.y, reduction="none")
    return max(losses[task.data.domains == domain].mean() for domain in (0, 1))


def measure_irm_penalty(model, task):
    logits, data = model(task.data.x), task.data
    gradients = torch.func.jacrev(
        lambda scale: model.compute_sample_losses(scale * logits, data.y)
    )(torch.ones(()))
    return sum(gradients[data.domains == domain].mean().square() for domain in (0, 1))


class Term(NamedTuple):
    method: str
    task: str
    measure: Callable
    ablation: Mapping | None = None  # the settings that remove the term; None for the baseline
    settings: Mapping = {}  # shared by both runs
    max_ratio: float = 0.85  # of the quantity with the term to that without it


SMALL = {
    "channels": (4, 8, 8),
    "hidden": 16,
    "epochs": 20,
    "components": 4,
    "rank": 60,
    "atoms": 16,
    "pretraining_epochs": 1,
}
LAYER = {"hidden": (16, 16), "depth": 1, "classifier": "1nn", "first_layer_epochs": 60, "patch": 3}
PRETRAINED = {"pretraining_epochs": 50, "epochs": 0.1, "hidden": 8}
AUTOENCODER = {"epochs": 80, "classifier": "1nn", "learning_rate": 0.03}
UPPER_LAYER = LAYER | {"depth": 2, "first_layer_epochs": 5, "upper_layer_epochs": 20}
TWO_COMPONENTS = {"components": 2}
FAST_CONVERGENCE = {"epochs": 60, "hidden": 32, "learning_rate": 0.01}

# fmt: off
TERMS = [
    Term("dhn", "images", measure_sparsity_error, {"sparsity_weight": 0}, LAYER),
    Term("sdhn", "images", measure_sparsity_error, {"sparsity_weight": 0}, LAYER),
    Term("sae", "images", measure_sparsity_error, None, UPPER_LAYER),
    Term("sdbn", "images", measure_affected_unit_fraction, None, LAYER | {"first_layer_epochs": 2}),
    Term("dann-mmd", "mean shift", measure_preactivation_mmd, {"mmd_weight": 0}),
    Term("dae-dann", "mean shift", measure_preactivation_mmd, {"mmd_weight": 0}),
    Term("dae-nn", "images", measure_masking_sensitivity, None, PRETRAINED),
    Term("mtae", "images", measure_other_view_error, None, AUTOENCODER),
    Term("d-mtae", "images", measure_other_view_error, None, AUTOENCODER),
    Term("cae", "images", measure_jacobian_norm, {"contraction": 0}, AUTOENCODER),
    Term("sca", "mean shift", measure_linear_mmd, {"delta": 0}),
    Term("sca", "mean shift", measure_within_class_ratio, {"within_weight": 0}),
    Term("sca", "covariance shift", measure_within_class_ratio, {"beta": 0},
         TWO_COMPONENTS | {"within_weight": 0}),
    Term("sca-dg", "mean shift", measure_intersource_mmd, {"delta": 0}),
    Term("usca", "mean shift", measure_mmd, {"delta": 0}),
    Term("tca", "mean shift", measure_mmd, max_ratio=0.3),
    Term("sstca", "covariance shift", measure_within_class_ratio, {"label_share": 0},
         TWO_COMPONENTS),
    Term("sstca", "images", measure_laplacian_energy, {"graph_weight": 0}, {"components": 20}),
    Term("tjm", "covariance shift", measure_source_variance),
    Term("dica", "mean shift", measure_within_class_ratio),
    Term("dica", "mean shift", measure_intersource_mmd, {"delta": 0}, max_ratio=0.3),
    Term("udica", "mean shift", measure_intersource_mmd, {"delta": 0}, max_ratio=0.3),
    Term("gfk", "covariance shift", measure_coral_distance),
    Term("sa", "mean shift", measure_mmd),
    Term("sa", "covariance shift", measure_coral_distance, None, {"components": 3}, 0.95),
    Term("tsc", "mean shift", measure_linear_mmd, {"mmd_weight": 0}, {"iterations": 3}),
    Term("dam", "conflicting sources", measure_target_error, {"selectivity": 0}),
    Term("undo-bias", "class priors", measure_source_axis_weight, max_ratio=0.95),
    Term("lre-svm", "mean shift", measure_likelihood_rank, {"rank_weight": 0}),
    Term("drcn", "images", measure_reconstruction_error, {"trade_off": 1}, {"epochs": 8}),
    Term("drcn-s", "images", measure_reconstruction_error, {"trade_off": 1}, {"epochs": 8}),
    Term("drcn-st", "images", measure_reconstruction_error, {"trade_off": 1}, {"epochs": 8}),
    Term("scae", "images", measure_masking_sensitivity, None, PRETRAINED),
    Term("scae-t", "images", measure_masking_sensitivity, None,
         PRETRAINED | {"pretraining_epochs": 250}),
    Term("sda", "images", measure_masking_sensitivity, None, PRETRAINED),
    Term("reversegrad", "mean shift", measure_mmd, {"domain_weight": 0}, {"epochs": 60}),
    Term("ddc", "mean shift", measure_linear_mmd, {"mmd_weight": 0}),
    Term("dan", "mean shift", measure_mmd, {"mmd_weight": 0}, {"epochs": 6}),
    Term("convnet-sa", "mean shift", measure_logit_mmd, max_ratio=0.7),
    Term("coral", "covariance shift", measure_coral_distance),
    Term("jda", "mean shift", measure_conditional_mmd),
    Term("meda", "mean shift", measure_conditional_mmd, {"mmd_weight": 0}),
    Term("meda", "images", measure_laplacian_energy, {"graph_weight": 0}, max_ratio=0.96),
    Term("centroids", "mean shift", measure_target_error),
    Term("reweighting", "covariate shift", measure_target_error, {"flattening": 0}),
    Term("label-shift", "label shift", measure_prior_error),
    Term("fixmatch", "images", measure_inconsistency, {"threshold": 1}, {"epochs": 40}),
    Term("adabn", "mean shift", measure_linear_mmd),
    Term("deep-coral", "covariance shift", measure_coral_distance, {"coral_weight": 0}),
    Term("mixup", "mean shift", measure_interpolation_error, None, FAST_CONVERGENCE),
    Term("groupdro", "hard source", measure_worst_source_loss, {"step_size": 0}, {"epochs": 40},
         max_ratio=0.96),
    Term("irm", "shortcut", measure_irm_penalty, {"penalty": 0}, {"epochs": 10}),
    Term("auto", "mean shift", measure_target_error),
]
# fmt: on


def measure_ratio(term, seed=0):
    task, settings = make_task(term.task, seed), SMALL | term.settings
    control = term.method if term.ablation else METHODS[term.method].baseline
    values = []
    for method, ablation in ((term.method, {}), (control, term.ablation or {})):
        model = fit_model(method, task.data, settings | ablation, seed)
        with use_seed(0):
            values.append(term.measure(model, task))
    return float(values[0] / values[1])


def make_test_case(term):
    marks = [pytest.mark.slow] if term.method in ("scae", "scae-t", "fixmatch") else []
    return pytest.param(term, id=f"{term.method}-{term.measure.__name__}", marks=marks)


@pytest.mark.parametrize("term", [make_test_case(term) for term in TERMS])
def test_the_term_lowers_its_quantity(term):
    assert measure_ratio(term) < term.max_ratio


def test_every_method_with_a_baseline_has_a_term():
    expected = {name for name, info in METHODS.items() if info.baseline}
    assert {term.method for term in TERMS} == expected
