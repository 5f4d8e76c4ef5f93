"""Markdown escaping and tables, which stay legible as plain text in a terminal."""

import re
from collections.abc import Sequence

INLINE_SYNTAX = r"[\\`*\[\]|$~&]|<(?! )|(?<![^\W_])_|_(?![^\W_])"


def escape_inline_syntax(text: str) -> str:
    """Join the lines of `text`, and escape only the characters that Markdown would interpret."""
    return re.sub(INLINE_SYNTAX, r"\\\g<0>", " ".join(text.splitlines()))


def format_table(header: Sequence[str], *rows: Sequence[str]) -> str:
    """Format a pipe table with aligned columns. The cells must be escaped already."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
