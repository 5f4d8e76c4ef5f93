"""Render a reproduced thesis table as JSON, Markdown and HTML."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from dabias_core.catalog.thesis_tables import THESIS_CITATION, ThesisTable
from dabias_core.experiments.reproduction import TableCell, compare_table_cells, compute_cell_means
from dabias_core.formatting import pluralize
from dabias_core.plotting import gallery, markdown
from dabias_core.plotting.verdicts import describe_method_comparison

MATCH_TOLERANCE = 0.02  # a measured accuracy this close to the published one is shaded gray


def _format_difference(difference: float) -> str:
    return f"{100 * difference:+z.1f}"


def describe_table_comparisons(cells: Sequence[TableCell]) -> Iterator[str]:
    """Yield one sentence per method and dataset, on the test against the method's baseline."""
    for result in compare_table_cells(cells):
        yield (
            f"{describe_method_comparison(result.method, result.baseline, result.comparison)} on "
            f"{result.dataset}, over {pluralize(result.task_count, 'task')} and "
            f"{pluralize(result.comparison.seed_count, 'seed')} "
            f"(published {_format_difference(result.published_gain)})."
        )


def describe_missing_datasets(table: ThesisTable, cells: Sequence[TableCell]) -> list[str]:
    """Return one sentence per dataset that has not been downloaded."""
    names = dict.fromkeys(table.tasks[cell.task].dataset for cell in cells if not cell.requests)
    return [f"Not measured without `dabias download {name}`." for name in names]


def describe_seed_counts(cells: Sequence[TableCell]) -> str:
    """Return a sentence with the number of seeds in each method's measured cells."""
    counts_by_method: dict[str, set[int]] = {}
    for cell in (cell for cell in cells if cell.runs):
        counts_by_method.setdefault(cell.method, set()).add(len(cell.runs))
    methods_by_count: dict[str, list[str]] = {}
    for method, counts in counts_by_method.items():
        methods_by_count.setdefault(" or ".join(map(str, sorted(counts))), []).append(method)
    if len(methods_by_count) < 2:
        return f"Seeds per cell: {next(iter(methods_by_count), 'none yet')}."
    *rare_counts, common_count = sorted(
        methods_by_count, key=lambda count: len(methods_by_count[count])
    )
    exceptions = (f"{count} for {', '.join(methods_by_count[count])}" for count in rare_counts)
    return f"Seeds per cell: {'; '.join(exceptions)}; otherwise {common_count}."


def build_reproduction_document(
    table: ThesisTable, cells: Sequence[TableCell], effort: str
) -> dict[str, Any]:
    """Build the document that `dabias reproduce --json` prints."""
    return {
        "table": table.name,
        "title": table.title,
        "citation": THESIS_CITATION,
        "protocol": table.protocol,
        "effort": effort,
        "cells": [
            {
                "method": cell.method,
                "task": cell.task,
                "published": cell.published,
                "measured": cell.measured,
                "difference": cell.difference,
                "seeds": list(cell.accuracies),
                "run_ids": [run.id for run in cell.runs],
            }
            for cell in cells
        ],
        "verdicts": list(describe_table_comparisons(cells)),
    }


class CellGroup(NamedTuple):
    """One cell, or the cells of one method or one task."""

    title: str
    cells: list[TableCell]


def _format_cell_title(cell: TableCell) -> str:
    return f"{cell.method} on {cell.task}"


def list_cell_groups(table: ThesisTable, cells: Sequence[TableCell]) -> list[CellGroup]:
    """Return each cell, in the order of `cells`, then each method's cells, then each task's."""
    groups = [CellGroup(_format_cell_title(cell), [cell]) for cell in cells]
    for method in table.methods:
        groups.append(CellGroup(method, [cell for cell in cells if cell.method == method]))
    for task in table.tasks:
        groups.append(CellGroup(task, [cell for cell in cells if cell.task == task]))
    return groups


def _group_tasks_by_heading(table: ThesisTable) -> dict[str, list[str]]:
    """Map the heading of each task, and of each dataset's mean, to the tasks that it covers."""
    groups: dict[str, list[str]] = {}
    for dataset in table.datasets:
        tasks = [name for name, task in table.tasks.items() if task.dataset == dataset]
        groups |= {task: [task] for task in tasks}
        if len(tasks) > 2 and not any(table.tasks[task].in_domain for task in tasks):
            groups[f"Mean, {dataset}" if len(table.datasets) > 1 else "Mean"] = tasks
    return groups


