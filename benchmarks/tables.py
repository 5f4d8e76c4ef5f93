"""Reproduce the thesis's tables, and rewrite their sections and headlines in docs/benchmarks.md.

Usage: python -m benchmarks.tables [TABLE ...] [--device DEVICE] [--stored]
It trains the runs that the store lacks, which for all tables takes hours on two cores.
With --stored it trains nothing, and rewrites only the cells whose runs the store holds.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

from benchmarks.sections import (
    DOCS_DIRECTORY,
    create_parser,
    describe_environments,
    read_sections,
    write_sections,
)
from dabias_core import api
from dabias_core.catalog.thesis_tables import THESIS_CITATION, THESIS_TABLES
from dabias_core.datasets.storage import is_dataset_available
from dabias_core.experiments.reproduction import TableCell, compute_cell_means, load_table_cells
from dabias_core.formatting import format_list
from dabias_core.inspection.registry import JacobiansConfig
from dabias_core.jobs import foreground
from dabias_core.jobs.client import ResultClient
from dabias_core.plotting import markdown
from dabias_core.plotting.reproduction import (
    format_cell_mean,
    layout_cells,
    render_reproduction_markdown,
)
from dabias_core.store.home import Store

EFFORT, SEED_COUNT = "standard", 3
# Table 3.4's 48 training runs would take an hour at standard effort.
EFFORTS = dict.fromkeys(THESIS_TABLES, EFFORT) | {"3.4": "quick"}
MULTI_SEED_METHODS = {  # by table; the other methods get one seed
    "3.3": ["dhn", "dbn"],
    "4.2": ["nn", "dann-mmd"],
    "5.1": ["d-mtae"],
    "5.2": ["d-mtae"],
    "6.1": ["sca"],
    "6.2": ["sca"],
    "7.2": ["drcn", "convnet"],
}


class Headline(NamedTuple):
    """One row of the Headlines section."""

    table: str
    scope: str  # a dataset or a task of the table, or "" for all its tasks
    method: str
    baseline: str


HEADLINES = [
    Headline("3.1", "1,000 images", "DHN", "DBN"),
    Headline("3.3", "border", "DHN", "DBN"),
    Headline("3.3", "impulse", "DHN", "DBN"),
    Headline("4.2", "office-caltech-surf", "DaNN", "NN"),
    Headline("5.1", "mnist-r", "D-MTAE", "DAE"),
    Headline("5.1", "mnist-s", "D-MTAE", "DAE"),
    Headline("5.2", "eth80-p", "D-MTAE", "DAE"),
    Headline("6.1", "", "SCA", "KPCA"),
    Headline("6.2", "office-caltech-surf", "SCA", "KPCA"),
    Headline("7.2", "MNIST → USPS", "DRCN", "ConvNet"),
    Headline("7.2", "USPS → MNIST", "DRCN", "ConvNet"),
]
INTRODUCTION = (
    "# The thesis's tables, measured\n\n`python -m benchmarks.tables [TABLE ...]` writes these "
    "sections. `dabias reproduce TABLE` prints any one of them, with dataset method's "
    "[verdict](sweeps.md#ties-and-baselines) against its baseline. Published values are from "
    f"{THESIS_CITATION}; cells that were illegible in our copy are left out. "
    "[Methods](methods.md#why-results-differ-from-the-thesis) explains the larger differences, and "
    "says which defaults were chosen with these accuracies in view."
)


def train_table(store: Store, name: str, device: str) -> None:
    """Train the missing runs of table `name`, if any of its datasets is available."""
    if any(is_dataset_available(store, dataset) for dataset in THESIS_TABLES[name].datasets):
        api.reproduce(name, effort=EFFORTS[name], device=device)
        if name in MULTI_SEED_METHODS:
            api.reproduce(
                name,
                effort=EFFORT,
                seeds=SEED_COUNT,
                methods=MULTI_SEED_METHODS[name],
                device=device,
            )


def load_cells(store: Store, name: str) -> list[TableCell]:
    """Load the cells of table `name` from `store`."""
    table = THESIS_TABLES[name]
    datasets = {
        dataset: api.load(dataset)
        for dataset in table.datasets
        if is_dataset_available(store, dataset)
    }
    return load_table_cells(store, table, datasets, EFFORTS[name], SEED_COUNT)


def format_headline(headline: Headline, cells: list[TableCell]) -> tuple[list[str], bool]:
    """Return the headline's method and baseline columns, and whether both are measured."""
    tasks = THESIS_TABLES[headline.table].tasks
    cells = [cell for cell in cells if headline.scope in ("", cell.task, tasks[cell.task].dataset)]
    cells_by_method = {
        method: [cell for cell in cells if cell.method == method]
        for method in (headline.method, headline.baseline)
    }
    all_tasks = {cell.task for cell in cells}
    shared_tasks = all_tasks.intersection(
        *({cell.task for cell in method_cells} for method_cells in cells_by_method.values())
    )
    columns, is_measured = [], True
    for method, method_cells in cells_by_method.items():
        published, measured = compute_cell_means(method_cells)
        is_subset = len(shared_tasks) == len(method_cells) < len(all_tasks)
        task_count = f", {len(method_cells)} tasks" if is_subset else ""
        accuracy = "-" if measured is None else f"{100 * measured:.1f}"
        columns.append(f"{method} {accuracy} ({100 * published:.1f}{task_count})")
        is_measured &= measured is not None
    return columns, is_measured


def compute_spectrum_decay(store: Store, cell: TableCell) -> float:
    """Return the Jacobian's 50th singular value over its first, as in thesis Figure 5.6."""
    fetch_view = partial(ResultClient(store).get_view, cell.runs[0], JacobiansConfig())
    values = foreground.compute_result(store, fetch_view).singular_values
    return float((values[..., 49] / values[..., 0]).mean())


