"""Atomic writes and checked reads of JSON and NumPy files. No pickle is written or loaded."""

import os
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from dabias_core.errors import CorruptFileError, SchemaError, StoreWriteError

Arrays = dict[str, np.ndarray]
QUARANTINE_SUFFIX = ".damaged"


def make_write_error(cause: object) -> StoreWriteError:
    """Build the error for a write to the store that failed because of `cause`."""
    return StoreWriteError(
        f"Cannot write to the store ({cause}); free space on its disk, for example with "
        "`dabias remove`, or set DABIAS_HOME to a writable directory."
    )


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds.

    Parent directories are created. A failure raises `StoreWriteError` and leaves `path` unchanged.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary_path
        temporary_path.replace(path)
    except (OSError, SafetensorError) as error:
        raise make_write_error(getattr(error, "strerror", None) or error) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()


@contextmanager
def quarantine_if_corrupt(path: Path) -> Iterator[Path]:
    """Yield `path`. If the block cannot parse it, rename it and raise `CorruptFileError`."""
    try:
        yield path
    except (ValueError, EOFError, BadZipFile, zlib.error, SafetensorError) as error:
        with suppress(FileNotFoundError):  # another reader has renamed it
            path.replace(path.with_name(path.name + QUARANTINE_SUFFIX))
        raise CorruptFileError(
            f"The store's {path.name} was corrupt and has been quarantined; repeat the request "
            "to recreate it."
        ) from error


def cache_by_mtime[Contents](
    read: Callable[[Path], Contents], max_size: int
) -> Callable[[Path], Contents]:
    """Wrap `read` in an LRU cache keyed by path and mtime. Callers must not mutate the result."""
    read_cached = lru_cache(max_size)(lambda path, _: read(path))
    return lambda path: read_cached(path, path.stat().st_mtime_ns)


def write_record(path: Path, record: BaseModel) -> None:
    """Write `record` to `path` as JSON, atomically."""
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(record.model_dump_json(), encoding="utf-8")


def read_record[Model: BaseModel](model_class: type[Model], path: Path) -> Model:
    """Parse a JSON file. Invalid JSON is quarantined; unexpected fields raise `SchemaError`."""
    with quarantine_if_corrupt(path):
        try:
            return model_class.model_validate_json(path.read_bytes())
        except ValidationError as error:
            first_error = error.errors()[0]
            if first_error["type"] == "json_invalid":
                raise
            field_name = ".".join(map(str, first_error["loc"]))
            raise SchemaError(
                f"The store's {path.name} does not match this version's schema (field "
                f"{field_name!r}: {first_error['msg']}); restore the file, or remove what it "
                "belongs to with `dabias remove`."
            ) from error


def rewrite_file(path: Path, contents: bytes) -> None:
    """Replace a file atomically, and flush the new contents to disk before the rename."""
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())


def save_array(path: Path, array: np.ndarray) -> None:
    """`np.save` through `file.write`, which reports errno; `ndarray.tofile` does not."""
    with path.open("wb") as file:
        np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write `arrays` to `path` as a compressed NPZ file, atomically."""
    with atomic_write(path) as temporary_path:
        np.savez_compressed(temporary_path, allow_pickle=False, **arrays)


def read_arrays(path: Path) -> Arrays:
    """Read every array of an NPZ file. A corrupt file is quarantined."""
    with quarantine_if_corrupt(path), path.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))


read_arrays_cached = cache_by_mtime(read_arrays, 256)
