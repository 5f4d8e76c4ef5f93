"""SVMs on the flattened inputs, which handle the domain shift in the classifier.

Throughout, `z` is the (n, d) labeled inputs, and multiclass problems are one-vs-rest.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.base import Method
from dabias_core.methods.shallow import Vectorizer
from dabias_core.methods.training import Solve, Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.classifiers import LinearSVM, encode_one_vs_rest
from dabias_core.nn.kernels import compute_median_squared_distance, subsample_evenly
from dabias_core.nn.lbfgs import minimize_with_lbfgs
from dabias_core.nn.linalg import shrink_singular_values
from dabias_core.nn.mmd import compute_squared_mmd

DAM_EPSILON = 0.1  # of the epsilon-insensitive loss
DAM_MMD_MAX_SAMPLES = 1000  # per domain
ALTERNATION_COUNT = 4  # of LRE-SVM's two subproblems
STEPS_PER_ALTERNATION = 15


def append_bias_feature(z: Tensor) -> Tensor:
    """Append a column of ones to `z` (n, d), so that the last weight acts as the bias."""
    return F.pad(z, (0, 1), value=1)


def compute_hinge_loss(scores: Tensor, signs: Tensor) -> Tensor:
    """Return the summed hinge loss of `scores` for targets `signs` of -1 or 1, both (n, C)."""
    return F.relu(1 - signs * scores).sum()


class SVM(Method):
    """One linear SVM on the pooled sources. A subclass overrides `fit_classifier`."""

    p: parameters.Shallow
    classifier: LinearSVM

    def build(self) -> None:
        self.encoder, self.classifier = Vectorizer(self.p.unit_length), LinearSVM(self.classes)

    def stages(self, data: TrainingData) -> list[Stage]:
        return [
            Solve("Fitting the classifier", lambda: self.fit_classifier(self.encoder(data.x), data))
        ]

    def fit_classifier(self, z: Tensor, data: TrainingData) -> None:
        """Fit `self.classifier`, given the encoded labeled inputs `z` of shape (n, d)."""
        self.classifier.fit(z, data.y)


class HingeSVM(SVM):
    """Undo-Bias with every Delta_i fixed at 0: minimize |w|^2 / 2 + (C1 + C2) hinge(w)."""

    p: parameters.HingeSVM

    def fit_classifier(self, z: Tensor, data: TrainingData) -> None:
        z, signs = append_bias_feature(z), encode_one_vs_rest(data.y, self.classes)
        weight, cost = z.new_zeros(self.classes, z.shape[1]), self.p.shared_cost + self.p.own_cost

        def compute_objective() -> Tensor:
            return weight.square().sum() / 2 + cost * compute_hinge_loss(z @ weight.T, signs)

        minimize_with_lbfgs(compute_objective, [weight])
        self.set_weights(weight)

    def set_weights(self, weight: Tensor) -> None:
        """Store `weight`, (class_count, d + 1), whose last column is the bias."""
        self.classifier.weight, self.classifier.bias = weight[:, :-1].clone(), weight[:, -1].clone()


class UndoBias(HingeSVM):
    """Undo-Bias (Khosla et al., 2012). Source i has the weights w + Delta_i, and w alone predicts.

    minimize (|w|^2 + lambda sum_i |Delta_i|^2) / 2 + C1 hinge(w) + C2 sum_i hinge_i(w + Delta_i)
    """

    p: parameters.UndoBias

    def fit_classifier(self, z: Tensor, data: TrainingData) -> None:
        p, z, signs = self.p, append_bias_feature(z), encode_one_vs_rest(data.y, self.classes)
        domain_one_hot = F.one_hot(data.domains).to(z)
        shared_weight = z.new_zeros(self.classes, z.shape[1])
        deltas = z.new_zeros(domain_one_hot.shape[1], *shared_weight.shape)

        def compute_objective() -> Tensor:
            shared_scores = z @ shared_weight.T
            offsets = (z @ deltas.flatten(0, 1).T).unflatten(1, deltas.shape[:2])  # (n, domain, C)
            domain_scores = shared_scores + (domain_one_hot[..., None] * offsets).sum(1)
            return (
                (shared_weight.square().sum() + p.bias_penalty * deltas.square().sum()) / 2
                + p.shared_cost * compute_hinge_loss(shared_scores, signs)
                + p.own_cost * compute_hinge_loss(domain_scores, signs)
            )

        minimize_with_lbfgs(compute_objective, [shared_weight, deltas])
        self.set_weights(shared_weight)


class DAM(SVM):
    """The Domain Adaptation Machine (Duan et al., 2009), in its FastDAM form.

    A support vector regression fits the target samples to virtual labels, which average the
    decision values of one SVM per source.
    """

    p: parameters.DAM

    def compute_virtual_labels(self, z: Tensor, target: Tensor, data: TrainingData) -> Tensor:
        """Return (m, class_count) for `target` (m, d). Source s has weight exp(-beta MMD_s^2)."""
        bandwidth = compute_median_squared_distance(torch.cat([z, target]))
        target_subset = subsample_evenly(target, DAM_MMD_MAX_SAMPLES)
        decision_values, squared_mmds = [], []
        for source in range(self.sources):
            domain_mask = data.domains == source
            self.classifier.fit(z[domain_mask], data.y[domain_mask])
            decision_values.append(self.classifier(target))
            source_subset = subsample_evenly(z[domain_mask], DAM_MMD_MAX_SAMPLES)
            squared_mmds.append(compute_squared_mmd(source_subset, target_subset, bandwidth))
        source_weights = torch.softmax(-self.p.selectivity * torch.stack(squared_mmds), 0)
        return torch.stack(decision_values, dim=2) @ source_weights

    def fit_classifier(self, z: Tensor, data: TrainingData) -> None:
        target, is_labeled_target = self.encoder(data.target), data.domains == self.sources
        true_labels = encode_one_vs_rest(data.y, self.classes)[is_labeled_target]
        y = torch.cat([true_labels, self.compute_virtual_labels(z, target, data)])
        x = torch.cat([z[is_labeled_target], target])
        mean = x.mean(0)
        weight, offset = z.new_zeros(self.classes, z.shape[1]), z.new_zeros(self.classes)

        def compute_objective() -> Tensor:
            slack = F.relu((F.linear(x - mean, weight, offset) - y).abs() - DAM_EPSILON)
            # Eliminating the paper's free decision values turns its hinge into the Huber loss.
            loss = F.smooth_l1_loss(slack, 0 * y, reduction="sum", beta=1 / self.p.agreement)
            return (weight.square().sum() / 2 + loss) / len(x)

        minimize_with_lbfgs(compute_objective, [weight, offset])
        self.classifier.weight, self.classifier.bias = weight, offset - weight @ mean


class ExemplarEnsemble(nn.Module):
    """Scores a class by the mean of its `top_k` highest exemplar likelihoods (2.91)."""

    def __init__(self, class_count: int, top_k: int) -> None:
        super().__init__()
        self.class_count, self.top_k = class_count, top_k
        self.weight: Tensor = nn.Buffer(torch.empty(0))  # (exemplar_count, d + 1)
        self.labels: Tensor = nn.Buffer(torch.empty(0, dtype=torch.long))

    def forward(self, z: Tensor) -> Tensor:
        likelihoods = (append_bias_feature(F.normalize(z)) @ self.weight.T).sigmoid()
        blocks = (likelihoods[:, self.labels == label] for label in range(self.class_count))
        scores = [block.topk(min(self.top_k, block.shape[1])).values.mean(1) for block in blocks]
        return torch.stack(scores, dim=1).nan_to_num(0)  # NaN for a class without exemplars


class ExemplarSVM(SVM):
    """One classifier per L2-normalized training sample, against all other classes (2.86)."""

    p: parameters.ExemplarSVM
    classifier: ExemplarEnsemble  # type: ignore[assignment]

    def build(self) -> None:
        super().build()
        self.classifier = ExemplarEnsemble(self.classes, self.p.top)

    def fit_classifier(self, z: Tensor, data: TrainingData) -> None:
        indices = torch.randperm(len(z), device=z.device)[: self.p.samples]
        x, y = append_bias_feature(F.normalize(z[indices])), data.y[indices]
        weights = [self.fit_exemplars(x[y == label], x[y != label]) for label in y.unique()]
        self.classifier.weight, self.classifier.labels = torch.cat(weights), y.sort().values

    def fit_exemplars(self, positives: Tensor, negatives: Tensor) -> Tensor:
        """Return W, shaped like `positives` (n_pos, d + 1): one classifier per positive sample."""
        weight = torch.zeros_like(positives)

        def compute_objective() -> Tensor:
            return self.compute_exemplar_loss(weight, weight @ positives.T, negatives)

        minimize_with_lbfgs(compute_objective, [weight], ALTERNATION_COUNT * STEPS_PER_ALTERNATION)
        return weight

    def compute_exemplar_loss(
        self, weight: Tensor, positive_scores: Tensor, negatives: Tensor
    ) -> Tensor:
        """Return the sum of J(w_i) (2.86). `positive_scores` is W X_pos', (n_pos, n_pos)."""
        return (
            weight.square().sum()
            + self.p.exemplar_cost * F.softplus(-positive_scores.diagonal()).sum()
            + self.p.negative_cost * F.softplus(weight @ negatives.T).sum()
        )


class LRESVM(ExemplarSVM):
    """Low-rank exemplar SVMs (Xu et al., 2014; section 2.7.4), with G(W) the likelihood matrix.

    minimize sum_i J(w_i) + lambda1 |F|_* + lambda2 |F - G(W)|^2      (2.89)
    """

    p: parameters.LRESVM

    def fit_exemplars(self, positives: Tensor, negatives: Tensor) -> Tensor:
        """Alternate between L-BFGS on W and singular value thresholding for F."""
        p, weight, low_rank = self.p, torch.zeros_like(positives), None

        def compute_objective() -> Tensor:
            scores = weight @ positives.T
            loss = self.compute_exemplar_loss(weight, scores, negatives)
            if low_rank is None:
                return loss
            return loss + p.coupling * (scores.sigmoid() - low_rank).square().sum()

        for _ in range(ALTERNATION_COUNT):
            minimize_with_lbfgs(compute_objective, [weight], STEPS_PER_ALTERNATION)
            likelihoods = (weight @ positives.T).sigmoid()
            low_rank = shrink_singular_values(likelihoods, p.rank_weight / (2 * p.coupling))
        return weight
