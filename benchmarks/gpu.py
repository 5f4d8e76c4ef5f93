"""Check every method on the GPU against the CPU, and print both times.

Usage: python -m benchmarks.gpu [DEVICE [METHOD...]]
It needs no Streamlit, UMAP or download: it uses scikit-learn's digits. The two devices have
different random streams, so training is compared by accuracy, and inference by one model's outputs.
"""

import os
import sys
import tempfile
from copy import deepcopy

import numpy as np
import torch
from PIL import Image
from sklearn.datasets import load_digits

from dabias_core import api
from dabias_core.catalog.imports import PIXEL_ENCODER
from dabias_core.errors import DabiasError
from dabias_core.inspection.jacobians import iter_jacobian_spectra
from dabias_core.nn.devices import resolve_device
from dabias_core.store.records import RunResult

ACCURACY_TOLERANCE = 0.1  # absolute
OUTPUT_TOLERANCE = 0.02  # relative
DATASET_NAME = "rotated"


def import_rotated_digits() -> None:
    """Import scikit-learn's digits at 32 x 32 pixels, with one domain per rotation angle."""
    digits = load_digits()
    images = [Image.fromarray((15 * x).astype(np.uint8)).resize((32, 32)) for x in digits.images]
    domains = {
        str(angle): (np.stack([np.asarray(image.rotate(angle)) for image in images]), digits.target)
        for angle in (0, 10, 20)
    }
    api.add(DATASET_NAME, domains, encoder=PIXEL_ENCODER)


def train_on_device(store_directory: str, device: str, method: str) -> RunResult:
    """Train `method`. Each device needs its own store, because a run's id omits the device."""
    os.environ["DABIAS_HOME"] = store_directory
    if DATASET_NAME not in {info.name for info in api.datasets()}:
        import_rotated_digits()
    return api.run(DATASET_NAME, ["0", "10"], "20", method, device=device).result


def compute_output_error(run_id: str, device: str) -> float:
    """Return the larger relative error, against the CPU, of features and Jacobian spectra."""
    model, x = api.model(run_id), torch.rand(4, 3, 32, 32)

    def compute_outputs(target_device: str) -> tuple[torch.Tensor, torch.Tensor]:
        encoder, inputs = deepcopy(model).to(target_device).encoder, x.to(target_device)
        spectra = [spectrum.singular_values for spectrum in iter_jacobian_spectra(encoder, inputs)]
        return encoder(inputs).cpu(), torch.stack(spectra).cpu()

    pairs = zip(compute_outputs("cpu"), compute_outputs(device), strict=True)
    return max(float((expected - actual).norm() / expected.norm()) for expected, actual in pairs)


def main(device_name: str = "auto", *methods: str) -> None:
    device, failures = str(resolve_device(device_name)), []
    print(f"| Method | CPU % | {device} % | Gap in outputs | CPU s | {device} s |\n{'|---' * 6}|")
    with tempfile.TemporaryDirectory() as directory:
        for method in methods or [info.name for info in api.methods()]:
            try:
                cpu = train_on_device(f"{directory}/cpu", "cpu", method)
                gpu = train_on_device(f"{directory}/gpu", device, method)
                output_error = compute_output_error(gpu.run_id, device)
            except (DabiasError, RuntimeError) as error:
                failures.append(f"{method} ({error})")
                continue
            cpu_accuracy, gpu_accuracy = cpu.target_accuracy or 0, gpu.target_accuracy or 0
            accuracy_error = abs(cpu_accuracy - gpu_accuracy)
            if not (accuracy_error <= ACCURACY_TOLERANCE and output_error < OUTPUT_TOLERANCE):
                failures.append(method)  # also if an error is NaN
            print(
                f"| {method} | {100 * cpu_accuracy:.1f} | {100 * gpu_accuracy:.1f} | "
                f"{output_error:.1e} | {cpu.fit_seconds:.1f} | {gpu.fit_seconds:.1f} |",
                flush=True,
            )
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
