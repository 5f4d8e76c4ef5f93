"""Starting and stopping the supervisor and its workers."""

import subprocess
import sys
import threading
import time
from pathlib import Path

from dabias_core.errors import DabiasError
from dabias_core.jobs.locks import list_active_jobs
from dabias_core.jobs.logs import SUPERVISOR_LOG_NAME
from dabias_core.jobs.queue import cancel_job
from dabias_core.store.home import Store

JOB_POLL_INTERVAL_SECONDS = 0.1
STOP_TIMEOUT_SECONDS = 30


def is_supervisor_running(store: Store) -> bool:
    """Return whether a process holds the supervisor lock of `store`."""
    if lock := store.try_lock("supervisor"):
        lock.release()
    return lock is None


def start_supervisor(store: Store) -> None:
    """Start a detached supervisor for `store`, unless one is running."""
    if is_supervisor_running(store):
        return
    store.stop_flag.unlink(missing_ok=True)
    with (store.home / SUPERVISOR_LOG_NAME).open("ab") as log_file:
        process = subprocess.Popen(
            [sys.executable, "-m", "dabias_core.jobs.supervisor", str(store.home)],
            cwd=Path(__file__).parents[2],  # finds the package even when it is not installed
            stdin=subprocess.DEVNULL,
            stdout=log_file,
            stderr=log_file,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    threading.Thread(target=process.wait, daemon=True).start()  # reaps the process when it exits


def stop_all_jobs(store: Store) -> int:
    """Cancel every job and wait for the supervisor to exit. Return the number of jobs."""
    store.stop_flag.touch()
    cancelled_ids: set[str] = set()
    deadline = time.monotonic() + STOP_TIMEOUT_SECONDS
    while True:
        cancelled_ids |= {job.id for job in list_active_jobs(store) if cancel_job(store, job.id)}
        if not is_supervisor_running(store) and not store.jobs.list_active():
            return len(cancelled_ids)
        if time.monotonic() > deadline:
            raise DabiasError(
                f"A job is still running after {STOP_TIMEOUT_SECONDS} s; run `dabias stop` again."
            )
        time.sleep(JOB_POLL_INTERVAL_SECONDS)
