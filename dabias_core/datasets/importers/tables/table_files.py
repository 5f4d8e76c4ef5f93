"""Reading a table file of any supported format into a DataFrame."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from dabias_core.catalog.imports import ColumnConfig
from dabias_core.datasets.importers.tables.delimited import read_delimited
from dabias_core.datasets.importers.tables.limits import check_column_count, check_table_size
from dabias_core.datasets.importers.tables.matrices import read_matrix_file
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import SkippedItem

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".npz", ".mat"}


def is_table_file(path: Path) -> bool:
    """Return whether `path` is a file with the suffix of a table format."""
    return path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir()


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Re-raise any exception as a DabiasError that names `path`."""
    try:
        yield
    except DabiasError:
        raise
    except Exception as error:  # each format's library raises its own types
        cause = " ".join(str(error).split())[:150]
        raise DabiasError(f"{path.name} cannot be read ({cause}); save it again.") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    check_column_count(path.name, metadata.num_columns)
    cell_count = sum(
        metadata.row_group(group).column(column).num_values
        for group in range(metadata.num_row_groups)
        for column in range(metadata.num_columns)
    )
    check_column_count(path.name, cell_count // max(1, metadata.num_rows))  # with vectors expanded
    check_table_size(path.name, 4 * cell_count)
    return pd.read_parquet(path)


def read_table(path: Path, columns: ColumnConfig, skipped: list[SkippedItem]) -> pd.DataFrame:
    """Read `path` for `parse_table`. Title rows and unused arrays are appended to `skipped`."""
    check_table_size(path.name, path.stat().st_size)
    with translate_read_errors(path):
        match path.suffix.lower():
            case ".npz" | ".mat":
                return read_matrix_file(path, columns, skipped)
            case ".parquet":
                return _read_parquet(path)
        return read_delimited(path, skipped)
