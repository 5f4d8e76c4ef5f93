"""Closed-form alignments for pretrained features: CORAL, JDA, class centroids and MEDA."""

from abc import abstractmethod
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import modern_parameters as parameters
from dabias_core.catalog.thesis_parameters import Shallow
from dabias_core.methods.base import Method
from dabias_core.methods.sca import NystromMap
from dabias_core.methods.shallow import LinearMap, Projection, ProjectionData, Raw, Vectorizer
from dabias_core.methods.subspace import compute_geodesic_flow_map
from dabias_core.methods.training import Solve, Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.classifiers import LinearClassifier, fit_logistic_regression
from dabias_core.nn.graph import build_knn_edges, compute_laplacian_form
from dabias_core.nn.inference import apply_in_batches
from dabias_core.nn.linalg import (
    build_identity,
    compute_matrix_power,
    compute_principal_axes,
    solve_symmetric_eigenproblem,
)
from dabias_core.nn.mmd import build_mmd_coefficients
from dabias_core.nn.scatter import compute_total_scatter

JDA_PCA_COMPONENT_COUNT = 256
KERNEL_RIDGE_LANDMARK_COUNT = 1000
KERNEL_RIDGE_RANK = 500
GRAPH_MAX_SAMPLES = 5000  # the neighbor search is quadratic in it


class OptionalAffine(nn.Module):
    """x W + b, or the identity while `weight` is None."""

    weight: Tensor | None
    bias: Tensor | None

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", None)
        self.register_buffer("bias", None)

    def forward(self, x: Tensor) -> Tensor:
        return x if self.weight is None else F.linear(x, self.weight.T, self.bias)


class CORAL(Raw):
    """Correlation alignment (Sun et al., 2016), which whitens and recolors the source.

    x -> (x - mu_s) (C_s + r I)^-1/2 (C_t + r I)^1/2 + mu_t

    The classifier is fitted on the transformed source. The target's mapping is the identity.
    """

    p: parameters.CORAL

    def build(self) -> None:
        super().build()
        self.encoder.append(OptionalAffine())

    def estimate_workspace(self, row_count: int) -> int:
        return row_count * self.inputs + 7 * self.inputs**2  # two of the matrices are float64

    def stages(self, data: TrainingData) -> list[Stage]:
        return [Solve("Matching the covariances", lambda: self.align_covariances(data))]

    def align_covariances(self, data: TrainingData) -> None:
        """Store the source's affine map in `source_state`, and fit the classifier."""
        source, target = (apply_in_batches(self.encoder, x) for x in (data.x, data.target))
        ridge = self.p.ridge * source.var(0, correction=0).mean() * build_identity(source)
        whitening = compute_matrix_power(compute_total_scatter(source) + ridge, -0.5)
        coloring = compute_matrix_power(compute_total_scatter(target) + ridge, 0.5)
        weight = whitening @ coloring
        bias = target.mean(0) - source.mean(0) @ weight
        self.source_state.update({"encoder.1.weight": weight, "encoder.1.bias": bias})
        aligned = (source - source.mean(0)) @ weight + target.mean(0)
        is_labeled_target = data.domains[:, None] == self.sources
        self.classifier.fit(torch.where(is_labeled_target, source, aligned), data.y)


