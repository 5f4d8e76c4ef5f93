"""Checkpoints, from which an interrupted training resumes to the same result, bit for bit.

Only `Descent` stages are saved. Any other stage restarts from its beginning.
"""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from dabias_core.errors import CorruptFileError
from dabias_core.experiments.metrics_callback import MetricsCallback
from dabias_core.methods.fitting import Callback, FitState
from dabias_core.methods.training import Descent, Step
from dabias_core.store.files import atomic_write, quarantine_if_corrupt

CHECKPOINT_INTERVAL_SECONDS = 2  # the minimum time between saves
CHECKPOINT_OVERHEAD_RATIO = 100  # the minimum time between saves, in durations of one save


def _write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    """Write nested data as JSON metadata plus tensors. Fused optimizers need the same strides."""
    tensors: dict[str, Tensor] = {}

    def encode_tensor(tensor: Tensor) -> dict[str, Any]:
        key = str(len(tensors))
        tensors[key] = tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        return {"tensor": key, "strides": tensor.stride(), "on_cpu": tensor.is_cpu}

    text = json.dumps(checkpoint, default=encode_tensor)
    with atomic_write(path) as temporary_path:
        save_file(tensors, temporary_path, {"state": text})


def _read_checkpoint(path: Path, device: torch.device) -> dict[str, Any] | None:
    """Read what `_write_checkpoint` wrote. Return None if the file is missing or corrupt."""

    def decode_tensor(item: dict[str, Any]) -> Any:
        if item.keys() != {"tensor", "strides", "on_cpu"}:
            return item
        tensor = file.get_tensor(item["tensor"]).to("cpu" if item["on_cpu"] else device)
        return tensor.new_empty_strided(tensor.shape, item["strides"]).copy_(tensor)

    if not path.exists():
        return None
    try:
        with quarantine_if_corrupt(path), safe_open(path, "pt") as file:
            return dict(json.loads(file.metadata()["state"], object_hook=decode_tensor))
    except CorruptFileError:
        return None


def _get_rng_state(device: torch.device) -> Tensor:
    if device.type == "cpu":
        return torch.get_rng_state()
    return torch.get_device_module(device).get_rng_state(device)


def _set_rng_state(rng_state: Tensor, device: torch.device) -> None:
    if device.type == "cpu":
        torch.set_rng_state(rng_state)
    else:
        torch.get_device_module(device).set_rng_state(rng_state, device)


class CheckpointCallback(Callback):
    """Resumes a fit from the checkpoint at `path`, if there is one, and saves it periodically.

    Parameters
    ----------
    path : Path
    metrics : mapping of run id to MetricsCallback
        Saved and restored with the model. They must precede this callback.

    Attributes
    ----------
    metrics : dict of run id to MetricsCallback
        Those that have a complete history. Resuming drops any that the checkpoint lacks.
    """

    def __init__(self, path: Path, metrics: Mapping[str, MetricsCallback]) -> None:
        self.path, self.metrics = path, dict(metrics)

    def on_fit_start(self, state: FitState) -> None:
        checkpoint = _read_checkpoint(self.path, state.data.device)
        if checkpoint and checkpoint["device"] == state.data.device.type:
            self._restore_checkpoint(state, checkpoint)
        self._next_save_time = time.perf_counter() + CHECKPOINT_INTERVAL_SECONDS

    def on_step_end(self, state: FitState, step: Step) -> None:
        if isinstance(step.stage, Descent) and (now := time.perf_counter()) > self._next_save_time:
            self._save_checkpoint(state, step.stage)
            save_seconds = time.perf_counter() - now
            interval = max(CHECKPOINT_INTERVAL_SECONDS, CHECKPOINT_OVERHEAD_RATIO * save_seconds)
            self._next_save_time = now + interval

    def _save_checkpoint(self, state: FitState, stage: Descent) -> None:
        checkpoint = {
            "device": state.data.device.type,
            "stage": [other is stage for other in state.stages].index(True),
            "steps": stage.completed_steps,
            "seconds": state.seconds,
            "model": state.model.state_dict(),
            "tensors": [*state.carried_tensors, *stage.weights],
            "optimizer": [stage.optimizer.state.get(weight, {}) for weight in stage.weights],
            "random": _get_rng_state(state.data.device),
            "observers": {run_id: metrics.state_dict() for run_id, metrics in self.metrics.items()},
        }
        _write_checkpoint(self.path, checkpoint)

    @torch.no_grad()
    def _restore_checkpoint(self, state: FitState, checkpoint: dict[str, Any]) -> None:
        state.start_index, state.seconds = checkpoint["stage"], checkpoint["seconds"]
        stage = state.stages[state.start_index]
        assert isinstance(stage, Descent)
        stage.skip_steps(checkpoint["steps"])
        state.model.load_weights(checkpoint["model"])
        tensors = [*state.carried_tensors, *stage.weights]
        for tensor, saved_tensor in zip(tensors, checkpoint["tensors"], strict=True):
            tensor.copy_(saved_tensor)
        stage.optimizer.state.update(zip(stage.weights, checkpoint["optimizer"], strict=True))
        _set_rng_state(checkpoint["random"], state.data.device)
        saved_metrics = checkpoint["observers"]
        self.metrics = {key: value for key, value in self.metrics.items() if key in saved_metrics}
        for run_id, metrics in self.metrics.items():
            metrics.load_state_dict(saved_metrics[run_id])
