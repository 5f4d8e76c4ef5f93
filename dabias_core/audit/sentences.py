"""Render an `AuditRecord` as English. No other module of the audit contains a sentence."""

from typing import NamedTuple

from dabias_core.audit.document import Audit, ClassShift, ExampleGroup, Finding, TransferResult
from dabias_core.formatting import format_list
from dabias_core.store.audits import (
    AuditRecord,
    DuplicateDetails,
    ExampleIndices,
    FindingRecord,
    LabelShiftDetails,
    MultivariateShiftDetails,
    OutlierDetails,
    PropertyShiftDetails,
    PropertyStatistics,
    ShortcutDetails,
)

ADAPTATION_METHOD, SOURCE_ONLY_METHOD = "auto", "unadapted"  # the methods that findings suggest
MAX_NAMED_DUPLICATES = 3  # pairs in a finding's text
# An adverb applies below its domain classifier AUC; above the last, it is "strongly".
SHIFT_ADVERBS = {0.6: "slightly", 0.75: "moderately", 0.9: "clearly"}
# For each image statistic, the adjectives for a target with lower and with higher values.
STATISTIC_ADJECTIVES = {
    "brightness": ("darker", "brighter"),
    "contrast": ("lower in contrast", "higher in contrast"),
    "sharpness": ("blurrier", "sharper or noisier"),
    "saturation": ("less saturated", "more saturated"),
    "warmth": ("bluer", "redder"),
    "tint": ("more magenta", "greener"),
    "size": ("smaller", "larger"),
    "aspect": ("taller", "wider"),
}


class _FindingText(NamedTuple):
    title: str
    text: str
    advice: str
    examples: list[ExampleGroup]
    method: str = ADAPTATION_METHOD
    histogram_labels: tuple[str, str] = ("low", "high")


def _format_statistic(name: str, value: float) -> str:
    return f"{value:,.0f} px" if name == "size" else f"{value:z.3f}"


def _compare_statistic_values(statistics: PropertyStatistics) -> str:
    """Give an image statistic's two medians, or its means if the medians round to one text."""
    name, average = statistics.name, "median"
    source, target = (_format_statistic(name, value) for value in statistics.medians)
    if source == target:
        average = "mean"
        source, target = (_format_statistic(name, value) for value in statistics.means)
    return f"{average} {name} is {target}, against {source}"


def _describe_shift_direction(statistics: PropertyStatistics) -> str:
    lower, higher = STATISTIC_ADJECTIVES[statistics.name]
    return higher if statistics.auc > 0.5 else lower


