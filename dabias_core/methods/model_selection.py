"""Model selection without target labels.

The main criterion rests on the cluster assumption: nearest neighbors mostly share a class. Every
`kappas` argument holds one `compute_neighbor_kappa` per candidate, in the order of `Auto`.
"""

import numpy as np
import torch
from torch import Tensor

from dabias_core.methods.training import sample_rows
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.mmd import compute_mmd_z_score

KAPPA_MARGIN = 0.02  # a smaller difference is within the noise
SHIFT_Z_THRESHOLD = 3
SHIFT_TEST_MAX_SAMPLES = 1200  # per domain

# Indices among the candidates of `Auto`.
SOURCE_ONLY = 0
ADABN, FIXMATCH = 1, 2  # on images
LABEL_SHIFT, FIRST_ALIGNMENT = 1, 2  # on feature vectors


def compute_neighbor_kappa(predictions: Tensor, edges: Tensor) -> float:
    """Compute Cohen's kappa between the predicted classes of neighboring samples.

    Parameters
    ----------
    predictions : Tensor of shape (n,)
    edges : Tensor of shape (2, edge_count)
        The output of `build_knn_edges`.

    Returns
    -------
    float
        1 if all neighbors agree; 0 at chance level, or if only one class is predicted.
    """
    chance_agreement = (predictions.bincount() / len(predictions)).square().sum()
    agreement = (predictions[edges[0]] == predictions[edges[1]]).float().mean()
    return float(((agreement - chance_agreement) / (1 - chance_agreement)).nan_to_num())


def detect_shift(data: TrainingData, class_weights: Tensor) -> bool:
    """Return whether an MMD test separates the target from the class-reweighted sources.

    `class_weights` has shape (class_count,). The test is two-sided, because domains that were
    standardized separately have means that are closer than chance would make them.
    """
    indices = sample_rows(torch.arange(len(data.y), device=data.y.device), SHIFT_TEST_MAX_SAMPLES)
    source = data.x[indices].flatten(1)
    target = sample_rows(data.target, SHIFT_TEST_MAX_SAMPLES).flatten(1)
    z_score = compute_mmd_z_score(source, target, class_weights[data.y[indices]])
    return abs(z_score) > SHIFT_Z_THRESHOLD


def select_network(kappas: list[float]) -> list[int]:
    """Return [FIXMATCH] if it is within `KAPPA_MARGIN` of the best, else [the best index]."""
    if kappas[FIXMATCH] > max(kappas) - KAPPA_MARGIN:
        return [FIXMATCH]
    return [int(np.argmax(kappas))]


def select_ensemble(kappas: list[float]) -> list[int]:
    """Return the indices of the source-only model and of the alignments that beat it.

    If label-shift correction beats the source-only model and is no worse than those alignments,
    it is selected alone.
    """
    baseline, corrected = kappas[SOURCE_ONLY], kappas[LABEL_SHIFT]
    alignments = range(FIRST_ALIGNMENT, len(kappas))
    improved = [index for index in alignments if kappas[index] > baseline + KAPPA_MARGIN]
    if corrected > baseline and all(corrected >= kappas[index] for index in improved):
        return [LABEL_SHIFT]
    return [SOURCE_ONLY, *improved]
