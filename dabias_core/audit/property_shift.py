"""Detect shift in single properties: an image's statistics, or a table's columns."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from dabias_core.audit.context import AuditContext
from dabias_core.audit.thresholds import (
    FINDING_SIGNIFICANCE_LEVEL,
    MAX_FINDINGS_PER_KIND,
    MIN_FINDING_STRENGTH,
)
from dabias_core.audit.two_sample import MannWhitneyResult, run_mann_whitney_test
from dabias_core.store.audits import FindingRecord, PropertyShiftDetails, PropertyStatistics

PRIMARY_STRENGTH_RATIO = 0.85  # a statistic this close to the strongest may be the cause
MINOR_STRENGTH_RATIO = 0.6  # a statistic this far below the primary one joins its finding
HISTOGRAM_BIN_COUNT = 24
HISTOGRAM_QUANTILES = (0.005, 0.995)
# For each image statistic that is tested, those that move with it: resampling blurs, blur averages
# colors, and contrast and color are relative to brightness. Hue is an angle, which has no order.
DEPENDENT_STATISTICS = {
    "size": {"aspect", "sharpness"},
    "aspect": {"size", "sharpness"},
    "brightness": {"contrast", "saturation", "warmth", "tint"},
    "sharpness": {"contrast", "saturation"},
    "contrast": {"saturation", "warmth", "tint"},
    "saturation": {"warmth", "tint"},
    "warmth": {"brightness", "saturation", "tint"},
    "tint": {"brightness", "saturation", "warmth"},
}


def run_property_tests(
    context: AuditContext, source_weights: np.ndarray | None = None
) -> dict[str, MannWhitneyResult]:
    """Run a Mann-Whitney test on each property that has an order, and return them by name."""
    return {
        name: run_mann_whitney_test(*context.split_by_domain(values), source_weights)
        for name, values in context.properties.items()
        if context.dataset.is_vector_data or name in DEPENDENT_STATISTICS
    }


def _compute_strength(context: AuditContext, name: str, test: MannWhitneyResult) -> float:
    """Return |2 AUC - 1|, reduced by up to 10% so that Cohen's d breaks ties at an AUC of 1."""
    source, target = context.split_by_domain(context.properties[name])
    mean_difference = abs(target.mean() - np.average(source, weights=context.source_weights))
    cohens_d = mean_difference / max(np.sqrt((source.var() + target.var()) / 2), 1e-3)
    return float(abs(test.rank_biserial) * (1 - 0.1 / (1 + cohens_d)))


def _group_dependent_statistics(strengths: Mapping[str, float]) -> Iterator[list[str]]:
    """Partition shifted image statistics into groups, each with its likely cause first."""
    remaining = sorted(strengths, key=lambda name: -strengths[name])
    while remaining:
        min_primary_strength = PRIMARY_STRENGTH_RATIO * strengths[remaining[0]]
        primary = max(
            (name for name in remaining if strengths[name] >= min_primary_strength),
            key=lambda name: len(DEPENDENT_STATISTICS[name].intersection(remaining)),
        )
        minor_strength = MINOR_STRENGTH_RATIO * strengths[primary]
        group = [primary] + [
            name
            for name in remaining
            if name in DEPENDENT_STATISTICS[primary] or strengths[name] < minor_strength
        ]
        yield group
        remaining = [name for name in remaining if name not in group]


def _summarize_property(
    context: AuditContext, name: str, test: MannWhitneyResult
) -> PropertyStatistics:
    source, target = context.split_by_domain(context.properties[name])
    weights, is_constant = context.source_weights, np.ptp(source) == 0
    return PropertyStatistics(
        name=name,
        auc=test.auc,
        p_value=test.p_value,
        medians=(
            float(np.quantile(source, 0.5, weights=weights, method="inverted_cdf")),
            float(np.quantile(target, 0.5, method="inverted_cdf")),
        ),
        means=(float(np.average(source, weights=weights)), float(target.mean())),
        source_std=0 if is_constant else float(source.std(dtype=np.float64)),
        changed_fraction=float(np.mean(target != source[0])) if is_constant else None,
    )


def detect_property_shifts(
    context: AuditContext, tests: Mapping[str, MannWhitneyResult]
) -> Iterator[FindingRecord]:
    """Yield the strongest shifted columns, or groups of dependent image statistics.

    `tests` are those of `run_property_tests` with `context.source_weights`. Their p-values get
    Bonferroni's correction.
    """
    strengths = {
        name: _compute_strength(context, name, test)
        for name, test in tests.items()
        if test.p_value * len(tests) < FINDING_SIGNIFICANCE_LEVEL
        and abs(test.rank_biserial) > MIN_FINDING_STRENGTH
    }
    groups: Iterator[list[str]]
    if context.dataset.is_vector_data:
        groups = ([name] for name in sorted(strengths, key=lambda name: -strengths[name]))
    else:
        groups = _group_dependent_statistics(strengths)
    for group in islice(groups, MAX_FINDINGS_PER_KIND):
        primary, *secondary = (_summarize_property(context, name, tests[name]) for name in group)
        values = context.properties[primary.name]
        low, high = np.quantile(values, HISTOGRAM_QUANTILES)
        histograms = [
            np.histogram(side.clip(low, high), HISTOGRAM_BIN_COUNT, (low, high))[0] / len(side)
            for side in context.split_by_domain(values)
        ]
        examples = context.select_random_examples()
        examples.extreme = context.select_top_target_examples(
            values if primary.auc > 0.5 else -values
        )
        yield FindingRecord(
            details=PropertyShiftDetails(
                primary=primary, secondary=secondary, histogram_range=(low, high)
            ),
            strength=max(strengths[name] for name in group),
            examples=examples,
            histograms=[histogram.tolist() for histogram in histograms],
        )