class _AuditRenderer:
    """The sentences and captions of one `AuditRecord`."""

    def __init__(self, record: AuditRecord) -> None:
        self.record = record
        self.source, self.target = " + ".join(record.sources), record.target

    def describe_verdict(self) -> str:
        record = self.record
        auc, low, high = record.statistics.auc
        is_below_chance = high < 0.5
        if not record.is_shifted:
            verdict = f"No difference was found between {self.target} and {self.source}"
        elif is_below_chance:
            verdict = f"{self.target} differs from {self.source}"
        else:
            adverbs = (adverb for limit, adverb in SHIFT_ADVERBS.items() if auc < limit)
            verdict = f"{self.target} differs {next(adverbs, 'strongly')} from {self.source}"
        p_value = "p < 0.001" if record.p_value < 0.001 else f"p = {record.p_value:.2g}"
        control = f" (no-shift control: {record.control.auc[0]:.2f})" if record.control else ""
        sentences = [
            f"{verdict} ({p_value}).",
            f"Domain classifier AUC {auc:.2f}, 95% interval {low:.2f} to {high:.2f}{control}.",
        ]
        if record.is_shifted and is_below_chance:
            # With each domain centered at zero, the means of its two folds have opposite signs.
            sentences.append(
                "An AUC below 0.5 is not an effect size: it results from standardizing each "
                "domain separately."
            )
        return " ".join(sentences)

    def describe_scope(self) -> str:
        counts = zip(self.record.statistics.samples, self.record.domain_sizes, strict=True)
        source, target = (f"{used:,} of {total:,}" for used, total in counts)
        return f"Computed on {source} source and {target} target samples, excluding duplicates."

    def caption_examples(self, examples: ExampleIndices, template: str) -> list[ExampleGroup]:
        """Caption the source's and the target's examples. `template` has a field `domain`."""
        return [
            ExampleGroup(caption=template.format(domain=self.source), rows=examples.source),
            ExampleGroup(caption=template.format(domain=self.target), rows=examples.target),
        ]

    def caption_class_examples(self, examples: ExampleIndices, name: str) -> list[ExampleGroup]:
        return [
            ExampleGroup(caption=f"{self.source}, {name}", rows=examples.source),
            ExampleGroup(caption=f"{self.target}, {name}", rows=examples.target),
        ]

    def caption_typical_examples(self, examples: ExampleIndices) -> list[ExampleGroup]:
        return self.caption_examples(examples, "Most typical of {domain}")

    def describe_finding(self, finding: FindingRecord) -> Finding:
        match details := finding.details:
            case PropertyShiftDetails():
                text = self._describe_property_shift(details, finding.examples)
            case MultivariateShiftDetails():
                text = self._describe_multivariate_shift(details, finding.examples)
            case LabelShiftDetails():
                text = self._describe_label_shift(details, finding.examples)
            case ShortcutDetails():
                text = self._describe_shortcut(details, finding.examples)
            case OutlierDetails():
                text = self._describe_outliers(details, finding.examples)
            case DuplicateDetails():
                text = self._describe_duplicates(details, finding)
        return Finding(
            kind=details.kind,
            strength=finding.strength,
            details=details,
            histograms=finding.histograms,
            duplicate_pairs=finding.duplicate_pairs,
            **text._asdict(),
        )

    def _describe_column_shift(self, column: PropertyStatistics) -> tuple[str, str]:
        """Columns are standardized, so the unit is the source's standard deviation."""
        if column.changed_fraction is not None:
            text = (
                f"It is constant in {self.source}, and has another value in "
                f"{column.changed_fraction:.0%} of {self.target}."
            )
        else:
            source_mean, target_mean = column.means
            text = (
                f"Its mean differs by {(target_mean - source_mean) / column.source_std:+z,.1f} "
                f"standard deviations of {self.source} (AUC {max(column.auc, 1 - column.auc):.2f})."
            )
        direction = "higher" if column.auc > 0.5 else "lower"
        return f"Column {column.name!r} is {direction} in {self.target}", text

    def _describe_image_shift(self, details: PropertyShiftDetails) -> tuple[str, str]:
        text = f"Its {_compare_statistic_values(details.primary)} in {self.source}."
        if details.secondary:
            clauses = (
                f"{_describe_shift_direction(statistics)} ({_compare_statistic_values(statistics)})"
                for statistics in details.secondary
            )
            text += f" It is also {'; '.join(clauses)}, possibly as a side effect."
        return f"{self.target} is {_describe_shift_direction(details.primary)}", text

    def _describe_property_shift(
        self, details: PropertyShiftDetails, examples: ExampleIndices
    ) -> _FindingText:
        name = details.primary.name
        if self.record.is_table:
            title, text = self._describe_column_shift(details.primary)
            low, high = "low", "high"
        else:
            title, text = self._describe_image_shift(details)
            low, high = (_format_statistic(name, limit) for limit in details.histogram_range)
        superlative = "Highest" if details.primary.auc > 0.5 else "Lowest"
        extremes = ExampleGroup(
            caption=f"{superlative} {name} in {self.target}", rows=examples.extreme
        )
        return _FindingText(
            title,
            text,
            advice="Check how each domain was collected. If the shift is real, adapt to it.",
            examples=[*self.caption_examples(examples, "{domain}, random sample"), extremes],
            histogram_labels=(low, high),
        )

    def _describe_multivariate_shift(
        self, details: MultivariateShiftDetails, examples: ExampleIndices
    ) -> _FindingText:
        return _FindingText(
            title="Multivariate shift",
            text=f"With class priors matched, the domain classifier has an AUC of "
            f"{details.auc:.2f}, which no single "
            f"{'column' if self.record.is_table else 'image statistic'} explains.",
            advice="Inspect these samples for the cause, and adapt to the target.",
            examples=self.caption_typical_examples(examples),
        )

    def _describe_label_shift(
        self, details: LabelShiftDetails, examples: ExampleIndices
    ) -> _FindingText:
        source_prior, target_prior = (f"{prior:.0%}" for prior in details.priors)
        title = "Label shift"
        if not self.record.is_target_labeled:
            title, target_prior = "Possible label shift", f"an estimated {target_prior}"
        text = (
            f"Class {details.class_name!r} is {target_prior} of {self.target}, against "
            f"{source_prior} of {self.source}."
        )
        if details.is_confounded:
            text += " The shift in the inputs can bias this estimate."
        return _FindingText(
            title,
            text,
            advice="Aligning the domains would misalign classes; correct the class priors instead.",
            examples=self.caption_class_examples(examples, details.class_name),
        )

    def _describe_shortcut(
        self, details: ShortcutDetails, examples: ExampleIndices
    ) -> _FindingText:
        name = details.property_name
        subject = f"Column {name!r}" if self.record.is_table else name.capitalize()
        source_accuracy, target_accuracy = details.balanced_accuracies
        if self.record.is_target_labeled:
            title, target = f"{subject} is a shortcut", self.target
        else:
            title = f"{subject} may be a shortcut"
            target = f"{self.target} (against pseudo-labels)"
        return _FindingText(
            title,
            text=f"Alone, it predicts the class with a balanced accuracy of {source_accuracy:.0%} "
            f"on {self.source}, but {target_accuracy:.0%} on {target}; chance is "
            f"{1 / details.class_count:.0%}.",
            advice="A model will learn this spurious correlation. Remove the feature, or collect "
            "samples in which it is independent of the class.",
            examples=self.caption_class_examples(examples, details.example_class_name),
        )

    def _describe_outliers(self, details: OutlierDetails, examples: ExampleIndices) -> _FindingText:
        return _FindingText(
            title=f"Outliers: {details.fraction:.0%} of {self.target}",
            text=f"These samples are farther from their nearest neighbor in {self.source} than "
            f"{details.distance_quantile:.0%} of its own held-out samples are.",
            advice="They may be new classes or corrupt samples. Label some, and train on them.",
            examples=[ExampleGroup(caption="Farthest from the source", rows=examples.extreme)],
        )

    def _describe_duplicates(
        self, details: DuplicateDetails, finding: FindingRecord
    ) -> _FindingText:
        pairs = finding.duplicate_pairs[:MAX_NAMED_DUPLICATES]
        names = [f"{duplicate} duplicates {original}" for duplicate, original in pairs]
        if unnamed_count := details.duplicate_count - len(names):
            names.append(f"{unnamed_count:,} more")
        return _FindingText(
            title=f"{self.target} duplicates {details.duplicate_count:,} of "
            f"{self.source}'s samples",
            text=f"Exact or near duplicates, among {details.checked_count:,} target samples: "
            f"{format_list(names)}. This leakage inflates any accuracy measured on the target.",
            advice="Remove them from one domain before you evaluate on the target.",
            examples=[
                ExampleGroup(caption=self.target, rows=finding.examples.target),
                ExampleGroup(caption=f"In {self.source}", rows=finding.examples.source),
            ],
            method=SOURCE_ONLY_METHOD,
        )


