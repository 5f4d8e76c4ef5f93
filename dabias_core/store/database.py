"""Connections to the store's SQLite index."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dabias_core.errors import DabiasError
from dabias_core.store.files import make_write_error

INDEX_FILE_NAME = "index.sqlite"
BUSY_TIMEOUT_SECONDS = 30
JOURNAL_BYTES = 2**20  # more than any one transaction needs


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield an autocommit connection, and raise SQLite's errors as `DabiasError`."""
    try:
        with closing(
            sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        ) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise DabiasError(
                f"Another process has locked the store's {path.name} for over "
                f"{BUSY_TIMEOUT_SECONDS} s; close any program that has it open, and try again."
            ) from error
        raise make_write_error(error) from error
    except sqlite3.DatabaseError as error:
        raise DabiasError(
            f"The store's job database is corrupt ({error}); delete {path}, and each finished run "
            "will be listed again when it is requested."
        ) from error


@contextmanager
def open_for_writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection inside a write transaction.

    On a full disk the rollback journal stays in memory, so that jobs can still be cancelled and
    removed. A write-ahead log would need free space even to read.
    """
    is_disk_full = shutil.disk_usage(path.parent).free < JOURNAL_BYTES
    with open_database(path) as connection, connection:
        connection.execute(f"PRAGMA journal_mode = {'MEMORY' if is_disk_full else 'PERSIST'}")
        connection.executescript("PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE")
        yield connection
