"""Measure the error of accuracy estimates that use no target labels.

Usage: python -m benchmarks.estimates
It skips benchmarks that are not downloaded. Office-Caltech's photos need the default encoder.
"""

import os
import tempfile
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from dabias_core import api
from dabias_core.audit.document import Audit
from dabias_core.datasets.storage import is_dataset_available
from dabias_core.store.home import Store
from dabias_core.store.records import RunResult

DATASET_NAMES = ("office-caltech-surf", "office-caltech", "msrc-voc", "mnist-usps", "digits")
ENCODED_DATASET = "office-dinov2"


def print_error_row(dataset: str, model: str, results: Sequence[Audit | RunResult]) -> None:
    """Print the estimate's errors in percentage points, over the tasks of `results`."""
    accuracies = [
        (result.target_accuracy, result.estimated_accuracy, result.source_accuracy)
        for result in results
    ]
    target, estimated, source = 100 * np.array(accuracies).T
    errors = estimated - target
    worst_error = errors[np.abs(errors).argmax()]
    print(
        f"| `{dataset}` | {model} | {len(results)} | {target.mean():.0f} | "
        f"{np.abs(errors).mean():.1f} | {worst_error:+.0f} | "
        f"{np.abs(source - target).mean():.1f} |",
        flush=True,
    )


def main() -> None:
    names = [name for name in DATASET_NAMES if is_dataset_available(Store(), name)]
    if "office-caltech" in names:
        api.add(ENCODED_DATASET, "office-caltech")
        names.insert(0, ENCODED_DATASET)
    print("| Dataset | Model | Tasks | True | Mean error | Worst | Error of source accuracy |")
    print("|---" * 7 + "|")
    for name in names:
        tasks = list(permutations(api.load(name).domain_names, 2))
        print_error_row(name, "The audit's", [api.audit(name, *task) for task in tasks])
        for method in ("raw", "sca") if name == ENCODED_DATASET else ():
            print_error_row(name, method, [api.run(name, *task, method).result for task in tasks])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store_directory:
        os.environ["DABIAS_HOME"] = store_directory
        main()