class JDA(Projection):
    """Joint Distribution Adaptation (Long et al., 2013), on the leading principal components.

    maximize tr(W' S_total W) / tr(W' (Phi' M Phi + penalty * I) W)

    M = E E' sums the marginal MMD and, from the second iteration, the class-conditional MMDs under
    the previous iteration's pseudo-labels.
    """

    p: parameters.JDA
    supervised = True

    def directions(self, sample: ProjectionData, p: parameters.JDA) -> Tensor:
        component_count, n = int(p.components), len(sample.y)
        axes = compute_principal_axes(sample.phi, max(JDA_PCA_COMPONENT_COUNT, component_count))
        phi = sample.phi @ axes
        total_scatter = compute_total_scatter(phi)
        phi = phi / total_scatter.trace().sqrt().clamp_min(1e-12)  # makes `penalty` scale-free
        target = phi[n:][sample.in_target[n:]]
        pooled, pseudo_labels = torch.cat([phi[:n], target]), sample.y.new_zeros(len(target))
        for iteration in range(p.iterations):
            e = build_mmd_coefficients(sample.y, pseudo_labels, self.classes).to(phi)
            mean_differences = e.T @ pooled
            if iteration == 0:  # there are no pseudo-labels yet
                mean_differences = mean_differences[:1]
            denominator = mean_differences.T @ mean_differences + p.penalty * build_identity(phi)
            _, w = solve_symmetric_eigenproblem(total_scatter, denominator, component_count)
            self.classifier.fit(phi[:n] @ w, sample.y)
            pseudo_labels = apply_in_batches(self.classifier, target @ w).argmax(1)
        return axes @ w


class PseudoLabelRefinement(Method):
    """A method that iteratively refines the target pseudo-labels of a logistic regression."""

    p: Shallow
    classifier: LinearClassifier

    def stages(self, data: TrainingData) -> list[Stage]:
        def fit_model() -> None:
            self.refine_pseudo_labels(data, self.compute_initial_logits(data))

        return [Solve("Refining the pseudo-labels", fit_model)]

    def compute_initial_logits(self, data: TrainingData) -> Tensor:
        """Return the (m, class_count) target logits of a source-only logistic regression."""
        vectorizer = Vectorizer(self.p.unit_length)
        classifier = fit_logistic_regression(vectorizer(data.x), data.y, self.classes, steps=60)
        return classifier(vectorizer(data.target))

    @abstractmethod
    def refine_pseudo_labels(self, data: TrainingData, logits: Tensor) -> None:
        """Fit the model, starting from the target's `logits` of shape (m, class_count)."""


class Centroids(PseudoLabelRefinement):
    """Spherical k-means on the target, as in the pseudo-labeling of Liang et al. (2020).

    Each source centroid counts as one more sample, which preserves a class that the target lacks.
    """

    p: parameters.Centroids

    def build(self) -> None:
        self.encoder, self.classifier = Vectorizer(unit_length=True), LinearClassifier(self.classes)

    def refine_pseudo_labels(self, data: TrainingData, logits: Tensor) -> None:
        source, target = self.encoder(data.x), self.encoder(data.target)
        source_centroids = F.normalize(F.one_hot(data.y, self.classes).to(source).T @ source)
        assignments = logits.softmax(1)
        for _ in range(self.p.iterations):
            centroids = F.normalize(assignments.T @ target + source_centroids)
            assignments = F.one_hot((target @ centroids.T).argmax(1), self.classes).to(target)
        self.classifier.weight, self.classifier.bias = centroids, source.new_zeros(self.classes)


