"""The server's background thread, and the validation of its public name."""

from unittest.mock import Mock

import pytest

from dabias_core import api
from dabias_core.errors import DabiasError
from dabias_core.ui import server
from tests.helpers import import_blobs


def run_heartbeats(count):
    server._send_heartbeats(Mock(wait=Mock(side_effect=[False] * count + [True])))


@pytest.mark.parametrize(
    ("populate_store", "expected_count"),
    [
        (lambda: None, 11),
        (import_blobs, 0),
        (lambda: api.run("rotated-digits", "0", "15", "raw"), 0),
    ],
    ids=["empty", "imported dataset", "own run"],
)
def test_starter_runs_are_queued_only_in_an_empty_store(
    store, monkeypatch, populate_store, expected_count
):
    monkeypatch.setattr(server, "start_supervisor", Mock())
    populate_store()
    run_heartbeats(0)
    assert len(store.jobs.list_active()) == expected_count


def test_the_heartbeat_continues_after_a_store_error(store, monkeypatch):
    import_blobs()
    errors = [DabiasError("The database is locked."), OSError("No space left on device")]
    monkeypatch.setattr(server, "list_active_jobs", Mock(side_effect=[*errors, ["a job"]]))
    monkeypatch.setattr(server, "start_supervisor", start_supervisor := Mock())
    run_heartbeats(3)
    assert start_supervisor.call_count == 2  # at the start, and for the job


def test_a_public_name_is_a_bare_host_name(run_cli):
    status, _, errors = run_cli("serve --public-name https://class.example.org/")
    assert status == 2
    assert "--public-name cannot be 'https://class.example.org/'" in errors
