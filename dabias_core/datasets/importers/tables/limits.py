"""Checks of a table's size, which run before the table is loaded."""

from dabias_core.catalog.imports import MAX_COLUMNS, MAX_TABLE_BYTES
from dabias_core.errors import DabiasError


def check_table_size(file_name: str, byte_count: float) -> None:
    """Raise DabiasError if `byte_count`, the uncompressed size, exceeds `MAX_TABLE_BYTES`."""
    if byte_count > MAX_TABLE_BYTES:
        raise DabiasError(
            f"{file_name} is over {MAX_TABLE_BYTES // 10**9} GB uncompressed; import a subset."
        )


def check_column_count(file_name: str, column_count: int) -> None:
    """Raise DabiasError if `column_count` exceeds `MAX_COLUMNS`."""
    if column_count > MAX_COLUMNS:
        raise DabiasError(f"{file_name} has over {MAX_COLUMNS:,} columns; remove some.")