def describe_audit(record: AuditRecord) -> Audit:
    """Return the public document of `record`, with its verdict, titles, texts and captions."""
    renderer = _AuditRenderer(record)
    classes = [
        ClassShift(
            name=class_record.name,
            shares=class_record.priors,
            auc=class_record.auc,
            examples=renderer.caption_class_examples(class_record.examples, class_record.name),
        )
        for class_record in record.classes
    ]
    matrix = [
        TransferResult(
            trained=transfer.train_domain,
            tested=transfer.test_domain,
            accuracy=transfer.accuracy,
            mistakes=ExampleGroup(
                caption=f"Misclassified in {transfer.test_domain} after training on "
                f"{transfer.train_domain}",
                rows=transfer.misclassified_indices,
            ),
        )
        for transfer in record.transfers
    ]
    return Audit(
        shifted=record.is_shifted,
        p_value=record.p_value,
        domain_auc=record.statistics.auc[0],
        verdict=renderer.describe_verdict(),
        scope=renderer.describe_scope(),
        gap=record.statistics,
        control=record.control,
        typical=renderer.caption_typical_examples(record.typical_examples),
        findings=[renderer.describe_finding(finding) for finding in record.findings],
        source_accuracy=record.source_accuracy,
        target_accuracy=record.target_accuracy,
        estimated_accuracy=record.estimated_accuracy,
        classes=classes,
        target_shares_estimated=not record.is_target_labeled,
        matrix=matrix,
    )


def describe_accuracy_drop(audit: Audit, target: str) -> str:
    """Describe the measured accuracies. `audit.estimated_accuracy` is too unreliable to show."""
    if audit.source_accuracy is None:
        return "Accuracy is unknown: it needs two or more labeled classes in the source."
    opening = f"A linear classifier has {audit.source_accuracy:.0%} accuracy on the source"
    if audit.target_accuracy is None:
        return (
            f"{opening}. Its accuracy on {target} is unknown; to measure it, label a random sample "
            f"of {target} and import the data again."
        )
    return f"{opening}, and {audit.target_accuracy:.0%} on {target}."