class KernelRidge(Method):
    """Kernel ridge regression on one-hot labels, in the sources' principal subspace.

    minimize |Y - Phi W|^2 + penalty * |W|^2

    Phi (n, d) holds Nystrom coordinates, so the linear system is d-by-d. The encoder outputs the
    class scores Phi W, which are what MEDA aligns, and the classifier is the identity.
    """

    p: parameters.KernelRidge
    encoder: nn.Sequential
    classifier: LinearClassifier

    def build(self) -> None:
        self.encoder = nn.Sequential(
            Vectorizer(self.p.unit_length),
            LinearMap(),
            Vectorizer(unit_length=True),
            NystromMap(KERNEL_RIDGE_LANDMARK_COUNT, KERNEL_RIDGE_RANK),
        )
        self.classifier = LinearClassifier(self.classes)

    def stages(self, data: TrainingData) -> list[Stage]:
        def fit_model() -> None:
            _, phi = self.fit_feature_maps(data)
            self.set_weights(torch.linalg.solve(*self.build_normal_equations(phi, data.y)))

        return [Solve("Fitting the classifier", fit_model)]

    def compute_subspace(self, centered: Tensor, labeled_count: int) -> Tensor:
        """Return the linear map, (input_size, k), for centered inputs with the labeled first."""
        return compute_principal_axes(centered, self.p.components)

    def fit_feature_maps(self, data: TrainingData) -> tuple[Tensor, Tensor]:
        """Fit the subspace and the Nystrom basis on the labeled and then the unlabeled inputs.

        Returns
        -------
        z : Tensor of shape (n, k)
            The L2-normalized coordinates in the subspace.
        phi : Tensor of shape (n, d)
            The uncentered Nystrom coordinates of `z`.
        """
        vectorizer, subspace_map, _, kernel_map = self.encoder
        assert isinstance(subspace_map, LinearMap) and isinstance(kernel_map, NystromMap)
        centered = subspace_map.fit_coordinates(vectorizer(data.pool_inputs()))
        subspace_map.set_directions(self.compute_subspace(centered, len(data.y)))
        z = apply_in_batches(self.encoder[:-1], data.pool_inputs())
        phi = kernel_map.fit_coordinates(z) + kernel_map.centre
        kernel_map.centre.zero_()
        return z, phi

    def build_normal_equations(self, phi: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return Phi' Phi + penalty * I and Phi' Y, for the labeled samples' coordinates `phi`."""
        gram = phi.T @ phi + self.p.penalty * build_identity(phi)
        return gram, phi.T @ F.one_hot(y, self.classes).to(phi)

    def set_weights(self, weights: Tensor) -> None:
        """Store the solution W, of shape (d, class_count), in the encoder."""
        cast(NystromMap, self.encoder[-1]).set_directions(weights)
        self.classifier.weight = build_identity(weights)
        self.classifier.bias = weights.new_zeros(self.classes)


class MEDA(PseudoLabelRefinement, KernelRidge):
    """Manifold Embedded Distribution Alignment (Wang et al., 2018).

    It adds tr(W' Phi' (mmd_weight * M / |M| + graph_weight * L) Phi W) to the objective of
    `KernelRidge`. M mixes the marginal and the class-conditional MMD matrices, and L is the
    normalized graph Laplacian.
    """

    p: parameters.MEDA

    def compute_subspace(self, centered: Tensor, labeled_count: int) -> Tensor:
        if not self.p.geodesic:
            return super().compute_subspace(centered, labeled_count)
        source, target = centered[:labeled_count], centered[labeled_count:]
        return compute_geodesic_flow_map(source, target, self.p.components)

    def compute_laplacian_term(self, z: Tensor, phi: Tensor) -> Tensor:
        """Return Phi' L Phi, (d, d), for the cosine-weighted k-NN graph of the unit rows `z`.

        The graph has at most `GRAPH_MAX_SAMPLES` random nodes, and the result is rescaled to n.
        """
        nodes = torch.randperm(len(z), device=z.device)[:GRAPH_MAX_SAMPLES]
        i, j = edges = nodes[build_knn_edges(z[nodes], self.p.neighbours)]
        cosines = (z[i] * z[j]).sum(1).clamp_min(1e-6)
        return compute_laplacian_form(edges, cosines, phi, normalized=True) * (len(z) / len(nodes))

    def refine_pseudo_labels(self, data: TrainingData, logits: Tensor) -> None:
        p, n = self.p, len(data.y)
        z, phi = self.fit_feature_maps(data)
        gram, right_hand_side = self.build_normal_equations(phi[:n], data.y)
        gram += p.graph_weight * self.compute_laplacian_term(z, phi)
        mu = p.conditional
        mmd_term_weights = phi.new_tensor([(1 - mu) * self.classes, *[mu] * self.classes])
        for _ in range(p.iterations):
            e = build_mmd_coefficients(data.y, logits.argmax(1), self.classes)
            e = e * mmd_term_weights.sqrt()  # M = E E'
            mean_differences = e.to(phi).T @ phi
            mmd_term = mean_differences.T @ mean_differences / (e.T @ e).norm()  # Phi' M Phi / |M|
            weights = torch.linalg.solve(gram + p.mmd_weight * mmd_term, right_hand_side)
            logits = phi[n:] @ weights
        self.set_weights(weights)
