"""Fit the catalog's methods on 2-D synthetic domains, fast enough to follow a widget."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dabias_core.catalog.playground import (
    GRID_EXTENT,
    GRID_SIZE,
    PLAYGROUND_HYPERPARAMETERS,
    TEST_SAMPLE_COUNT,
    TRAIN_SAMPLE_COUNT,
    MmdResult,
    PlaygroundConfig,
    PlaygroundResult,
    SyntheticDataset,
)
from dabias_core.datasets.synthetic import sample_point_cloud
from dabias_core.methods.base import Method
from dabias_core.methods.fitting import Callback, FitState, fit_method
from dabias_core.methods.training import Step
from dabias_core.methods.training_data import TrainingData
from dabias_core.nn.linalg import align_by_procrustes, project_onto_principal_axes
from dabias_core.nn.mmd import (
    compute_pooled_kernel,
    compute_witness_function,
    run_mmd_permutation_test,
)

FRAME_FRACTIONS = (0, 0.03, 0.07, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8)  # of the training
TRAIN_SEED, TEST_SEED = 0, 1


class _Frame(NamedTuple):
    fraction: float
    regions: Tensor  # (GRID_SIZE, GRID_SIZE)
    predictions: Tensor  # (2, TEST_SAMPLE_COUNT)
    features: Tensor  # (2 * TRAIN_SAMPLE_COUNT, 2)


def _sample_domains(
    dataset: SyntheticDataset, seed: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sample x (2, count, 2) and y (2, count): the source, then the target."""
    source, target = (sample_point_cloud(dataset, domain, seed, count) for domain in (0, 1))
    return np.stack([source.x, target.x]), np.stack([source.y, target.y])


def _build_grid_coordinates() -> Tensor:
    """Build the grid's coordinates, (GRID_SIZE**2, 2), in row-major order."""
    ticks = torch.linspace(-GRID_EXTENT, GRID_EXTENT, GRID_SIZE)
    return torch.cartesian_prod(ticks, ticks).flip(1)


class _FrameRecorder(Callback):
    """Evaluates the model on `test_x` (2, TEST_SAMPLE_COUNT, 2) at each of `FRAME_FRACTIONS`."""

    def __init__(self, test_x: np.ndarray) -> None:
        self.x = torch.cat([*torch.from_numpy(test_x), _build_grid_coordinates()]).view(-1, 1, 1, 2)
        self.is_target = torch.arange(len(self.x)) >= TEST_SAMPLE_COUNT  # including the grid
        self.frames: list[_Frame] = []

    def on_step_end(self, state: FitState, step: Step) -> None:
        due_count = sum(step.fraction >= fraction for fraction in FRAME_FRACTIONS)
        if step.stage.classifies and due_count > len(self.frames):
            self.record_frame(state.model, step.fraction)

    @torch.no_grad()
    def record_frame(self, model: Method, fraction: float) -> None:
        """Append a frame, and leave `model` in the mode that it was in."""
        was_training, batch_size = model.training, len(self.x)
        z = model.eval().map_by_domain(model.encoder, self.x, self.is_target, batch_size)
        logits = model.map_by_domain(model.classifier, z, self.is_target, batch_size)
        model.train(was_training)

        test_count = 2 * TEST_SAMPLE_COUNT
        predictions = logits.argmax(1).to(torch.int8)
        features = z[:test_count].unflatten(0, (2, -1))[:, :TRAIN_SAMPLE_COUNT].flatten(0, 1)
        if features.shape[1] == 2:
            features = features - features.mean(0)
        else:
            features = project_onto_principal_axes(features, 2)
        regions = predictions[test_count:].view(GRID_SIZE, GRID_SIZE)
        self.frames.append(
            _Frame(fraction, regions, predictions[:test_count].view(2, -1), features)
        )


def _align_features(frames: list[_Frame]) -> np.ndarray:
    """Rotate each frame's features onto the next's, so that the animation does not flip."""
    aligned = [frames[-1].features]
    for frame in reversed(frames[:-1]):
        aligned.insert(0, align_by_procrustes(frame.features, aligned[0]))
    scaled = np.stack([z / (z.abs().max() + 1e-9) for z in aligned])
    return scaled.reshape(-1, 2, TRAIN_SAMPLE_COUNT, 2)


def train_playground_model(dataset: SyntheticDataset, method: str) -> PlaygroundResult:
    """Fit `method`, a key of `PLAYGROUND_HYPERPARAMETERS`, and evaluate it on held-out samples."""
    (source_x, target_x), (source_y, _) = _sample_domains(dataset, TRAIN_SEED, TRAIN_SAMPLE_COUNT)
    test_x, test_y = _sample_domains(dataset, TEST_SEED, TEST_SAMPLE_COUNT)
    data, recorder = TrainingData.from_arrays(source_x, source_y, target_x), _FrameRecorder(test_x)
    model = fit_method(method, data, PLAYGROUND_HYPERPARAMETERS[method], callbacks=[recorder])
    recorder.record_frame(model, 1)
    frames = recorder.frames
    return PlaygroundResult(
        x=test_x[:, :TRAIN_SAMPLE_COUNT],
        y=test_y[:, :TRAIN_SAMPLE_COUNT],
        fractions=np.array([frame.fraction for frame in frames]),
        regions=np.stack([frame.regions for frame in frames]),
        accuracy=(np.stack([frame.predictions for frame in frames]) == test_y).mean(2),
        features=_align_features(frames),
    )


def run_playground_mmd_test(dataset: SyntheticDataset) -> MmdResult:
    """Run the MMD permutation test on the plotted samples, and evaluate its witness function."""
    test_x, test_y = _sample_domains(dataset, TEST_SEED, TEST_SAMPLE_COUNT)
    x, y = test_x[:, :TRAIN_SAMPLE_COUNT], test_y[:, :TRAIN_SAMPLE_COUNT]
    source, target = torch.from_numpy(x)
    kernel, rng = compute_pooled_kernel(source, target), np.random.default_rng(0)
    statistics, p_value = run_mmd_permutation_test(kernel, len(source), rng)
    witness = compute_witness_function(source, target, _build_grid_coordinates()).view(
        GRID_SIZE, GRID_SIZE
    )
    return MmdResult(
        x=x, y=y, witness=witness.numpy(), statistics=statistics.numpy(), p_value=p_value
    )


def compute_playground_result(config: PlaygroundConfig) -> PlaygroundResult | MmdResult:
    """Fit `config.method` or, if it is None, run the MMD test."""
    if config.method is None:
        return run_playground_mmd_test(config.toy)
    return train_playground_model(config.toy, config.method)
