"""The commands that list methods and runs, and train single runs, sweeps and thesis tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from dabias_core.cli.options import (
    DatasetArgument,
    DeviceOption,
    EffortOption,
    JsonOption,
    SchedulerOption,
    SourcesOption,
    parse_domain_names,
    parse_settings,
)
from dabias_core.cli.output import build_table, format_percent, print_result, show_progress_bar
from dabias_core.formatting import split_names

if TYPE_CHECKING:
    from dabias_core.store.runs import Run

commands = typer.Typer()


@commands.command("methods")
def list_methods(as_json: JsonOption = False) -> None:
    """List the methods. With --json, include their hyperparameters."""
    from dabias_core.catalog.methods import METHODS

    document = [
        {
            "name": info.name,
            "title": info.title,
            "summary": info.summary,
            "needs": info.needs,
            "baseline": info.baseline,
            "parameters": {
                name: field.description for name, field in info.parameters.model_fields.items()
            },
        }
        for info in METHODS.values()
    ]
    rows = [(info.name, info.title, info.needs, info.baseline or "") for info in METHODS.values()]
    print_result(as_json, document, build_table(["Method", "Title", "Needs", "Baseline"], rows))


@commands.command("run")
def train_method(
    dataset: DatasetArgument,
    source: SourcesOption,
    target: Annotated[str, Option(help="The domain to evaluate on.")],
    method: Annotated[str, Option(help="A name from `dabias methods`.")],
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a hyperparameter.")
    ] = None,
    effort: EffortOption = "quick",
    seed: Annotated[int, Option(help="The random seed.")] = 0,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train one method in the foreground, and store the run."""
    from dabias_core import api

    overrides, sources = parse_settings(settings or []), parse_domain_names(dataset, source)
    with show_progress_bar() as listener:
        run = api.run(
            dataset, sources, target, method,
            effort=effort, seed=seed, settings=overrides, device=device, on_progress=listener,
        )  # fmt: skip
    print_result(as_json, run.result.model_dump(), _describe_run(run))


def _describe_run(run: "Run") -> str:
    result = run.result
    sentences = [
        f"Run {run.id}: {run.request.label} scores {format_percent(result.source_accuracy)} on the "
        f"source and {result.target_accuracy_text} on the target "
        f"(fitted in {result.fit_seconds:.1f} s on {result.device})."
    ]
    if result.selected:
        values = ", ".join(f"{name}={value}" for name, value in result.selected.items())
        sentences.append(f"Cross-validation selected {values}.")
    sentences += [result.explanation, result.partial_import_warning]
    if result.environment:
        sentences += result.environment.unusable_devices
    return " ".join(filter(None, sentences))


@commands.command("runs")
def list_runs(as_json: JsonOption = False) -> None:
    """List the runs in the store."""
    from dabias_core import api

    document = api.runs()
    rows = [
        (
            row["run_id"],
            _format_task(row),
            row["label"] or "",
            row["state"],
            format_percent(row["source_accuracy"]),
            format_percent(row["target_accuracy"])
            or ("no labels" if row["state"] == "done" else ""),
        )
        for row in document
    ]
    table = build_table(["Run", "Task", "Method", "State", "Source", "Target"], rows)
    empty_text = "No runs yet; `dabias run --help` shows how to start one."
    print_result(as_json, document, table if rows else empty_text)


def _format_task(row: dict[str, Any]) -> str:
    """Format the Task cell for a row of `api.runs`."""
    if row["dataset"] is None:
        return "unknown: its request.json cannot be read"
    task = f"{row['dataset']}: {','.join(row['sources'])} to {row['target']}"
    if counts := row["partial_import"]:
        task += f" (a sample of {counts['imported']:,} of {counts['total']:,} photos)"
    return task


@commands.command("sweep")
def run_sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The dataset, tasks and methods.")],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new or empty directory for CSV, Markdown, LaTeX and BibTeX."),
    ] = None,
    device: DeviceOption = "auto",
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare methods over tasks and seeds. An interrupted sweep resumes."""
    from dabias_core import api
    from dabias_core.plotting.sweep_exports import build_sweep_document, render_sweep_markdown

    with show_progress_bar() as listener:
        results = api.sweep(file, out=out, device=device, scheduler=scheduler, on_progress=listener)
    print_result(as_json, build_sweep_document(results), render_sweep_markdown(results))


@commands.command("reproduce")
def reproduce_table(
    name: Annotated[str, Argument(metavar="TABLE", help="A table of the thesis, such as 6.2.")],
    effort: EffortOption = "standard",
    seeds: Annotated[int, Option(help="The number of runs per cell, with seeds from 0.")] = 1,
    method: Annotated[
        list[str] | None, Option(metavar="M[,N]", help="Include only these methods.")
    ] = None,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a thesis table's missing runs, and print published and measured accuracies."""
    from dabias_core import api
    from dabias_core.catalog.thesis_tables import THESIS_TABLES
    from dabias_core.plotting.reproduction import (
        build_reproduction_document,
        render_reproduction_markdown,
    )

    with show_progress_bar() as listener:
        cells = api.reproduce(
            name, effort=effort, seeds=seeds, methods=split_names(method or []), device=device,
            on_progress=listener,
        )  # fmt: skip
    print_result(
        as_json,
        build_reproduction_document(THESIS_TABLES[name], cells, effort),
        render_reproduction_markdown(THESIS_TABLES[name], cells, effort),
    )
