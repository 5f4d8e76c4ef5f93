"""Classifiers that are fitted on frozen features.

Each is a module from features `z` of shape (n, d) to class scores of shape (n, class_count). Its
buffers are empty until `fit(z, y)` is called, with class indices `y` of shape (n,).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.nn.kernels import compute_squared_distances
from dabias_core.nn.lbfgs import minimize_with_lbfgs


def encode_one_vs_rest(y: Tensor, class_count: int) -> Tensor:
    """Return (n, class_count) targets: 1 for each sample's class in `y`, and -1 for the others."""
    return 2 * F.one_hot(y, class_count) - 1


class NearestNeighborClassifier(nn.Module):
    """1-NN: a class's score is minus the squared distance to its nearest training sample."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.class_count = class_count
        self.features: Tensor = nn.Buffer(torch.empty(0))
        self.labels: Tensor = nn.Buffer(torch.empty(0, dtype=torch.long))

    def fit(self, z: Tensor, y: Tensor) -> None:
        """Store the training samples."""
        self.features, self.labels = z, y

    def forward(self, z: Tensor) -> Tensor:
        similarities = -compute_squared_distances(z, self.features)
        scores = z.new_full((len(z), self.class_count), -torch.inf)
        return scores.scatter_reduce(1, self.labels.expand_as(similarities), similarities, "amax")


class LinearClassifier(nn.Module):
    """z W' + b. The caller or a subclass sets `weight` (class_count, d) and `bias`."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.class_count = class_count
        self.weight: Tensor = nn.Buffer(torch.empty(0))
        self.bias: Tensor = nn.Buffer(torch.empty(0))

    def forward(self, z: Tensor) -> Tensor:
        return F.linear(z, self.weight, self.bias)


class LinearSVM(LinearClassifier):
    """LIBLINEAR's default model (one-vs-rest, squared hinge loss, C = 1), on any device."""

    def compute_loss(self, scores: Tensor, y: Tensor) -> Tensor:
        """Return the objective without |W|^2 / 2. As in LIBLINEAR, the bias is penalized."""
        margins = encode_one_vs_rest(y, self.class_count) * scores
        return F.relu(1 - margins).square().sum() + self.bias.square().sum() / 2

    def fit(self, z: Tensor, y: Tensor, steps: int = 200) -> None:
        """Minimize |W|^2 / 2 + `compute_loss`, in at most `steps` L-BFGS iterations."""
        mean = z.mean(0)
        centered = z - mean  # a reparameterization with the same optimum and better conditioning
        weight = z.new_zeros(self.class_count, z.shape[1])
        offset = z.new_zeros(self.class_count)

        def compute_objective() -> Tensor:
            self.weight, self.bias = weight, offset - weight @ mean
            loss = self.compute_loss(F.linear(centered, weight, offset), y)
            return (weight.square().sum() / 2 + loss) / len(z)

        minimize_with_lbfgs(compute_objective, [weight, offset], steps)
        self.bias = offset - weight @ mean


class LogisticRegression(LinearSVM):
    """scikit-learn's default model (multinomial, C = 1), on features scaled to mean variance 1.

    Without the scaling, the penalty would dominate on small features such as sparse codes.
    """

    sample_weights: Tensor | float = 1  # (n,); set it before `fit` to weight each sample's loss

    def compute_loss(self, scores: Tensor, y: Tensor) -> Tensor:
        """Return the weighted sum of the cross-entropies."""
        return (self.sample_weights * F.cross_entropy(scores, y, reduction="none")).sum()

    def fit(self, z: Tensor, y: Tensor, steps: int = 200) -> None:
        """Fit on the scaled features, and fold the scale into `weight`."""
        scale = z.var(0, correction=0).mean().sqrt().clamp_min(1e-12)
        super().fit(z / scale, y, steps)
        self.weight = self.weight / scale


Classifier = NearestNeighborClassifier | LinearSVM
CLASSIFIERS: dict[str, type[Classifier]] = {  # by the value of the `classifier` hyperparameter
    "1nn": NearestNeighborClassifier,
    "svm": LinearSVM,
    "logistic": LogisticRegression,
}


def fit_logistic_regression(
    z: Tensor, y: Tensor, class_count: int, steps: int = 200
) -> LogisticRegression:
    """Return a `LogisticRegression` fitted on `z` (n, d) and `y` (n,), on the device of `z`."""
    with z.device:
        classifier = LogisticRegression(class_count)
    classifier.fit(z, y, steps)
    return classifier
