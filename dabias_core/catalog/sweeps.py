"""The specification of a sweep. It has one dataset and one effort, so protocols are not pooled."""

import tomllib
from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BeforeValidator, ConfigDict, Field, StrictInt

from dabias_core.catalog.parameters import Effort
from dabias_core.catalog.request import HashedRecord
from dabias_core.errors import DabiasError

MAX_SEEDS, MAX_TRIALS, MAX_RUNS = 30, 100, 20_000
SEARCH_VALIDATION_FRACTION = 0.2  # of the source samples, held out for model selection
SelectionRule = Literal["source", "importance"]
SELECTION_RULE_LABELS: dict[SelectionRule, str] = {
    "source": "source validation",
    "importance": "importance-weighted validation",
}
Name = Annotated[str, Field(coerce_numbers_to_str=True)]  # TOML reads the domain 45 as a number
Names = Annotated[
    tuple[Name, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
]


class SweepTask(HashedRecord):
    """The source domains and the target domain of one task."""

    model_config = ConfigDict(extra="forbid")

    source: Names
    target: Name


class Sweep(HashedRecord):
    """Tasks x methods x seeds x hyperparameter trials: the schema of a sweep's TOML file."""

    model_config = ConfigDict(extra="forbid")

    dataset: str
    tasks: (
        Literal["all-pairs", "leave-one-out"]
        | Annotated[tuple[SweepTask, ...], Field(min_length=1)]
    )
    methods: Annotated[Names, Field(min_length=1)]
    effort: Effort = "quick"
    seeds: StrictInt = Field(default=3, ge=1, le=MAX_SEEDS)
    trials: StrictInt = Field(default=1, ge=1, le=MAX_TRIALS)  # of random search, per method
    selection: SelectionRule = "source"
    # A scalar applies to every method with that hyperparameter; a table, to the method it names.
    settings: dict[str, Any] = Field(default_factory=dict)

    def expand_tasks(self, domains: Sequence[str]) -> list[SweepTask]:
        """Return the explicit tasks, or expand "all-pairs" or "leave-one-out" over `domains`."""
        if self.tasks == "all-pairs":
            pairs = permutations(domains, 2)
            return [SweepTask(source=(source,), target=target) for source, target in pairs]
        if self.tasks == "leave-one-out":
            return [
                SweepTask(source=tuple(name for name in domains if name != target), target=target)
                for target in domains
            ]
        return list(self.tasks)

    def get_method_settings(self, method: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Return the shared settings that are in `fields`, overridden by the table of `method`."""
        shared = {
            name: value
            for name, value in self.settings.items()
            if name in fields and not isinstance(value, dict)
        }
        overrides = self.settings.get(method)
        return shared | (overrides if isinstance(overrides, dict) else {})

    def to_toml(self) -> str:
        """Serialize the sweep as the TOML file that `dabias sweep` reads."""
        fields = self.model_dump(mode="json")
        return tomli_w.dumps({name: value for name, value in fields.items() if value != {}})


def read_toml(path: Path) -> dict[str, Any]:
    """Parse the UTF-8 TOML file at `path`, or raise `DabiasError`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise DabiasError(f"Cannot read {path} ({cause}); give a TOML file in UTF-8.") from error
