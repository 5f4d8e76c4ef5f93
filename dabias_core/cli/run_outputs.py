"""The commands that write files from a finished run: embeddings, exports and predictions."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dabias_core.cli.options import JsonOption, RunArgument, check_output_file
from dabias_core.cli.output import print_message, print_result, show_progress_bar
from dabias_core.errors import DabiasError

commands = typer.Typer()


def _warn_about_partial_import(run_id: str) -> None:
    from dabias_core.store.home import Store

    if warning := Store().find_run(run_id).result.partial_import_warning:
        print_message(warning)


@commands.command("embed")
def write_embedding(
    run: RunArgument,
    out: Annotated[Path, Option(metavar="FILE.csv", help="Columns: x,y,domain,label,predicted.")],
    projection: Annotated[str, Option("--with", help="tsne, umap or pca.")] = "tsne",
    points: Annotated[int, Option(help="Number of samples; test samples come first.")] = 1000,
    perplexity: Annotated[int, Option(help="The perplexity of t-SNE.")] = 30,
    neighbors: Annotated[int, Option("--neighbours", help="UMAP's number of neighbors.")] = 15,
    as_json: JsonOption = False,
) -> None:
    """Write 2-D coordinates of a run's features."""
    from dabias_core import api
    from dabias_core.plotting.tables import format_csv
    from dabias_core.store.outputs import write_output

    check_output_file(out)
    with show_progress_bar() as listener:
        embedding = api.embed(
            run, projection,
            points=points, perplexity=perplexity, neighbours=neighbors, on_progress=listener,
        )  # fmt: skip
    write_output(out, format_csv(embedding.points))
    _warn_about_partial_import(run)
    point_count, trustworthiness = len(embedding.points), embedding.trustworthiness
    document = {
        "out": str(out),
        "points": point_count,
        "seconds": embedding.seconds,
        "trustworthiness": trustworthiness,
    }
    text = f"Wrote {point_count} points to {out} (trustworthiness {trustworthiness:.3f})."
    print_result(as_json, document, text)


@commands.command("export")
def export_run(
    run: RunArgument,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty directory.")],
    as_json: JsonOption = False,
) -> None:
    """Write a run's weights, features, predictions, coordinates and request."""
    from dabias_core import api

    with show_progress_bar() as listener:
        file_names = [path.name for path in api.export(run, out, on_progress=listener)]
    _warn_about_partial_import(run)
    text = f"Wrote {', '.join(file_names)} to {out}."
    print_result(as_json, {"out": str(out), "files": file_names}, text)


@commands.command("predict")
def write_predictions(
    run: RunArgument,
    path: Annotated[
        Path, Argument(help="A photo, a directory or ZIP archive of photos, or a table.")
    ],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Columns: name,predicted.")],
    as_json: JsonOption = False,
) -> None:
    """Predict the classes of new photos or table rows with a finished run."""
    from dabias_core import api
    from dabias_core.plotting.tables import format_csv
    from dabias_core.store.outputs import write_output

    check_output_file(out)
    if out.resolve() == path.resolve():
        raise DabiasError(f"--out {out} would overwrite the input; choose another file.")
    with show_progress_bar() as listener:
        predictions, skipped = api.predict(run, path, on_progress=listener)
    write_output(out, format_csv(predictions))
    for entry in skipped:
        print_message(f"Skipped {entry.item}: {entry.reason}")
    _warn_about_partial_import(run)
    document = {
        "out": str(out),
        "samples": len(predictions),
        "skipped": [entry.model_dump() for entry in skipped],
    }
    print_result(as_json, document, f"Wrote {len(predictions):,} predictions to {out}.")
