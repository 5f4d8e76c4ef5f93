"""The runs of a sweep: its methods, their baselines, and source-only and target-trained rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, Literal

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.methods import METHODS, get_method_info
from dabias_core.catalog.request import Request, Task, format_parameter_value
from dabias_core.catalog.sweeps import MAX_RUNS, SEARCH_VALIDATION_FRACTION, Sweep
from dabias_core.datasets.dataset import Dataset
from dabias_core.errors import DabiasError, check_known_name
from dabias_core.experiments.requests import make_request, select_active_settings
from dabias_core.formatting import format_list

# The values are those of the exports: "floor" is a source-only baseline, and "ceiling" is the
# target-supervised upper bound, which is that baseline trained on the target's labels.
Role = Literal["floor", "baseline", "method", "ceiling"]


@dataclass(frozen=True)
class SweepEntry:
    """A method with fixed settings: one row of the results table."""

    method: str
    settings: Mapping[str, Any]
    role: Role = field(compare=False)

    def _derive_entry(self, method: str, role: Role) -> "SweepEntry":
        """Return the entry of `method`, with the settings that it shares with this one."""
        fields = METHODS[method].parameters.model_fields
        settings = {name: value for name, value in self.settings.items() if name in fields}
        return SweepEntry(method, settings, role)

    @property
    def baseline(self) -> "SweepEntry | None":
        """The ablation of this method, with the same settings. Gains are relative to it."""
        baseline = METHODS[self.method].baseline
        return self._derive_entry(baseline, "baseline") if baseline else None

    @property
    def source_only_reference(self) -> "SweepEntry | None":
        """The source-only reference, unless this entry is one or is target-trained."""
        source_only = _get_source_only_method(METHODS[self.method]).name
        return None if source_only == self.method else self._derive_entry(source_only, "floor")

    @property
    def label(self) -> str:
        """The method's short name, with its settings. It is unique within a sweep."""
        settings, notes = dict(self.settings), []
        if self.role == "ceiling":
            notes.append("target-trained")
            del settings["target_labels"]
        elif settings.get("target_labels"):
            notes.append("semi-supervised")
        notes += [f"{name}={format_parameter_value(value)}" for name, value in settings.items()]
        short_name = METHODS[self.method].short
        return f"{short_name} ({', '.join(notes)})" if notes else short_name


@dataclass(frozen=True)
class SweepPlan:
    """A sweep expanded into run requests. `make_sweep_plan` builds it."""

    sweep: Sweep
    dataset: Dataset
    tasks: list[Task]
    entries: list[SweepEntry]
    trials: dict[tuple[str, Task], list[list[Request]]]  # [entry label, task][seed][trial]

    @property
    def requests(self) -> list[Request]:
        """The distinct requests, ordered by seed, so that the first seed fills the whole table."""
        requests = (
            request
            for seed in range(self.sweep.seeds)
            for trials_by_seed in self.trials.values()
            for request in trials_by_seed[seed]
        )
        return _deduplicate_requests(requests)

    def require_active_settings(self) -> None:
        """Raise `DabiasError` if a setting has no effect on any method that it applies to.

        `make_sweep_plan` only drops it, because sweeps stored by release 1.0.0 can have one.
        """
        for key, value in self.sweep.settings.items():
            is_method_table = isinstance(value, dict)
            methods = (key,) if is_method_table else self.sweep.methods
            entries = [entry for entry in self.entries if entry.method in methods]
            for name in value if is_method_table else [key]:
                if not any(name in entry.settings for entry in entries):
                    method_names = format_list(METHODS[method].short for method in methods)
                    raise DabiasError(
                        f"'{name}' has no effect on {method_names} with these settings on "
                        f"{self.sweep.dataset}; remove it from [settings]."
                    )


def _deduplicate_requests(requests: Iterable[Request]) -> list[Request]:
    return list({request.id: request for request in requests}.values())


def _get_source_only_method(info: MethodInfo) -> MethodInfo:
    """Return the last of the chain of baselines of `info`, or `raw` if that uses the target."""
    while info.baseline:
        info = METHODS[info.baseline]
    return METHODS["raw"] if info.uses_target else info


def _select_settings(
    dataset: Dataset, tasks: list[Task], sweep: Sweep, info: MethodInfo
) -> dict[str, Any]:
    """Return the sweep's settings that have an effect on this method in at least one task."""
    settings = sweep.get_method_settings(info.name, info.parameters.model_fields)
    if info.ceiling or settings.get("target_labels") == "only":
        culprit = f"the method {info.name!r}" if info.ceiling else "target_labels='only'"
        raise DabiasError(f"A sweep adds its own target-supervised upper bound; remove {culprit}.")
    if "validation" in settings:
        raise DabiasError(
            f"A sweep sets its own validation split; remove validation={settings['validation']!r}."
        )
    if not settings:
        return {}
    active_names = {
        name
        for task in tasks
        for name in select_active_settings(dataset, task, info.name, sweep.effort, settings)
    }
    return {name: value for name, value in settings.items() if name in active_names}


