"""The public form of an audit: what `api.audit` returns and `dabias audit --json` prints."""

from pydantic import BaseModel

from dabias_core.store.audits import FindingDetails, FindingKind, ShiftStatistics


class ExampleGroup(BaseModel):
    """Captioned samples. `rows` are indices into the dataset."""

    caption: str
    rows: list[int]


class Finding(BaseModel):
    """One diagnosed cause of shift. `title` and `text` are rendered from `details`."""

    kind: FindingKind
    title: str
    text: str
    strength: float  # approximately the fraction of samples affected
    advice: str
    method: str  # name of the method to train next
    details: FindingDetails
    examples: list[ExampleGroup]
    histograms: list[list[float]]  # of a property, in the source and the target
    histogram_labels: tuple[str, str]  # of the two ends of the histograms' axis
    duplicate_pairs: list[tuple[str, str]]  # the target's sample name, then the source's


class ClassShift(BaseModel):
    """One class in both domains."""

    name: str
    shares: tuple[float, float]  # class priors in the source and the target
    auc: float | None  # of the domain classifier within the class
    examples: list[ExampleGroup]


class TransferResult(BaseModel):
    """The accuracy on domain `tested` of a linear classifier trained on domain `trained`."""

    trained: str
    tested: str
    accuracy: float
    mistakes: ExampleGroup


class Audit(BaseModel):
    """Whether the target differs from the sources, how, and at what cost in accuracy."""

    shifted: bool
    p_value: float
    domain_auc: float
    verdict: str
    scope: str  # a sentence with the sample counts
    gap: ShiftStatistics
    control: ShiftStatistics | None  # between two halves of the source, if it is large enough
    typical: list[ExampleGroup]
    findings: list[Finding]  # in descending order of strength
    source_accuracy: float | None  # of a linear classifier
    target_accuracy: float | None  # None without target labels
    estimated_accuracy: float | None  # has no interval, so it is never displayed
    classes: list[ClassShift]
    target_shares_estimated: bool  # from predictions, because most of the target is unlabeled
    matrix: list[TransferResult]
