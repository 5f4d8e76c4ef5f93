"""Classifying a DataFrame's columns as features, labels, domains or IDs."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dabias_core.catalog.imports import ColumnConfig
from dabias_core.datasets.importers.names import clean_name, make_natural_sort_key, normalize_name
from dabias_core.datasets.importers.options import find_label_and_domain_columns, get_ignored_keys
from dabias_core.datasets.importers.tables.limits import check_column_count
from dabias_core.datasets.importers.tables.numeric_columns import NumericColumnParser
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import SkipCause, SkippedItem

ID_COLUMN_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|idx|row|key|name|file|filename|path|unnamed.*)|.*[a-z]I[dD]|"
)
MIN_COUNTER_LENGTH = 6  # a shorter run of consecutive numbers may be a feature
MISSING_LABELS = ("nan", "NaN", "NA", "<NA>", "NULL", "N/A", "#N/A")


class ParsedTable(NamedTuple):
    """The n rows of one file."""

    file_name: str
    features: dict[str, np.ndarray]  # (n,) float64 values, by normalized column name
    domains: list[str]  # all blank without a domain column
    labels: list[str]  # blank for an unlabeled row
    names: list[str]  # the first ID column, or else the row numbers
    column_names: list[str]  # including the skipped columns


def _normalize_frame(file_name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """Turn a named index into columns, number rows from 1, and expand columns of vectors."""
    if any(frame.index.names):
        frame = frame.reset_index()
    if frame.index[0] == 0 or frame.index.dtype.kind != "i":
        frame = frame.set_axis(range(1, len(frame) + 1))
    frame = frame.rename(columns=lambda name: clean_name(str(name)))
    for name, first_value in list(frame.iloc[0].items()):
        if isinstance(first_value, np.ndarray | list):
            vectors: list[Any] = [[] if vector is None else vector for vector in frame.pop(name)]
            frame = frame.join(pd.DataFrame(vectors, frame.index).add_prefix(f"{name} "))
    check_column_count(file_name, len(frame.columns))
    key, count = Counter(map(normalize_name, filter(None, frame.columns))).most_common(1)[0]
    if count > 1:
        raise DabiasError(f"{file_name} has {count} columns called {key!r}; rename one.")
    return frame


def _convert_to_strings(column: pd.Series) -> list[str]:
    return column.astype(object).fillna("").astype(str).tolist()


def parse_labels(column: pd.Series) -> list[str]:
    """Return `column` as class names, with "" for each missing value."""
    return ["" if value in MISSING_LABELS else value for value in _convert_to_strings(column)]


def _parse_domains(file_name: str, column: pd.Series) -> list[str]:
    domains = _convert_to_strings(column)
    for row_number, domain in zip(column.index, domains, strict=True):
        if not normalize_name(domain):
            raise DabiasError(
                f"{file_name}, row {row_number} has no {column.name!r}; fill it in or remove the "
                "row."
            )
    return domains


def _parse_feature_column(
    name: str, column: pd.Series, ignored_keys: set[str], parser: NumericColumnParser
) -> np.ndarray | SkipCause:
    """Return the values of `column`, or why it is not a feature."""
    if normalize_name(name) in ignored_keys:
        return SkipCause.IGNORED_COLUMN
    if ID_COLUMN_NAME.fullmatch(name):
        return SkipCause.ID_COLUMN
    if (values := parser.parse_column(name, column)) is None:
        return SkipCause.TEXT_COLUMN
    is_counter = len(values) >= MIN_COUNTER_LENGTH and np.all(np.diff(values) == 1)
    return SkipCause.ID_COLUMN if is_counter else values


def parse_table(
    file_name: str, frame: pd.DataFrame, columns: ColumnConfig, skipped: list[SkippedItem]
) -> ParsedTable:
    """Extract the features, labels, domains and sample names of `frame`.

    `file_name` is for messages. Each column that is none of label, domain and feature is appended
    to `skipped`.
    """
    if frame.empty:
        raise DabiasError(f"{file_name} has no rows; give a table with a row for each sample.")
    frame = _normalize_frame(file_name, frame)
    column_names = list(frame.columns)
    label_column, domain_column = find_label_and_domain_columns(columns, column_names, file_name)
    ignored_keys, parser = get_ignored_keys(columns, column_names), NumericColumnParser(file_name)
    features, sample_names = {}, None
    for name, column in frame.items():
        is_padding = not name and not any(_convert_to_strings(column))
        if name in (label_column, domain_column) or is_padding:
            continue
        result = _parse_feature_column(name, column, ignored_keys, parser)
        if isinstance(result, SkipCause):
            skipped.append(SkippedItem.from_cause(f"{file_name}, column {name!r}", result))
            if result is SkipCause.ID_COLUMN and sample_names is None:
                sample_names = _convert_to_strings(column)
        else:
            features[normalize_name(name)] = result
    parser.check_decimal_separators()
    if not features:
        raise DabiasError(f"{file_name} has no numeric column; give a table of numeric features.")
    blanks = [""] * len(frame)
    return ParsedTable(
        file_name,
        features,
        domains=_parse_domains(file_name, frame[domain_column]) if domain_column else blanks,
        labels=parse_labels(frame[label_column]) if label_column else blanks,
        names=sample_names or [f"row {number}" for number in frame.index],
        column_names=column_names,
    )


def stack_features(
    tables: Sequence[ParsedTable], feature_names: Sequence[str] = ()
) -> tuple[list[str], np.ndarray]:
    """Concatenate the rows of `tables`, matching their columns by name.

    Returns
    -------
    feature_names : list of str
        As given, or else all features of all tables, in natural order.
    values : float64 ndarray of shape (total_row_count, len(feature_names))
    """
    names = list(feature_names) or sorted(
        {name for table in tables for name in table.features}, key=make_natural_sort_key
    )
    for table in tables:
        if missing := [name for name in names if name not in table.features]:
            raise DabiasError(
                f"{table.file_name} has no numeric column {missing[0]!r}, which the other data "
                "has; add it or, when importing, name it by --label or --ignore."
            )
    matrices = [np.stack([table.features[name] for name in names], axis=1) for table in tables]
    return names, np.concatenate(matrices)
