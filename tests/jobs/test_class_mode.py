"""The class-mode policy, as the core enforces it without any page."""

import pytest

from dabias_core import api
from dabias_core.catalog.imports import ImportRequest
from dabias_core.catalog.playground import PlaygroundConfig
from dabias_core.catalog.sweeps import Sweep
from dabias_core.datasets import storage
from dabias_core.errors import DabiasError, QueueFullError
from dabias_core.experiments.requests import make_request
from dabias_core.inspection.registry import EmbeddingConfig, FiltersConfig, ProbeConfig
from dabias_core.jobs import cleanup, queue
from dabias_core.jobs.class_mode import (
    MAX_JOBS_PER_VISITOR,
    MAX_VISITOR_JOBS_PER_QUEUE,
    VisitorStore,
    can_cancel_job,
    list_preset_values,
    list_visible_jobs,
    share_dataset,
)
from dabias_core.jobs.locks import JobLock
from dabias_core.store.job_database import Job, JobKind, JobPriority, JobState, QueueName
from tests.helpers import ENDLESS_SETTINGS, import_blobs, make_short_request, train_run


@pytest.fixture
def ann(store):
    return VisitorStore("ann", store.home)


@pytest.fixture
def bob(store):
    return VisitorStore("bob", store.home)


@pytest.fixture
def submit_as(store, small_digits):
    """A function that enqueues a training through a user's store, and returns the job's id."""
    storage.save_dataset(store, small_digits)
    task = small_digits.make_task(["0", "15"], "30")

    def submit_as(user_store, method="nn", effort="quick", seed=0, **settings):
        request = make_request(small_digits, task, method, effort, seed, settings)
        return queue.enqueue_run(user_store, request).id

    return submit_as


def list_active_ids(store):
    return [job.id for job in store.jobs.list_active()]


def test_imported_data_is_inaccessible_until_shared(store, ann):
    dataset = import_blobs()
    run = api.run("blobs", "near", "far", "raw")
    task = run.request.task
    queue.enqueue_run(store, request := make_request(dataset, task, "nn"))
    operations = [
        lambda: storage.load_dataset(ann, "blobs"),
        lambda: storage.load_task_dataset(ann, task),
        lambda: queue.enqueue_run(ann, request),
        lambda: queue.enqueue_run(ann, request, from_lesson=True),
        lambda: queue.enqueue_run(ann, run.request),
        lambda: queue.enqueue_view(ann, run, FiltersConfig()),
        lambda: queue.enqueue_audit(ann, task),
    ]
    for operation in operations:
        with pytest.raises(DabiasError):
            operation()
    assert "blobs" not in storage.list_dataset_infos(ann)
    assert list_visible_jobs(store) and not list_visible_jobs(ann)

    api.share("blobs")
    for operation in operations:
        operation()
    assert "blobs" in storage.list_dataset_infos(ann)
    assert list_visible_jobs(ann) == list_visible_jobs(store)
    features = dataset.features[:, 0, 0]
    api.add("blobs", {"a": features[:99], "b": features[99:]}, replace=True)
    assert "blobs" not in storage.list_dataset_infos(ann)


def test_shared_manifest_has_no_file_names(store, ann):
    dataset = import_blobs()
    features = dataset.features[:40, 0, 0]
    api.add("repeated", {"a": features, "b": features})
    api.share("repeated")
    assert store.read_manifest("repeated").duplicates
    assert not ann.read_manifest("repeated").duplicates


def test_visitor_cannot_perform_owner_actions(store, small_digits, ann, monkeypatch):
    monkeypatch.delenv("DABIAS_DATA", raising=False)
    run = train_run(store, small_digits, make_short_request(small_digits, "raw"))
    import_request = ImportRequest(name="mine", paths=((None, str(store.home)),))
    for operation in [
        lambda: queue.enqueue_import(ann, import_request),
        lambda: queue.enqueue_dataset(ann, "msrc-voc"),
        lambda: storage.load_dataset(ann, "msrc-voc"),
        lambda: share_dataset(ann, "mine", True),
        lambda: queue.enqueue_view(ann, run, ProbeConfig(upload="AAAA")),
        lambda: queue.enqueue_view(ann, run, EmbeddingConfig(points=100_000)),
        lambda: queue.enqueue_run(ann, run.request.with_seed(1), priority=JobPriority.BATCH),
        lambda: ann.save_sweep(Sweep(dataset="digits", tasks="all-pairs", methods="raw")),
        lambda: cleanup.measure_disk_usage(ann),
        lambda: cleanup.remove_from_store(ann, [run.id]),
    ]:
        with pytest.raises(DabiasError, match="In class mode, visitors cannot"):
            operation()
    assert not store.jobs.list_active()
    assert list(store.runs_directory.iterdir()) == [run.folder]


