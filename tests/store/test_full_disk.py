"""A full store can be emptied, and a full disk truncates no output."""

import json
import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.errors import DabiasError
from dabias_core.jobs import queue
from dabias_core.store.outputs import write_output
from tests.helpers import import_blobs
from tests.test_released import extract_archive

# In a mount namespace of its own: copy the store to a small file system, and refill that before
# each command. A command's JSON document is followed by a form feed.
FULL_DISK_SCRIPT = """
mount -t tmpfs -o size=16m none "$1" && cp -r "$2/." "$1" && export DABIAS_HOME="$1" || exit
python=$3; shift 3
for arguments; do
    cat /dev/zero >> "$DABIAS_HOME/filler" 2> /dev/null
    "$python" -m dabias_core $arguments --json || exit
    printf '\\f'
done
"""


def run_on_full_disk(home, mount_point, *commands):
    try:
        subprocess.run(["unshare", "-rm", "true"], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs Linux user namespaces, to mount a small file system")
    mount_point.mkdir()
    arguments = ["sh", mount_point, home, sys.executable, *commands]
    process = subprocess.run(
        ["unshare", "-rm", "sh", "-c", FULL_DISK_SCRIPT, *arguments],
        cwd=ROOT, capture_output=True, text=True,
    )  # fmt: skip
    assert process.returncode == 0, process.stderr
    return [json.loads(document) for document in process.stdout.split("\f")[:-1]]


@pytest.mark.slow
def test_full_store_can_be_listed_stopped_and_emptied(store, tmp_path):
    import_blobs()
    run = api.run("blobs", "near", "far", "raw")
    queue.enqueue_run(store, run.request.model_copy(update={"seed": 1}))
    commands = ("runs", "store", "stop", "remove blobs --with-runs", "runs")
    runs, usage, stopped, removed, remaining = run_on_full_disk(
        store.home, tmp_path / "disk", *commands
    )
    assert [row["state"] for row in runs] == ["done", "queued"]
    assert [row["name"] for row in usage["datasets"]] == ["blobs"]
    assert (stopped, len(removed["runs"]), remaining) == ({"cancelled": 1}, 2, [])


@pytest.mark.slow
def test_full_store_of_the_released_format_can_be_emptied(tmp_path):
    commands = ("remove table --with-runs", "runs")
    _, runs = run_on_full_disk(extract_archive(tmp_path), tmp_path / "disk", *commands)
    assert {row["dataset"] for row in runs} == {"pixels", "encoded"}


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_failed_export_or_report_names_the_cause_and_leaves_no_partial_file(store, tmp_path):
    import_blobs()
    run, report_path = api.run("blobs", "near", "far", "raw"), tmp_path / "out" / "report.html"
    api.export(run, tmp_path / "out")
    api.audit("blobs", "near", "far", html=report_path)
    expected_files = {path: path.read_bytes() for path in report_path.parent.iterdir()}
    for write in (
        lambda: api.export(run, report_path.parent / "again"),
        lambda: api.audit("blobs", "near", "far", html=report_path),
    ):
        with (
            pytest.raises(DabiasError, match=r"Cannot write to .*\(File too large\)"),
            limit_file_size(2000),
        ):
            write()
    assert {path: path.read_bytes() for path in report_path.parent.iterdir()} == expected_files


def test_output_keeps_its_symlink_and_permissions(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    write_output(link, "x\n")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("x\n", 0o600)
