"""Images stored in a Parquet column, as the Hugging Face `datasets` library writes them."""

import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from io import BytesIO
from pathlib import Path
from zlib import crc32

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from dabias_core.catalog.imports import MAX_FILES, MAX_UNCOMPRESSED_BYTES, ColumnConfig
from dabias_core.datasets.importers.images.image_files import ImageEntry, ImageSample
from dabias_core.datasets.importers.names import normalize_name
from dabias_core.datasets.importers.options import find_label_and_domain_columns, get_ignored_keys
from dabias_core.datasets.importers.tables.table_files import translate_read_errors
from dabias_core.datasets.importers.tables.table_parsing import parse_labels
from dabias_core.errors import DabiasError

BATCH_ROW_COUNT, READ_BUFFER_BYTES = 16, 2**20
IMAGE_COLUMN_NAMES = ("image", "img")


def _is_image_field(field: pa.Field) -> bool:
    if pa.types.is_struct(field.type):
        return "bytes" in field.type.names
    is_binary = field.type in (pa.binary(), pa.large_binary())
    return is_binary and normalize_name(field.name) in IMAGE_COLUMN_NAMES


def find_image_column(path: Path, columns: ColumnConfig) -> str | None:
    """Return the first column of encoded images that is not ignored, if `path` is Parquet."""
    if path.suffix.lower() != ".parquet" or path.is_dir():
        return None
    with translate_read_errors(path):
        schema = parquet.read_schema(path)
    ignored_keys = get_ignored_keys(columns, schema.names)
    names = (field.name for field in schema if _is_image_field(field))
    return next((name for name in names if normalize_name(name) not in ignored_keys), None)


def _read_name_column(file: parquet.ParquetFile, column: str | None) -> list[str]:
    """Read a column of class or domain names. With `column=None`, every name is blank."""
    if column is None:
        return [""] * file.metadata.num_rows
    values = file.read([column]).column(0).to_pylist()
    metadata = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
    if class_names := metadata.get("info", {}).get("features", {}).get(column, {}).get("names"):
        values = list(map(dict(enumerate(class_names)).get, values))  # -1 marks no label
    return parse_labels(pd.Series(values, dtype=object))


def _extract_entries(
    file: parquet.ParquetFile, column: str, stack: ExitStack
) -> Iterator[ImageEntry]:
    """Copy the images to an anonymous temporary file, since Parquet has no random access."""
    spool, lock = stack.enter_context(tempfile.TemporaryFile()), threading.Lock()  # noqa: SIM115

    def open_image(offset: int, byte_count: int) -> BytesIO:
        with lock:
            spool.seek(offset)
            return BytesIO(spool.read(byte_count))

    batches = file.iter_batches(BATCH_ROW_COUNT, columns=[column])
    cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
    for row_number, cell in enumerate(cells, start=1):
        cell = cell if isinstance(cell, dict) else {"bytes": cell}
        data, name = cell["bytes"] or b"", cell.get("path") or f"row {row_number}"
        if (offset := spool.tell()) + len(data) > MAX_UNCOMPRESSED_BYTES:
            raise ValueError(f"its images take over {MAX_UNCOMPRESSED_BYTES // 10**9} GB")
        yield ImageEntry((name,), len(data), crc32(data), partial(open_image, offset, len(data)))
        spool.write(data)


def read_parquet_images(
    path: Path, domain: str | None, columns: ColumnConfig, stack: ExitStack
) -> list[ImageSample]:
    """Return a sample for each row of `path`, which can be opened until `stack` is closed.

    Its domain is `domain`, or else the value in the domain column, or else the file name.
    """
    image_column = find_image_column(path, columns)
    assert image_column is not None
    with (
        translate_read_errors(path),
        parquet.ParquetFile(path, buffer_size=READ_BUFFER_BYTES, pre_buffer=False) as file,
    ):
        if not 0 < (row_count := file.metadata.num_rows) <= MAX_FILES:
            raise DabiasError(f"{path.name} has {row_count:,} images; give 1 to {MAX_FILES:,}.")
        name_columns = find_label_and_domain_columns(columns, file.schema_arrow.names, path.name)
        labels, domains = (_read_name_column(file, column) for column in name_columns)
        entries = list(_extract_entries(file, image_column, stack))
    return [
        ImageSample(domain or row_domain or path.stem, label, entry.parts[0], entry)
        for row_domain, label, entry in zip(domains, labels, entries, strict=True)
    ]
