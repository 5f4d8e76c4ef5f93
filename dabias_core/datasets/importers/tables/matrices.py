"""NPZ and MAT files: a feature matrix, and optional vectors of labels, domains and IDs."""

import zipfile
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import io, sparse

from dabias_core.catalog.imports import ColumnConfig
from dabias_core.datasets.importers.tables.limits import check_column_count, check_table_size
from dabias_core.errors import DabiasError, check_known_name
from dabias_core.store.import_manifest import SkipCause, SkippedItem

COLUMN_ALIASES = {"y": "label", "labels": "label", "domains": "domain", "ids": "id"}


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        check_table_size(path.name, sum(member.file_size for member in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        return dict(file)


def _read_hdf5_mat(path: Path) -> dict[str, np.ndarray]:
    """Read MAT v7.3, which stores the axes in reverse order and text as 16-bit code units."""

    def read_array(node: Any) -> np.ndarray:
        if "MATLAB_sparse" in node.attrs:
            shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
            check_table_size(path.name, 8 * prod(shape))
            components = (node["data"][:], node["ir"][:].astype(int), node["jc"][:].astype(int))
            return sparse.csc_array(components, shape).toarray()
        check_table_size(path.name, node.nbytes)
        if node.dtype.kind == "O":  # a cell array
            return np.array([read_array(file[reference])[0] for reference in node[()].ravel()])
        if node.attrs.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row)) for row in node[()].T])
        return node[()].T

    with h5py.File(path) as file:
        return {name: read_array(node) for name, node in file.items() if not name.startswith("#")}


def _read_mat(path: Path) -> dict[str, np.ndarray]:
    if h5py.is_hdf5(path):
        return _read_hdf5_mat(path)
    check_table_size(path.name, sum(8 * prod(shape) for _, shape, _ in io.whosmat(path)))
    arrays = io.loadmat(path, squeeze_me=True, spmatrix=False)
    return {
        name: array.toarray() if sparse.issparse(array) else np.asarray(array)
        for name, array in arrays.items()
        if not name.startswith("__")
    }


def _convert_to_frame(
    file_name: str,
    arrays: Mapping[str, np.ndarray],
    columns: ColumnConfig,
    skipped: list[SkippedItem],
) -> pd.DataFrame:
    matrix_names = [name for name, array in arrays.items() if np.squeeze(array).ndim == 2]
    if columns.features:
        check_known_name(f"matrix in {file_name}", columns.features, matrix_names)
    elif len(matrix_names) != 1:
        contents = f"several matrices ({', '.join(matrix_names)})" if matrix_names else "no matrix"
        raise DabiasError(
            f"{file_name} has {contents}; name one, with a row per sample, by --features."
        )
    matrix_name = columns.features or matrix_names[0]
    matrix, vectors = np.squeeze(arrays[matrix_name]), {}
    for name, array in arrays.items():
        column_name = COLUMN_ALIASES.get(name.lower(), name.lower())
        if name in (columns.label, columns.domain):
            vectors[name] = array.ravel()
        elif column_name in COLUMN_ALIASES.values() and name not in matrix_names:
            vectors[column_name] = array.ravel()
        elif name != matrix_name:
            item = f"{file_name}, array {name}"
            skipped.append(SkippedItem.from_cause(item, SkipCause.UNUSED_ARRAY))
    lengths = {len(vector) for vector in vectors.values()}
    if lengths == {matrix.shape[1]} != {len(matrix)}:  # a column for each sample
        matrix = matrix.T
    if wrong_lengths := lengths - {len(matrix)}:
        raise DabiasError(
            f"{file_name} has {len(matrix):,} samples in {matrix_name}, but {max(wrong_lengths):,} "
            f"in {' or '.join(vectors)}; give one value for each sample."
        )
    check_column_count(file_name, matrix.shape[1])
    frame = pd.DataFrame(matrix, np.arange(1, len(matrix) + 1)).rename(columns=str)
    return frame.assign(**{name: vector.astype(str) for name, vector in vectors.items()})


def read_matrix_file(path: Path, columns: ColumnConfig, skipped: list[SkippedItem]) -> pd.DataFrame:
    """Return the feature matrix, with columns numbered from 0, and a text column for each vector.

    Other arrays are appended to `skipped`.
    """
    arrays = _read_npz(path) if path.suffix.lower() == ".npz" else _read_mat(path)
    return _convert_to_frame(path.name, arrays, columns, skipped)
