"""Enqueueing and cancelling jobs. A job's id is derived from its input, so duplicates merge."""

import json

from dabias_core.catalog.imports import ImportRequest
from dabias_core.catalog.playground import PlaygroundConfig
from dabias_core.catalog.request import Request, Task
from dabias_core.catalog.views import ViewConfig
from dabias_core.store.files import write_record
from dabias_core.store.home import Store
from dabias_core.store.job_database import Job, JobKind, JobPriority, JobState, QueueName
from dabias_core.store.runs import Run


def create_run_directory(store: Store, request: Request) -> Run:
    """Create the directory of `request` with its request.json, unless that exists."""
    run = store.get_run(request.id)
    if not run.request_file.exists():
        write_record(run.request_file, request)
    return run


def _submit_job(store: Store, job: Job, job_input: object, from_lesson: bool = False) -> None:
    store.authorize_job(job, job_input, from_lesson)
    if isinstance(job_input, Request):
        create_run_directory(store, job_input)
    if job.is_active or not (stored_job := store.jobs.get(job.id)) or stored_job.state != job.state:
        store.jobs.enqueue(job)


def enqueue_run(
    store: Store,
    request: Request,
    device: str = "auto",
    priority: JobPriority = JobPriority.REQUESTED,
    from_lesson: bool = False,
) -> Run:
    """Enqueue the training of `request`, unless it is finished or already active.

    A finished run without a job, such as one that shares another run's weights, is recorded as
    done, so that it is listed.

    Parameters
    ----------
    store : Store
    request : Request
    device : str
        "auto", a torch device, or the address of a Dask scheduler.
    priority : JobPriority
    from_lesson : bool
        Whether a lesson defines the request. Class mode then does not restrict it to the presets.

    Returns
    -------
    Run
        The run's handle. Its results exist once `is_finished` is true.
    """
    run = store.get_run(request.id)
    job = Job(
        run.id,
        JobKind.TRAINING,
        QueueName.TRAINING,
        run_id=run.id,
        task_id=request.task.id,
        device=device,
        priority=priority,
        state=JobState.DONE if run.is_finished else JobState.QUEUED,
    )
    _submit_job(store, job, request, from_lesson)
    return run


def get_dataset_job_id(name: str) -> str:
    """Return the id of the job that downloads or imports the dataset `name`."""
    return f"data-{name}"


def enqueue_dataset(store: Store, name: str) -> None:
    """Enqueue the download of the missing files of dataset `name`, and its preprocessing."""
    payload = json.dumps({"name": name})
    job = Job(get_dataset_job_id(name), JobKind.DOWNLOAD, QueueName.DATA, payload)
    _submit_job(store, job, name)


def enqueue_import(store: Store, request: ImportRequest) -> None:
    """Enqueue the import of the files in `request`."""
    payload = request.model_dump_json()
    job = Job(get_dataset_job_id(request.name), JobKind.IMPORT, QueueName.DATA, payload)
    _submit_job(store, job, request)


def get_audit_job_id(task: Task) -> str:
    """Return the id of the job that audits `task`."""
    return f"audit-{task.id}"


def enqueue_audit(store: Store, task: Task) -> None:
    """Enqueue the audit of `task`."""
    payload = task.model_dump_json()
    job = Job(get_audit_job_id(task), JobKind.AUDIT, QueueName.VIEWS, payload, task_id=task.id)
    _submit_job(store, job, task)


def get_playground_job_id(config: PlaygroundConfig) -> str:
    """Return the id of the job that trains the playground model of `config`."""
    return f"playground-{config.id}"


def enqueue_playground(store: Store, config: PlaygroundConfig) -> None:
    """Enqueue the training of the playground model of `config`."""
    payload = config.model_dump_json()
    job = Job(get_playground_job_id(config), JobKind.PLAYGROUND, QueueName.INTERACTIVE, payload)
    _submit_job(store, job, config)


def get_view_job_id(run: Run, view: ViewConfig) -> str:
    """Return the id of the job that computes `view` for `run`."""
    return f"{run.id}-{view.id}"


def _select_view_queue(view: ViewConfig) -> QueueName:
    if view.is_interactive:
        return QueueName.INTERACTIVE
    return QueueName.UMAP if view.needs_compilation else QueueName.VIEWS


def enqueue_view(
    store: Store, run: Run, view: ViewConfig, priority: JobPriority = JobPriority.REQUESTED
) -> None:
    """Enqueue the computation of `view` for the finished `run`, unless its result is stored."""
    if run.get_view_file(view).exists():
        return
    job = Job(
        get_view_job_id(run, view),
        JobKind.VIEW,
        _select_view_queue(view),
        view.model_dump_json(),
        run_id=run.id,
        task_id=run.request.task.id,
        priority=priority,
    )
    _submit_job(store, job, view)


def cancel_job(store: Store, job_id: str) -> bool:
    """Cancel a queued job, or signal a running one to stop.

    Return False if the job had already ended, or continues for other subscribers.
    """
    if not store.jobs.unsubscribe(job_id):
        return False
    if store.jobs.update_state(job_id, JobState.QUEUED, JobState.CANCELLED):
        return True
    job = store.jobs.get(job_id)
    if job is None or not job.is_active:
        return False
    store.get_cancel_flag(job_id).touch()
    return True
