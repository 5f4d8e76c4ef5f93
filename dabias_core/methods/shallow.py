"""The base classes of methods without a network: a projection, a classifier, cross-validation."""

from abc import abstractmethod
from collections import Counter
from itertools import product
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.datasets.splits import assign_group_folds
from dabias_core.methods.base import Method
from dabias_core.methods.classifiers import build_classifier_stage
from dabias_core.methods.training import Solve, Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.classifiers import CLASSIFIERS, Classifier
from dabias_core.nn.inference import apply_in_batches

FOLD_COUNT = 5
# The candidates for a hyperparameter whose value is "select".
SELECTION_GRIDS = {"components": (10, 20, 30, 40, 60, 80, 100), "beta": (0.1, 0.3, 0.5, 0.7, 0.9)}


class Vectorizer(nn.Module):
    """Flattens (n, ...) to (n, d), and scales each row to unit L2 norm if `unit_length` is set."""

    def __init__(self, unit_length: bool) -> None:
        super().__init__()
        self.unit_length = unit_length

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x.flatten(1)) if self.unit_length else x.flatten(1)


class LinearMap(nn.Module):
    """The projection z = x W - mu W. Call `fit_coordinates`, and then `set_directions`."""

    def __init__(self) -> None:
        super().__init__()
        self.coefficients: Tensor = nn.Buffer(torch.empty(0))  # W
        self.centre: Tensor = nn.Buffer(torch.empty(0))  # mu, and after `set_directions`, mu W

    def fit_coordinates(self, x: Tensor) -> Tensor:
        """Fit the mean of `x` (n, d), and return the centered coordinates Phi, of shape (n, d)."""
        self.centre = x.mean(0)
        return x - self.centre

    def set_directions(self, directions: Tensor) -> None:
        """Make `forward` return Phi W, for `directions` W of shape (d, k)."""
        self.coefficients, self.centre = directions, self.centre @ directions

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.coefficients - self.centre


class ProjectionData(NamedTuple):
    """The input of `Projection.directions`: the labeled samples, followed by the unlabeled ones.

    Attributes
    ----------
    phi : Tensor of shape (n, d)
        Centered coordinates: of the inputs, or of their images in a kernel's feature space.
    y : Tensor of shape (labeled_count,)
        The class indices of the leading rows.
    domains : Tensor of shape (n,)
        Domain indices. The target's index is the number of sources.
    in_target : bool Tensor of shape (n,)
    """

    phi: Tensor
    y: Tensor
    domains: Tensor
    in_target: Tensor

    @property
    def labelled(self) -> Tensor:
        """The rows of `phi` that have a label in `y`."""
        return self.phi[: len(self.y)]

    def hide_labels(self, mask: Tensor) -> "ProjectionData":
        """Return the same samples, with those in `mask` (labeled_count,) moved to the unlabeled."""
        is_unlabeled = F.pad(mask, (0, len(self.phi) - len(self.y)), value=True)
        order = is_unlabeled.byte().argsort(stable=True)
        return ProjectionData(
            self.phi[order], self.y[~mask], self.domains[order], self.in_target[order]
        )


def assign_random_folds(groups: Tensor) -> Tensor:
    """Return a fold index for each of the (n,) group ids, shuffled by torch's generator."""
    order = torch.randperm(len(groups.unique()), device=groups.device).argsort()
    folds = assign_group_folds(groups.cpu().numpy(), FOLD_COUNT, order=order.cpu().numpy())
    return torch.from_numpy(folds).to(groups.device)


class Raw(Method):
    """A classifier on the flattened inputs."""

    p: parameters.ReadOut
    encoder: nn.Sequential
    classifier: Classifier

    def build(self) -> None:
        self.encoder = nn.Sequential(Vectorizer(self.p.unit_length))
        self.classifier = CLASSIFIERS[self.p.classifier](self.classes)

    def stages(self, data: TrainingData) -> list[Stage]:
        return [build_classifier_stage(self, data)]


