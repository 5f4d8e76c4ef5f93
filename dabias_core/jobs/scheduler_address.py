"""Dask scheduler addresses, which a job can have in place of a torch device."""

import os


def is_scheduler_address(device: str) -> bool:
    """Return whether `device` is a URL, such as "tcp://host:8786"."""
    return "://" in device


def normalize_scheduler_address(scheduler: str) -> str:
    """Prefix `scheduler` with "tcp://", unless it has a scheme."""
    return scheduler if is_scheduler_address(scheduler) else f"tcp://{scheduler}"


def get_default_device() -> str:
    """Return the device of the dashboard's training jobs: `DABIAS_SCHEDULER`, or "auto"."""
    scheduler = os.environ.get("DABIAS_SCHEDULER")
    return normalize_scheduler_address(scheduler) if scheduler else "auto"
