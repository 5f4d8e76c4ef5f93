"""Tables as spreadsheets save them import like clean ones, or raise a specific error."""

import re

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import io, sparse

from dabias_core import api
from dabias_core.catalog.imports import ColumnConfig
from dabias_core.datasets.importers.tables import limits
from dabias_core.datasets.importers.tables.table_files import read_table
from dabias_core.datasets.importers.tables.table_parsing import parse_table
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import SkipCause

rng = np.random.default_rng(0)
X = (rng.normal(size=(40, 3)) * [1, 10, 100]).round(2)
LABELS, DOMAINS = np.tile(["cat", "dog"], 20), np.repeat(["train", "prod"], 20)
FRAME = pd.DataFrame(X, columns=["0", "1", "2"]).assign(label=LABELS, domain=DOMAINS)
CLEAN_CSV = FRAME.to_csv(index=False, lineterminator="\n")


def assert_imports_like_clean_csv(data, **options):
    manifest, dataset = api.add("mine", data, **options), api.load("mine")
    np.testing.assert_allclose(dataset.features[:, 0, 0], (X - X.mean(0)) / X.std(0), atol=1e-6)
    assert dataset.get_class_names(dataset.labels).tolist() == LABELS.tolist()
    assert dataset.get_domain_names(np.arange(40)).tolist() == DOMAINS.tolist()
    return manifest


@pytest.fixture
def write_file(store, tmp_path):
    def write_file(text, name="data.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_CSV,
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", ", "),
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, decimal=","),
        "Measurements, March\n\n" + CLEAN_CSV.replace("\n", "\n\n,,,,\n", 3),
        "Measurements;;;;\n" + CLEAN_CSV.replace(",", ";"),
        CLEAN_CSV.replace("label,domain", " Label,DOMAIN").replace("cat", "Cat ", 3),
        CLEAN_CSV.replace("\n", ",,\n"),
        FRAME.to_csv(),
        CLEAN_CSV.replace("-", "\N{MINUS SIGN}"),
        re.sub(r"-([\d.]+)", r"(\1)", CLEAN_CSV),
        FRAME.assign(user_id=rng.permutation(40), n=range(7, 47), note="x").to_csv(index=False),
    ],
    ids=range(14),
)
def test_csv_dialects_give_the_same_dataset(write_file, text):
    assert_imports_like_clean_csv(write_file(text))


def test_columns_match_by_name_and_skipped_items_are_reported(write_file):
    renamed = FRAME.rename(columns={"label": "kind"}).drop(columns="domain").assign(age=7, ID=3)
    first = write_file("Title\n" + renamed[:20].to_csv(index=False), "train.csv")
    second = write_file(renamed[20:].iloc[:, ::-1].to_csv(index=False, sep="\t"), "prod.TSV")
    manifest = assert_imports_like_clean_csv(
        [str(first), str(second)], label="Kind", ignore=["age"]
    )
    assert [(entry.item, entry.reason) for entry in manifest.skipped[:3]] == [
        ("train.csv, row 1", "above the header"),
        ("train.csv, column 'age'", "ignored, as asked"),
        ("train.csv, column 'ID'", "an id"),
    ]


def test_skipped_columns_have_a_cause_and_the_first_id_column_names_the_rows():
    file_names = [f"{index}.png" for index in range(40)]
    frame, skipped = FRAME.assign(note="x", file=file_names, n=range(7, 47), age=3), []
    table = parse_table("t", frame, ColumnConfig(ignore=("age",)), skipped)
    assert [entry.cause for entry in skipped] == [
        SkipCause.TEXT_COLUMN,
        SkipCause.ID_COLUMN,
        SkipCause.ID_COLUMN,
        SkipCause.IGNORED_COLUMN,
    ]
    assert (table.names, list(table.features)) == (file_names, ["0", "1", "2"])


def write_hdf5_mat(path, is_sparse):
    with h5py.File(path, "w", userblock_size=512) as file:
        if is_sparse:
            matrix, group = sparse.csc_array(X), file.create_group("fts")
            group.update(data=matrix.data, ir=matrix.indices, jc=matrix.indptr)
            group.attrs["MATLAB_sparse"] = 40
        else:
            file["fts"] = X.T
        for name, values in {"labels": LABELS, "domain": DOMAINS}.items():
            file[name] = np.array([list(value.ljust(5).encode()) for value in values], np.uint16).T
            file[name].attrs["MATLAB_class"] = np.bytes_("char")


