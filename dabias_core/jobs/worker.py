"""Executing one job, in a worker process or in the foreground. It never opens the job database.

Modules that import torch are imported inside the functions, so that the supervisor can import this
module without loading torch.
"""

import logging
import multiprocessing
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from dabias_core.catalog.imports import ImportRequest
from dabias_core.catalog.playground import PlaygroundConfig
from dabias_core.catalog.request import Task
from dabias_core.datasets.downloads import download_dataset_files
from dabias_core.datasets.storage import (
    discard_uploads,
    get_dataset_info,
    load_dataset,
    load_task_dataset,
)
from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.inspection.registry import parse_view_config
from dabias_core.jobs.logs import ERROR_LOG_NAME, configure_background_logging, log_to_file
from dabias_core.store.files import write_arrays, write_record
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, JobKind, JobState, QueueName
from dabias_core.store.progress import ProgressListener, ProgressReporter
from dabias_core.store.records import MachineInfo

logger = logging.getLogger(__name__)

# These workers use one thread, and leave the other cores to training.
SINGLE_THREADED_QUEUES = (QueueName.VIEWS, QueueName.UMAP, QueueName.INTERACTIVE)
# Increments for `os.nice`, which give the dashboard's process precedence.
DEFAULT_NICENESS = 10
NICENESS = {QueueName.INTERACTIVE: 0, QueueName.UMAP: 15}
# Torch raises a plain RuntimeError when its CPU or MPS allocator fails.
OUT_OF_MEMORY_PATTERN = re.compile("out of memory|can't allocate")


class JobOutcome(NamedTuple):
    """The final state of a job, and its message if it failed."""

    state: JobState
    error: str | None = None


def _exit_with_supervisor() -> None:
    if supervisor := multiprocessing.parent_process():
        supervisor.join()
        os._exit(1)


def initialize_worker(queue_name: QueueName) -> None:
    """Set a worker process's thread count and priority, and make it exit with the supervisor."""
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    configure_background_logging()
    if queue_name in SINGLE_THREADED_QUEUES:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    if hasattr(os, "nice"):
        os.nice(NICENESS.get(queue_name, DEFAULT_NICENESS))


def preload_modules(queue_name: QueueName) -> None:
    """Import the libraries that the jobs of `queue_name` use, before the first one arrives."""
    if queue_name == QueueName.DATA:
        return
    import_module("dabias_core.experiments.runner")
    if queue_name == QueueName.TRAINING:
        import_module("torch._dynamo")  # imported by the first optimizer
    elif queue_name == QueueName.INTERACTIVE:
        from dabias_core.experiments.playground import compute_playground_result

        compute_playground_result(PlaygroundConfig(method="dann-mmd"))  # triggers lazy imports
    else:
        import_module("openTSNE")


def probe_machine() -> MachineInfo:
    """Return the usable devices. Probing a GPU allocates some of its memory."""
    from dabias_core.experiments.environment import find_devices

    return find_devices()


@dataclass(frozen=True)
class _JobContext:
    store: Store
    job: Job
    device: str
    report: ProgressReporter

    @property
    def payload(self) -> str:
        assert self.job.payload is not None
        return self.job.payload


def _execute_training(context: _JobContext) -> None:
    from dabias_core.experiments.runner import train_run

    run = context.store.get_run(context.job.id)
    if not run.is_finished:
        train_run(context.store, run, context.device, context.report)


def _execute_view(context: _JobContext) -> None:
    from dabias_core.experiments.views import write_view

    assert context.job.run_id is not None
    run, view = context.store.get_run(context.job.run_id), parse_view_config(context.payload)
    if not run.get_view_file(view).exists():
        write_view(context.store, run, view, context.device, context.report)


def _execute_audit(context: _JobContext) -> None:
    from dabias_core.audit.runner import run_audit

    task = Task.model_validate_json(context.payload)
    audit = run_audit(load_task_dataset(context.store, task), task, context.report)
    write_record(context.store.get_audit_file(task.id), audit)


def _execute_playground(context: _JobContext) -> None:
    from dabias_core.experiments.playground import compute_playground_result

    config = PlaygroundConfig.model_validate_json(context.payload)
    arrays = compute_playground_result(config).to_arrays()
    write_arrays(context.store.get_playground_file(config.id), arrays)


def _execute_import(context: _JobContext) -> None:
    from dabias_core.datasets.importers.file_import import import_files

    request = ImportRequest.model_validate_json(context.payload)
    try:
        import_files(context.store, request, context.report)
    finally:
        discard_uploads(context.store, request.name)


def _execute_download(context: _JobContext) -> None:
    store, name = context.store, context.job.dataset_name
    assert name is not None
    download_dataset_files(store, get_dataset_info(store, name), context.report)
    context.report(f"Preparing {name}", 1)
    load_dataset(store, name)


JOB_HANDLERS: dict[JobKind, Callable[[_JobContext], None]] = {
    JobKind.TRAINING: _execute_training,
    JobKind.VIEW: _execute_view,
    JobKind.AUDIT: _execute_audit,
    JobKind.PLAYGROUND: _execute_playground,
    JobKind.IMPORT: _execute_import,
    JobKind.DOWNLOAD: _execute_download,
}


def _report_unexpected_error(store: Store, job: Job, error: Exception) -> str:
    """Return a one-line message for `error`. Log its traceback, unless memory ran out."""
    if isinstance(error, MemoryError) or OUT_OF_MEMORY_PATTERN.search(str(error)):
        return (
            "The job ran out of memory; reduce the batch size or the layer sizes, or choose "
            "another device."
        )
    with suppress(OSError), log_to_file(logger, store.home / ERROR_LOG_NAME):
        logger.error("Job %s (%s) failed.", job.id, job.kind, exc_info=error)
    cause = f"{type(error).__name__}: {error}".splitlines()[0][:200]
    return f"The job failed ({cause}); the traceback is in {ERROR_LOG_NAME} in the store."


def execute_job(
    home: Path, job: Job, device: str, listener: ProgressListener | None = None
) -> JobOutcome:
    """Compute and store the result of `job`. The caller holds its lock and records the outcome.

    Parameters
    ----------
    home : Path
        The store's directory.
    job : Job
    device : str
        "auto" or a torch device, for training and view jobs.
    listener : callable, optional
        Receives each `Progress`, which is also written to the job's progress file.

    Returns
    -------
    JobOutcome
        Done, cancelled, or failed with a message. No `Exception` of the job propagates.
    """
    store = Store(home)
    context = _JobContext(store, job, device, ProgressReporter(store, job.id, listener))
    try:
        JOB_HANDLERS[job.kind](context)
    except JobCancelledError:
        return JobOutcome(JobState.CANCELLED)
    except DabiasError as error:
        return JobOutcome(JobState.FAILED, str(error))
    except Exception as error:
        return JobOutcome(JobState.FAILED, _report_unexpected_error(store, job, error))
    finally:
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()  # the workers of other queues share the GPU
    return JobOutcome(JobState.DONE)
