"""The commands that stop jobs and free disk space."""

from typing import Annotated

import typer
from typer import Argument, Option

from dabias_core.cli.options import JsonOption, RunArgument
from dabias_core.cli.output import build_table, print_result
from dabias_core.formatting import format_file_size

commands = typer.Typer()


@commands.command("cancel")
def cancel_run(run: RunArgument, as_json: JsonOption = False) -> None:
    """Cancel a queued or running training job."""
    from dabias_core import api

    was_cancelled = api.cancel(run)
    text = f"Cancelled {run}." if was_cancelled else f"Run {run} had already ended."
    print_result(as_json, {"cancelled": was_cancelled}, text)


@commands.command("stop")
def stop_jobs(as_json: JsonOption = False) -> None:
    """Cancel all jobs and stop the background processes."""
    from dabias_core import api

    job_count = api.stop()
    print_result(as_json, {"cancelled": job_count}, f"Stopped. Jobs cancelled: {job_count}.")


@commands.command("store")
def show_disk_usage(as_json: JsonOption = False) -> None:
    """Show the store's location and its disk usage by dataset."""
    from dabias_core import api
    from dabias_core.jobs.cleanup import measure_size_bytes
    from dabias_core.store.home import Store

    store = Store(cleanup_only=True)
    usages, total_bytes = api.usage(), measure_size_bytes(store.home)
    quarantined = [str(path.relative_to(store.home)) for path in store.list_quarantined_files()]
    document = {
        "home": str(store.home),
        "bytes": total_bytes,
        "datasets": [usage._asdict() for usage in usages],
        "quarantined": quarantined,
    }
    rows = [
        (name, format_file_size(data_bytes), f"{run_count:,}", format_file_size(run_bytes))
        for name, data_bytes, run_count, run_bytes in usages
    ]
    tables = [build_table(["Dataset", "Data size", "Runs", "Run size"], rows)] if rows else []
    print_result(
        as_json,
        document,
        f"{format_file_size(total_bytes)} in {store.home}",
        *tables,
        *(f"Quarantined as corrupt: {path}" for path in quarantined),
    )


@commands.command("remove")
def remove_items(
    names: Annotated[
        list[str], Argument(metavar="RUN | DATASET...", help="Run ids and dataset names.")
    ],
    with_runs: Annotated[
        bool, Option("--with-runs", help="Also remove the runs of the named datasets.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Remove runs or datasets from the store. Imported source files are not touched."""
    from dabias_core import api

    run_ids = api.remove(*names, with_runs=with_runs)
    text = f"Removed {', '.join(names)}. Runs removed: {len(run_ids):,}."
    print_result(as_json, {"runs": run_ids}, text)
