"""Which directory level is read as domain, split and class, and how a user corrects that."""

import json
import shutil

import pytest

from dabias_core import api
from dabias_core.catalog.layouts import parse_layout
from dabias_core.datasets.importers.images.image_files import ImageEntry
from dabias_core.datasets.importers.images.layout import ImageSource, infer_layout
from dabias_core.errors import DabiasError
from tests.helpers import SHAPES, write_photos

CLASSES = ["box", "disc"]
DATES = ["2026-10-01", "2026-10-02"]


def join_levels(*levels):
    """Return every path with one name from each level."""
    first, *rest = levels
    return [f"{name}/{tail}" for name in first for tail in join_levels(*rest)] if rest else first


def read_directories(directories_by_source, layout=()):
    """Read one file per directory. A single source holds all domains."""
    sources = [
        ImageSource(
            name,
            len(directories_by_source) > 1,
            [ImageEntry((*filter(None, path.split("/")), "a.png"), 0, 0, None) for path in paths],
        )
        for name, paths in directories_by_source.items()
    ]
    samples, result = infer_layout(sources, parse_layout(layout), [])
    labels = {
        domain.domain: [sample.label for sample in samples if sample.domain == domain.domain]
        for domain in result.domains
    }
    return labels, result


@pytest.mark.parametrize(
    ("directories", "expected_labels", "expected_rule"),
    [
        (join_levels(["train", "test"], CLASSES), CLASSES * 2, "split/class"),
        (join_levels(["Train", "VAL", "valid"], CLASSES), CLASSES * 3, "split/class"),
        (join_levels(CLASSES, ["train", "test"]), ["box", "box", "disc", "disc"], "class/split"),
        ([*join_levels(["train"], CLASSES), "test"], [*CLASSES, ""], "split/class"),
        (["train", "test"], ["", ""], "split"),
        ([*join_levels(["export"], CLASSES), ""], [*CLASSES, ""], "skip/class"),
        (join_levels(DATES, CLASSES), CLASSES * 2, "skip/class"),
        (join_levels(["camera a", "camera b"], CLASSES), CLASSES * 2, "skip/class"),
        (["disc", ""], ["disc", ""], "class"),
        (["disc", "star"], ["disc", "star"], "class"),
        (["export"], [""], "skip"),
    ],
)
def test_class_level_is_the_one_that_domains_share(directories, expected_labels, expected_rule):
    labels, layout = read_directories({"new": directories, "old": CLASSES})
    assert labels == {"new": expected_labels, "old": CLASSES}
    assert str(layout.domains[0].rule) == f"new={expected_rule}"
    assert layout.ambiguities == ()


def test_class_may_be_called_train():
    labels, _ = read_directories(
        {"a": ["car", "train"], "b": ["train"], "c": ["train/car", "train/train"]}
    )
    assert labels == {"a": ["car", "train"], "b": ["train"], "c": ["car", "train"]}


@pytest.mark.parametrize(
    ("sources", "kind", "inferred", "corrected"),
    [
        (
            {"a": DATES, "b": CLASSES},
            "no_shared_class",
            {"a": ["", ""], "b": CLASSES},
            {"a": DATES, "b": CLASSES},
        ),
        (
            {"all": ["prod/east", "prod/west", "train/box", "train/disc"]},
            "no_shared_class",
            {"prod": ["", ""], "train": CLASSES},
            {"prod": ["east", "west"], "train": CLASSES},
        ),
        (
            {"a": join_levels(["x", "y"], CLASSES), "b": [""]},
            "two_class_levels",
            {"a": ["x", "x", "y", "y"], "b": [""]},
            {"a": CLASSES * 2, "b": [""]},
        ),
        (
            {"all": join_levels(["train", "test"], ["x", "y"], CLASSES)},
            "splits_or_domains",
            {"x": CLASSES * 2, "y": CLASSES * 2},
            {"train": ["x", "x", "y", "y"], "test": ["x", "x", "y", "y"]},
        ),
        ({"all": CLASSES}, "domains_or_classes", {"box": [""], "disc": [""]}, {"all": CLASSES}),
    ],
)
def test_ambiguity_is_named_with_the_rule_that_resolves_it(sources, kind, inferred, corrected):
    labels, layout = read_directories(sources)
    (ambiguity,) = layout.ambiguities
    assert (labels, ambiguity.kind) == (inferred, kind)
    labels, layout = read_directories(sources, str(ambiguity.alternative))
    assert (labels, layout.ambiguities) == (corrected, ())


