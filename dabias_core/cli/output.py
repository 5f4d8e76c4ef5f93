"""Terminal output: results go to stdout, as text or JSON; progress and messages go to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Table

if TYPE_CHECKING:
    from dabias_core.store.progress import ProgressListener


# C0 and C1 controls other than tab and line feed, and the bidirectional overrides and isolates.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_for_terminal(text: str) -> str:
    """Backslash-escape control characters, and those that the terminal's encoding lacks."""
    escaped = CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)
    return escaped.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def print_message(text: str) -> None:
    """Print an error or a warning to standard error."""
    print(escape_for_terminal(text), file=sys.stderr)


def print_result(as_json: bool, document: Any, *blocks: str | Table) -> None:
    """Print `document` as JSON if `as_json`, and otherwise each of `blocks`."""
    if as_json:
        print(json.dumps(document, indent=2))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for block in blocks:
        if isinstance(block, Table):
            console.print(block)
        else:
            console.print(escape_for_terminal(block), soft_wrap=True)


def build_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Build a table. Its first column holds identifiers to copy, and is never wrapped."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, no_wrap=index == 0, overflow="fold")
    for row in rows:
        table.add_row(*map(escape_for_terminal, row))
    return table


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage, or as an empty string if it is None."""
    return "" if fraction is None else f"{fraction:.1%}"


@contextmanager
def show_progress_bar() -> Iterator["ProgressListener"]:
    """Yield a listener that updates a progress bar, if standard error is a terminal."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task_id = bar.add_task("Starting", total=1)
        yield lambda progress: bar.update(
            task_id, completed=progress.fraction, description=escape_for_terminal(progress.summary)
        )
