"""Estimate a target's accuracy and class priors from a classifier's outputs, without its labels."""

import numpy as np


def _compute_margins(logits: np.ndarray) -> np.ndarray:
    second_highest, highest = np.sort(logits, axis=1)[:, -2:].T
    return highest - second_highest


def estimate_target_accuracy(
    source_logits: np.ndarray, source_correct: np.ndarray, target_logits: np.ndarray
) -> float:
    """Estimate accuracy by average thresholded confidence (Garg et al., 2022).

    Confidence is the margin between the two highest logits. The threshold is chosen so that the
    fraction of source samples below it equals the source error rate.

    Parameters
    ----------
    source_logits : ndarray of shape (n, classes)
        Of source samples that the classifier was not trained on.
    source_correct : boolean ndarray of shape (n,)
    target_logits : ndarray of shape (m, classes)

    Returns
    -------
    float
        The fraction of target samples whose margin reaches the threshold.
    """
    source_margins = np.sort(_compute_margins(source_logits))
    error_count = int((~source_correct).sum())
    if error_count == len(source_margins):
        return 0.0
    return float(np.mean(_compute_margins(target_logits) >= source_margins[error_count]))


def estimate_class_priors(
    source_labels: np.ndarray,
    source_predictions: np.ndarray,
    target_predictions: np.ndarray,
    class_count: int,
) -> np.ndarray:
    """Estimate the target's class priors by black box shift estimation (Lipton et al., 2018).

    Parameters
    ----------
    source_labels, source_predictions : integer ndarrays of shape (n,)
        Of source samples that the classifier was not trained on.
    target_predictions : integer ndarray of shape (m,)
    class_count : int

    Returns
    -------
    ndarray of shape (class_count,)
        Non-negative, with sum 1.
    """
    from scipy.optimize import nnls  # slow to import

    # One correct pseudo-count per class keeps the matrix well conditioned when a class is rare.
    confusion_matrix = np.eye(class_count)
    np.add.at(confusion_matrix, (source_predictions, source_labels), 1)
    predicted_counts = np.bincount(target_predictions, minlength=class_count)
    counts, _ = nnls(confusion_matrix / confusion_matrix.sum(0), predicted_counts)
    return counts / counts.sum()