def test_common_rule_leaves_a_flat_domain_unlabeled():
    sources = {"all": ["prod", *join_levels(["train"], CLASSES)]}
    assert read_directories(sources, "domain/class")[0] == {"prod": [""], "train": CLASSES}


def test_edited_roles_become_the_rules_of_the_next_import():
    sources = {"all": join_levels(["x", "y"], ["east", "west"], CLASSES)}
    _, layout = read_directories(sources)
    rules = layout.merge_rules((), parse_layout(["x=skip/domain/class", "y=domain/class/skip"]))
    labels, layout = read_directories(sources, list(map(str, rules)))
    assert labels == {"east": CLASSES * 2, "west": CLASSES * 2}
    rules = layout.merge_rules(
        rules, parse_layout(["east=skip/domain/class", "west=skip/domain/skip"])
    )
    assert read_directories(sources, list(map(str, rules)))[0]["west"] == [""] * 4


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("label", "name each directory level"),
        ("class/class", "at most one"),
        ("domain/skip/class", "class at directory level 3, but prod has 2"),
        ("prd=skip", "did you mean 'prod'"),
        ("prod=class/domain", "without 'prod='"),
    ],
)
def test_layout_that_does_not_fit_is_rejected(layout, message):
    with pytest.raises(DabiasError, match=message):
        read_directories({"all": join_levels(["prod", "train"], CLASSES)}, layout)


@pytest.fixture
def dated_photos(store, tmp_path):
    write_photos(tmp_path / "train", 4)
    for index, date in enumerate(DATES):
        write_photos(tmp_path / "prod" / date, 2, first_seed=100 + 10 * index, flat=True)
    return {name: tmp_path / name for name in ("prod", "train")}


def test_api_reports_and_corrects_a_layout(dated_photos):
    manifest = api.add("mine", dated_photos, encoder="pixels")
    assert api.load("mine").classes == tuple(SHAPES)
    assert "Layout of prod: skip (2026-10-01, 2026-10-02)" in str(manifest)
    manifest = api.add(
        "mine", dated_photos, encoder="pixels", layout={"prod": "class"}, replace=True
    )
    assert manifest.domains["prod"].classes == dict.fromkeys(DATES, 6)


def test_cli_reports_and_corrects_a_layout(dated_photos, run_cli):
    command = "add mine train prod --encoder pixels --replace"
    assert "if they are classes, set the layout to 'prod=class'" in run_cli(command)[1]
    document = json.loads(run_cli(f"{command} --layout prod=class --json")[1])
    assert document["domains"]["prod"]["classes"] == dict.fromkeys(DATES, 6)
    assert document["layout"]["domains"][1]["levels"][0]["role"] == "class"


@pytest.mark.parametrize("option", [{"label": "kind"}, {"domain": "site"}, {"ignore": ["age"]}])
def test_column_options_are_rejected_for_photos(dated_photos, option):
    with pytest.raises(DabiasError, match=f"{min(option)}=.* these are photos"):
        api.add("mine", dated_photos, encoder="pixels", **option)


def test_duplicate_is_named_with_its_original(dated_photos):
    shutil.copy(
        dated_photos["prod"] / DATES[0] / "photo 100.png", dated_photos["train"] / "disc/z.png"
    )
    manifest = api.add("mine", dated_photos, encoder="pixels")
    assert "Duplicate train: disc/z.png repeats prod: 2026-10-01/photo 100.png" in str(manifest)


def test_more_fully_labeled_domain_is_the_default_source(store, tmp_path):
    write_photos(tmp_path / "prod", 4, first_seed=100)
    write_photos(tmp_path / "prod", 4, first_seed=200, flat=True)
    write_photos(tmp_path / "train", 4)
    api.add("mine", {name: tmp_path / name for name in ("prod", "train")}, encoder="pixels")
    assert (api.datasets()[0].sources, api.datasets()[0].target) == (("train",), "prod")
