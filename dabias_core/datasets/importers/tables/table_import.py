"""Importing parsed tables as a dataset of standardized feature vectors."""

from collections.abc import Sequence

import numpy as np

from dabias_core.catalog.imports import ImportRequest
from dabias_core.datasets.importers.assembly import assemble_dataset, build_manifest
from dabias_core.datasets.importers.names import encode_names
from dabias_core.datasets.importers.options import (
    check_ignored_columns_exist,
    check_label_column_exists,
)
from dabias_core.datasets.importers.tables.table_parsing import ParsedTable, stack_features
from dabias_core.datasets.pixels import to_uint8_image
from dabias_core.datasets.storage import publish_import
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import ImportManifest, PreprocessingConfig, SkippedItem

MAX_NAME_LENGTH = 200  # a longer sample name keeps only its end


def import_tables(
    store: Store, request: ImportRequest, tables: Sequence[ParsedTable], skipped: list[SkippedItem]
) -> ImportManifest:
    """Z-score the features over all `tables`, group the rows by domain, and store the dataset."""
    domains = [domain for table in tables for domain in table.domains]
    labels = [label for table in tables for label in table.labels]
    names = [name[-MAX_NAME_LENGTH:] for table in tables for name in table.names]
    check_label_column_exists(request.columns, labels)
    column_names = [name for table in tables for name in table.column_names]
    check_ignored_columns_exist(request.columns, column_names)
    feature_names, values = stack_features(tables)
    mean, std = values.mean(0), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1)
    order = np.argsort(encode_names(domains, sort=False)[1], kind="stable")
    features = ((values - mean) / std).astype(np.float32)[order, None, None]
    dataset = assemble_dataset(
        request.name,
        [domains[index] for index in order],
        [labels[index] for index in order],
        is_image=False,
        images=to_uint8_image(features, bounded=False),
        features=features,
        names=np.array(names)[order],
        property_names=tuple(feature_names),
    )
    config = PreprocessingConfig(
        columns=request.columns,
        scaling=dict(zip(feature_names, zip(mean, std, strict=True), strict=True)),
        feature_order=tuple(tables[0].features),
    )
    manifest = build_manifest(dataset, skipped, config)
    publish_import(store, dataset, manifest)
    return manifest
