"""Atomic writes to paths that the user names, outside the store."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dabias_core.errors import DabiasError


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DabiasError(
            f"Cannot write to {path} ({error.strerror or error}); free space on its disk or "
            "choose another path."
        ) from error


def write_output(path: Path, text: str) -> None:
    """Write `text` as UTF-8. On failure, an existing file keeps its contents."""
    with _report_write_errors(path):
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
            path.write_bytes(text.encode())
            return
        destination = path.resolve()  # a symbolic link stays a link
        temporary_path = destination.with_name(f".{uuid.uuid4().hex}")
        try:
            temporary_path.write_bytes(text.encode())
            with suppress(FileNotFoundError):
                shutil.copymode(destination, temporary_path)
            temporary_path.replace(destination)
        finally:
            temporary_path.unlink(missing_ok=True)


def check_directory_empty(directory: Path) -> None:
    """Raise `DabiasError` unless `directory` is empty or does not exist."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise DabiasError(f"{directory} is not an empty directory; name a new one.")


@contextmanager
def stage_output_directory(directory: Path) -> Iterator[Path]:
    """Yield a staging directory, whose files move to `directory` only if the block succeeds."""
    staging_directory, existed = directory / f".{uuid.uuid4().hex}", directory.exists()
    with _report_write_errors(directory):
        try:
            staging_directory.mkdir(parents=True)
            yield staging_directory
            for path in list(staging_directory.iterdir()):
                path.replace(directory / path.name)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    directory.rmdir()  # succeeds only after a failure, when it is empty
