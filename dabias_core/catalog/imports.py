"""Import requests, and the limits on imported data."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pydantic import field_validator

from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.layouts import LayoutRule
from dabias_core.catalog.request import HashedRecord
from dabias_core.errors import DabiasError

PIXEL_ENCODER = "pixels"
SUGGESTED_ENCODERS = ("facebook/dinov2-small", "microsoft/resnet-50", PIXEL_ENCODER)
PHOTO_BENCHMARK = "office-caltech"  # as a path, it selects that benchmark's photos

MAX_FILES = 500_000
MAX_PIXELS = 150_000_000  # in one image
MAX_UNCOMPRESSED_BYTES = 200 * 10**9  # of one archive
MAX_IMAGE_BYTES = 500 * 10**6
MAX_TABLE_BYTES = 4 * 10**9  # uncompressed
MAX_COLUMNS = 20_000
MAX_CLASSES, MAX_DOMAINS = 1000, 50
MIN_SAMPLES = 8  # in a domain


class ColumnConfig(HashedRecord):
    """The roles of a table's columns or a file's arrays. None selects the conventional name."""

    label: str | None = None
    domain: str | None = None
    features: str | None = None  # the matrix, in a file that has several
    ignore: tuple[str, ...] = ()


class ImportRequest(HashedRecord):
    """The arguments of `dabias add`."""

    name: str
    paths: tuple[tuple[str | None, str], ...]  # (domain, path); None if no domain was named
    encoder: str = SUGGESTED_ENCODERS[0]
    columns: ColumnConfig = ColumnConfig()
    layout: tuple[LayoutRule, ...] = ()
    replace: bool = False

    @field_validator("encoder")
    @classmethod
    def _make_directory_absolute(cls, encoder: str) -> str:
        is_directory = encoder not in ("", PIXEL_ENCODER) and Path(encoder).expanduser().is_dir()
        return str(resolve_existing_path(encoder)) if is_directory else encoder

    def with_paths(self, arguments: Iterable[str]) -> "ImportRequest":
        """Return a copy whose `paths` are parsed from `arguments`, each "PATH" or "DOMAIN=PATH"."""
        paths: list[tuple[str | None, str]] = []
        for argument in arguments:
            domain, equals, path = argument.partition("=")
            if not equals or Path(argument).expanduser().exists():
                domain, path = "", argument
            path = path.strip().strip('"')  # as a file manager copies it
            if argument != PHOTO_BENCHMARK:
                path = str(resolve_existing_path(path))
            paths.append((domain.strip() or None, path))
        return self.model_copy(update={"paths": tuple(paths)})


def resolve_existing_path(path: str | Path) -> Path:
    """Return `path` as an absolute path. Raises DabiasError if it does not exist."""
    if not path or not (expanded := Path(path).expanduser()).exists():
        raise DabiasError(f"The path {str(path)!r} does not exist; check it.")
    return Path(os.path.abspath(expanded))  # noqa: PTH100 - a symlink keeps its name


def is_valid_dataset_name(name: str) -> bool:
    """Return whether `name` is a valid file name on every platform."""
    reserved = r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)"  # on Windows
    return bool(re.fullmatch(rf"(?!{reserved})\w([\w .-]{{0,58}}\w)?", name, re.IGNORECASE))


def validate_dataset_name(name: str) -> None:
    """Raise DabiasError if `name` is invalid or belongs to a built-in dataset."""
    if not is_valid_dataset_name(name):
        raise DabiasError(
            f"A dataset cannot be called {name!r}; use up to 60 letters, digits, spaces or . _ -, "
            "with a letter or digit at each end, and no name that Windows reserves."
        )
    if name.casefold() in DATASETS:
        raise DabiasError(f"{name!r} is the name of a built-in dataset; choose another name.")
