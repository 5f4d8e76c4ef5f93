"""The Jacobian view: the singular values and vectors of d features / d inputs (thesis 5.3.5)."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dabias_core.datasets.pixels import reshape_to_square
from dabias_core.inspection.loaded_run import EXAMPLES_PER_DOMAIN, LoadedRun
from dabias_core.inspection.registry import JacobiansConfig, JacobiansResult
from dabias_core.nn.linalg import compute_truncated_svd

SINGULAR_VECTOR_COUNT = 6


class JacobianSpectrum(NamedTuple):
    """The SVD of the Jacobian at one sample."""

    singular_values: Tensor  # (min(features, inputs),), in decreasing order
    singular_vectors: Tensor  # the leading right ones: (SINGULAR_VECTOR_COUNT, *input_shape)


def compute_mean_jacobian(
    encoder: Callable[[Tensor], Tensor], x: Tensor, feature_mask: Tensor | slice = slice(None)
) -> Tensor:
    """Compute the Jacobian of `encoder`, averaged over a batch.

    Parameters
    ----------
    encoder
        Maps (samples, *input_shape) to (samples, features).
    x : (samples, *input_shape)
    feature_mask
        Selects the features to differentiate. By default, all.

    Returns
    -------
    (selected features, *input_shape)
    """

    def compute_mean_features(perturbation: Tensor) -> Tensor:
        return encoder(x + perturbation).mean(0)[feature_mask]

    return torch.func.jacrev(compute_mean_features, chunk_size=256)(torch.zeros_like(x[0]))


def _find_active_features(encoder: nn.Module, sample: Tensor) -> Tensor:
    """Mask out features that are zero at and near `sample`: inactive ReLUs have no gradient."""
    perturbation = torch.arange(sample.numel(), device=sample.device).sin().view_as(sample) / 1000
    is_active = encoder(torch.stack([sample, sample + perturbation])).ne(0).any(0)
    is_active[:SINGULAR_VECTOR_COUNT] = True  # the SVD then always has that many vectors
    return is_active


def iter_jacobian_spectra(encoder: nn.Module, x: Tensor) -> Iterator[JacobianSpectrum]:
    """Yield the spectrum of the Jacobian of `encoder` at each sample of `x` (samples, ...)."""
    # Batched backward passes through one sample are slower in channels-last format.
    encoder = deepcopy(encoder).to(memory_format=torch.contiguous_format)
    previous_jacobian = None
    for sample in x:
        is_active = _find_active_features(encoder, sample)
        jacobian = compute_mean_jacobian(encoder, sample[None], is_active).flatten(1)
        # A linear encoder has the same Jacobian everywhere, so its SVD is computed once.
        if previous_jacobian is None or not torch.equal(jacobian, previous_jacobian):
            values, vectors = compute_truncated_svd(jacobian, SINGULAR_VECTOR_COUNT)
        previous_jacobian = jacobian
        zero_count = min(len(is_active), sample.numel()) - len(values)
        padded_values = nn.functional.pad(values, (0, zero_count))
        yield JacobianSpectrum(padded_values, vectors.view(-1, *sample.shape))


def compute_effective_rank(singular_values: Tensor) -> Tensor:
    """Compute exp(entropy) of the spectra along the last axis (Roy and Vetterli, 2007).

    It is k for k equal nonzero values, and 0 for an all-zero spectrum.
    """
    probabilities = singular_values / singular_values.sum(-1, keepdim=True)
    return torch.special.entr(probabilities).sum(-1).exp().nan_to_num(0)


def compute_jacobians(loaded_run: LoadedRun, config: JacobiansConfig) -> JacobiansResult:
    """Compute the spectra at each domain's examples, under that domain's mapping."""
    model, task = loaded_run.model, loaded_run.task
    example_count = EXAMPLES_PER_DOMAIN * (2 if len(task.domains) == 2 else 1)
    indices = loaded_run.get_example_indices(example_count)
    spectra: list[JacobianSpectrum] = []
    for domain, domain_indices in zip(task.domains, indices, strict=True):
        x = loaded_run.load_inputs(domain_indices)
        with model.use_mapping(is_target=domain == task.target):
            for spectrum in iter_jacobian_spectra(model.encoder, x):
                loaded_run.report_progress("Computing Jacobians", len(spectra) / indices.size)
                spectra.append(spectrum)
    values, vectors = (
        torch.stack(tensors).unflatten(0, indices.shape) for tensors in zip(*spectra, strict=True)
    )
    return JacobiansResult(
        indices=indices,
        singular_values=values.numpy(force=True),
        effective_rank=compute_effective_rank(values).numpy(force=True),
        singular_vectors=reshape_to_square(vectors.half().numpy(force=True)),
    )
