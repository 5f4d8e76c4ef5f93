"""Detect shortcuts: properties that predict the class in the source, and not in the target."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from dabias_core.audit.context import AuditContext
from dabias_core.audit.thresholds import MAX_FINDINGS_PER_KIND
from dabias_core.audit.two_sample import MannWhitneyResult
from dabias_core.store.audits import FindingRecord, ShortcutDetails

COLOR_STATISTICS = ("hue", "warmth", "tint", "saturation")  # reported together, as "color"
DISJOINT_RANK_BISERIAL = 0.8  # above it, a property's two distributions barely overlap
MAX_BIN_COUNT, MIN_SAMPLES_PER_BIN = 40, 5
MIN_TEST_SAMPLES = 20  # of each side
MIN_SOURCE_SCORE = 0.3  # adjusted balanced accuracy


class _ShortcutScores(NamedTuple):
    """Adjusted balanced accuracies of predicting the class from one property."""

    drop: float
    source: float
    target: float


def _compute_adjusted_balanced_accuracy(
    predicted: np.ndarray, labels: np.ndarray, class_count: int
) -> float:
    """Return the balanced accuracy, rescaled so that 1 / `class_count` maps to 0, and 1 to 1."""
    counts = np.bincount(labels)
    recalls = np.bincount(labels, predicted == labels)[counts > 0] / counts[counts > 0]
    return float(recalls.mean() - 1 / class_count) / (1 - 1 / class_count)


def _bin_by_quantile(values: np.ndarray, reference: np.ndarray, bin_count: int) -> np.ndarray:
    return np.searchsorted(np.quantile(reference, np.arange(1, bin_count) / bin_count), values)


def _score_shortcut(
    context: AuditContext, values: np.ndarray, class_sizes: np.ndarray, bin_count: int
) -> _ShortcutScores | None:
    """Fit a histogram classifier to one property. Return None unless it is a shortcut."""
    is_train, is_test = context.is_source_train, context.is_source_test
    class_count = int(np.count_nonzero(class_sizes))
    bins = _bin_by_quantile(values, values[is_train], bin_count)
    counts = np.zeros((bin_count, len(class_sizes)))
    np.add.at(counts, (bins[is_train], context.labels[is_train]), 1)
    bin_labels = (counts / class_sizes.clip(min=1)).argmax(1)

    def score_bins(bin_indices: np.ndarray, mask: np.ndarray) -> float:
        return _compute_adjusted_balanced_accuracy(
            bin_labels[bin_indices], context.imputed_labels[mask], class_count
        )

    source_score, target_values = score_bins(bins[is_test], is_test), values[context.is_target]
    if source_score <= MIN_SOURCE_SCORE or np.ptp(target_values) == 0:
        return None
    target_score = score_bins(bins[context.is_target], context.is_target)
    # The target's own quantiles undo a monotonic change of the property.
    rebinned = _bin_by_quantile(target_values, target_values, bin_count)
    rebinned_score = score_bins(rebinned, context.is_target)
    min_drop = 3 * np.sqrt(1 / is_test.sum() + 1 / context.is_target.sum())
    if max(target_score, rebinned_score) < source_score / 2 and (
        source_score - target_score > min_drop
    ):
        return _ShortcutScores(source_score - max(target_score, 0), source_score, target_score)
    return None


def detect_shortcuts(
    context: AuditContext, tests: Mapping[str, MannWhitneyResult]
) -> Iterator[FindingRecord]:
    """Yield the properties that lose more than half of their predictive power in the target.

    A property that only moved, or became constant, is left to `detect_property_shifts`, whose
    `tests` these are. Without target labels, pseudo-labels are used and the strength is halved.
    """
    train_labels = context.labels[context.is_source_train]
    class_sizes = np.bincount(train_labels, minlength=context.class_priors.shape[1])
    class_count = int(np.count_nonzero(class_sizes))
    bin_count = min(MAX_BIN_COUNT, len(train_labels) // MIN_SAMPLES_PER_BIN)
    test_count = min(context.is_source_test.sum(), context.is_target.sum())
    if context.logits is None or min(bin_count, class_count) < 2 or test_count < MIN_TEST_SAMPLES:
        return
    is_image = not context.dataset.is_vector_data
    disjoint_names = {
        name for name, test in tests.items() if abs(test.rank_biserial) > DISJOINT_RANK_BISERIAL
    }
    if is_image and disjoint_names & {"warmth", "tint"}:
        disjoint_names.add("hue")  # the angle of (warmth, tint)
    shortcuts: dict[str, _ShortcutScores] = {}
    for name, values in context.properties.items():
        if name in disjoint_names:
            continue
        if scores := _score_shortcut(context, values, class_sizes, bin_count):
            key = "color" if is_image and name in COLOR_STATISTICS else name
            shortcuts[key] = max(shortcuts.get(key, scores), scores)
    example_label = int(context.class_priors.min(0).argmax())  # frequent in both domains
    for name in sorted(shortcuts, key=lambda name: -shortcuts[name].drop)[:MAX_FINDINGS_PER_KIND]:
        drop, *adjusted_scores = shortcuts[name]
        source_accuracy, target_accuracy = (
            (score * (class_count - 1) + 1) / class_count for score in adjusted_scores
        )
        yield FindingRecord(
            details=ShortcutDetails(
                property_name=name,
                balanced_accuracies=(source_accuracy, target_accuracy),
                class_count=class_count,
                example_class_name=context.dataset.classes[example_label],
            ),
            strength=drop if context.is_target_labeled else drop / 2,
            examples=context.select_random_examples(example_label),
        )
