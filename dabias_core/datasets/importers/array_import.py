"""Importing in-memory arrays and data frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dabias_core.catalog.imports import ColumnConfig, ImportRequest
from dabias_core.datasets.importers.images.image_arrays import is_image_array, wrap_image_array
from dabias_core.datasets.importers.images.image_files import ImageSample
from dabias_core.datasets.importers.images.image_import import import_images
from dabias_core.datasets.importers.options import reject_unused_options
from dabias_core.datasets.importers.tables.table_import import import_tables
from dabias_core.datasets.importers.tables.table_parsing import (
    ParsedTable,
    parse_labels,
    parse_table,
)
from dabias_core.datasets.progress import ProgressCallback
from dabias_core.datasets.storage import lock_import
from dabias_core.errors import DabiasError
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest, SkippedItem


def _parse_domains(
    data: Mapping[str, Any], columns: ColumnConfig, skipped: list[SkippedItem]
) -> tuple[list[ParsedTable], list[ImageSample]]:
    tables, image_samples = [], []
    for domain, value in data.items():
        x, y = value if isinstance(value, tuple) else (value, None)
        x = x if isinstance(x, pd.DataFrame) else np.asarray(x)
        labels = [""] * len(x) if y is None else parse_labels(pd.Series(np.ravel(y)))
        if len(labels) != len(x):
            raise DabiasError(
                f"data[{domain!r}] has {len(x):,} samples but {len(labels):,} labels; give one "
                "label per sample."
            )
        if x.ndim == 2:
            table = parse_table(domain, pd.DataFrame(x), columns, skipped)
            labels = table.labels if y is None else labels
            tables.append(table._replace(domains=[domain] * len(x), labels=labels))
        elif is_image_array(x):
            for index, (entry, label) in enumerate(zip(wrap_image_array(x), labels, strict=True)):
                image_samples.append(ImageSample(domain, label, f"image {index}", entry))
        else:
            raise DabiasError(
                f"data[{domain!r}] is {x.dtype} of shape {x.shape}; give (n, features) numbers, or "
                "uint8 images as (n, height, width) or (n, height, width, 3)."
            )
    return tables, image_samples


def import_arrays(
    store: Store, request: ImportRequest, data: Mapping[str, Any], on_progress: ProgressCallback
) -> ImportManifest:
    """Import `data` as the dataset `request.name`. A failure leaves the store unchanged.

    Parameters
    ----------
    data : mapping of domain name to `x` or `(x, y)`
        `x` is a DataFrame, an array of shape (n, features), or uint8 images of shape
        (n, height, width) or (n, height, width, 3). `y` has n labels.
    """
    skipped: list[SkippedItem] = []
    with lock_import(store, request):
        tables, image_samples = _parse_domains(data, request.columns, skipped)
        if bool(tables) == bool(image_samples):
            raise DabiasError("Give either images or features for every domain of data, not both.")
        reject_unused_options(request, has_columns=bool(tables), has_directories=False)
        if image_samples:
            return import_images(store, request, image_samples, skipped, on_progress)
        return import_tables(store, request, tables, skipped)
