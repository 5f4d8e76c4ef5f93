"""Tie-aware minima and maxima. Two values tie when they are displayed identically."""

from collections.abc import Mapping, Sequence
from math import isfinite
from typing import Literal, NamedTuple

from dabias_core.formatting import format_list

Direction = Literal["lowest", "highest"]
MAX_LISTED_NAMES = 4


class Extreme(NamedTuple):
    names: list[str]  # every name whose value ties with the extreme
    value: float
    text: str  # `value`, formatted
    candidate_count: int  # names that have a finite value

    @property
    def is_shared_by_all(self) -> bool:
        """Whether all candidates tie, which includes the case of a single candidate."""
        return len(self.names) == self.candidate_count


def format_names(names: Sequence[str]) -> str:
    """Join `names`, abbreviating a list of more than `MAX_LISTED_NAMES`."""
    if len(names) <= MAX_LISTED_NAMES:
        return format_list(names)
    head = names[: MAX_LISTED_NAMES - 1]
    return format_list([*head, f"{len(names) - len(head):,} others"])


def find_extreme(
    values: Mapping[str, float | None], direction: Direction, template: str
) -> Extreme | None:
    """Find the names whose value, formatted by `template`, equals the minimum or maximum.

    None, NaN and infinite values are ignored. Returns None if no value remains.
    """
    finite = {
        name: value for name, value in values.items() if value is not None and isfinite(value)
    }
    if not finite:
        return None
    value = float((min if direction == "lowest" else max)(finite.values()))
    text = template.format(value)
    names = [name for name, other in finite.items() if template.format(other) == text]
    return Extreme(names, value, text, len(finite))


def describe_extreme(
    quantity: str,
    values: Mapping[str, float | None],
    direction: Direction,
    template: str,
    noun: str = "run",
) -> str:
    """Name the keys of `values` with the extreme `quantity`, with no superlative if all tie.

    `quantity` starts the sentence, `template` formats a value (`"{:.0%}"`), and `noun` is what
    the keys of `values` name.
    """
    if (extreme := find_extreme(values, direction, template)) is None:
        return f"{quantity} is unknown."
    names = format_names(extreme.names)
    if not extreme.is_shared_by_all:
        return f"{quantity} is {direction} for {names} ({extreme.text})."
    subject = f"every {noun}" if len(extreme.names) == len(values) > 1 else names
    return f"{quantity} is {extreme.text} for {subject}."