def _make_entries(dataset: Dataset, tasks: list[Task], sweep: Sweep) -> list[SweepEntry]:
    """Return each source-only baseline followed by its methods, and then the upper bounds."""
    infos = [get_method_info(name) for name in sweep.methods]
    fields = {name for info in infos for name in info.parameters.model_fields}
    for name, value in sweep.settings.items():
        if isinstance(value, dict):
            check_known_name("method in this sweep called", name, sweep.methods)
        else:
            check_known_name("parameter of these methods called", name, sorted(fields))
    groups: dict[str, list[SweepEntry]] = {}
    requested = [
        SweepEntry(info.name, _select_settings(dataset, tasks, sweep, info), "method")
        for info in infos
    ]
    for entry in requested:
        source_only = entry.source_only_reference or replace(entry, role="floor")
        group = groups.setdefault(source_only.label, [source_only])
        for member in filter(None, (entry.baseline, entry)):
            if not any(member in members for members in groups.values()):
                group.append(replace(member, role="method") if member in requested else member)
    for source_only, *_ in list(groups.values()):
        settings = {**source_only.settings, "target_labels": "only"}
        upper_bound = SweepEntry(source_only.method, settings, "ceiling")
        groups.setdefault(upper_bound.label, [upper_bound])
    return [entry for group in groups.values() for entry in group]


def _sample_hyperparameters(request: Request, trial: int) -> dict[str, Any]:
    """Draw a choice, or a log-uniform multiple of the value in `request`, per hyperparameter.

    The seed is the name and `trial`, so a method and its baseline get the same values.
    """
    values = {}
    for name, space in request.info.parameters.get_search_space().items():
        rng, default = Random(f"{name} {trial}"), request.parameters[name]
        if isinstance(default, str) and default == "select":
            continue
        if isinstance(space, tuple):
            values[name] = rng.choice(space)
        else:
            value = default * space ** rng.uniform(-1, 1)
            values[name] = (
                max(1, round(value)) if isinstance(default, int) else float(f"{value:.2g}")
            )
    return values


def _make_trials(dataset: Dataset, task: Task, sweep: Sweep, entry: SweepEntry) -> list[Request]:
    """Return the defaults, then random draws around them, without duplicates.

    Parameters that the user set, or that have no effect on this data, are not searched.
    """
    is_searched = sweep.trials > 1 and entry.role != "ceiling"
    fixed_settings = {
        **entry.settings,
        **({"validation": SEARCH_VALIDATION_FRACTION} if is_searched else {}),
    }

    def make_trial(settings: dict[str, Any]) -> Request:
        if settings:
            settings = select_active_settings(dataset, task, entry.method, sweep.effort, settings)
        return make_request(dataset, task, entry.method, sweep.effort, 0, settings)

    default_trial = make_trial(fixed_settings)
    random_trials = [
        make_trial(_sample_hyperparameters(default_trial, trial) | fixed_settings)
        for trial in range(1, sweep.trials if is_searched else 1)
    ]
    return _deduplicate_requests([default_trial, *random_trials])


def _make_tasks(dataset: Dataset, sweep: Sweep) -> list[Task]:
    labeled_domains = [name for name in dataset.domain_names if dataset.has_labels(name)]
    if len(labeled_domains) < 2:
        raise DabiasError(
            f"A sweep needs labels in two or more domains, and {dataset.name!r} has them in "
            f"{len(labeled_domains)}; train `auto` instead."
        )
    specs = sweep.expand_tasks(labeled_domains)
    tasks = list(dict.fromkeys(dataset.make_task(spec.source, spec.target) for spec in specs))
    for task in tasks:
        if task.target not in labeled_domains:
            raise DabiasError(
                f"A sweep needs labels to score its targets, and {task.target!r} has none; train "
                "`auto` instead."
            )
    return tasks


def make_sweep_plan(dataset: Dataset, sweep: Sweep) -> SweepPlan:
    """Expand `sweep` into the requests of all its runs on `dataset`.

    Raises
    ------
    DabiasError
        If a name or a setting is invalid, a target is unlabeled, or the runs exceed `MAX_RUNS`.
    """
    tasks = _make_tasks(dataset, sweep)
    entries = _make_entries(dataset, tasks, sweep)
    if (run_count := len(tasks) * len(entries) * sweep.seeds * sweep.trials) > MAX_RUNS:
        raise DabiasError(
            f"seeds={sweep.seeds} and trials={sweep.trials} give about {run_count:,} runs; a sweep "
            f"may have {MAX_RUNS:,}."
        )
    # An upper bound ignores the sources, so tasks with one target and input shape share its runs.
    first_tasks: dict[tuple[str, tuple[int, ...]], Task] = {}
    upper_bound_tasks = {
        task: first_tasks.setdefault((task.target, dataset.get_input_shape(task)), task)
        for task in tasks
    }
    trials = {}
    for entry in entries:
        for task in tasks:
            training_task = upper_bound_tasks[task] if entry.role == "ceiling" else task
            requests = _make_trials(dataset, training_task, sweep, entry)
            trials[entry.label, task] = [
                [request.with_seed(seed) for request in requests] for seed in range(sweep.seeds)
            ]
    return SweepPlan(sweep, dataset, tasks, entries, trials)
