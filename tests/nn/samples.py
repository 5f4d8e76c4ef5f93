"""Random inputs for the tests of `dabias_core.nn`."""

import numpy as np
import torch
from hypothesis import strategies as st

SEEDS = st.integers(0, 1000)
SIZES = st.integers(2, 12)


def sample_normal(seed, row_count, column_count=4):
    """Return a float64 matrix of standard normal values."""
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(row_count, column_count)))
