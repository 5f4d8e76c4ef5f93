"""Formatting and parsing of the lists, counts and sizes in messages, tables and pages."""

import csv
from collections.abc import Container, Iterable


def format_list(items: Iterable[str]) -> str:
    """Join one or more `items` as "a, b and c"."""
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item


def pluralize(count: int, noun: str) -> str:
    """Format `count` with a regular `noun`, as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_file_size(byte_count: int) -> str:
    """Format `byte_count` in decimal kB, MB or GB."""
    if byte_count >= 1e9:
        return f"{byte_count / 1e9:.1f} GB"
    if byte_count >= 1e6:
        return f"{byte_count / 1e6:.1f} MB"
    return f"{byte_count / 1e3:.1f} kB"


def split_names(values: Iterable[str], known_names: Container[str] = ()) -> list[str]:
    """Split comma-separated lists. A name with a comma is quoted as in CSV, or is a known name."""
    names = []
    for value in values:
        if value in known_names:
            names.append(value)
        else:
            for row in csv.reader(value.splitlines(), skipinitialspace=True):
                names += row
    return [name.strip() for name in names]
