"""Recording losses, accuracies and feature snapshots during training.

Target labels are read here, and never reach the model. Evaluations happen at fixed steps and draw
no torch random numbers, so they do not change the result.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dabias_core.catalog.request import Request
from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.splits import split_request
from dabias_core.evaluation.feature_metrics import (
    compute_class_separation,
    compute_domain_separability,
)
from dabias_core.experiments.models import load_input_tensor
from dabias_core.inspection.projections import PCA_COMPONENT_COUNT
from dabias_core.inspection.registry import SNAPSHOT_SAMPLE_COUNT
from dabias_core.methods.fitting import (
    Callback,
    FitState,
    check_finite_losses,
    create_divergence_error,
)
from dabias_core.methods.training import Step
from dabias_core.nn.linalg import (
    align_by_procrustes,
    fit_predict_ridge,
    project_onto_principal_axes,
)
from dabias_core.store.files import Arrays
from dabias_core.store.records import EvaluationRecord, LossRecord, Progress

LOSS_RECORD_COUNT = 100
EVALUATION_FRACTIONS = (0, 0.02, 0.05, 0.1, 0.17, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.87)
PROBE_SAMPLE_COUNT = 1000  # training samples of the linear probe
LIVE_EMBEDDING_POINT_COUNT = 400  # few, because the dashboard replots them every second
# The attributes that a checkpoint holds, by their keys in it.
CHECKPOINT_ATTRIBUTES = {
    "components": "component_snapshots",
    "predicted": "prediction_snapshots",
    "cloud": "live_embedding",
    "recent": "loss_totals",
    "last_fraction": "last_fraction",
}


class MetricsCallback(Callback):
    """Evaluates the model on a fixed sample of the request's task, and appends to `progress`."""

    def __init__(self, dataset: Dataset, request: Request, progress: Progress) -> None:
        self.dataset, self.request, self.progress = dataset, request, progress
        self.indices = dataset.sample_task_indices(request.task, SNAPSHOT_SAMPLE_COUNT)
        self.component_snapshots: list[Tensor] = []
        self.prediction_snapshots: list[Tensor] = []
        self.live_embedding: Tensor | None = None
        # Sums and counts: keeping each step's tensor would fragment the heap, by gigabytes.
        self.loss_totals: dict[str, tuple[Tensor, int]] = {}
        self.last_fraction = 0.0

    def on_fit_start(self, state: FitState) -> None:
        dataset, task, data = self.dataset, self.request.task, state.data
        self.model = state.model
        self.x = load_input_tensor(dataset, task, self.indices, data.device)
        self.labels, self.origins, self.is_target = (
            torch.from_numpy(column[self.indices]).to(data.device)
            for column in (dataset.labels, dataset.origins, dataset.get_domain_mask([task.target]))
        )
        is_test = np.isin(self.indices, split_request(dataset, self.request).test_indices)
        self.is_scored = torch.from_numpy(is_test).to(data.device) & (self.labels >= 0)
        probe_indices = np.random.default_rng(0).permutation(len(data.x))[:PROBE_SAMPLE_COUNT]
        self.probe_x = data.x[probe_indices]
        self.probe_is_target = data.domains[probe_indices] == self.model.sources
        self.probe_y = F.one_hot(data.y[probe_indices], self.model.classes).float()

    def on_step_end(self, state: FitState, step: Step) -> None:
        if not step.losses:
            self.loss_totals.clear()  # a new stage has other losses
            return
        for name, loss in step.losses.items():
            total, count = self.loss_totals.get(name, (0, 0))
            self.loss_totals[name] = total + loss, count + 1
        start, end = self.last_fraction, step.fraction
        self.last_fraction = end
        is_evaluation_due = end < 1 and any(start <= f < end for f in EVALUATION_FRACTIONS)
        if is_evaluation_due or int(start * LOSS_RECORD_COUNT) < int(end * LOSS_RECORD_COUNT):
            self._record_losses(step)
        if is_evaluation_due:
            self.evaluate_model(step.stage.name, end, use_probe=not step.stage.classifies)

    def _record_losses(self, step: Step) -> None:
        """Record the mean losses since the last record. This synchronizes with the device."""
        means = {name: float(total) / count for name, (total, count) in self.loss_totals.items()}
        self.loss_totals.clear()
        check_finite_losses(means, step.fraction, self.model.p)
        record = LossRecord(fraction=step.fraction, stage=step.stage.name, losses=means)
        self.progress.losses.append(record)

    @torch.no_grad()
    def evaluate_model(self, stage_name: str, fraction: float, use_probe: bool) -> None:
        """Append an `EvaluationRecord` and a snapshot, at `fraction` of the training.

        With `use_probe`, a ridge classifier on the features replaces the untrained classifier.
        """
        training_modes = {module: module.training for module in self.model.modules()}
        model = self.model.eval()
        z = model.map_by_domain(model.encoder, self.x, self.is_target)
        if not z.square().sum().isfinite():
            raise create_divergence_error("the features are not finite", fraction, model.p)
        if use_probe:
            probe_z = model.map_by_domain(model.encoder, self.probe_x, self.probe_is_target)
            logits = fit_predict_ridge(probe_z, self.probe_y, z)
        else:
            logits = model.map_by_domain(model.classifier, z, self.is_target)
        for module, training in training_modes.items():
            module.training = training

        predicted = logits.argmax(1)
        is_correct, is_labeled = (predicted == self.labels).float(), self.labels >= 0
        source_correct = is_correct[~self.is_target & self.is_scored]
        target_correct = is_correct[self.is_target & self.is_scored]
        self.progress.checkpoints.append(
            EvaluationRecord(
                fraction=fraction,
                stage=stage_name,
                probed=use_probe,
                source_accuracy=float(source_correct.mean().nan_to_num()),
                target_accuracy=float(target_correct.mean()) if len(target_correct) else None,
                domain_separability=compute_domain_separability(z, self.is_target, self.origins),
                class_separation=compute_class_separation(z[is_labeled], self.labels[is_labeled]),
            )
        )
        self._record_snapshot(z, predicted)

    def _record_snapshot(self, z: Tensor, predicted: Tensor) -> None:
        components = project_onto_principal_axes(z, PCA_COMPONENT_COUNT)
        components /= components[:, 0].std().clamp_min(1e-30)  # into the range of float16
        self.component_snapshots.append(components.cpu().half())
        self.prediction_snapshots.append(predicted.cpu().short())
        embedding = components[:, :2]
        if self.live_embedding is not None:
            embedding = align_by_procrustes(embedding, self.live_embedding)
        self.live_embedding = embedding
        points = embedding[:LIVE_EMBEDDING_POINT_COUNT].tolist()
        self.progress.cloud = [(round(x, 3), round(y, 3)) for x, y in points]

    def state_dict(self) -> dict[str, Any]:
        """Return everything recorded so far, for a checkpoint."""
        state = {key: getattr(self, name) for key, name in CHECKPOINT_ATTRIBUTES.items()}
        progress = self.progress.model_dump(include={"losses", "checkpoints", "cloud"})
        return state | {"progress": progress}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""
        vars(self).update({name: state[key] for key, name in CHECKPOINT_ATTRIBUTES.items()})
        vars(self.progress).update(Progress(**state["progress"]))  # in place: the reporter has it

    def get_snapshots(self) -> Arrays:
        """Return `rows` (n,), `components` (evaluations, n, k) and `predicted` (evaluations, n)."""
        return {
            "rows": self.indices,
            "components": torch.stack(self.component_snapshots).numpy(),
            "predicted": torch.stack(self.prediction_snapshots).numpy(),
        }
