"""The manifest of an import: sample counts, skipped items, and the preprocessing to repeat."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from dabias_core.catalog.imports import MAX_IMAGE_BYTES, MAX_PIXELS, ColumnConfig, ImportRequest
from dabias_core.catalog.layouts import ImportLayout
from dabias_core.formatting import pluralize

MAX_PRINTED_ITEMS = 20
Pooling = Literal["first_token", "pooler", "mean"]  # see nn.pretrained


class SkipCause(StrEnum):
    """Why a file, row, column or array was left out."""

    ABOVE_HEADER = auto()
    ID_COLUMN = auto()
    TEXT_COLUMN = auto()
    IGNORED_COLUMN = auto()
    UNUSED_ARRAY = auto()
    UNREADABLE_DIRECTORY = auto()
    NOT_A_FILE = auto()
    OUTSIDE_DOMAINS = auto()
    UNKNOWN_SUFFIX = auto()
    FILE_TOO_LARGE = auto()
    TOO_MANY_PIXELS = auto()
    NOT_AN_IMAGE = auto()
    UNREADABLE_IMAGE = auto()


# These are values of the JSON field `reason`. Each of an image's completes "The file is ...".
_REASON_TEMPLATES = {
    SkipCause.ABOVE_HEADER: "above the header",
    SkipCause.ID_COLUMN: "an id",
    SkipCause.TEXT_COLUMN: "not numbers",
    SkipCause.IGNORED_COLUMN: "ignored, as asked",
    SkipCause.UNUSED_ARRAY: "not asked for",
    SkipCause.UNREADABLE_DIRECTORY: "{detail}",
    SkipCause.NOT_A_FILE: "a broken link, or no file",
    SkipCause.OUTSIDE_DOMAINS: "in no domain's directory",
    SkipCause.UNKNOWN_SUFFIX: "not a known kind of image",
    SkipCause.FILE_TOO_LARGE: f"over {MAX_IMAGE_BYTES // 10**6} MB",
    SkipCause.TOO_MANY_PIXELS: f"over {MAX_PIXELS // 10**6} million pixels",
    SkipCause.NOT_AN_IMAGE: "damaged, or not an image",
    SkipCause.UNREADABLE_IMAGE: "unreadable ({detail})",
}


def format_skip_reason(cause: SkipCause, detail: str = "") -> str:
    """Render `cause`. `detail` is the message of the decoder or of the operating system."""
    return _REASON_TEMPLATES[cause].format(detail=detail)


class SkippedItem(BaseModel):
    """A file, row, column or array that was left out. `reason` is for display only."""

    item: str
    reason: str
    cause: SkipCause | None = None  # release 1.0.0 recorded none

    @classmethod
    def from_cause(cls, item: str, cause: SkipCause, detail: str = "") -> Self:
        """Return the record for `item`, with `reason` rendered by `format_skip_reason`."""
        return cls(item=item, reason=format_skip_reason(cause, detail), cause=cause)


class DuplicateItem(BaseModel):
    """A sample, and the first sample that it duplicates."""

    item: str
    original: str


class DomainCounts(BaseModel):
    """The sample counts of one imported domain."""

    samples: int
    classes: dict[str, int]
    missing_classes: list[str]  # those only in other domains; empty for an unlabeled domain
    duplicates: int  # samples that duplicate an earlier one, in any domain

    @property
    def labeled_fraction(self) -> float:
        """The fraction of the samples that have a label."""
        return sum(self.classes.values()) / self.samples

    def format_lines(self, name: str) -> list[str]:
        """Render the counts of the domain `name` as indented lines."""
        counts = [f"{label} {count:,}" for label, count in self.classes.items()]
        if counts and (unlabeled_count := self.samples - sum(self.classes.values())):
            counts.append(f"{unlabeled_count:,} unlabeled")
        lines = [f"  {name}: {self.samples:,} ({', '.join(counts) or 'no labels'})"]
        if self.missing_classes:
            lines.append(f"    missing classes: {', '.join(self.missing_classes)}")
        if self.duplicates:
            lines.append(f"    duplicates: {self.duplicates:,}")
        return lines


class EncoderConfig(BaseModel):
    """The identity and preprocessing of an image encoder. The defaults describe release 1.0.0."""

    revision: str | None = None  # the Hub commit
    sha256: str | None = None  # of the weights and the configuration files
    preprocessing: Literal["whole_image", "center_crop"] = "center_crop"
    input_size: tuple[int, int] | None = None  # (height, width); None leaves it to the processor
    pooling: Pooling = "first_token"


class PreprocessingConfig(BaseModel):
    """How an import converted files to inputs. Prediction on new files repeats it."""

    encoder: str | None = None  # None for a table
    encoder_config: EncoderConfig | None = None  # None without a network, and in release 1.0.0
    # For each sample type above 8 bits, the domains' white levels. Release 1.0.0 estimated none.
    white_levels: dict[str, list[float]] | None = None
    columns: ColumnConfig = ColumnConfig()
    # For a table, each feature's mean and standard deviation over all domains.
    scaling: dict[str, tuple[float, float]] = {}
    feature_order: tuple[str, ...] = ()  # the keys of `scaling`, in the first table's order


def _truncate_lines(lines: list[str], total_count: int) -> list[str]:
    if len(lines) <= MAX_PRINTED_ITEMS:
        return lines
    remainder = f"and {total_count - MAX_PRINTED_ITEMS:,} more; see the Datasets page."
    return [*lines[:MAX_PRINTED_ITEMS], remainder]


class ImportManifest(BaseModel):
    """The result of an import, as stored and as `api.add` returns it."""

    name: str
    fingerprint: str
    domains: dict[str, DomainCounts]
    skipped: list[SkippedItem]
    recipe: PreprocessingConfig
    pending: int = 0  # images not yet decoded; if any, the dataset is a random sample
    duplicates: list[DuplicateItem] = []  # truncated; `domains` has the full counts
    layout: ImportLayout = ImportLayout()
    request: ImportRequest | None = None  # for images, to import them again with another layout

    def __str__(self) -> str:
        """Return the report that `dabias add` prints."""
        lines = [f"{self.name}: {self.summary}"]
        for name, counts in self.domains.items():
            lines += counts.format_lines(name)
        for domain_layout in self.layout.domains:
            lines.append(f"Layout of {domain_layout.domain}: {domain_layout.format_levels()}")
        for ambiguity in self.layout.ambiguities:
            lines.append(f"Ambiguous: {ambiguity.format_message()}")
        duplicates = [f"Duplicate {pair.item} repeats {pair.original}" for pair in self.duplicates]
        duplicate_count = sum(counts.duplicates for counts in self.domains.values())
        lines += _truncate_lines(duplicates, duplicate_count)
        skipped = [f"Skipped {entry.item}: {entry.reason}" for entry in self.skipped]
        return "\n".join(lines + _truncate_lines(skipped, len(skipped)))

    @property
    def sample_count(self) -> int:
        """The number of imported samples, without the pending ones."""
        return sum(counts.samples for counts in self.domains.values())

    @property
    def summary(self) -> str:
        """A sentence with the number and kind of samples."""
        encoder, count = self.recipe.encoder, self.sample_count
        if encoder and Path(encoder).is_absolute():
            encoder = Path(encoder).name
        kind = "photos" if encoder else f"rows of {pluralize(len(self.recipe.scaling), 'feature')}"
        if self.pending:
            return f"A random {count:,} of your {count + self.pending:,} {kind}."
        encoding = f", encoded as {encoder}" if encoder else ""
        return f"Your {count:,} {kind}{encoding}."

    @property
    def partial_import_warning(self) -> str:
        """The warning to show with any result while images are pending; otherwise empty."""
        return f"{self.summary} The rest is not imported yet." if self.pending else ""