def describe_spectrum_decays(store: Store, table_cells: list[TableCell]) -> str:
    """Return a sentence with the mean spectrum decay of each autoencoder on `mnist-r`."""
    measured = [cell for cell in table_cells if cell.runs]
    rotated = [cell for cell in measured if cell.runs[0].request.task.dataset == "mnist-r"]
    decays = []
    for method in ("AE", "DAE", "CAE", "MTAE", "D-MTAE") if rotated else ():
        cells = [cell for cell in rotated if cell.method == method]
        decays.append(
            f"{method} {fmean(compute_spectrum_decay(store, cell) for cell in cells):.3f}"
        )
    return (
        "On `mnist-r`, the Jacobian's 50th singular value over its first (lower is more "
        f"invariant), as a mean over the six tasks: {', '.join(decays) or 'not measured'}."
    )


def format_section(store: Store, name: str, table_cells: list[TableCell]) -> str:
    """Return the whole section of table `name`."""
    # Comparisons need every run's predictions, so --stored could not keep them up to date.
    paragraphs = [
        render_reproduction_markdown(
            THESIS_TABLES[name], table_cells, EFFORTS[name], with_comparisons=False
        ),
        describe_spectrum_decays(store, table_cells) if name == "5.1" else "",
        describe_environments(run for cell in table_cells for run in cell.runs),
    ]
    return "\n\n".join(filter(None, paragraphs))


def drop_incomplete_means(name: str, table_cells: list[TableCell]) -> list[TableCell]:
    """Clear the scores of a method on a dataset where the store lacks one of its tasks."""
    tasks = THESIS_TABLES[name].tasks
    keys = [(cell.method, tasks[cell.task].dataset) for cell in table_cells]
    incomplete = {key for key, cell in zip(keys, table_cells, strict=True) if not cell.scores}
    return [
        replace(cell, scores={}) if key in incomplete and not cell.in_domain else cell
        for key, cell in zip(keys, table_cells, strict=True)
    ]


def parse_markdown_table(table: str) -> list[list[str]]:
    """Return the cell texts of the header and of each row."""
    header, _, *rows = (
        [text.strip() for text in row.split("|")[1:-1]] for row in table.splitlines()
    )
    return [header, *rows]


def update_section(section: str, name: str, table_cells: list[TableCell]) -> str:
    """Return `section` with the measured cells replaced, and a line on their environment."""
    if not (measured := [cell for cell in table_cells if cell.runs]):
        return section
    heading, caption, old_table, *notes = section.split("\n\n")
    new_rows = layout_cells(
        THESIS_TABLES[name],
        table_cells,
        lambda cells: format_cell_mean(cells) if any(cell.runs for cell in cells) else "",
    )
    rows = [
        [new or old for old, new in zip(old_row, new_row, strict=True)]
        for old_row, new_row in zip(parse_markdown_table(old_table), new_rows, strict=True)
    ]
    methods = dict.fromkeys(cell.method for cell in measured)
    subject = format_list(methods)
    if any(cell.method in methods and not cell.runs for cell in table_cells):
        subject += f" ({format_list(dict.fromkeys(cell.task for cell in measured))})"
    environments = describe_environments(run for cell in measured for run in cell.runs)
    prefix = f"Except {subject}: "
    notes = [note for note in notes if not note.startswith(prefix)]
    exception = prefix + environments[0].lower() + environments[1:]
    return "\n\n".join([heading, caption, markdown.format_table(*rows), *notes, exception])


def update_headlines(section: str, name: str, table_cells: list[TableCell]) -> str:
    """Return the Headlines `section`, with the rows of table `name` that are measured replaced."""
    old_rows = parse_markdown_table(section.split("\n\n")[2]) if section else []
    old_columns = {(table, scope): columns for table, scope, *columns in old_rows}
    rows = []
    for headline in HEADLINES:
        key = headline.table, headline.scope or "all tasks"
        columns = old_columns.get(key)
        if headline.table == name:
            new_columns, is_measured = format_headline(headline, table_cells)
            if is_measured or not columns:
                columns = new_columns
        if columns:
            rows.append(f"| {' | '.join([*key, *columns])} |")
    return "\n".join([
        "## Headlines",
        "",
        f"Mean accuracy in percent, measured (published), at {EFFORT} effort. The methods have "
        f"{SEED_COUNT} seeds.",
        "",
        "| Table | Tasks | Method | Its baseline |",
        "|---|---|---|---|",
        *rows,
    ])  # fmt: skip


def main(argv: Sequence[str] | None = None) -> None:
    parser = create_parser(__doc__, list(THESIS_TABLES), DOCS_DIRECTORY / "benchmarks.md")
    parser.add_argument("--stored", action="store_true", help="train nothing; keep other cells")
    arguments = parser.parse_args(argv)
    store, headings = Store(), ["Headlines", *(f"Table {name}" for name in THESIS_TABLES)]
    # Table 3.1's runs are among those of 3.2 and 3.3, which share training if requested together.
    for name in sorted(arguments.names or THESIS_TABLES, key=lambda name: name == "3.1"):
        sections, heading = read_sections(arguments.page), f"Table {name}"
        if arguments.stored:
            table_cells = drop_incomplete_means(name, load_cells(store, name))
            section = update_section(sections[heading], name, table_cells)
        else:
            train_table(store, name, arguments.device)
            table_cells = load_cells(store, name)
            section = format_section(store, name, table_cells)
        headlines = update_headlines(sections.get("Headlines", ""), name, table_cells)
        write_sections(
            arguments.page, INTRODUCTION, headings, {"Headlines": headlines, heading: section}
        )


if __name__ == "__main__":
    main()
