"""What a failed, killed or running import leaves in the store, and the limits on its input."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock, Timeout

from dabias_core import api
from dabias_core.datasets.importers.tables import limits, table_import
from dabias_core.errors import DabiasError
from tests.helpers import make_blobs

RENAME_COUNT = 12  # at least: one for each array and record of a dataset


def make_domains():
    rng = np.random.default_rng(0)
    return {name: make_blobs(rng, 30) for name in ("train", "prod")}


def list_data_files(store):
    directories = (store.datasets_directory, store.imports_directory)
    return [path for directory in directories for path in directory.rglob("*") if path.is_file()]


def fail_at_rename(patch, index, error):
    """Make the write that would be completed by rename number `index` raise `error`."""
    replace, renamed = Path.replace, []

    def replace_or_fail(path, target):
        if target.parent.name != "signals":
            renamed.append(target)
            if len(renamed) == index + 1:
                raise error
        return replace(path, target)

    patch.setattr(Path, "replace", replace_or_fail)


def test_full_disk_at_any_write_leaves_nothing(store, monkeypatch):
    for index in range(RENAME_COUNT):
        with monkeypatch.context() as patch, pytest.raises(DabiasError, match="No space"):
            fail_at_rename(patch, index, OSError(errno.ENOSPC, "No space left on device"))
            api.add("mine", make_domains())
        assert list_data_files(store) == []


def test_import_killed_at_any_write_is_listed_and_removable(store, monkeypatch):
    for index in range(1, RENAME_COUNT):
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            fail_at_rename(patch, index, SystemExit())  # no handler cleans up after this
            api.add("mine", make_domains())
        assert [usage.name for usage in api.usage()] == ["mine"]
        api.remove("mine")
        assert list_data_files(store) == []


def test_import_from_arrays_holds_the_lock(store, monkeypatch):
    def acquire_lock(*_):
        FileLock(store.signals_directory / "data-mine.import", timeout=0).acquire()

    monkeypatch.setattr(table_import, "publish_import", acquire_lock)
    with pytest.raises(Timeout):
        api.add("mine", make_domains())


@pytest.mark.parametrize(
    "columns", [{name: [1.0, 2.0] for name in "abcdef"}, {"vector": [np.ones(6), np.ones(6)]}]
)
def test_wide_parquet_file_is_rejected_from_its_metadata(store, tmp_path, monkeypatch, columns):
    pd.DataFrame(columns).to_parquet(path := tmp_path / "wide.parquet")
    monkeypatch.setattr(limits, "MAX_COLUMNS", 5)
    monkeypatch.setattr(pd, "read_parquet", None)
    with pytest.raises(DabiasError, match="over 5 columns"):
        api.add("mine", path)


@pytest.mark.parametrize(
    "options", ["--ignore 'Weight, kg' --ignore age", "--ignore 'age, \"weight, kg\"'"]
)
def test_column_with_a_comma_can_be_ignored(store, run_cli, options):
    for name, (x, y) in make_domains().items():
        frame = pd.DataFrame(x[:, :4], columns=["weight, kg", "age", "weight", "kg"])
        frame.assign(label=y).to_csv(f"{name}.csv", index=False)
    assert run_cli(f"add mine train.csv prod.csv {options}")[0] == 0
    assert api.load("mine").property_names == ("kg", "weight")


def test_unreadable_manifest_affects_only_its_own_dataset(store):
    for name in ("good", "bad"):
        api.add(name, make_domains())
    (store.manifests_directory / "bad.json").write_text('{"title": "bad"}')
    assert api.datasets()[0].name == "good"
    with pytest.raises(DabiasError, match="schema"):
        api.load("bad")
    api.add("bad", make_domains(), replace=True)
    assert len(api.load("bad").labels) == 60
