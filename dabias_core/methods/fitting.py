"""Fitting a method on arrays. It needs no store or queue."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from pydantic import ValidationError
from torch import Tensor, nn

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.methods import get_method_info
from dabias_core.catalog.parameters import Gradient, Parameters
from dabias_core.errors import DabiasError
from dabias_core.methods.base import Method
from dabias_core.methods.erm import ERM
from dabias_core.methods.training import CARRIED_TENSORS, Stage, Step, run_stages
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.batch_source import Inputs
from dabias_core.nn.inference import BATCH_SIZE
from dabias_core.nn.seeding import use_seed


@dataclass
class FitState:
    """The state of a fit in progress, as callbacks receive it.

    Attributes
    ----------
    model : Method
    data : TrainingData
    stages : list of Stage
    carried_tensors : list of Tensor
        The tensors that were registered with `carried`.
    start_index : int
        The index of the first stage to run. A callback that restores a checkpoint sets it.
    seconds : float
        The time spent in training steps, without callbacks.
    """

    model: Method
    data: TrainingData[Any]
    stages: list[Stage]
    carried_tensors: list[Tensor]
    start_index: int = 0
    seconds: float = 0.0


class Callback:
    """Hooks that `fit_method` calls. Drawing torch random numbers in them changes the result."""

    def on_fit_start(self, state: FitState) -> None:
        """Called once the model and its stages exist, before the first step."""

    def on_step_end(self, state: FitState, step: Step) -> None:
        """Called at the start of each stage and after each step. Raise to abort the fit."""


def import_method_class(info: MethodInfo) -> type[Method]:
    """Import the class that `info.implementation` names."""
    module_name, class_name = info.implementation.split(":")
    module = import_module(module_name, "dabias_core.methods")
    method_class: type[Method] = getattr(module, class_name)
    return method_class


def create_method(
    info: MethodInfo,
    parameters: Parameters,
    shape: tuple[int, ...],
    class_count: int,
    source_count: int,
    bounded: bool = True,
    backbone: str | nn.Module | None = None,
) -> Method:
    """Create an unfitted model for samples of `shape`. `fit_method` describes the arguments."""
    method_class: Any = import_method_class(info)
    if backbone is not None and not issubclass(method_class, ERM):
        name = backbone if isinstance(backbone, str) else type(backbone).__name__
        raise DabiasError(
            f"backbone={name!r} was given, but method={info.name!r} defines its own encoder; "
            "omit backbone, or use a network objective such as 'convnet'."
        )
    options = {} if backbone is None else {"backbone": backbone}
    model: Method = method_class(parameters, shape, class_count, source_count, bounded, **options)
    return model


def fit_method(
    method: str | MethodInfo,
    data: TrainingData[Inputs],
    parameters: Parameters | Mapping[str, Any] | None = None,
    *,
    backbone: str | nn.Module | None = None,
    class_count: int | None = None,
    source_count: int | None = None,
    bounded: bool | None = None,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
) -> Method:
    """Create a model and fit it on `data`, on the device of `data`.

    Parameters
    ----------
    method : str or MethodInfo
        A name in the catalog, or the description of a method that need not be in it.
    data : TrainingData
        See `TrainingData.from_arrays`. `data.target` is dropped unless the method uses it. A
        `BatchSource` is loaded whole unless the method's class has `accepts_batch_source`.
    parameters : Parameters or mapping, optional
        The hyperparameters. A mapping overrides the defaults of the "quick" effort.
        `source_images`, `target_labels` and `validation` describe a split, and are ignored.
    backbone : str or nn.Module, optional
        For a network objective: "convnet", "convnet-bn", "mlp", a `Backbone`, or any module from
        inputs to features. A module is copied. By default, the method's own backbone.
    class_count, source_count : int, optional
        By default, one more than the largest value of `data.y` and of `data.domains`.
    bounded : bool, optional
        Whether the inputs are pixels in [0, 1]. By default, inferred from the first batch.
    seed : int
        Seeds the initial weights, the batch order and the augmentation. The caller's random
        number generators are left unchanged.
    callbacks : sequence of Callback

    Returns
    -------
    Method
        The fitted model, in evaluation mode and with gradients disabled. It maps target inputs
        (n, channels, height, width), or (n, 1, 1, d), to logits (n, class_count).
    """
    info = get_method_info(method) if isinstance(method, str) else method
    if not info.uses_target:
        data = replace(data, target=data.target[:0])
    if not import_method_class(info).accepts_batch_source:
        data = data.load_inputs()
    if not isinstance(parameters, Parameters):
        parameters = _resolve_parameters(info, data, parameters or {})
    class_count = class_count or int(data.y.max()) + 1
    source_count = source_count or int(data.domains.max()) + 1
    bounded = _has_pixel_range(data.x) if bounded is None else bounded
    _check_requirements(info, data, class_count, source_count)

    with use_seed(seed, data.device):
        shape = tuple(data.x.shape[1:])
        model = create_method(info, parameters, shape, class_count, source_count, bounded, backbone)
        _run_training_loop(_create_state(model.to(data.device), data), callbacks)
    return model.eval().requires_grad_(False)


def check_finite_losses(losses: Mapping[str, float], fraction: float, p: Parameters) -> None:
    """Raise a `DabiasError` that names the first loss that is NaN or infinite."""
    for name, value in losses.items():
        if not math.isfinite(value):
            raise create_divergence_error(f"loss {name!r} is {value}", fraction, p)


def create_divergence_error(symptom: str, fraction: float, p: Parameters) -> DabiasError:
    """Create the error for a training that showed `symptom` after `fraction` of its steps."""
    setting = f" (learning_rate={p.learning_rate:g})" if isinstance(p, Gradient) else ""
    return DabiasError(
        f"Training diverged: {symptom} at {fraction:.0%} of training{setting}; reduce the "
        "learning rate or the loss weights."
    )


def _resolve_parameters(
    info: MethodInfo, data: TrainingData[Inputs], overrides: Mapping[str, Any]
) -> Parameters:
    counts, shape = (len(data.x), len(data.target)), tuple(data.x.shape[1:])
    defaults = info.parameters.resolve_defaults("quick", {}, counts, shape)
    try:
        return info.parameters.model_validate(defaults | dict(overrides))
    except ValidationError as error:
        detail = error.errors()[0]
        setting = f"{detail['loc'][0]}={detail['input']!r}" if detail["loc"] else dict(overrides)
        raise DabiasError(
            f"{setting} is invalid for method={info.name!r}: {detail['msg']}."
        ) from error


def _has_pixel_range(x: Inputs) -> bool:
    batch = x[:BATCH_SIZE]
    return x.shape[2] > 1 and bool(batch.min() >= 0) and bool(batch.max() <= 1)


def _check_requirements(
    info: MethodInfo, data: TrainingData[Inputs], class_count: int, source_count: int
) -> None:
    name = f"method={info.name!r}"
    if info.uses_target and not len(data.target):
        raise DabiasError(f"{name} needs unlabeled target samples, but target is empty; give some.")
    if source_count < info.min_sources:
        raise DabiasError(
            f"{name} needs at least {info.min_sources} sources, but source_count={source_count}; "
            "give each sample's source index in domains."
        )
    if info.needs_images and data.x.shape[2] == 1:
        raise DabiasError(f"{name} needs images, but x has shape {tuple(data.x.shape)}.")
    if (largest_label := int(data.y.max())) >= class_count:
        raise DabiasError(f"y contains {largest_label}, but class_count={class_count}; raise it.")


def _create_state(model: Method, data: TrainingData[Any]) -> FitState:
    carried_tensors: list[Tensor] = []
    token = CARRIED_TENSORS.set(carried_tensors)
    try:
        return FitState(model, data, model.stages(data), carried_tensors)
    finally:
        CARRIED_TENSORS.reset(token)


def _run_training_loop(state: FitState, callbacks: Sequence[Callback]) -> None:
    for callback in callbacks:
        callback.on_fit_start(state)
    start_time = time.perf_counter()
    for step in run_stages(state.stages, state.start_index):
        state.seconds += time.perf_counter() - start_time
        for callback in callbacks:
            callback.on_step_end(state, step)
        if step.stage.completed_steps == step.stage.steps:  # reading a loss synchronizes the GPU
            losses = {name: float(loss) for name, loss in step.losses.items()}
            check_finite_losses(losses, step.fraction, state.model.p)
        start_time = time.perf_counter()
