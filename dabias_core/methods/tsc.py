"""Transfer Sparse Coding (Long et al., 2013), and graph-regularized sparse coding.

For L2-normalized inputs X (n, d), codes S (n, k) and atoms B (k, d) of norm at most 1:

    minimize |X - S B|^2 + gamma tr(S' L S) + mu |e' S|^2 + lambda |S|_1

L is the Laplacian of the k-NN graph, and e' S is the difference of the domains' mean codes.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.shallow import Raw
from dabias_core.methods.training import Losses, Rounds, Stage
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.graph import apply_laplacian, build_knn_edges, compute_degrees
from dabias_core.nn.kernels import compute_squared_distances
from dabias_core.nn.mmd import build_marginal_mmd_coefficients

FISTA_STEP_COUNT = 60


def solve_lasso(
    codes: Tensor,
    compute_half_gradient: Callable[[Tensor], Tensor],
    lipschitz_bound: Tensor,
    l1_weight: float,
) -> Tensor:
    """Minimize f(S) + l1_weight * |S|_1 for a quadratic f, by FISTA.

    Parameters
    ----------
    codes : Tensor of shape (n, k)
        The initial S.
    compute_half_gradient : callable
        Maps S to half the gradient of f.
    lipschitz_bound : Tensor of shape (n, 1)
        A diagonal upper bound on half the Hessian of f. Its inverse is the step size.
    l1_weight : float

    Returns
    -------
    Tensor of shape (n, k)
    """
    extrapolated, threshold = codes, l1_weight / 2 / lipschitz_bound
    for step in range(FISTA_STEP_COUNT):
        update = extrapolated - compute_half_gradient(extrapolated) / lipschitz_bound
        previous, codes = codes, update - update.clamp(-threshold, threshold)  # soft thresholding
        extrapolated = codes + step / (step + 3) * (codes - previous)
    return codes


def update_dictionary(atoms: Tensor, codes: Tensor, x: Tensor) -> None:
    """Update `atoms` (k, d) in place, by one pass of block coordinate descent on |X - S B|^2."""
    code_gram, correlations = codes.T @ codes, codes.T @ x
    for k in range(len(atoms)):
        residual = correlations[k] - code_gram[k] @ atoms
        atom = atoms[k] + residual / code_gram[k, k].clamp_min(1e-12)
        atoms[k] = atom / atom.norm().clamp_min(1)


class SparseCoder(nn.Module):
    """Maps inputs (n, d) to codes (n, k), by an out-of-sample extension of the objective.

    An input replaces its nearest training sample i, and all other codes are fixed. With
    M = gamma L + mu e e', the graph and MMD terms then reduce to M_ii |s|^2 + 2 s' sum_j M_ij s_j,
    over j != i.
    """

    def __init__(self, sparsity_weight: float) -> None:
        super().__init__()
        self.sparsity_weight = sparsity_weight
        self.atoms: Tensor = nn.Buffer(torch.empty(0))  # B
        self.known: Tensor = nn.Buffer(torch.empty(0))  # X, the training inputs
        self.codes: Tensor = nn.Buffer(torch.empty(0))  # S, their codes
        self.stiffness: Tensor = nn.Buffer(torch.empty(0))  # the quadratic coefficients, M_ii
        self.pull: Tensor = nn.Buffer(torch.empty(0))  # the linear coefficients, sum_j M_ij s_j

    def forward(self, x: Tensor) -> Tensor:
        x, gram = F.normalize(x), self.atoms @ self.atoms.T
        nearest = compute_squared_distances(x.detach(), self.known).argmin(1)
        m_ii, linear_term = self.stiffness[nearest], x @ self.atoms.T - self.pull[nearest]
        return solve_lasso(
            self.codes[nearest],
            lambda codes: codes @ gram + m_ii * codes - linear_term,
            gram.abs().sum(1).max() + m_ii,
            self.sparsity_weight,
        )


class GraphSC(Raw):
    """Graph-regularized sparse coding of both domains (Zheng et al., 2011): TSC with mu = 0."""

    p: parameters.GraphSC

    @property
    def mmd_weight(self) -> float:
        """mu."""
        return 0

    def build(self) -> None:
        super().build()
        self.encoder.append(SparseCoder(self.p.sparsity_weight))

    def stages(self, data: TrainingData) -> list[Stage]:
        coding = Rounds("Sparse coding", self.learn_dictionary(data), self.p.iterations)
        return [coding, *super().stages(data)]

    @torch.no_grad()
    def learn_dictionary(self, data: TrainingData) -> Iterator[Losses]:
        """Alternately update the atoms and the codes, yielding the losses after each iteration."""
        p, coder, inputs = self.p, self.encoder[1], data.pool_inputs()
        assert isinstance(coder, SparseCoder)
        gamma, mu = p.graph_weight, self.mmd_weight
        indices = torch.randperm(len(inputs), device=inputs.device)[: p.samples]
        x = F.normalize(inputs[indices].flatten(1))
        e = build_marginal_mmd_coefficients(indices >= len(data.x))[:, None].to(x)
        edges = build_knn_edges(x, p.neighbours)
        degrees = compute_degrees(edges, len(x))[:, None]
        coder.known, coder.stiffness = x, gamma * degrees + mu * e**2
        regularizer_bound = 2 * gamma * degrees + mu * e.abs() * e.abs().sum()  # Gershgorin's

        def apply_regularizer(codes: Tensor) -> Tensor:
            """Return M S = (gamma L + mu e e') S."""
            return apply_laplacian(edges, gamma, codes, add_to=mu * e @ (e.T @ codes))

        def update_codes(codes: Tensor) -> Tensor:
            gram, correlations = atoms @ atoms.T, x @ atoms.T
            return solve_lasso(
                codes,
                lambda s: s @ gram - correlations + apply_regularizer(s),
                gram.abs().sum(1).max() + regularizer_bound,
                p.sparsity_weight,
            )

        atoms = coder.atoms = x[: p.atoms].clone()
        codes = x.new_zeros(len(x), len(atoms))
        while True:
            update_dictionary(atoms, codes, x)
            codes = update_codes(codes)
            m_s = apply_regularizer(codes)
            coder.codes, coder.pull = codes, m_s - coder.stiffness * codes
            yield {
                "reconstruction": (x - codes @ atoms).square().sum() / len(x),
                "graph and MMD": (codes * m_s).sum() / len(x),
                "sparsity": p.sparsity_weight * codes.abs().sum() / len(x),
            }


class TSC(GraphSC):
    """GraphSC with a penalty on the linear MMD between the domains' codes."""

    p: parameters.TSC

    @property
    def mmd_weight(self) -> float:
        return self.p.mmd_weight
