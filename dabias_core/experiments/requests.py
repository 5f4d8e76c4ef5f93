"""Building a validated, complete `Request` from a user's settings. Nothing here imports torch."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any, cast

import numpy as np
from pydantic import BaseModel, ValidationError

from dabias_core.catalog.datasets import DATASETS, IMPORTED_DATASET_DEFAULTS
from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.methods import get_method_info
from dabias_core.catalog.parameters import EFFORTS, Effort, InactiveReasons, Parameters, TaskTraits
from dabias_core.catalog.request import Request, Task, format_parameter_value
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.splits import DataSplit, split_task
from dabias_core.errors import DabiasError, check_known_name

MAX_SEED = 2**32 - 1


def validate_settings[Model: BaseModel](model: type[Model], values: Mapping[str, Any]) -> Model:
    """Validate `values` against `model`, raising the first error as a one-sentence DabiasError."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        for name in values:
            check_known_name("setting", name, model.model_fields)
        name = str(error.errors()[0]["loc"][0])
        if name not in values:
            raise DabiasError(f"'{name}' is missing; add it.") from None
        # Of the members of a union, the closest match has the most deeply nested error.
        field_errors = (details for details in error.errors() if details["loc"][0] == name)
        closest = max(field_errors, key=lambda details: len(details["loc"]))
        constraint = closest["msg"].replace("Input", "it").replace("Tuple", "it")
        if closest["type"] == "missing":
            constraint = f"it lacks '{closest['loc'][-1]}'"
        raise DabiasError(f"'{name}' cannot be {values[name]!r}; {constraint}.") from None


def find_incompatibility(dataset: Dataset, task: Task, info: MethodInfo) -> str | None:
    """Return a sentence that says why the method `info` cannot run on `task`, or None if it can."""
    if unlabeled := [name for name in task.sources if not dataset.has_labels(name)]:
        return f"Source {unlabeled[0]!r} has no labels to learn from; make it the target."
    if len(dataset.classes) < 2:
        return f"{dataset.name} has only one class, so no classifier can be trained; audit it."
    if info.ceiling and not dataset.has_labels(task.target):
        return (
            f"Target {task.target!r} has no labels, which method={info.name!r} trains on; "
            "choose another method."
        )
    if len(task.sources) < info.min_sources:
        return (
            f"{info.short} compares source domains (min_sources={info.min_sources}), and the task "
            f"has {len(task.sources)}; choose two or more sources."
        )
    if info.needs_images and dataset.is_vector_data:
        return f"{info.short} requires images, and {dataset.name} has none; choose another method."
    return None


def _check_split(dataset: Dataset, task: Task, split: DataSplit, p: Parameters) -> None:
    """Raise `DabiasError` if the split hyperparameters `p` cannot be met on `task`."""
    if not dataset.get_domain_mask([task.target])[split.test_indices].any():
        raise DabiasError(
            f"target_labels={p.target_labels!r} leaves 0 test samples in domain {task.target!r}; "
            "use a smaller value."
        )
    if p.target_labels and not dataset.has_labels(task.target):
        raise DabiasError(
            f"target_labels={p.target_labels!r} requires labels, and domain {task.target!r} has "
            "none; use 0."
        )
    if p.validation and not len(split.validation_indices):
        raise DabiasError(
            f"validation={p.validation:g} holds out 0 source samples; use more source samples, "
            "a larger value, or 0."
        )


def _get_protocol_values(task: Task, model: type[Parameters]) -> dict[str, Any]:
    """Return the defaults that the dataset, and then a single source domain, set for `model`."""
    dataset_info = DATASETS.get(task.dataset)
    protocols = [
        dataset_info.hyperparameter_defaults if dataset_info else IMPORTED_DATASET_DEFAULTS
    ]
    if dataset_info and len(task.sources) == 1:
        protocols.append(dataset_info.domains[task.sources[0]].hyperparameter_defaults)
    return {
        name: value
        for protocol in protocols
        for base_class, values in protocol.items()
        if issubclass(model, base_class)
        for name, value in values.items()
    }


def get_default_parameters(
    dataset: Dataset, task: Task, method: str, effort: str, split_parameters: Parameters
) -> dict[str, Any]:
    """Return the JSON value of every hyperparameter at `effort`, under the dataset's protocol.

    `split_parameters` determines the numbers of training samples, on which the epochs depend.
    """
    check_known_name("effort", effort, EFFORTS)
    info = get_method_info(method)
    split = split_task(dataset, task, info, split_parameters)
    _check_split(dataset, task, split, split_parameters)
    values = info.parameters.resolve_defaults(
        cast(Effort, effort),
        _get_protocol_values(task, info.parameters),
        (len(split.train_indices), len(split.target_indices)),
        dataset.select_inputs_for_method(info).get_input_shape(task),
    )
    return info.parameters.model_validate(values).model_dump(mode="json")


