"""Seeding torch's random number generators for a block of code."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dabias_core.nn.devices import CPU


@contextmanager
def use_seed(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the generators of the CPU and of `device` within the block, and restore them after it.

    `torch.manual_seed` would also reseed every other GPU.
    """
    is_gpu = device.type != "cpu"
    with torch.random.fork_rng([device] if is_gpu else [], device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield
