import numpy as np
import pytest

from dabias_core.catalog.playground import (
    GRID_EXTENT,
    GRID_SIZE,
    PLAYGROUND_HYPERPARAMETERS,
    SYNTHETIC_SHAPES,
    SyntheticDataset,
)
from dabias_core.datasets.synthetic import sample_point_cloud
from dabias_core.experiments.playground import run_playground_mmd_test, train_playground_model


def look_up_grid_values(grid, x):
    """Return the values of `grid` at the grid points nearest to `x` (..., 2)."""
    cells = ((x / GRID_EXTENT + 1) / 2 * (GRID_SIZE - 1)).round().astype(int)
    return grid[cells[..., 1], cells[..., 0]]


@pytest.mark.parametrize("method", PLAYGROUND_HYPERPARAMETERS)
def test_a_method_fits_unshifted_blobs_and_its_regions_match_the_labels(method):
    result = train_playground_model(SyntheticDataset(shape="blobs"), method)
    assert min(result.source_accuracy, result.target_accuracy) > 0.9
    assert (look_up_grid_values(result.regions[-1], result.x) == result.y).mean() > 0.9
    assert (len(result.fractions) > 1) == ("epochs" in PLAYGROUND_HYPERPARAMETERS[method])


@pytest.mark.parametrize("method", ["coral", "deep-coral", "fixmatch"])
def test_each_domain_is_evaluated_with_its_own_mapping(method):
    result = train_playground_model(SyntheticDataset(shape="blobs", shift=2), method)
    assert result.accuracy[-2:, 0].min() > 0.9
    assert result.target_accuracy > 0.9


def test_the_witness_function_is_positive_on_the_target():
    result = run_playground_mmd_test(SyntheticDataset(shape="blobs", shift=1))
    source_mean, target_mean = look_up_grid_values(result.witness, result.x).mean(1)
    assert source_mean < 0 < target_mean
    assert result.squared_mmd > result.null_distribution.max()


@pytest.mark.parametrize("shape", SYNTHETIC_SHAPES)
def test_shift_rotation_and_label_shift_change_only_the_target(shape):
    original = SyntheticDataset(shape=shape)
    shifted = SyntheticDataset(shape=shape, shift=1, degrees=90, mix=0.8)
    rotated = SyntheticDataset(shape=shape, degrees=90)
    np.testing.assert_array_equal(
        sample_point_cloud(original, 0).x, sample_point_cloud(shifted, 0).x
    )
    assert (sample_point_cloud(shifted, 1).y == 0).mean() > 0.85
    x, y = sample_point_cloud(original, 1).x.T
    np.testing.assert_allclose(sample_point_cloud(rotated, 1).x, np.c_[-y, x], atol=1e-6)