@pytest.mark.parametrize(
    "settings", [ENDLESS_SETTINGS, {"learning_rate": 0.051}, {"seed": 3}, {"effort": "thesis"}]
)
def test_visitor_can_train_only_with_presets(submit_as, ann, store, settings):
    ((name, value),) = settings.items()
    with pytest.raises(DabiasError, match=f"{name}={value} is not a preset"):
        submit_as(ann, **settings)
    assert submit_as(store, **settings) in list_active_ids(store)


def test_lesson_request_is_exempt_from_the_presets(store, small_digits, ann):
    run = queue.enqueue_run(ann, make_short_request(small_digits, "nn", seed=9), from_lesson=True)
    assert list_active_ids(store) == [run.id]


@pytest.mark.parametrize("method", ["drcn", "sca", "fixmatch", "dhn"])
def test_every_preset_value_is_accepted(store, ann, submit_as, method):
    request = store.get_run(submit_as(store, method)).request
    for name, default in request.parameters.items():
        for value in list_preset_values(request.info.parameters, name, default):
            assert queue.cancel_job(store, submit_as(ann, method, **{name: value}))


def test_shared_job_is_cancelled_only_by_its_last_subscriber(submit_as, store, ann, bob):
    job_id = submit_as(ann)
    assert [can_cancel_job(user, job_id) for user in (store, ann, bob)] == [True, True, False]
    assert not queue.cancel_job(bob, job_id)
    assert [submit_as(bob)] == list_active_ids(store) == [job_id]
    assert not queue.cancel_job(ann, job_id)
    assert list_active_ids(store) == [job_id]
    assert queue.cancel_job(bob, job_id)
    assert list_active_ids(store) == []

    assert submit_as(store) == submit_as(ann)
    assert not queue.cancel_job(ann, job_id)  # the owner is subscribed too
    assert list_active_ids(store) == [job_id]


def test_job_without_a_run_is_visible_only_to_its_subscribers(store, ann, bob):
    queue.enqueue_playground(ann, PlaygroundConfig())
    assert [len(list_visible_jobs(user)) for user in (store, ann, bob)] == [1, 1, 0]


def test_visitors_are_scheduled_round_robin(submit_as, store, ann, bob):
    ann_ids = [submit_as(ann, seed=seed) for seed in range(3)]
    bob_ids = [submit_as(bob, "raw", seed=seed) for seed in range(2)]
    assert list_active_ids(store) == [ann_ids[0], ann_ids[1], bob_ids[0], ann_ids[2], bob_ids[1]]


def test_quotas_limit_new_jobs_but_not_subscriptions(store):
    def enqueue(visitor_id, job_id):
        job = Job(str(job_id), JobKind.TRAINING, QueueName.TRAINING)
        VisitorStore(visitor_id, store.home).jobs.enqueue(job)

    for index in range(MAX_JOBS_PER_VISITOR):
        enqueue("ann", index)
    with pytest.raises(QueueFullError):
        enqueue("ann", "extra")
    for index in range(MAX_JOBS_PER_VISITOR, MAX_VISITOR_JOBS_PER_QUEUE):
        enqueue(f"visitor {index}", index)
    with pytest.raises(QueueFullError):
        enqueue("bob", "extra")
    enqueue("bob", 0)
    store.jobs.update_state("1", JobState.QUEUED, JobState.DONE)
    enqueue("ann", "extra")
    assert len(list_active_ids(store)) == MAX_VISITOR_JOBS_PER_QUEUE


def test_paths_are_redacted_from_a_visitors_errors(submit_as, store, ann):
    job_id = submit_as(ann)
    JobLock.acquire(store, store.jobs.get(job_id)).release(JobState.FAILED, f"No {store.home}.")
    assert str(store.home) in store.jobs.get(job_id).error
    assert store.home.name not in ann.jobs.get(job_id).error


def test_visitor_cannot_use_the_owners_id(store):
    with pytest.raises(ValueError, match="visitor_id"):
        VisitorStore("", store.home)
