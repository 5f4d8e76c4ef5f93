"""Class, domain and column names, matched regardless of case, whitespace and Unicode form."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np


def clean_name(name: str) -> str:
    """Return the display form of `name`: NFC, single spaces, and "3" for "3.0"."""
    text = " ".join(unicodedata.normalize("NFC", name).split())
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", text)


def normalize_name(name: str) -> str:
    """Return the key by which `name` is compared: `clean_name`, in NFKC and case-folded."""
    return unicodedata.normalize("NFKC", clean_name(name)).casefold()


def make_natural_sort_key(name: str) -> list[str | int]:
    """Return a sort key that compares digit runs as integers, so that "2" precedes "10"."""
    parts = re.split(r"(\d+)", normalize_name(name))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def encode_names(names: Sequence[str], sort: bool = True) -> tuple[tuple[str, ...], np.ndarray]:
    """Encode n `names` as integers.

    Returns
    -------
    categories : tuple of str
        The distinct names, in natural order if `sort`, or else in order of appearance. Of two
        spellings of one name, the lowercase one is kept.
    codes : int64 ndarray of shape (n,)
        Each name's index in `categories`, or -1 for a blank name.
    """
    key_by_name = {name: normalize_name(name) for name in dict.fromkeys(names)}
    spelling_by_key: dict[str, str] = {}
    for name, key in key_by_name.items():
        if key:
            spelling_by_key[key] = max(spelling_by_key.get(key, ""), clean_name(name))
    keys = sorted(spelling_by_key, key=make_natural_sort_key) if sort else list(spelling_by_key)
    code_by_key = {key: code for code, key in enumerate(keys)}
    codes = np.array([code_by_key.get(key_by_name[name], -1) for name in names], np.int64)
    return tuple(spelling_by_key[key] for key in keys), codes
