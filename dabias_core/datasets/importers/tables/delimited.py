"""CSV and TSV files as spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dabias_core.datasets.importers.tables.limits import check_column_count
from dabias_core.datasets.importers.tables.numeric_columns import NUMBER_PATTERN
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import SkipCause, SkippedItem

DELIMITERS = ",;\t|"
ENCODING = "utf-8-sig"
SNIFFED_ROW_COUNT = 60


class _Dialect(NamedTuple):
    """A candidate reading of a file. Tuple order ranks the candidates: the greatest is best."""

    score: tuple[bool, int, bool]  # several columns; rows with that many; not a comma
    column_count: int  # the most common number of fields
    header_index: int
    delimiter: str


@contextmanager
def _open_rows(path: Path, delimiter: str) -> Iterator[Iterator[list[str]]]:
    with path.open(encoding=ENCODING, newline="") as file:
        yield csv.reader(file, delimiter=delimiter, skipinitialspace=True)


def _read_first_rows(path: Path, delimiter: str, count: int) -> list[list[str]]:
    with _open_rows(path, delimiter) as rows:
        return list(islice(rows, count))


def _count_filled_cells(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _sniff_dialect(path: Path, delimiter: str) -> _Dialect:
    rows = _read_first_rows(path, delimiter, SNIFFED_ROW_COUNT)
    most_common = Counter(len(row) for row in rows if _count_filled_cells(row)).most_common(1)
    column_count, matching_row_count = most_common[0] if most_common else (0, 0)
    # A title row may be padded with delimiters to the table's width.
    header_index = next(
        (index for index, row in enumerate(rows) if _count_filled_cells(row) > column_count / 2), 0
    )
    score = (column_count > 1, matching_row_count, delimiter != ",")
    return _Dialect(score, column_count, header_index, delimiter)


def _list_row_numbers(path: Path, dialect: _Dialect, field_count: int) -> list[int]:
    """Return the 1-based numbers of the non-empty rows, from the header on.

    A row without `field_count` fields is an error; pandas would silently pad a short one.
    """
    row_numbers = []
    with _open_rows(path, dialect.delimiter) as rows:
        for number, row in islice(enumerate(rows, start=1), dialect.header_index, None):
            if any(map(str.strip, row)):
                if len(row) != field_count:
                    raise DabiasError(
                        f"{path.name}, row {number} has {len(row)} fields where the header has "
                        f"{field_count}; fix or remove that row."
                    )
                row_numbers.append(number)
    return row_numbers


def read_delimited(path: Path, skipped: list[SkippedItem]) -> pd.DataFrame:
    """Return every cell as text, indexed by the row number that a spreadsheet shows.

    Rows above the header are appended to `skipped`. Without a header, columns are numbered from 0.
    """
    try:
        dialect = max(_sniff_dialect(path, delimiter) for delimiter in DELIMITERS)
        check_column_count(path.name, dialect.column_count)
        if not dialect.column_count:
            raise DabiasError(f"{path.name} is empty; give a table with a row for each sample.")
        *title_rows, header = _read_first_rows(path, dialect.delimiter, dialect.header_index + 1)
        row_numbers = _list_row_numbers(path, dialect, len(header))
    except UnicodeDecodeError as error:
        raise DabiasError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise DabiasError(f"{path.name} cannot be read ({error}); check its quotes.") from error
    skipped += [
        SkippedItem.from_cause(f"{path.name}, row {number}", SkipCause.ABOVE_HEADER)
        for number, row in enumerate(title_rows, start=1)
        if _count_filled_cells(row)
    ]
    header, default_names = [cell.strip() for cell in header], list(map(str, range(len(header))))
    if header != default_names and all(re.fullmatch(NUMBER_PATTERN, cell) for cell in header):
        header = default_names  # the first row is data
    else:
        row_numbers = row_numbers[1:]
    data_rows = set(row_numbers)
    frame = pd.read_csv(
        path,
        sep=dialect.delimiter,
        names=default_names,
        skiprows=lambda index: index + 1 not in data_rows,
        encoding=ENCODING,
        dtype=str,
        na_filter=False,
        skipinitialspace=True,
    )
    return frame.set_axis(header, axis=1).set_axis(row_numbers)
