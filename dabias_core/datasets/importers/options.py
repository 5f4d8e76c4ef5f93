"""Matching the column and layout options of an import against its data."""

from collections.abc import Iterable, Sequence

from dabias_core.catalog.imports import ColumnConfig, ImportRequest
from dabias_core.datasets.importers.names import normalize_name
from dabias_core.errors import DabiasError, check_known_name
from dabias_core.formatting import split_names

LAST_COLUMN = "last"  # as an option's value, it selects the last column


def find_label_and_domain_columns(
    columns: ColumnConfig, column_names: Sequence[str], file_name: str
) -> tuple[str | None, str | None]:
    """Return the label and the domain column among `column_names`, each None if it is absent.

    A file may lack `columns.label`, since a domain may be unlabeled, but not `columns.domain`.
    """
    name_by_key = {LAST_COLUMN: column_names[-1]}
    name_by_key |= {normalize_name(name): name for name in column_names}
    label_column = name_by_key.get(normalize_name(columns.label or "label"))
    domain_column = name_by_key.get(normalize_name(columns.domain or "domain"))
    if columns.domain and not domain_column:
        check_known_name(f"column in {file_name}", columns.domain, column_names)
    return label_column, domain_column


def _split_ignored_names(columns: ColumnConfig, column_keys: set[str]) -> list[str]:
    """Split `columns.ignore` at commas, except where a whole value names a column."""
    whole_names = [name for name in columns.ignore if normalize_name(name) in column_keys]
    return split_names(columns.ignore, whole_names)


def get_ignored_keys(columns: ColumnConfig, column_names: Iterable[str]) -> set[str]:
    """Return the normalized names that `columns.ignore` lists, for a file with `column_names`."""
    column_keys = set(map(normalize_name, column_names))
    return set(map(normalize_name, _split_ignored_names(columns, column_keys)))


def check_ignored_columns_exist(columns: ColumnConfig, column_names: Iterable[str]) -> None:
    """Reject a misspelled name in `columns.ignore`, which would leave its column a feature."""
    column_keys = set(map(normalize_name, column_names))
    for name in _split_ignored_names(columns, column_keys):
        if normalize_name(name) not in column_keys:
            raise DabiasError(f"No file has a column {name!r} to ignore; check its name.")


def check_label_column_exists(columns: ColumnConfig, labels: Iterable[str]) -> None:
    """Reject `columns.label` if it is set and all `labels` of all files are blank."""
    if columns.label and not any(labels):
        raise DabiasError(f"No file has labels in a column {columns.label!r}; check its name.")


def reject_unused_options(request: ImportRequest, has_columns: bool, has_directories: bool) -> None:
    """Reject column options for data without columns, and a layout for data without directories."""
    if request.layout and not has_directories:
        raise DabiasError(
            f"layout='{request.layout[0]}' applies only to directories and zips of photos; omit it."
        )
    for name, value in request.columns:
        if value and not has_columns:
            raise DabiasError(
                f"{name}={value!r} names a table's column, but these are photos; omit it (for "
                "directories, layout chooses the levels of domain and class)."
            )
