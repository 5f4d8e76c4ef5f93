"""The task and the request that define a run. The request's hash is the run's id."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.methods import METHODS, get_method_info
from dabias_core.catalog.parameters import Effort


class HashedRecord(BaseModel):
    """An immutable value that is stored as JSON and identified by the hash of that JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @property
    def id(self) -> str:
        """The first 12 hexadecimal digits of the SHA-256 of the canonical JSON."""
        canonical = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return hashlib.sha256(canonical.encode()).hexdigest()[:12]


class Task(HashedRecord):
    """The labeled source domains to train on, and the target domain to evaluate on."""

    dataset: str
    fingerprint: str  # of the dataset's contents
    sources: tuple[str, ...]
    target: str

    @property
    def domains(self) -> tuple[str, ...]:
        return (*self.sources, self.target)

    def __str__(self) -> str:
        return f"{' + '.join(self.sources)} to {self.target}"


class Request(HashedRecord):
    """Everything that determines a run's result. `experiments.requests` builds and validates it."""

    task: Task
    method: str
    version: int  # the method's
    effort: Effort
    seed: int
    parameters: dict[str, Any]  # every hyperparameter
    changes: dict[str, Any]  # the hyperparameters that differ from the effort's defaults
    # Draws the few-shot subsets and the validation split. It is omitted from the hash at 0, the
    # value of every request stored by release 1.0.0, so that those keep their ids and splits.
    split_seed: int = Field(default=0, exclude_if=lambda split_seed: split_seed == 0)

    @property
    def has_random_split(self) -> bool:
        """Whether the parameters select a few-shot subset or a validation split."""
        sizes = map(self.parameters.get, ("source_images", "target_labels", "validation"))
        return any(isinstance(size, int | float) and size > 0 for size in sizes)

    def with_seed(self, seed: int) -> Self:
        """Copy the request with `seed` set for training and, if it is random, for the split."""
        split_seed = seed if self.has_random_split else 0
        return self.model_copy(update={"seed": int(seed), "split_seed": int(split_seed)})

    @property
    def is_method_installed(self) -> bool:
        """False if the plug-in that provided the method has been uninstalled."""
        return self.method in METHODS

    @property
    def info(self) -> MethodInfo:
        """The method's catalog entry."""
        return get_method_info(self.method)

    @property
    def label(self) -> str:
        """The method's short name, with the settings that differ from its default run."""
        if not self.is_method_installed:
            return f"{self.method} (not installed)"
        notes = []
        if self.info.ceiling or self.changes.get("target_labels") == "only":
            notes.append("target-trained")
        elif "target_labels" in self.changes:
            notes.append("semi-supervised")
        if self.effort != "quick":
            notes.append(self.effort)
        if self.seed != 0:
            notes.append(f"seed {self.seed}")
        notes += [
            f"{name}={format_parameter_value(value)}"
            for name, value in self.changes.items()
            if value != "only"
        ]
        if self.has_random_split and self.split_seed != self.seed:
            notes.append(f"split seed {self.split_seed}")
        if self.version != self.info.version:
            notes.append(f"version {self.version}")
        return f"{self.info.short} ({', '.join(notes)})" if notes else self.info.short


def format_parameter_value(value: Any) -> str:
    """Format a hyperparameter's value as `--set` accepts it."""
    if isinstance(value, list | tuple):
        return ",".join(map(format_parameter_value, value))
    return str(value).removesuffix(".0")
