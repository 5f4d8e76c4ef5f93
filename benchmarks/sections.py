"""Rewrite single sections of a measured page, each with the environment of its own runs."""

import re
from argparse import ArgumentParser
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from dabias_core.formatting import pluralize
from dabias_core.store.runs import Run

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


def create_parser(description: str | None, names: Sequence[str], page: Path) -> ArgumentParser:
    """Create a measuring script's parser. Without section names, all of `names` are selected."""
    parser = ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", choices=names, help="sections to measure and rewrite")
    parser.add_argument("--device", default="auto", help="device for the runs that the store lacks")
    parser.add_argument("--page", type=Path, default=page, help="Markdown file to update")
    return parser


def _describe_environment(run: Run) -> str:
    device = run.result.device.partition(":")[0]
    if (environment := run.result.environment) is None:
        return f"unrecorded hardware, device `{device}`"
    threads = f" with {pluralize(environment.thread_count, 'thread')}" if device == "cpu" else ""
    version = environment.versions["torch"].partition("+")[0]
    return f"{environment.device_name}, device `{device}`{threads}, torch {version}"


def describe_environments(runs: Iterable[Run]) -> str:
    """Name the hardware, device and torch version that `runs` recorded, or return ""."""
    environments = sorted(set(map(_describe_environment, runs)))
    return f"Trained on {'; and on '.join(environments)}." if environments else ""


def read_sections(page: Path) -> dict[str, str]:
    """Map each level-2 heading, up to its first colon, to the text of its section."""
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    _, *sections = re.split(r"^(?=## )", text, flags=re.MULTILINE)
    return {re.split(r"[:\n]", section)[0][3:]: section.strip() for section in sections}


def write_sections(
    page: Path, introduction: str, headings: Iterable[str], updates: Mapping[str, str]
) -> None:
    """Write the sections in the order of `headings`. Those not in `updates` keep their text."""
    sections = read_sections(page) | dict(updates)
    ordered = [
        sections[heading]
        for heading in dict.fromkeys([*headings, *sections])
        if heading in sections
    ]
    page.write_text("\n\n".join([introduction, *ordered]) + "\n", encoding="utf-8")
