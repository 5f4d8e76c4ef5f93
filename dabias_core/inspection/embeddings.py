"""The embedding view: a 2-D projection of a run's features, optionally through its training."""

import time
from typing import NamedTuple

import numpy as np
import torch

from dabias_core.inspection.loaded_run import LoadedRun
from dabias_core.inspection.projections import (
    PCA_COMPONENT_COUNT,
    compute_trustworthiness,
    project_to_2d,
)
from dabias_core.inspection.registry import PROJECTIONS, EmbeddingConfig, EmbeddingResult
from dabias_core.nn.linalg import project_onto_principal_axes
from dabias_core.store.files import read_arrays


class _Frame(NamedTuple):
    points: np.ndarray
    predictions: np.ndarray
    trustworthiness: float


def _project_final_features(
    loaded_run: LoadedRun, config: EmbeddingConfig, indices: np.ndarray
) -> _Frame:
    model = loaded_run.model
    z = loaded_run.apply_to_samples(model.encoder, indices)
    points = project_to_2d(project_onto_principal_axes(z, PCA_COMPONENT_COUNT), config)
    logits = model.map_by_domain(model.classifier, z, loaded_run.get_target_mask(indices))
    trustworthiness = compute_trustworthiness(z.numpy(force=True), points)
    return _Frame(points, logits.argmax(1).numpy(force=True), trustworthiness)


def compute_embedding(loaded_run: LoadedRun, config: EmbeddingConfig) -> EmbeddingResult:
    """Project the final features and, if `config.replay`, those of each training snapshot."""
    stage = f"Projecting with {PROJECTIONS[config.projection]}"
    compilation_note = " (its first use compiles it)" if config.needs_compilation else ""
    loaded_run.report_progress(stage + compilation_note, 0)
    start_time = time.perf_counter()

    snapshots = read_arrays(loaded_run.run.snapshots_file)
    if config.replay:
        indices, frame_count = snapshots["rows"], len(snapshots["components"])
    else:
        indices = loaded_run.dataset.sample_task_indices(loaded_run.task, config.points)
        frame_count = 1

    # Each frame is initialized from its successor, so that clusters keep their positions.
    frames = [_project_final_features(loaded_run, config, indices)]
    for index in reversed(range(frame_count - 1)):
        loaded_run.report_progress(stage, len(frames) / frame_count)
        components = snapshots["components"][index]
        points = project_to_2d(torch.from_numpy(components), config, frames[0].points)
        trustworthiness = compute_trustworthiness(components, points)
        frames.insert(0, _Frame(points, snapshots["predicted"][index], trustworthiness))

    return EmbeddingResult(
        indices=indices,
        points=np.stack([frame.points for frame in frames]),
        predictions=np.stack([frame.predictions for frame in frames]),
        trustworthiness=np.array([frame.trustworthiness for frame in frames]),
        seconds=time.perf_counter() - start_time,
    )
