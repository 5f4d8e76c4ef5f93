"""The files in one run's directory."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from dabias_core.catalog.request import Request
from dabias_core.catalog.views import ViewConfig
from dabias_core.store.files import Arrays, cache_by_mtime, read_arrays_cached, read_record
from dabias_core.store.records import Progress, RunResult

REQUIRED_RUN_FILES = {
    "request.json",
    "model.safetensors",
    "history.json",
    "snapshots.npz",
    "predictions.npz",
    "result.json",
}
_read_request_cached = cache_by_mtime(partial(read_record, Request), 2**15)
_read_result_cached = cache_by_mtime(partial(read_record, RunResult), 2**15)
_read_history_cached = cache_by_mtime(partial(read_record, Progress), 128)


@dataclass(frozen=True)
class Run:
    """A handle on the run whose directory is `folder`. Files are read on first access."""

    folder: Path

    @property
    def id(self) -> str:
        """The hash of the run's request."""
        return self.folder.name

    @property
    def request_file(self) -> Path:
        return self.folder / "request.json"

    @property
    def weights_file(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def history_file(self) -> Path:
        return self.folder / "history.json"

    @property
    def snapshots_file(self) -> Path:
        """The features of a fixed sample at each evaluation during training."""
        return self.folder / "snapshots.npz"

    @property
    def predictions_file(self) -> Path:
        return self.folder / "predictions.npz"

    @property
    def result_file(self) -> Path:
        return self.folder / "result.json"

    @property
    def checkpoint_file(self) -> Path:
        """The training state from which an unfinished run resumes."""
        return self.folder / "resumption.safetensors"

    def get_view_file(self, view: ViewConfig) -> Path:
        """Return the path of the stored result of `view`."""
        return self.folder / "views" / f"{view.kind}-{view.id}.npz"

    @property
    def is_finished(self) -> bool:
        """Whether all of `REQUIRED_RUN_FILES` exist."""
        try:
            file_names = os.listdir(self.folder)  # noqa: PTH208 - ten times as fast as iterdir
        except FileNotFoundError:
            return False
        return REQUIRED_RUN_FILES.issubset(file_names)

    @cached_property
    def request(self) -> Request:
        return _read_request_cached(self.request_file)

    @cached_property
    def result(self) -> RunResult:
        return _read_result_cached(self.result_file)

    @cached_property
    def history(self) -> Progress:
        """The loss curve and the evaluations of the whole training."""
        return _read_history_cached(self.history_file)

    @cached_property
    def predictions(self) -> Arrays:
        """For the task's test samples: their dataset indices, `rows`, and labels, `predicted`."""
        return read_arrays_cached(self.predictions_file)
