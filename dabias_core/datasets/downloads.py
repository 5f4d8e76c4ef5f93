"""Locating and downloading the files of built-in datasets."""

import os
import time
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from dabias_core.catalog.dataset_info import DatasetInfo, RemoteFile, format_download_size
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.errors import DabiasError
from dabias_core.store.home import Store

TIMEOUT_SECONDS = 30  # to connect, and between two reads
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)
RETRY_DELAYS_SECONDS = (1, 4)
MAX_DELAY_SECONDS = 60  # a response with a longer Retry-After is not retried


def list_data_directories(store: Store) -> list[Path]:
    """Return the search path for files: DABIAS_DATA, which is never written, then the store."""
    if user_directory := os.environ.get("DABIAS_DATA"):
        return [Path(user_directory).expanduser().resolve(), store.downloads_directory]
    return [store.downloads_directory]


def _find_file(store: Store, file: RemoteFile) -> Path | None:
    paths = (directory / file.path for directory in list_data_directories(store))
    return next((path for path in paths if path.is_file()), None)


def find_missing_files(store: Store, info: DatasetInfo) -> tuple[RemoteFile, ...]:
    """Return those of `info.files` that are in no data directory."""
    return tuple(file for file in info.files if _find_file(store, file) is None)


def _format_manual_download(store: Store, file: RemoteFile) -> str:
    return f"save {file.url} as {list_data_directories(store)[0] / file.path}"


def get_file_paths(store: Store, info: DatasetInfo) -> list[Path]:
    """Return the local path of each of `info.files`. Raises DabiasError if any is missing."""
    if missing := find_missing_files(store, info):
        store.authorize("download benchmarks")
        others = f" and likewise the other {len(missing) - 1}" if len(missing) > 1 else ""
        raise DabiasError(
            f"{info.name} needs files that are not downloaded ({format_download_size(missing)}); "
            f"run `dabias download {info.name}`, or "
            f"{_format_manual_download(store, missing[0])}{others}."
        )
    return [path for file in info.files if (path := _find_file(store, file))]


@dataclass
class _DownloadProgress:
    """Adapts a `ProgressCallback` to the part of the tqdm interface that pooch calls."""

    file_name: str
    on_progress: ProgressCallback
    total: int = 0  # pooch sets it to the Content-Length, if there is one
    received_bytes: int = 0

    def update(self, byte_count: int) -> None:
        self.received_bytes += byte_count
        fraction = min(1, self.received_bytes / self.total) if self.total else 0
        self.on_progress(f"Downloading {self.file_name}", fraction)

    def reset(self) -> None:
        self.received_bytes = 0

    def close(self) -> None:
        pass


def _has_valid_contents(file: RemoteFile, path: Path) -> bool:
    """Check a file that has no published checksum. All of those are zip archives."""
    if file.checksum:
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError):
        return False


def _describe_failure(error: OSError) -> tuple[str, float | None]:
    """Return the cause of a failed request, and the minimum retry delay (None: do not retry)."""
    import requests

    if isinstance(error, requests.HTTPError) and (response := error.response) is not None:
        retry_after = response.headers.get("Retry-After", "")
        delay = int(retry_after) if retry_after.isdecimal() else 0
        is_transient = response.status_code in RETRIED_STATUSES and delay <= MAX_DELAY_SECONDS
        return f"HTTP {response.status_code} {response.reason}", delay if is_transient else None
    if isinstance(error, requests.Timeout):
        return f"timed out after {TIMEOUT_SECONDS} s", None
    if isinstance(error, requests.ConnectionError):
        return "no connection to the server", 0
    if isinstance(error, requests.RequestException):
        return "the transfer was interrupted", 0
    return error.strerror or str(error), None  # an error of the local disk


def _download_file(store: Store, file: RemoteFile, on_progress: ProgressCallback) -> None:
    import pooch  # slow to import

    pooch.get_logger().disabled = True
    path, remedy = store.downloads_directory / file.path, _format_manual_download(store, file)

    def download_and_check(url: str, temporary_path: str, _: object) -> None:
        progress = _DownloadProgress(path.name, on_progress)
        downloader = pooch.HTTPDownloader(
            progressbar=progress, chunk_size=2**16, timeout=TIMEOUT_SECONDS
        )
        downloader(url, temporary_path, None)
        if not _has_valid_contents(file, Path(temporary_path)):
            raise DabiasError(
                f"The downloaded {path.name} is not a complete zip archive; {remedy}."
            )

    for backoff_seconds in (*RETRY_DELAYS_SECONDS, None):
        try:
            pooch.retrieve(
                file.url, file.checksum, path.name, path.parent, downloader=download_and_check
            )
            return
        except OSError as error:
            cause, min_delay = _describe_failure(error)
            if backoff_seconds is None or min_delay is None:
                raise DabiasError(
                    f"{path.name} could not be downloaded ({cause}); {remedy}."
                ) from error
            deadline = time.monotonic() + max(backoff_seconds, min_delay)
            while time.monotonic() < deadline:
                on_progress(f"Retrying {path.name} ({cause})", 0)  # raises if the job is canceled
                time.sleep(0.1)
        except ValueError as error:
            raise DabiasError(
                f"The downloaded {path.name} has the wrong checksum; {remedy}."
            ) from error


def download_dataset_files(store: Store, info: DatasetInfo, on_progress: ProgressCallback) -> None:
    """Download those of `info.files` that are missing or invalid. Only valid files are kept."""
    for file in info.files:
        path = store.downloads_directory / file.path
        if path.is_file() and not _has_valid_contents(file, path):
            path.unlink()
    for file in find_missing_files(store, info):
        _download_file(store, file, on_progress)
