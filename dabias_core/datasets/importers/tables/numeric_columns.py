"""Parsing a table's columns as finite numbers, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd

from dabias_core.errors import DabiasError

NUMBER_PATTERN = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
# A comma that cannot be a thousands separator.
DECIMAL_COMMA_PATTERN = r",(?:\d{0,2}$|\d{4})|^-?0,"
MAX_MAGNITUDE = 1e30


def _normalize_number_format(cells: pd.Series) -> pd.Series:
    """Remove spaces and apostrophes between thousands, and write every negative sign as "-"."""
    cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
    cells = cells.str.replace(r"[ '](\d{3})", r"\1", regex=True)
    return cells.str.replace(r"^(?:\((.+)\)|(.+)-)$", r"-\1\2", regex=True)


class NumericColumnParser:
    """Parses the columns of one file. Call `check_decimal_separators` after the last one."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self._first_cell_by_separator: dict[str, str] = {}
        self._has_decimal_comma = False

    def parse_column(self, name: str, column: pd.Series) -> np.ndarray | None:
        """Return `column` as float64, or None if at most a tenth of its filled cells are numbers.

        Raises DabiasError for a missing, non-finite or non-numeric cell in a numeric column.
        """
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float, na_value=np.nan)
        elif (values := self._parse_text_column(name, column)) is None:
            return None
        if not (is_finite := np.abs(values) < MAX_MAGNITUDE).all():
            raise DabiasError(
                f"{self._format_first_cell(name, column, ~is_finite)}, which is not a usable "
                "number; fix or remove that row, or exclude the column with --ignore."
            )
        return values

    def _parse_text_column(self, name: str, column: pd.Series) -> np.ndarray | None:
        cells = column.astype(str).fillna("").str.strip()
        if cells.iloc[0].lower() in ("true", "false"):
            cells = cells.str.lower().replace({"true": "1", "false": "0"})
        if not (is_number := cells.str.fullmatch(NUMBER_PATTERN)).all():
            cells = _normalize_number_format(cells)
            is_number = cells.str.fullmatch(NUMBER_PATTERN)
        if is_number.sum() <= (cells != "").sum() / 10:
            return None
        for separator in ".,":
            if (has_separator := cells.str.contains(separator, regex=False)).any():
                first_cell = self._format_first_cell(name, column, has_separator)
                self._first_cell_by_separator.setdefault(separator, first_cell)
        if "," in self._first_cell_by_separator and not self._has_decimal_comma:
            self._has_decimal_comma = cells.str.contains(DECIMAL_COMMA_PATTERN).any()
        numbers = cells.str.replace(",", ".").where(is_number, "nan")
        return numbers.astype("double[pyarrow]").to_numpy(float, na_value=np.nan)

    def _format_first_cell(self, name: str, column: pd.Series, mask: np.ndarray) -> str:
        index = int(np.argmax(mask))
        row_number, text = column.index[index], str(column.iloc[index])
        return f"{self.file_name}, row {row_number}: {name!r} is {text!r}"

    def check_decimal_separators(self) -> None:
        """Reject a file with both separators, or whose commas could all separate thousands."""
        first_cells = self._first_cell_by_separator
        if "," in first_cells and ("." in first_cells or not self._has_decimal_comma):
            raise DabiasError(
                f"{first_cells[',']}, where the comma could mark decimals or thousands; "
                "save the numbers with decimal points and no thousands separators."
            )
