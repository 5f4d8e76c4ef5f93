"""Progress reporting and cooperative cancellation for a running job."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.store.files import write_record
from dabias_core.store.home import Store
from dabias_core.store.records import Progress

ProgressListener = Callable[[Progress], None]
REPORT_INTERVAL_SECONDS = 0.2
MIN_FRACTION_FOR_ESTIMATE = 0.02  # of the job, before the remaining time is extrapolated


class ProgressReporter:
    """A callback that writes `progress` to the job's progress file and passes it to `listener`."""

    def __init__(self, store: Store, job_id: str, listener: ProgressListener | None = None) -> None:
        self.progress = Progress()
        self._progress_file = store.get_progress_file(job_id)
        self._cancel_flag = store.get_cancel_flag(job_id)
        self._listener = listener
        self._start_time = time.monotonic()
        self._last_report_seconds = -REPORT_INTERVAL_SECONDS
        self._initial_fraction = 1.0  # the lowest reported; above 0 for a resumed job

    def __call__(self, stage: str, fraction: float) -> None:
        """Report that the job is in `stage`, and that `fraction` of all its work is done.

        Calls within one stage are throttled to one per `REPORT_INTERVAL_SECONDS`. Raises
        `JobCancelledError` if the job's cancel flag is set.
        """
        progress, elapsed_seconds = self.progress, time.monotonic() - self._start_time
        is_due = elapsed_seconds - self._last_report_seconds >= REPORT_INTERVAL_SECONDS
        if stage == progress.stage and not is_due:
            return
        if self._cancel_flag.exists():
            raise JobCancelledError
        self._last_report_seconds = elapsed_seconds
        progress.stage, progress.fraction = stage, fraction
        self._initial_fraction = min(self._initial_fraction, fraction)
        if (completed_fraction := fraction - self._initial_fraction) > MIN_FRACTION_FOR_ESTIMATE:
            progress.seconds_left = elapsed_seconds * (1 - fraction) / completed_fraction
        with suppress(DabiasError):  # Windows cannot replace a file while a page reads it
            write_record(self._progress_file, progress)
        if self._listener:
            self._listener(progress)


@contextmanager
def report_without_job(
    store: Store, listener: ProgressListener | None
) -> Iterator[ProgressReporter]:
    """Yield a reporter for work that runs in this process, outside the queue."""
    temporary_id = uuid4().hex
    try:
        yield ProgressReporter(store, temporary_id, listener)
    finally:
        store.get_progress_file(temporary_id).unlink(missing_ok=True)
