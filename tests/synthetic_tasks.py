"""Small synthetic tasks, inputs with one kind of shift, and training on them without a store."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from dabias_core.catalog.methods import METHODS
from dabias_core.methods.fitting import fit_method
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.seeding import use_seed

ROW_COUNT = 120  # per domain


class SyntheticTask(NamedTuple):
    data: TrainingData
    target_labels: Tensor


def assemble_task(sources, target, shared_originals=False):
    """Each domain is a pair of inputs and labels. Vectors are (n, d)."""
    x, y = (torch.cat(column) for column in zip(*sources, strict=True))
    domains = torch.cat([torch.full((len(s[1]),), index) for index, s in enumerate(sources)])
    origins = torch.arange(len(x)) % (len(sources[0][1]) if shared_originals else len(x))
    x, target_x = (
        inputs if inputs.ndim == 4 else inputs[:, None, None] for inputs in (x, target[0])
    )
    return SyntheticTask(TrainingData(x, y, domains, origins, target_x), target[1])


def sample_clusters(row_count=ROW_COUNT, std=1.0, labels=None):
    """Three classes, whose means lie on the first three of 12 axes."""
    y = torch.arange(row_count) % 3 if labels is None else labels
    return 4 * torch.eye(12)[y] + std * torch.randn(len(y), 12), y


def sample_patterns():
    """8 x 8 images of three smooth patterns, inputs blended with smooth noise."""
    y = torch.arange(ROW_COUNT) % 3
    patterns = torch.tensor(
        [[1, 1, 1, 0, 0, 0, 0, 0, 0], [0, 1, 0] * 3, [0, 0, 0, 0, 0, 0, 1, 1, 1]]
    )
    coarse = 0.45 * patterns[y] + 0.55 * torch.rand(ROW_COUNT, 9)
    return F.interpolate(coarse.view(-1, 1, 3, 3), (8, 8), mode="bilinear"), y


@cache
def make_task(name, seed=0):
    with use_seed(seed):
        return TASK_BUILDERS[name]()


def build_images():
    """The second source is the first shifted by 2 pixels. The target is dimmed and striped."""
    (x, y), (target, target_labels) = sample_patterns(), sample_patterns()
    stripes = 0.4 * (torch.arange(8) % 2) * (0.5 + torch.rand(ROW_COUNT, 1, 1, 1) / 2)
    sources = [(x, y), (x.roll(2, 3), y)]
    return assemble_task(sources, (0.6 * target + stripes, target_labels), shared_originals=True)


def build_mean_shift():
    """The second source is shifted along an unused axis; the target also toward class 0."""
    axes, (first, second, target) = torch.eye(12), (sample_clusters() for _ in range(3))
    offset = 2.5 * (axes[0] - axes[1]) + 3 * axes[4]
    return assemble_task(
        [first, (second[0] + 4 * axes[3], second[1])], (target[0] + offset, target[1])
    )


def build_covariance_shift():
    """Source and target inputs have a high-variance axis of their own."""
    (x, y), (target, target_labels) = sample_clusters(), sample_clusters()
    x[:, 3] *= 5
    target[:, 4] *= 5
    return assemble_task([(x, y)], (target, target_labels))


def build_label_shift():
    labels = (torch.arange(600) % 20 - 17).clamp_min(0)
    return assemble_task([sample_clusters(600, std=2.5)], sample_clusters(std=2.5, labels=labels))


def build_covariate_shift():
    """The class boundary is a parabola, so the best line depends on where the samples lie."""

    def sample_domain(center):
        x = torch.randn(400, 2) * torch.tensor([0.8, 1.5]) + torch.tensor(center)
        return x, (x[:, 1] > x[:, 0].square()).long()

    return assemble_task([sample_domain([-0.4, 1.0])], sample_domain([0.8, 1.0]))


def build_conflicting_sources():
    """The second source lies far from the target, and has its labels permuted."""
    far, labels = sample_clusters(2 * ROW_COUNT)
    sources = [sample_clusters(), (far + 6 * torch.eye(12)[3], (labels + 1) % 3)]
    return assemble_task(sources, sample_clusters())


def build_shortcut():
    """Axes 3 to 5 leak the label, in the first and larger source only."""
    x, y = sample_clusters(3 * ROW_COUNT, std=2.5)
    sources = [(x + 8 * torch.eye(12)[3 + y], y), sample_clusters(std=2.5)]
    return assemble_task(sources, sample_clusters(std=2.5))


def build_class_priors():
    """Each source has its own majority class, and axis 3 identifies the source."""
    labels, offset = (torch.arange(ROW_COUNT) % 10 - 7).clamp_min(0), 3 * torch.eye(12)[3]
    (first, _), (second, _) = (sample_clusters(std=2.5, labels=y) for y in (labels, 2 - labels))
    sources = [(first + offset, labels), (second - offset, 2 - labels)]
    return assemble_task(sources, sample_clusters())


def build_hard_source():
    """The sources contradict inputs other, and the second is noisier, so its loss stays higher."""
    x, y = sample_clusters(2 * ROW_COUNT, std=2.0)
    return assemble_task([sample_clusters(std=0.5), (x, (y + 1) % 3)], sample_clusters())


TASK_BUILDERS = {
    "class priors": build_class_priors,
    "hard source": build_hard_source,
    "images": build_images,
    "mean shift": build_mean_shift,
    "covariance shift": build_covariance_shift,
    "label shift": build_label_shift,
    "covariate shift": build_covariate_shift,
    "conflicting sources": build_conflicting_sources,
    "shortcut": build_shortcut,
}


def make_parameters(method, data, settings):
    """Return the quick effort's defaults, overridden by the `settings` that `method` has."""
    model = METHODS[method].parameters
    values = model.resolve_defaults("quick", {}, (len(data.x), len(data.target)), data.x.shape[1:])
    overrides = {name: value for name, value in settings.items() if name in values}
    return model.model_validate(values | overrides)


def fit_model(method, data, settings, seed=0):
    """Fit the method named `method`, ignoring the `settings` that it does not have."""
    parameters = make_parameters(method, data, settings)
    return fit_method(method, data, parameters, bounded=data.x.shape[2] > 1, seed=seed)


def fit_on_rows(method, x, y, domains, p):
    """Fit in the dtype of `x` (n, d), whose rows after the first len(y) are the target."""
    x, y, domains, n = *map(torch.from_numpy, (x, y, domains)), len(y)
    data = TrainingData(x[:n], y, domains[:n], torch.arange(n), x[n:])
    return fit_method(replace(METHODS[method], uses_target=n < len(x)), data, p, bounded=False)