class Projection(Raw):
    """A classifier on z = Phi W. A subclass implements `directions`, which returns W.

    Hyperparameters whose value is "select" are chosen by `cross_validate`.

    Attributes
    ----------
    supervised : bool
        Whether W depends on the labels, so that each fold needs its own solution.
    nested : bool
        Whether the solution for k components is the first k columns of that for more.
    """

    p: parameters.Projection
    supervised = False
    nested = True

    def build(self) -> None:
        super().build()
        self.encoder.append(self.build_feature_map())

    def build_feature_map(self) -> LinearMap:
        """Return the module that computes the coordinates Phi and projects them."""
        return LinearMap()

    def estimate_workspace(self, row_count: int) -> int:
        return 2 * row_count * self.inputs  # the pooled inputs, and their centered copy

    @abstractmethod
    def directions(self, sample: ProjectionData, p: Any) -> Tensor:
        """Compute the projection matrix W.

        Parameters
        ----------
        sample : ProjectionData
            The training samples, with `phi` of shape (n, d).
        p : Parameters
            The hyperparameters. Unlike in `self.p`, every "select" is replaced by a number.

        Returns
        -------
        Tensor of shape (d, k)
            k is at most `p.components` if `nested` is set.
        """

    def compute_training_features(self, sample: ProjectionData, directions: Tensor) -> Tensor:
        """Return the features, of shape (labeled_count, k), on which the classifier is fitted."""
        return sample.labelled @ directions

    def finish_fit(self, sample: ProjectionData, directions: Tensor, data: TrainingData) -> None:
        """Store any other state that depends on the final `directions`. By default, none."""

    def stages(self, data: TrainingData) -> list[Stage]:
        return [Solve("Solving the eigenproblem", lambda: self.fit_projection(data))]

    def fit_projection(self, data: TrainingData) -> None:
        """Select the hyperparameters, and fit the projection and then the classifier."""
        vectorizer, feature_map = self.encoder
        assert isinstance(feature_map, LinearMap)
        domains = F.pad(data.domains, (0, len(data.target)), value=self.sources)
        phi = feature_map.fit_coordinates(apply_in_batches(vectorizer, data.pool_inputs()))
        sample = ProjectionData(phi, data.y, domains, domains == self.sources)
        self.selected = self.cross_validate(sample, data.origins)
        directions = self.directions(sample, self.p.model_copy(update=self.selected))
        feature_map.set_directions(directions)
        self.classifier.fit(self.compute_training_features(sample, directions), data.y)
        self.finish_fit(sample, directions, data)

    def cross_validate(self, sample: ProjectionData, origins: Tensor) -> dict[str, float]:
        """Grid-search the "select" hyperparameters on held-out labels (section 6.3.7).

        All candidates share the coordinates `sample.phi`. A tie goes to the smaller value.

        Parameters
        ----------
        sample : ProjectionData
        origins : Tensor of shape (labeled_count,)
            Group ids. The samples of one group are in the same fold.

        Returns
        -------
        dict
            The value with the highest accuracy, by hyperparameter name.
        """
        grids = {name: SELECTION_GRIDS[name] for name, value in self.p if value == "select"}
        if not grids:
            return {}
        folds = assign_random_folds(origins)
        correct_counts: Counter[tuple[float, ...]] = Counter()
        solutions: dict[parameters.Projection, Tensor] = {}
        for fold in folds.unique():
            held_out = folds == fold
            training = sample.hide_labels(held_out)
            if self.supervised:
                solutions.clear()
            for values in product(*grids.values()):
                p = solver_p = self.p.model_copy(update=dict(zip(grids, values, strict=True)))
                if self.nested and "components" in grids:  # one solution serves every k
                    solver_p = p.model_copy(update={"components": max(grids["components"])})
                if solver_p not in solutions:
                    solutions[solver_p] = self.directions(training, solver_p)
                directions = solutions[solver_p][:, : int(p.components) if self.nested else None]
                z = self.compute_training_features(sample, directions)
                self.classifier.fit(z[~held_out], training.y)
                predictions = apply_in_batches(self.classifier, z[held_out]).argmax(1)
                correct_counts[values] += int((predictions == sample.y[held_out]).sum())
        return dict(zip(grids, correct_counts.most_common(1)[0][0], strict=True))
