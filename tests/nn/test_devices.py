"""Device selection, with mock GPUs, and what a result records of it."""

import platform
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from dabias_core import api
from dabias_core.errors import DabiasError
from dabias_core.experiments.environment import find_devices
from dabias_core.nn import devices
from dabias_core.nn.seeding import use_seed
from tests.helpers import import_blobs


@pytest.fixture
def mock_gpus(monkeypatch):
    def install_mocks(cuda_count, has_mps=False, unsupported=()):
        def run_kernels(name):
            if name in unsupported:
                raise RuntimeError("CUDA error: no kernel image is available\nSearch for ...")

        monkeypatch.setattr(
            devices,
            "torch",
            Mock(
                wraps=torch,
                __version__=torch.__version__,
                cuda=Mock(
                    is_available=lambda: cuda_count > 0,
                    device_count=lambda: cuda_count,
                    get_device_name=lambda _: "GTX 1080",
                ),
                backends=Mock(cpu=torch.backends.cpu, mps=Mock(is_available=lambda: has_mps)),
            ),
        )
        monkeypatch.setattr(devices, "_run_test_kernels", run_kernels)

    return install_mocks


@pytest.mark.parametrize(
    ("cuda_count", "has_mps", "unsupported", "expected"),
    [
        (2, True, [], "cuda:0"),
        (2, True, ["cuda:0"], "cuda:1"),
        (0, True, [], "mps"),
        (1, False, ["cuda:0"], "cpu"),
        (0, False, [], "cpu"),
    ],
)
def test_auto_selects_the_first_usable_device(
    mock_gpus, cuda_count, has_mps, unsupported, expected
):
    mock_gpus(cuda_count, has_mps, unsupported)
    assert str(devices.resolve_device("auto")) == expected
    machine = find_devices()
    assert (machine.devices[0].name, len(machine.unusable_devices)) == (expected, len(unsupported))
    with pytest.raises(DabiasError, match="no device"):
        devices.resolve_device("cuda:2")


def test_run_falls_back_from_a_gpu_without_kernels_and_reports_it(mock_gpus, run_cli):
    mock_gpus(1, unsupported=["cuda:0"])
    import_blobs()
    command = "run blobs --source near --target far --method raw"
    exit_status, _, errors = run_cli(f"{command} --device cuda")
    assert (exit_status, "no kernel image" in errors) == (2, True)
    exit_status, output, _ = run_cli(command)
    assert exit_status == 0
    assert "on cpu). cuda:0 (GTX 1080) was not used" in output


def test_result_records_its_precision_device_and_versions(store):
    import_blobs()
    environment = api.run("blobs", "near", "far", "raw", device="cpu").result.environment
    assert (environment.precision, environment.thread_count) == ("float32", torch.get_num_threads())
    assert platform.machine() in environment.device_name
    expected = {
        "python": platform.python_version(),
        "torch": torch.__version__,
        "numpy": np.__version__,
    }
    assert expected.items() <= environment.versions.items()


def test_seeding_the_cpu_leaves_the_callers_generators_unchanged(monkeypatch):
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seed_gpus := Mock())
    state = torch.get_rng_state()
    with use_seed(3):
        sample = torch.rand(4)
    assert torch.equal(sample, torch.rand(4, generator=torch.Generator().manual_seed(3)))
    assert torch.equal(torch.get_rng_state(), state)
    assert not seed_gpus.called
