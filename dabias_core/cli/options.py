"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dabias_core.errors import DabiasError
from dabias_core.formatting import split_names

DatasetArgument = Annotated[str, Argument(help="A name from `dabias datasets`.")]
RunArgument = Annotated[str, Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON document.")]
SourcesOption = Annotated[list[str], Option(metavar="A[,B]", help="The source domains.")]
EffortOption = Annotated[str, Option(help="Hyperparameter preset: quick, standard or thesis.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
SchedulerOption = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Train on this Dask cluster, which must share the store."),
]


def parse_domain_names(dataset: str, values: list[str]) -> list[str]:
    """Split comma-separated `values`, except those that are a domain name of `dataset`."""
    from dabias_core.datasets.storage import get_dataset_info
    from dabias_core.store.home import Store

    return split_names(values, get_dataset_info(Store(), dataset).domains)


def parse_settings(assignments: list[str]) -> dict[str, str]:
    """Parse the KEY=VALUE arguments of `--set`."""
    settings = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise DabiasError(f"--set {assignment!r} has no value; write it as key=value.")
        settings[key.strip()] = value.strip()
    return settings


def check_output_file(path: Path) -> None:
    """Fail before any work is done if `path` is a directory, or its parent does not exist."""
    if path.is_dir() or not path.parent.is_dir():
        raise DabiasError(f"Cannot write to {path}; name a file in an existing directory.")
