"""The stored schema of an audit: numbers, names and sample indices, without sentences.

A pair is always (source, target). Sample indices are rows of the audited dataset.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

AUDIT_VERSION = 4  # increment it whenever the same task would give a different record

type IntervalTuple = tuple[float, float, float]  # an estimate, and the bounds of its 95% interval
type FindingKind = Literal[
    "property", "appearance", "class mix", "shortcut", "outliers", "duplicates"
]


class ShiftStatistics(BaseModel):
    """Two-sample statistics of the difference between two sets of inputs."""

    samples: tuple[int, int]  # sample counts
    accuracy: IntervalTuple  # balanced accuracy of the domain classifier
    auc: IntervalTuple  # of the domain classifier
    a_distance: float  # proxy A-distance, from 0 to 2
    mmd: float  # unbiased estimate of the squared MMD
    mmd_p_value: float
    domain_scatter: float


class ExampleIndices(BaseModel):
    """Indices of the samples that illustrate a result."""

    source: list[int] = []
    target: list[int] = []
    extreme: list[int] = []  # the target samples with the most extreme values


class PropertyStatistics(BaseModel):
    """One image statistic or table column in both domains.

    The source's mean, median and the AUC are reweighted to the target's class priors.
    """

    name: str
    auc: float  # probability that a target value exceeds a source value
    p_value: float  # of the Mann-Whitney test, not corrected for the number of properties
    medians: tuple[float, float]
    means: tuple[float, float]
    source_std: float  # exactly 0 if the property is constant in the source
    changed_fraction: float | None  # of target values that differ from a constant source value


class PropertyShiftDetails(BaseModel):
    """The distribution of one image statistic or table column has moved."""

    kind: Literal["property"] = "property"
    primary: PropertyStatistics
    secondary: list[PropertyStatistics]  # image statistics that probably moved because of `primary`
    histogram_range: tuple[float, float]


class MultivariateShiftDetails(BaseModel):
    """The domain classifier separates the domains better than any single property does."""

    kind: Literal["appearance"] = "appearance"
    auc: float  # with the source reweighted to the target's class priors


class LabelShiftDetails(BaseModel):
    """The class priors differ."""

    kind: Literal["class mix"] = "class mix"
    class_name: str  # the class whose prior changed most
    priors: tuple[float, float]  # of that class
    is_confounded: bool  # the target's priors are estimates, made under a strong covariate shift


class ShortcutDetails(BaseModel):
    """One property predicts the class in the source, and not in the target."""

    kind: Literal["shortcut"] = "shortcut"
    property_name: str  # "color" stands for all color statistics of an image
    balanced_accuracies: tuple[float, float]  # of predicting the class from the property alone
    class_count: int
    example_class_name: str


class OutlierDetails(BaseModel):
    """Some target samples are far from every source sample."""

    kind: Literal["outliers"] = "outliers"
    fraction: float  # of the target
    distance_quantile: float  # of held-out source distances, which an outlier exceeds


class DuplicateDetails(BaseModel):
    """Some target samples are exact or near copies of source samples."""

    kind: Literal["duplicates"] = "duplicates"
    duplicate_count: int
    checked_count: int  # target samples that were checked


type FindingDetails = Annotated[
    PropertyShiftDetails
    | MultivariateShiftDetails
    | LabelShiftDetails
    | ShortcutDetails
    | OutlierDetails
    | DuplicateDetails,
    Field(discriminator="kind"),
]


class FindingRecord(BaseModel):
    """One detector's result."""

    details: FindingDetails
    strength: float  # approximately the fraction of samples affected
    examples: ExampleIndices
    histograms: list[list[float]] = []  # of a property, in the source and the target
    duplicate_pairs: list[tuple[str, str]] = []  # the target's sample name, then the source's


class ClassRecord(BaseModel):
    """One class in both domains."""

    name: str
    priors: tuple[float, float]
    auc: float | None  # of the domain classifier within the class; None with too few samples
    examples: ExampleIndices


class TransferRecord(BaseModel):
    """The accuracy on one domain of a linear classifier trained on another, or on the same."""

    train_domain: str
    test_domain: str
    accuracy: float
    misclassified_indices: list[int]


class AuditRecord(BaseModel):
    """Everything that an audit measured. `audit.sentences.describe_audit` renders it."""

    sources: tuple[str, ...]
    target: str
    is_table: bool  # properties are table columns, not image statistics
    domain_sizes: tuple[int, int]  # before subsampling and deduplication
    is_shifted: bool
    p_value: float  # of all two-sample tests together, after Bonferroni's correction
    statistics: ShiftStatistics
    control: ShiftStatistics | None  # between two halves of the source, if it is large enough
    typical_examples: ExampleIndices  # those that the domain classifier is most confident about
    findings: list[FindingRecord]  # in descending order of strength
    source_accuracy: float | None  # of a linear classifier; None without two labeled classes
    target_accuracy: float | None  # None without target labels
    estimated_accuracy: float | None
    classes: list[ClassRecord]
    is_target_labeled: bool  # if not, its classes are predictions and its priors are estimates
    transfers: list[TransferRecord]
