"""Records of the machine: its devices, and the hardware and libraries that a run used."""

import platform
from importlib.metadata import version

import torch

from dabias_core.nn.devices import list_devices, probe_device
from dabias_core.store.records import DeviceInfo, Environment, MachineInfo

RECORDED_LIBRARIES = ("numpy", "scikit-learn", "scipy")


def find_devices() -> MachineInfo:
    """Probe every device. The usable ones are listed best first, and the CPU last."""
    devices = list_devices()
    errors = {name: probe_device(name, description) for name, description in devices.items()}
    return MachineInfo(
        threads=torch.get_num_threads(),
        devices=[DeviceInfo(name=n, description=devices[n]) for n in devices if not errors[n]],
        unusable_devices=[error for error in errors.values() if error],
    )


def describe_environment(
    device: torch.device, precision: torch.dtype, unusable_devices: list[str]
) -> Environment:
    """Return the provenance record of a run that trained on `device` in `precision`."""
    cpu_name = f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
    return Environment(
        device_name=cpu_name if device.type == "cpu" else list_devices()[str(device)],
        precision=str(precision).removeprefix("torch."),
        thread_count=torch.get_num_threads(),
        versions={"python": platform.python_version(), "torch": str(torch.__version__)}
        | {library: version(library) for library in RECORDED_LIBRARIES},
        unusable_devices=unusable_devices,
    )
