"""Detectors of multivariate shift, label shift, outliers and duplicates, and their ranking.

Each detector yields zero or more `FindingRecord`s.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.stats import chi2_contingency, median_abs_deviation

from dabias_core.audit.context import AuditContext, truncate_examples
from dabias_core.audit.property_shift import detect_property_shifts, run_property_tests
from dabias_core.audit.shortcuts import detect_shortcuts
from dabias_core.audit.thresholds import FINDING_SIGNIFICANCE_LEVEL, MIN_FINDING_STRENGTH
from dabias_core.audit.two_sample import run_mann_whitney_test
from dabias_core.datasets.dataset import Dataset
from dabias_core.nn.kernels import compute_squared_distances
from dabias_core.store.audits import (
    DuplicateDetails,
    ExampleIndices,
    FindingRecord,
    LabelShiftDetails,
    MultivariateShiftDetails,
    OutlierDetails,
)

MIN_TOTAL_VARIATION = MIN_FINDING_STRENGTH / 2  # between the class priors
CONFOUNDING_STRENGTH = 0.3  # of a covariate shift that makes estimated class priors unreliable
OUTLIER_NULL_RATE = 0.01  # of held-out source samples, beyond the distance threshold
OUTLIER_QUANTILE = 1 - OUTLIER_NULL_RATE
OUTLIER_DEVIATIONS = 8  # median absolute deviations: about 5 standard deviations
GLOBAL_SHIFT_STRENGTH = 0.5  # of a property shift that moves most of the target


def detect_multivariate_shift(
    context: AuditContext, property_strength: float
) -> Iterator[FindingRecord]:
    """Test the domain classifier's scores, with the source reweighted to the target's priors.

    Only the effect beyond `property_strength`, that of the strongest property shift, counts.
    """
    scores = context.split_by_domain(context.domain_classifier.scores)
    test = run_mann_whitney_test(*scores, context.source_weights)
    strength = (test.rank_biserial - property_strength) * (1 - property_strength)
    if test.p_value < FINDING_SIGNIFICANCE_LEVEL and strength > MIN_FINDING_STRENGTH:
        yield FindingRecord(
            details=MultivariateShiftDetails(auc=test.auc),
            strength=strength,
            examples=context.select_typical_examples(),
        )


def compute_label_shift_p_value(context: AuditContext) -> float:
    """Run Pearson's chi-squared test on the class counts of the source and the target.

    Without target labels it compares predictions, on source samples that were not trained on.
    """
    if context.logits is None:
        return 1
    if context.is_target_labeled:
        labels, source_mask = context.labels, context.is_labeled_source
    else:
        labels, source_mask = context.logits.argmax(1), context.is_source_test
    masks = (source_mask, context.is_target & (labels >= 0))
    class_count = context.class_priors.shape[1]
    counts = np.array([np.bincount(labels[mask], minlength=class_count) for mask in masks])
    return float(chi2_contingency(counts[:, counts.any(0)], correction=False).pvalue)


def detect_label_shift(context: AuditContext, covariate_strength: float) -> Iterator[FindingRecord]:
    """Test the class priors. The strength is their total variation distance.

    Estimated priors are discounted by `covariate_strength`, the strongest shift in the inputs.
    """
    source_priors, target_priors = context.class_priors
    changes = np.abs(target_priors - source_priors)
    total_variation = changes.sum() / 2
    is_significant = compute_label_shift_p_value(context) < FINDING_SIGNIFICANCE_LEVEL
    if is_significant and total_variation > MIN_TOTAL_VARIATION:
        label = int(changes.argmax())
        discount = 0 if context.is_target_labeled else covariate_strength
        yield FindingRecord(
            details=LabelShiftDetails(
                class_name=context.dataset.classes[label],
                priors=(source_priors[label], target_priors[label]),
                is_confounded=discount > CONFOUNDING_STRENGTH,
            ),
            strength=total_variation * (1 - discount),
            examples=context.select_random_examples(label),
        )


def detect_outliers(context: AuditContext, property_strength: float) -> Iterator[FindingRecord]:
    """Test how many target samples are farther from the source than `OUTLIER_QUANTILE` allows.

    If `property_strength` exceeds `GLOBAL_SHIFT_STRENGTH`, that shift explains a large distance,
    so an outlier must also be far beyond the target's median distance.
    """
    is_target = context.is_target
    references = context.x[~is_target & ~context.is_test_fold]
    distances = np.concatenate(
        [compute_squared_distances(batch, references).amin(1) for batch in context.x.split(1024)]
    )
    source_distances = distances[~is_target & context.is_test_fold]
    target_distances = distances[is_target]
    threshold = np.quantile(source_distances, OUTLIER_QUANTILE, method="higher")
    if property_strength > GLOBAL_SHIFT_STRENGTH:
        margin = OUTLIER_DEVIATIONS * median_abs_deviation(target_distances)
        threshold = max(threshold, np.median(target_distances) + margin)
    fraction = float(np.mean(target_distances > threshold))
    null_fraction = OUTLIER_NULL_RATE + 1 / len(source_distances)
    null_std = np.sqrt(null_fraction * (1 / len(source_distances) + 1 / len(target_distances)))
    if fraction > null_fraction + 4 * null_std:
        yield FindingRecord(
            details=OutlierDetails(fraction=fraction, distance_quantile=OUTLIER_QUANTILE),
            strength=(fraction - null_fraction) / 2,  # halved: often the effect of another shift
            examples=ExampleIndices(extreme=context.select_top_target_examples(distances)),
        )


def _get_qualified_names(dataset: Dataset, indices: np.ndarray) -> list[str]:
    """Name each sample as domain/name. A sample without a name gets its index."""
    domains, names = dataset.get_domain_names(indices), dataset.get_sample_names(indices)
    return [f"{domain}/{name}" for domain, name in zip(domains, names, strict=True)]


def detect_duplicates(context: AuditContext) -> Iterator[FindingRecord]:
    """Find the target samples that are exact or near duplicates of source samples."""
    dataset, groups = context.dataset, context.duplicate_groups
    source, target = context.domain_indices
    duplicates = target[np.isin(groups[target], groups[source])]
    if not len(duplicates):
        return
    sorted_source = source[np.argsort(groups[source])]
    originals = sorted_source[np.searchsorted(groups[sorted_source], groups[duplicates])]
    # An import has checked every sample; otherwise only the subsample was checked.
    checked_count = len(target) if dataset.names.size else int(context.is_target.sum())
    checked_count = max(checked_count, len(duplicates))
    duplicate_names = _get_qualified_names(dataset, duplicates)
    original_names = _get_qualified_names(dataset, originals)
    yield FindingRecord(
        details=DuplicateDetails(duplicate_count=len(duplicates), checked_count=checked_count),
        strength=len(duplicates) / checked_count,
        examples=ExampleIndices(
            source=truncate_examples(originals), target=truncate_examples(duplicates)
        ),
        duplicate_pairs=list(zip(duplicate_names, original_names, strict=True)),
    )


def _get_max_strength(findings: Iterable[FindingRecord]) -> float:
    return max((finding.strength for finding in findings), default=0)


def run_detectors(context: AuditContext, is_shifted: bool) -> list[FindingRecord]:
    """Return all findings, in descending order of strength.

    Unless the two-sample tests found a shift (`is_shifted`), only duplicates are reported.
    """
    if not is_shifted:
        return list(detect_duplicates(context))
    property_tests = run_property_tests(context, context.source_weights)
    findings = list(detect_property_shifts(context, property_tests))
    property_strength = _get_max_strength(findings)
    findings += detect_multivariate_shift(context, property_strength)
    covariate_strength = _get_max_strength(findings)
    findings += detect_label_shift(context, covariate_strength)
    findings += detect_shortcuts(context, property_tests)
    findings += detect_outliers(context, property_strength)
    findings += detect_duplicates(context)
    return sorted(findings, key=lambda finding: -finding.strength)
