"""Run an audit: the overall test, its control, the detectors and the accuracy measurements."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dabias_core.audit.context import (
    MIN_SAMPLES_PER_SIDE,
    AuditContext,
    fit_linear_classifier,
    truncate_examples,
)
from dabias_core.audit.detectors import compute_label_shift_p_value, run_detectors
from dabias_core.audit.property_shift import run_property_tests
from dabias_core.audit.two_sample import run_domain_classifier_test, run_mann_whitney_test
from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset, rank_within_groups
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.datasets.splits import assign_group_folds
from dabias_core.evaluation.estimation import estimate_target_accuracy
from dabias_core.evaluation.significance import SIGNIFICANCE_LEVEL
from dabias_core.store.audits import AuditRecord, ClassRecord, ShiftStatistics, TransferRecord

MAX_TRANSFER_DOMAINS = 8
MAX_TRANSFER_SAMPLES = 2000  # per domain


class _Accuracies(NamedTuple):
    source: float | None = None
    target: float | None = None
    estimated: float | None = None


def _compute_overall_p_value(context: AuditContext) -> float:
    """Combine the MMD, domain classifier, property and label tests by Bonferroni's correction."""
    property_p_values = [test.p_value for test in run_property_tests(context).values()]
    p_values = (
        context.domain_classifier.statistics.mmd_p_value,
        context.domain_classifier.p_value,
        len(property_p_values) * min(property_p_values),
        compute_label_shift_p_value(context),
    )
    return min(1, len(p_values) * min(p_values))


def _run_no_shift_control(context: AuditContext) -> ShiftStatistics | None:
    """Test two random halves of the source against each other, if it has enough samples."""
    source_origins, _ = context.split_by_domain(context.origins)
    independent_indices = np.flatnonzero(rank_within_groups(source_origins) == 0)
    if len(independent_indices) < 2 * MIN_SAMPLES_PER_SIDE:
        return None
    positions = np.arange(len(independent_indices))
    is_second_half, is_test_fold = positions % 2 == 1, positions % 4 > 1
    x = context.x[independent_indices]
    return run_domain_classifier_test(x, is_second_half, is_test_fold, context.rng).statistics


def _measure_class_shifts(context: AuditContext) -> Iterator[ClassRecord]:
    if context.logits is None:
        return
    source_scores, target_scores = context.split_by_domain(context.domain_classifier.scores)
    source_labels, target_labels = context.split_by_domain(context.imputed_labels)
    for label, name in enumerate(context.dataset.classes):
        source = source_scores[source_labels == label]
        target = target_scores[target_labels == label]
        has_enough_samples = min(len(source), len(target)) >= MIN_SAMPLES_PER_SIDE
        yield ClassRecord(
            name=name,
            priors=tuple(context.class_priors[:, label]),
            auc=run_mann_whitney_test(source, target).auc if has_enough_samples else None,
            examples=context.select_random_examples(label),
        )


def _measure_transfers(context: AuditContext) -> Iterator[TransferRecord]:
    """Train on half of each labeled domain, and test on the other half of all (Table 6.9)."""
    dataset, class_count = context.dataset, len(context.dataset.classes)
    labeled_names = [name for name in dataset.domain_names if dataset.has_labels(name)]
    by_priority = sorted(labeled_names, key=lambda name: name not in context.task.domains)
    names = [name for name in labeled_names if name in by_priority[:MAX_TRANSFER_DOMAINS]]
    indices = np.flatnonzero(dataset.get_domain_mask(names) & (dataset.labels >= 0))
    indices = context.rng.permutation(indices)
    indices = indices[rank_within_groups(dataset.domains[indices]) < MAX_TRANSFER_SAMPLES]
    labels, domains = dataset.labels[indices], dataset.get_domain_names(indices)
    strata = dataset.domains[indices] * class_count + labels
    is_test_fold = assign_group_folds(dataset.origins[indices], 2, strata=strata) == 1
    names = [name for name in names if len(np.unique(is_test_fold[domains == name])) == 2]
    if len(names) < 2:
        return
    x = context.load_inputs(indices)
    for train_domain in names:
        is_train = (domains == train_domain) & ~is_test_fold
        classifier = fit_linear_classifier(x[is_train], labels[is_train], class_count)
        is_misclassified = classifier(x).argmax(1).numpy() != labels
        for test_domain in names:
            is_test = (domains == test_domain) & is_test_fold
            misclassified_indices = indices[is_test & is_misclassified]
            yield TransferRecord(
                train_domain=train_domain,
                test_domain=test_domain,
                accuracy=1 - len(misclassified_indices) / is_test.sum(),
                misclassified_indices=truncate_examples(misclassified_indices),
            )


def _measure_accuracies(context: AuditContext) -> _Accuracies:
    """Evaluate the linear classifier, on target samples whose originals it was not trained on."""
    if (logits := context.logits) is None:
        return _Accuracies()
    is_correct, is_source_test = logits.argmax(1) == context.labels, context.is_source_test
    train_origins = context.origins[context.is_source_train]
    is_target_test = context.is_target & ~np.isin(context.origins, train_origins)
    if not is_target_test.any():
        is_target_test = context.is_target
    is_scored = is_target_test & (context.labels >= 0)
    return _Accuracies(
        source=is_correct[is_source_test].mean(),
        target=is_correct[is_scored].mean() if is_scored.any() else None,
        estimated=estimate_target_accuracy(
            logits[is_source_test], is_correct[is_source_test], logits[is_target_test]
        ),
    )


def run_audit(dataset: Dataset, task: Task, report_progress: ProgressCallback) -> AuditRecord:
    """Test whether the target of `task` differs from its sources, and diagnose how.

    Parameters
    ----------
    dataset : Dataset
        Labels are optional in every domain.
    task : Task
        The source domains, which are pooled, and the target domain.
    report_progress : callable
        Called with the name of each stage and the fraction completed.

    Returns
    -------
    AuditRecord
        Deterministic for one dataset and task.
    """
    report_progress("Running two-sample tests", 0)
    context = AuditContext(dataset, task)
    p_value = _compute_overall_p_value(context)
    is_shifted = p_value < SIGNIFICANCE_LEVEL
    control = _run_no_shift_control(context)
    report_progress("Running shift detectors", 0.3)
    findings = run_detectors(context, is_shifted)
    report_progress("Training on each domain", 0.6)
    accuracies = _measure_accuracies(context)
    source_indices, target_indices = context.domain_indices
    return AuditRecord(
        sources=task.sources,
        target=task.target,
        is_table=dataset.is_vector_data,
        domain_sizes=(len(source_indices), len(target_indices)),
        is_shifted=is_shifted,
        p_value=p_value,
        statistics=context.domain_classifier.statistics,
        control=control,
        typical_examples=context.select_typical_examples(),
        findings=findings,
        source_accuracy=accuracies.source,
        target_accuracy=accuracies.target,
        estimated_accuracy=accuracies.estimated,
        classes=list(_measure_class_shifts(context)),
        is_target_labeled=context.is_target_labeled,
        transfers=list(_measure_transfers(context)),
    )