def find_inactive_parameters(
    dataset: Dataset, task: Task, method: str, values: Mapping[str, Any]
) -> InactiveReasons:
    """Return the hyperparameters without effect, with reasons. `values` holds all of them."""
    info = get_method_info(method)
    dataset = dataset.select_inputs_for_method(info)
    origins = dataset.origins[dataset.get_split_indices(task.sources, test=False)]
    traits = TaskTraits(
        has_images=dataset.get_input_shape(task)[1] > 1,
        bounded=dataset.has_pixel_inputs,
        source_count=len(task.sources),
        has_shared_originals=bool((np.diff(np.sort(origins)) == 0).any()),
    )
    return info.parameters.model_validate(values).find_inactive(traits)


def select_active_settings(
    dataset: Dataset, task: Task, method: str, effort: str, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Return `settings` without those that have no effect, given the data and the others."""
    request = _build_request(dataset, task, method, effort, 0, settings)
    inactive = find_inactive_parameters(dataset, task, method, request.parameters)
    return {name: value for name, value in settings.items() if name not in inactive}


def make_request(
    dataset: Dataset,
    task: Task,
    method: str,
    effort: str = "quick",
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
) -> Request:
    """Build the request for one run, with every hyperparameter resolved.

    Parameters
    ----------
    dataset : Dataset
    task : Task
    method : str
        A name in `METHODS`.
    effort : {"quick", "standard", "thesis"}
        The preset of the defaults.
    seed : int
        From 0 to `MAX_SEED`.
    settings : mapping, optional
        The hyperparameters that override the defaults, as values or as strings.

    Returns
    -------
    Request

    Raises
    ------
    DabiasError
        If a value is invalid, if the method cannot run on the task, or if a setting has no effect,
        which would give one model several run ids.
    """
    request = _build_request(dataset, task, method, effort, seed, settings or {})
    for name, reason in _find_inactive_changes(dataset, request).items():
        raise DabiasError(
            f"{name}={format_parameter_value(request.changes[name])} has no effect on "
            f"{request.info.short} because {reason}; leave it out."
        )
    return request


def _find_inactive_changes(dataset: Dataset, request: Request) -> InactiveReasons:
    if not request.changes:
        return {}
    inactive = find_inactive_parameters(dataset, request.task, request.method, request.parameters)
    return {name: inactive[name] for name in request.changes if name in inactive}


def _validate_split_parameters(info: MethodInfo, settings: Mapping[str, Any]) -> Parameters:
    """Return the fields of the base class `Parameters`, which determine the data split."""
    values = {name: value for name, value in settings.items() if name in Parameters.model_fields}
    p = validate_settings(Parameters, values)
    if info.ceiling and p.target_labels:
        raise DabiasError(
            f"target_labels={p.target_labels!r} does not apply to method={info.name!r}, which "
            "already trains on the target's labels; use 0."
        )
    if p.target_labels == "only" and (info.uses_target or info.min_sources > 1):
        raise DabiasError(
            f"target_labels='only' drops the sources, which {info.short} requires; use a number."
        )
    return p


def _build_request(
    dataset: Dataset, task: Task, method: str, effort: str, seed: int, settings: Mapping[str, Any]
) -> Request:
    """Do what `make_request` does, but accept settings that have no effect."""
    info = get_method_info(method)
    if incompatibility := find_incompatibility(dataset, task, info):
        raise DabiasError(incompatibility)
    if not isinstance(seed, Integral) or not 0 <= seed <= MAX_SEED:
        raise DabiasError(f"seed={seed!r} is invalid; use an integer from 0 to {MAX_SEED}.")
    for name in settings:
        check_known_name(f"{info.short} parameter", name, info.parameters.model_fields)
    split_parameters = _validate_split_parameters(info, settings)
    defaults = get_default_parameters(dataset, task, method, effort, split_parameters)
    values = validate_settings(info.parameters, {**defaults, **settings}).model_dump(mode="json")
    return Request(
        task=task,
        method=method,
        version=info.version,
        effort=cast(Effort, effort),
        seed=seed,
        parameters=values,
        changes={name: value for name, value in values.items() if value != defaults[name]},
    ).with_seed(seed)


def make_baseline_request(dataset: Dataset, request: Request) -> Request | None:
    """Return the request of the method's baseline, or None if it has no baseline.

    It has the same task, effort, seed and split, and every change that affects the baseline.
    """
    if (method := request.info.baseline) is None:
        return None
    build = partial(_build_request, dataset, request.task, method, request.effort, request.seed)
    baseline_fields = get_method_info(method).parameters.model_fields
    settings = {name: value for name, value in request.changes.items() if name in baseline_fields}
    baseline = build(settings)
    # A stored request can hold inactive changes. Its stored baseline then holds them too.
    already_inactive = _find_inactive_changes(dataset, request)
    if dropped := _find_inactive_changes(dataset, baseline).keys() - already_inactive:
        baseline = build({name: value for name, value in settings.items() if name not in dropped})
    return baseline.model_copy(update={"split_seed": request.split_seed})
