import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.datasets import make_blobs

from dabias_core.inspection.projections import compute_trustworthiness, project_to_2d
from dabias_core.inspection.registry import PROJECTIONS, EmbeddingConfig

# UMAP's first call in a process spends tens of seconds in Numba's compiler.
ALL_PROJECTIONS = [
    pytest.param(name, marks=pytest.mark.slow if name == "umap" else ()) for name in PROJECTIONS
]


@pytest.mark.parametrize("projection", ALL_PROJECTIONS)
def test_projections_preserve_neighbors_and_are_deterministic(projection):
    x, config = (
        make_blobs(200, 8, centers=4, random_state=0)[0],
        EmbeddingConfig(projection=projection),
    )
    z = torch.from_numpy(x)
    points = project_to_2d(z, config)
    assert compute_trustworthiness(x, points) > 0.85
    assert compute_trustworthiness(x, np.random.default_rng(0).permutation(points)) < 0.6
    np.testing.assert_array_equal(project_to_2d(z, config), points)
    assert compute_trustworthiness(x, project_to_2d(z, config, initial_points=points)) > 0.85


@pytest.mark.parametrize("projection", ALL_PROJECTIONS)
@pytest.mark.parametrize("std", [1, 0], ids=["few points", "identical points"])
def test_perplexity_and_neighbor_count_are_capped_to_the_sample_count(projection, std):
    z = torch.from_numpy(std * np.random.default_rng(0).normal(size=(10, 5)))
    points = project_to_2d(
        z, EmbeddingConfig(projection=projection, perplexity=500, neighbours=500)
    )
    assert points.shape == (10, 2)
    assert np.isfinite(points).all()


@pytest.mark.slow
def test_the_first_umap_call_restores_the_torch_thread_count():
    """The thread count affects rounding, so a change would make later runs irreproducible."""
    program = (
        "import torch;"
        "from dabias_core.inspection.projections import EmbeddingConfig, project_to_2d;"
        "project_to_2d(torch.randn(20, 3), EmbeddingConfig(projection='umap'));"
        "print(torch.get_num_threads())"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "2"}
    assert int(subprocess.check_output([sys.executable, "-c", program], env=environment)) == 1
