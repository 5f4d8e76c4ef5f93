"""Built-in datasets: one module for each entry of `catalog.datasets.DATASETS`.

A module is named after its dataset, with underscores for hyphens, and defines:

- `CLASSES`, the class names in label order;
- `build_domains(*paths)`, which takes the paths of the entry's `files`, in order, and returns the
  `DomainArrays` of each of the entry's `domains`, by name and in order.

A derived image keeps the split of its original, so that no original is in both a training and a
test set, whichever domains a task combines. The exceptions are the thesis's transductive
benchmarks, which hold nothing out.
"""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from dabias_core.datasets.dataset import Dataset
from dabias_core.errors import DabiasError


def import_dataset_module(name: str) -> ModuleType:
    """Import the module that builds the built-in dataset `name`."""
    return import_module(f"{__name__}.{name.replace('-', '_')}")


def build_builtin_dataset(name: str, paths: Sequence[Path] = ()) -> Dataset:
    """Build the dataset `name` from `paths`, the local copies of its catalog entry's `files`."""
    module = import_dataset_module(name)
    try:
        domains, class_count = module.build_domains(*paths), len(module.CLASSES)
        for domain_name, domain in domains.items():
            if not np.array_equal(np.unique(domain.labels), range(class_count)):
                raise ValueError(f"domain {domain_name!r} does not have {class_count} classes")
        return Dataset.from_domains(name, module.CLASSES, domains)
    except Exception as error:  # each format's library raises its own types for a corrupt file
        if not paths:
            raise
        directories = " or ".join(dict.fromkeys(str(path.parent) for path in paths))
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise DabiasError(
            f"A file in {directories} is corrupt or does not belong to {name} "
            f"({' '.join(cause.split())[:120]}); delete it and run `dabias download {name}`."
        ) from error