NAME_VECTORS = {"labels": LABELS, "domain": DOMAINS}
WRITERS = {
    "plain.parquet": FRAME.to_parquet,
    "vectors.parquet": FRAME[["label", "domain"]].assign(embedding=list(X)).to_parquet,
    "data.npz": lambda path: np.savez(path, X=X, y=LABELS, domains=DOMAINS),
    "dense.mat": lambda path: io.savemat(path, {"feas": X, **NAME_VECTORS}),
    "transposed.mat": lambda path: io.savemat(path, {"X": sparse.csc_array(X.T), **NAME_VECTORS}),
    "v7.3.mat": lambda path: write_hdf5_mat(path, False),
    "v7.3 sparse.mat": lambda path: write_hdf5_mat(path, True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_binary_formats_give_the_same_dataset(store, tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_imports_like_clean_csv(tmp_path / name)


def test_arrays_and_frames_give_the_same_dataset(store):
    assert_imports_like_clean_csv({"train": (X[:20], LABELS[:20]), "prod": FRAME[20:]})


def test_numbered_classes_in_a_last_column_and_an_unlabeled_domain(write_file, tmp_path):
    io.savemat(tmp_path / "a.mat", {"data": np.c_[X[:20], np.tile([10, 2], 10)]})
    io.savemat(tmp_path / "b.mat", {"data": np.c_[X[20:], np.full(20, np.nan)]})
    manifest = api.add("mine", {"a": tmp_path / "a.mat", "b": tmp_path / "b.mat"}, label="last")
    assert [list(counts.classes) for counts in manifest.domains.values()] == [["2", "10"], []]


def replace_cell(row, column, value):
    frame = FRAME.astype(str)
    frame.loc[row, column] = value
    return "\n" + frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (replace_cell(3, "1", ""), "data.csv, row 6: '1' is ''"),
        (replace_cell(0, "2", "NaN"), "row 3: '2' is 'NaN'"),
        (replace_cell(5, "0", "inf"), "row 8: '0' is 'inf'"),
        (replace_cell(5, "0", "1,234"), "row 8: '0' is '1,234', where the comma"),
        (replace_cell(5, "domain", " "), "row 8 has no 'domain'"),
        (CLEAN_CSV + "1,2,3,cat\n", "row 42 has 4 fields where the header has 5"),
        (CLEAN_CSV + "1,2,3,cat,prod,x\n", "row 42 has 6 fields"),
        (CLEAN_CSV.replace("0,1,2", "a,A,b"), "2 columns called 'a'"),
        (CLEAN_CSV.replace("cat", "chaîne").encode("cp1252"), "not UTF-8"),
        (CLEAN_CSV.replace("prod", "train"), "only one domain"),
        (
            CLEAN_CSV.replace("dog", "").replace("cat", "", 9),
            "'train' has too few distinct samples",
        ),
        (CLEAN_CSV.splitlines()[0], "no rows"),
        ("", "is empty"),
    ],
    ids=range(13),
)
def test_invalid_table_is_rejected_with_file_row_and_cause(store, write_file, text, message):
    with pytest.raises(DabiasError, match=message):
        api.add("mine", write_file(text))
    assert not store.datasets_directory.exists()


def test_invalid_arrays_and_column_options_are_rejected(write_file, tmp_path, monkeypatch):
    np.savez(tmp_path / "pickled.npz", X=X, y=LABELS.astype(object))
    np.savez(tmp_path / "two.npz", X=X, other=X + 1, y=LABELS, domain=DOMAINS)
    narrow = write_file(FRAME.drop(columns="2").to_csv(index=False), "narrow.csv")
    for data, options, message in [
        (tmp_path / "pickled.npz", {}, "pickle"),
        (tmp_path / "two.npz", {}, "several matrices"),
        ({"a": write_file(CLEAN_CSV), "b": narrow}, {}, "narrow.csv has no numeric column '2'"),
        (write_file(CLEAN_CSV), {"label": "kind"}, "column 'kind'"),
        (write_file(CLEAN_CSV), {"ignore": ["age"]}, "column 'age' to ignore"),
    ]:
        with pytest.raises(DabiasError, match=message):
            api.add("mine", data, **options)
    assert_imports_like_clean_csv(tmp_path / "two.npz", features="X")
    monkeypatch.setattr(limits, "MAX_COLUMNS", 4)
    with pytest.raises(DabiasError, match="over 4 columns"):
        api.add("wide", write_file(CLEAN_CSV))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.text('ab1.,;"\n\t ', max_size=40))
def test_any_text_is_parsed_or_rejected_with_a_one_line_error(write_file, text):
    try:
        table = parse_table(
            "t", read_table(write_file(text), ColumnConfig(), []), ColumnConfig(), []
        )
    except DabiasError as error:
        assert "\n" not in str(error)
    else:
        assert all(
            np.isfinite(values).sum() == len(table.names) for values in table.features.values()
        )
