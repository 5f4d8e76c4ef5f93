"""The commands that list, download, import and audit datasets."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dabias_core.cli.options import (
    DatasetArgument,
    JsonOption,
    SourcesOption,
    check_output_file,
    parse_domain_names,
)
from dabias_core.cli.output import build_table, print_message, print_result, show_progress_bar

commands = typer.Typer()
SHIFT_EXIT_STATUS = 3


@commands.command("datasets")
def list_datasets(as_json: JsonOption = False) -> None:
    """List the datasets and their domains."""
    from dabias_core import api
    from dabias_core.catalog.dataset_info import format_download_size

    infos = api.datasets()
    document = [
        {
            "name": info.name,
            "summary": info.summary,
            "domains": list(info.domains),
            "derived": [name for name, domain in info.domains.items() if domain.derived],
            "credits": info.credits,
            "files": [asdict(file) for file in info.files],
        }
        for info in infos
    ]
    rows = [
        (
            info.name,
            ", ".join(info.domains),
            format_download_size(info.files) if info.files else "",
            info.summary,
        )
        for info in infos
    ]
    table = build_table(["Dataset", "Domains", "Download", "Summary"], rows)
    print_result(as_json, document, table)


@commands.command("download")
def download_dataset(dataset: DatasetArgument, as_json: JsonOption = False) -> None:
    """Download a benchmark's files, unless they are in DABIAS_DATA or the store."""
    from dabias_core import api
    from dabias_core.catalog.dataset_info import format_download_size
    from dabias_core.datasets.storage import get_dataset_info
    from dabias_core.store.home import Store

    if (info := get_dataset_info(Store(), dataset)).files:
        heading = f"{info.name} ({format_download_size(info.files)})."
        print_message(" ".join([heading, *info.credits]))
    with show_progress_bar() as listener:
        sample_count = len(api.download(dataset, listener).labels)
    text = f"{dataset} is ready: {sample_count:,} samples."
    print_result(as_json, {"name": dataset, "samples": sample_count}, text)


@commands.command("add")
def import_dataset(
    name: Annotated[str, Argument(help="The new dataset's name.")],
    paths: Annotated[
        list[str],
        Argument(
            metavar="PATH | DOMAIN=PATH...",
            help="Directories or ZIP archives of photos, or tables.",
        ),
    ],
    encoder: Annotated[
        str, Option(help="For photos: a pretrained model's name or directory, or 'pixels'.")
    ] = "facebook/dinov2-small",
    label: Annotated[str | None, Option(help="A table's label column, or 'last'.")] = None,
    domain: Annotated[str | None, Option(help="A table's domain column.")] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="A[,B]", help="Columns to exclude. Quote a name with a comma as in CSV."),
    ] = None,
    features: Annotated[
        str | None, Option(help="The feature matrix's name, in an NPZ or MAT file with several.")
    ] = None,
    layout: Annotated[
        list[str] | None,
        Option(
            metavar="[DOMAIN=]ROLE/...",
            help="For photos: each directory level's role (domain, split, class or skip).",
        ),
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace a dataset of this name.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Import your own photos or feature tables."""
    from dabias_core import api

    with show_progress_bar() as listener:
        manifest = api.add(
            name, paths, encoder=encoder, label=label, domain=domain, ignore=ignore or (),
            features=features, layout=layout or (), replace=replace, on_progress=listener,
        )  # fmt: skip
    document = manifest.model_dump(include={"name", "domains", "skipped", "duplicates", "layout"})
    print_result(as_json, document, str(manifest))


@commands.command("audit")
def audit_dataset(
    dataset: DatasetArgument,
    source: SourcesOption,
    target: Annotated[str, Option(help="The domain to compare the sources with.")],
    html: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    fail_on_shift: Annotated[
        bool,
        Option("--fail-on-shift", help=f"Exit with {SHIFT_EXIT_STATUS} if a shift is detected."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Test for dataset shift between domains, and diagnose its causes."""
    from dabias_core import api
    from dabias_core.audit.sentences import describe_accuracy_drop

    if html:
        check_output_file(html)
    sources = parse_domain_names(dataset, source)
    with show_progress_bar() as listener:
        audit = api.audit(dataset, sources, target, html=html, on_progress=listener)
    lines = [audit.verdict, describe_accuracy_drop(audit, target), audit.scope]
    for rank, finding in enumerate(audit.findings, start=1):
        lines.append(f"{rank}. {finding.title}. {finding.text}")
    print_result(as_json, audit.model_dump(), *lines)
    if fail_on_shift and audit.shifted:
        raise typer.Exit(SHIFT_EXIT_STATUS)
