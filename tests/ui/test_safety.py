"""Names in users' data are escaped, and their archives cannot write outside the store."""

import csv
import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dabias_core import api
from dabias_core.datasets.importers.images.decoding import DecodeError, decode_bytes
from dabias_core.errors import DabiasError
from tests.helpers import SHAPES, draw_shape_photo, make_blobs
from tests.ui.datasets import MARKUP_CLASSES, MARKUP_DOMAINS, train_on_markup_names


def test_names_are_escaped_in_reports_and_tables_and_are_not_used_as_paths(store, tmp_path):
    api.export(train_on_markup_names(), tmp_path / "out")
    api.audit(
        "markup", MARKUP_DOMAINS[:2], MARKUP_DOMAINS[2], html=(report := tmp_path / "report.html")
    )
    assert "&lt;img src=x&gt;" in report.read_text(encoding="utf-8")
    assert "=x>" not in report.read_text(encoding="utf-8")
    for name in ("predictions", "coordinates"):
        rows = csv.DictReader(io.StringIO((tmp_path / f"out/{name}.csv").read_text()))
        assert {row["label"] for row in rows} == {"'=1+1", *MARKUP_CLASSES[1:]}
    assert not list(tmp_path.rglob("*%*"))


@pytest.mark.parametrize("name", ["../up", "a/b", "..", "NUL", "com1.txt", " ", "a" * 61])
def test_a_datasets_name_cannot_be_a_path(store, name):
    rng = np.random.default_rng(0)
    with pytest.raises(DabiasError, match="cannot be called"):
        api.add(name, {"a": make_blobs(rng, 40), "b": make_blobs(rng, 40)})


def encode_png(seed):
    draw_shape_photo(next(iter(SHAPES)), seed).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_an_archive_writes_nothing_outside_the_store(store, tmp_path):
    with zipfile.ZipFile(file := tmp_path / "photos.zip", "w") as archive:
        for seed in range(16):
            archive.writestr(f"../../{'ab'[seed % 2]}/../{seed}.png", encode_png(seed))
    assert api.add("photos", file, encoder="pixels").sample_count == 16
    assert not list(tmp_path.parent.glob("[ab]")) + list(tmp_path.rglob("*.png"))


@given(st.integers(0, 2000), st.binary(max_size=8), st.booleans())
def test_a_corrupt_image_decodes_at_its_size_or_raises_decode_error(offset, noise, truncate):
    original = encode_png(0)
    data = original[:offset] + noise + (b"" if truncate else original[offset + len(noise) :])
    try:
        assert decode_bytes(data).size == (64, 48)
    except DecodeError as error:
        assert error.reason.strip()
