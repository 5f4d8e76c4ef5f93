"""TCA, SSTCA, TJM and DICA (section 2.7), in the Nystrom coordinates Phi (n, d) of `sca`.

With W = Phi' B and K = Phi Phi', each of the thesis's terms B' K M K B equals W' (Phi' M Phi) W,
so that every matrix is d-by-d.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.sca import USCA, MMDProjection
from dabias_core.methods.shallow import ProjectionData
from dabias_core.nn.graph import build_knn_edges, compute_laplacian_form
from dabias_core.nn.linalg import (
    build_identity,
    compute_regularized_inverse,
    solve_nonsymmetric_eigenproblem,
    solve_symmetric_eigenproblem,
)
from dabias_core.nn.scatter import compute_domain_scatter, compute_total_scatter


def compute_class_sums(sample: ProjectionData) -> Tensor:
    """Return Y' Phi, (class_count, d). Its Gram matrix is Phi' K_y Phi, with K_y = Y Y'."""
    return F.one_hot(sample.y).to(sample.phi).T @ sample.labelled


class TCA(MMDProjection):
    """Transfer Component Analysis (Pan et al., 2011).

    minimize tr(B' K L K B) + penalty * tr(B' B),  subject to B' K H K B = I      (2.71)
    """

    p: parameters.TCA

    def get_domain_labels(self, sample: ProjectionData) -> Tensor:
        return sample.in_target

    def describe_remedy(self) -> str:
        return f"lower penalty from {self.p.penalty:g}"

    def compute_constraint_matrix(self, sample: ProjectionData, p: Any) -> Tensor:
        """Return Phi' H Phi, (d, d), which corresponds to K H K. Phi is already centered."""
        return sample.phi.T @ sample.phi

    def compute_objective_matrix(self, sample: ProjectionData, p: Any) -> Tensor:
        """Return Phi' L Phi, (d, d), which corresponds to K L K of the squared MMD (2.70)."""
        return 4 * compute_domain_scatter(sample.phi, self.get_domain_labels(sample))

    def directions(self, sample: ProjectionData, p: Any) -> Tensor:
        return self.solve_weighted_problem(sample, p, torch.ones_like(sample.phi[:, :1]))[0]

    def solve_weighted_problem(
        self, sample: ProjectionData, p: Any, inverse_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Solve (2.71) with the regularizer tr(B' G B), for a diagonal G.

        With C = Phi' G^-1 Phi, the B of least penalty that gives W is G^-1 Phi C^-1 W, and its
        penalty is tr(W' C^-1 W).

        Parameters
        ----------
        sample : ProjectionData
        p : Parameters
        inverse_weights : Tensor of shape (n, 1)
            1 / diag(G).

        Returns
        -------
        directions : Tensor of shape (d, k)
            W, with unit-norm columns. Whitening would amplify the weakest components.
        coefficients : Tensor of shape (n, k)
            B, scaled to satisfy the constraint.
        """
        weighted_phi = inverse_weights * sample.phi
        c_inverse = compute_regularized_inverse(sample.phi.T @ weighted_phi)
        eigenvalues, w = solve_symmetric_eigenproblem(
            self.compute_constraint_matrix(sample, p),
            self.compute_objective_matrix(sample, p) + p.penalty * c_inverse,
            p.components,
        )
        return F.normalize(w, dim=0), weighted_phi @ (c_inverse @ (w / eigenvalues.sqrt()))


class SSTCA(TCA):
    """Semi-supervised TCA (Pan et al., 2011): adds label dependence and a graph Laplacian."""

    supervised = True

    def compute_constraint_matrix(self, sample: ProjectionData, p: parameters.SSTCA) -> Tensor:
        """Return Phi' (gamma K_y + (1 - gamma) I) Phi, where gamma is `label_share`."""
        class_sums, variance = (
            compute_class_sums(sample),
            super().compute_constraint_matrix(sample, p),
        )
        return p.label_share * class_sums.T @ class_sums + (1 - p.label_share) * variance

    def compute_objective_matrix(self, sample: ProjectionData, p: parameters.SSTCA) -> Tensor:
        """Return the MMD term plus graph_weight / n^2 * Phi' Laplacian Phi."""
        phi = sample.phi
        i, j = edges = build_knn_edges(phi, p.neighbours)
        affinities = (1 - (phi[i] - phi[j]).square().sum(1) / 2).relu()  # equal to k(x_i, x_j)
        laplacian_term = compute_laplacian_form(edges, affinities, phi) / len(phi) ** 2
        return super().compute_objective_matrix(sample, p) + p.graph_weight * laplacian_term


class TJM(TCA):
    """Transfer Joint Matching (Long et al., 2014): TCA with an L2,1 penalty on B's source rows.

    (2.73) is solved by iteratively reweighted least squares, with G_ii = 1 / (2 |b_i|) for a
    source sample and 1 for a target sample.
    """

    nested = False

    def directions(self, sample: ProjectionData, p: parameters.TJM) -> Tensor:
        inverse_weights = torch.ones_like(sample.phi[:, :1])
        for _ in range(p.iterations):
            directions, coefficients = self.solve_weighted_problem(sample, p, inverse_weights)
            row_norms = coefficients.norm(dim=1, keepdim=True)
            inverse_weights = torch.where(sample.in_target[:, None], 1, 2 * row_norms)
        return directions


class DICA(USCA):
    """Domain-Invariant Component Analysis (Muandet et al., 2013), (2.81) and (2.85).

    The numerator is Sigma_xx^-1 Sigma_y|x Sigma_xx, and the denominator is uSCA's. Sigma_y|x has
    rank at most class_count - 1, which limits the number of components.
    """

    supervised = True

    def directions(self, sample: ProjectionData, p: parameters.DICA) -> Tensor:
        total_scatter, denominator = self.compute_scatters(sample, p)
        class_sums, n = compute_class_sums(sample), len(sample.y)
        class_sizes = sample.y.bincount()[:, None]
        sigma_y_given_x = class_sums.T @ (class_sums / (class_sizes + n * p.ridge)) / n  # (2.83)
        sigma_xx = compute_total_scatter(sample.labelled) + p.ridge * build_identity(sample.phi)
        numerator = compute_regularized_inverse(sigma_xx) @ sigma_y_given_x @ total_scatter
        component_count = min(int(p.components), self.classes - 1)
        return solve_nonsymmetric_eigenproblem(numerator, denominator, component_count)
