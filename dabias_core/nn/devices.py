"""Listing, probing and selecting compute devices."""

import warnings

import torch

from dabias_core.errors import DabiasError, check_known_name
from dabias_core.formatting import pluralize

CPU = torch.device("cpu")


def list_devices() -> dict[str, str]:
    """Map each device's name to its description: CUDA first, then Apple's MPS, then the CPU."""
    cuda_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    devices = {f"cuda:{index}": torch.cuda.get_device_name(index) for index in range(cuda_count)}
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    return devices | {"cpu": f"CPU, {pluralize(torch.get_num_threads(), 'thread')}"}


def _run_test_kernels(name: str) -> None:
    with warnings.catch_warnings(action="ignore"):  # torch also warns of an unsupported GPU
        matrix = torch.ones(2, 2, device=name)
        (matrix @ matrix).sum().item()


def probe_device(name: str, description: str) -> str | None:
    """Return why a device cannot compute, or None if it can.

    torch lists a GPU even if this build has no kernels for its architecture.
    """
    try:
        _run_test_kernels(name)
    except RuntimeError as error:
        return (
            f"{name} ({description}) was not used, because torch {torch.__version__} cannot run "
            f"on it ({str(error).splitlines()[0]})."
        )
    return None


def select_device(name: str) -> tuple[torch.device, list[str]]:
    """Return the first usable device that `name` allows, and why any before it were skipped.

    Later devices are not probed, since a CUDA context takes GPU memory.
    """
    devices = list_devices()
    candidates = {"auto": list(devices)} | {device: [device] for device in devices}
    if cuda_devices := [device for device in devices if device.startswith("cuda")]:
        candidates["cuda"] = cuda_devices
    check_known_name("device", name, candidates)
    errors: list[str] = []
    for candidate in candidates[name]:
        if (error := probe_device(candidate, devices[candidate])) is None:
            return torch.device(candidate), errors
        errors.append(error)
    raise DabiasError(f"{errors[0]} Install a torch build for that GPU, or use device 'cpu'.")


def resolve_device(name: str) -> torch.device:
    """Return the first usable device for `name`: "auto", "cpu", "cuda", "cuda:N" or "mps"."""
    return select_device(name)[0]
