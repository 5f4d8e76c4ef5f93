"""Train every method on some datasets' default tasks; print target accuracy and time.

Usage: python -m benchmarks.methods [EFFORT [DATASET ...]]
"""

import os
import sys
import tempfile
import time

from dabias_core import api
from dabias_core.catalog.datasets import DATASETS
from dabias_core.jobs.worker import preload_modules
from dabias_core.store.job_database import QueueName

DEFAULT_DATASETS = ("noisy-digits",)


def main(effort: str = "quick", *dataset_names: str) -> None:
    datasets = [DATASETS[name] for name in dataset_names or DEFAULT_DATASETS]
    preload_modules(QueueName.TRAINING)
    print("| Method |", " | ".join(info.name for info in datasets), "| Slowest, seconds |")
    print("|---" * (len(datasets) + 2) + "|")
    with tempfile.TemporaryDirectory() as store_directory:
        os.environ["DABIAS_HOME"] = store_directory
        for info in datasets:
            api.load(info.name)
        for method in api.methods():
            accuracies, seconds = [], []
            for info in datasets:
                start_time = time.perf_counter()
                run = api.run(info.name, info.sources, info.target, method.name, effort=effort)
                seconds.append(time.perf_counter() - start_time)
                accuracy = run.result.target_accuracy
                accuracies.append("-" if accuracy is None else f"{100 * accuracy:.1f}")
            print(
                f"| {method.short} |", " | ".join(accuracies), f"| {max(seconds):.1f} |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
