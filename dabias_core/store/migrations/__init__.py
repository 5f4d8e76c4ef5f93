"""Upgrades of a store to the current format. No other code knows an earlier format.

A step takes the store's directory. It works on raw files, because the record classes describe only
the current format; it replaces them with `rewrite_file`; and it is idempotent. The format number is
raised after its last step, so an interrupted migration is simply repeated. A step skips a file that
it cannot parse, and leaves reporting that to the file's reader.
"""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from dabias_core.errors import DabiasError, StoreWriteError
from dabias_core.store.database import INDEX_FILE_NAME, open_database, open_for_writing
from dabias_core.store.migrations.index_schema import create_tables, disable_write_ahead_log
from dabias_core.store.migrations.job_kinds import add_job_kinds, create_job_indexes
from dabias_core.store.migrations.partial_imports import record_partial_imports

# The steps that lead to each format. A store without an index has format 0, and takes them all.
MIGRATIONS: dict[int, list[Callable[[Path], None]]] = {
    2: [create_tables],
    3: [disable_write_ahead_log, add_job_kinds, create_job_indexes, record_partial_imports],
}
STOP_TIMEOUT_SECONDS = 30


def _read_user_version(path: Path) -> int:
    with open_database(path) as connection:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])


def read_format(home: Path) -> int:
    """Return the store's format number, or 0 if it has no index."""
    if not (path := home / INDEX_FILE_NAME).exists():
        return 0
    try:
        store_format = _read_user_version(path)
    except StoreWriteError:  # on a full disk, the log of formats 1 and 2 prevents even reading
        disable_write_ahead_log(home)
        store_format = _read_user_version(path)
    if store_format > max(MIGRATIONS):
        raise DabiasError(
            f"The store in {home} was written by a newer dabias; "
            "upgrade, or set DABIAS_HOME to another directory."
        )
    return store_format


def _stop_supervisor(home: Path, locks: ExitStack) -> None:
    """Stop the earlier version's workers, which would keep writing the earlier format."""
    (home / "signals").mkdir(exist_ok=True)
    (stop_flag := home / "signals" / "stop").touch()
    try:
        locks.enter_context(FileLock(home / "signals" / "supervisor.lock", STOP_TIMEOUT_SECONDS))
    except Timeout as error:
        raise DabiasError(
            f"An earlier version of dabias is still running in {home}; close it, and try again."
        ) from error
    finally:
        stop_flag.unlink(missing_ok=True)


def migrate_store(home: Path) -> None:
    """Bring the store in `home` to the current format, or create its index."""
    if read_format(home) == max(MIGRATIONS):
        return
    with ExitStack() as locks:
        locks.enter_context(FileLock(home / "index.lock"))
        pending_formats = [number for number in MIGRATIONS if number > read_format(home)]
        if pending_formats:  # another process may have migrated meanwhile
            _stop_supervisor(home, locks)
        for store_format in pending_formats:
            for step in MIGRATIONS[store_format]:
                step(home)
            with open_for_writing(home / INDEX_FILE_NAME) as connection:
                connection.execute(f"PRAGMA user_version = {store_format}")
