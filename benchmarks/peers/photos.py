"""Importing photos through DINOv2, compared with a plain Pillow and transformers loop."""

import tempfile
import zipfile
from itertools import batched
from pathlib import Path

import torch
import transformers
from PIL import Image

from benchmarks.peers.timing import measure_time, print_comparison_row
from dabias_core import api
from dabias_core.catalog.datasets import DATASETS
from dabias_core.catalog.imports import PHOTO_BENCHMARK, SUGGESTED_ENCODERS
from dabias_core.datasets.downloads import get_file_paths
from dabias_core.store.home import Store

PHOTO_COUNT, BATCH_SIZE = 2000, 32


@torch.no_grad()
def encode_with_transformers(directory: Path) -> torch.Tensor:
    """Return the class token, (n, 384), of every JPEG under `directory`."""
    processor = transformers.AutoImageProcessor.from_pretrained(
        SUGGESTED_ENCODERS[0], size={"height": 224, "width": 224}, do_center_crop=False
    )
    model, features = transformers.AutoModel.from_pretrained(SUGGESTED_ENCODERS[0]), []
    for paths in batched(sorted(directory.rglob("*.jpg")), BATCH_SIZE):
        inputs = processor([Image.open(path).convert("RGB") for path in paths], return_tensors="pt")
        features.append(model(**inputs).last_hidden_state[:, 0])
    return torch.cat(features)


def main() -> None:
    """Time both on the first `PHOTO_COUNT` photos of Office-Caltech."""
    (zip_path,) = get_file_paths(Store(), DATASETS[PHOTO_BENCHMARK])
    with tempfile.TemporaryDirectory() as directory, zipfile.ZipFile(zip_path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".jpg")][:PHOTO_COUNT]
        archive.extractall(directory, names)
        import_time = measure_time(lambda: api.add("photos", directory))
        loop_time = measure_time(lambda: encode_with_transformers(Path(directory)))
    print_comparison_row(f"Import of {len(names):,} photos", import_time, "Plain loop", loop_time)