def layout_cells(
    table: ThesisTable,
    cells: Sequence[TableCell],
    render_cells: Callable[[Sequence[TableCell]], str],
    render_heading: Callable[[str], str] = str,
) -> list[list[str]]:
    """Return the header and the rows of methods x tasks, with the longer dimension as rows.

    `render_cells` gets one cell, or all the cells of a method's mean on a dataset. A position
    without a published value is "".
    """
    methods = [name for name in table.methods if any(cell.method == name for cell in cells)]
    task_groups = _group_tasks_by_heading(table)
    rows = [["", *map(render_heading, methods)]]
    for heading, tasks in task_groups.items():
        row = [render_heading(heading)]
        for method in methods:
            group = [cell for cell in cells if cell.method == method and cell.task in tasks]
            row.append(render_cells(group) if group else "")
        rows.append(row)
    if len(methods) > len(task_groups):
        return [list(column) for column in zip(*rows, strict=True)]
    return rows


def format_cell_mean(cells: Sequence[TableCell]) -> str:
    """Return "measured (published, difference)" in percent, or "- (published)"."""
    published, measured = compute_cell_means(cells)
    if measured is None:
        return f"- ({100 * published:.1f})"
    return (
        f"{100 * measured:.1f} ({100 * published:.1f}, {_format_difference(measured - published)})"
    )


def render_reproduction_markdown(
    table: ThesisTable, cells: Sequence[TableCell], effort: str, *, with_comparisons: bool = True
) -> str:
    """Render a Markdown section: the protocol, the table, the tests and the missing downloads."""
    notes = list(describe_table_comparisons(cells)) if with_comparisons else []
    notes += describe_missing_datasets(table, cells)
    paragraphs = [
        f"## Table {table.name}: {table.title}",
        f"{table.protocol}\nMeasured % (published, difference) at {effort} effort. "
        f"{describe_seed_counts(cells)}",
        markdown.format_table(*layout_cells(table, cells, format_cell_mean)),
        "\n".join(f"- {note}" for note in notes),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _render_measured_cell(published: float, measured: float) -> Markup:
    difference = measured - published
    if abs(difference) <= MATCH_TOLERANCE:
        css_class = "near"
    else:
        css_class = "above" if difference > 0 else "below"
    label = gallery.build_annotated_label(
        f"{100 * measured:.1f}", f"{100 * published:.1f} ({_format_difference(difference)})"
    )
    return Markup('<span class="{}">{}</span>').format(css_class, label)


def render_reproduction_html(
    table: ThesisTable,
    cells: Sequence[TableCell],
    is_trainable: Callable[[TableCell], bool] = lambda _: False,
) -> Markup:
    """Render the table as a gallery grid. A click returns an index into `list_cell_groups`.

    Measured cells are clickable, as are the cells and headings that cover a trainable cell.
    """
    trainable_indices = {
        group.title: index
        for index, group in enumerate(list_cell_groups(table, cells))
        if any(map(is_trainable, group.cells))
    }

    def wrap_in_train_button(markup: str, title: str) -> str:
        if title not in trainable_indices:
            return markup
        button = Markup(
            '<button data-pick="{0}" title="Train {1}" aria-label="Train {1}">{2}</button>'
        )
        return button.format(trainable_indices[title], title, markup)

    def render_cells(group: Sequence[TableCell]) -> str:
        published, measured = compute_cell_means(group)
        is_mean = len(group) > 1
        if measured is None:
            markup = gallery.build_annotated_label("·", f"{100 * published:.1f}")
            return markup if is_mean else wrap_in_train_button(markup, _format_cell_title(group[0]))
        markup = _render_measured_cell(published, measured)
        return (
            markup if is_mean else gallery.build_selectable_cell(markup, cells.index(group[0]), -1)
        )

    (_, *header), *rows = layout_cells(
        table, cells, render_cells, lambda heading: wrap_in_train_button(heading, heading)
    )
    return gallery.build_table([(heading, row) for heading, *row in rows], header, size=110)
