"""The thesis's results tables: the run behind each cell, and its published accuracy."""

import csv
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Any

from dabias_core.catalog.datasets import DATASETS, NOISE_DOMAINS, OFFICE_DOMAINS
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.tuning import describe_tuning
from dabias_core.errors import check_known_name

THESIS_CITATION = (
    "Muhammad Ghifary, Domain Adaptation and Domain Generalization with Representation Learning, "
    "PhD thesis, Victoria University of Wellington, 2016"
)


@dataclass(frozen=True)
class TableMethod:
    """A method's name and the settings that a table runs it with."""

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TableTask:
    """A task, and the settings that a table runs every method with on it."""

    dataset: str
    sources: tuple[str, ...]
    target: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    in_domain: bool = False  # the cell holds source test accuracy, not target accuracy


@dataclass(frozen=True)
class ThesisTable:
    """One results table of the thesis. `name` is its number."""

    name: str
    title: str
    description: str
    methods: Mapping[str, TableMethod]  # by their headings, as in published.csv
    tasks: Mapping[str, TableTask]

    @property
    def datasets(self) -> list[str]:
        """The names of the datasets that the tasks use."""
        return list(dict.fromkeys(task.dataset for task in self.tasks.values()))

    @property
    def protocol(self) -> str:
        """The description, followed by the disclosure of how defaults were tuned."""
        return f"{self.description} {describe_tuning(self.datasets)}"

    @property
    def published(self) -> dict[tuple[str, str], float]:
        """The published accuracies as fractions, by (method, task). Illegible cells are absent."""
        return {
            (row["method"], row["task"]): round(float(row["accuracy"]) / 100, 4)
            for row in _read_published_rows()
            if row["table"] == self.name
        }


@cache
def _read_published_rows() -> list[dict[str, str]]:
    text = Path(__file__).with_name("published.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))


def _make_default_methods(names: str) -> dict[str, TableMethod]:
    return {METHODS[name].short: TableMethod(name) for name in names.split()}


def _make_pair_tasks(
    dataset: str, pairs: Iterable[tuple[str, ...]], prefix_length: int = 9
) -> dict[str, TableTask]:
    return {
        f"{source[:prefix_length]} → {target[:prefix_length]}".upper(): TableTask(
            dataset, (source,), target
        )
        for source, target in pairs
    }


def _make_bidirectional_tasks(dataset: str, first: str, second: str) -> dict[str, TableTask]:
    return _make_pair_tasks(dataset, [(first, second), (second, first)])


def _make_leave_one_out_tasks(
    dataset: str, heading: str, names: Iterable[str] = ()
) -> dict[str, TableTask]:
    domains = DATASETS[dataset].domains
    return {
        heading.format(name): TableTask(
            dataset, tuple(domain for domain in domains if domain != target), target
        )
        for target, name in zip(domains, names or domains, strict=True)
    }


def _make_noise_tasks(**settings: int) -> dict[str, TableTask]:
    return {
        name: TableTask("noisy-mnist", ("clean",), name, settings)
        for name in list(NOISE_DOMAINS)[1:]
    }


def _make_office_tasks(dataset: str) -> dict[str, TableTask]:
    pairs = [("amazon", "webcam"), ("amazon", "dslr"), ("webcam", "dslr")]
    return _make_pair_tasks(
        dataset,
        (ordered_pair for pair in pairs for ordered_pair in (pair, pair[::-1])),
        prefix_length=1,
    )


_PRETRAINED_METHODS = _make_default_methods("dbn sdbn sae dhn sdhn")
_SHALLOW_METHODS = {
    "L-SVM": TableMethod("svm"),
    "PCA + L-SVM": TableMethod("pca", {"classifier": "svm"}),
    "GFK": TableMethod("gfk"),
    "TSC": TableMethod("tsc", {"classifier": "logistic"}),
}
_PIXEL_METHODS = _SHALLOW_METHODS | {
    "NN": TableMethod("nn"),
    "DAE + NN": TableMethod("dae-nn"),
    "DaNN": TableMethod("dann-mmd"),
    "DAE + DaNN": TableMethod("dae-dann"),
}
_CONVNET_METHODS = (
    _make_default_methods("convnet sda")
    | {"SA": TableMethod("convnet-sa")}
    | _make_default_methods("scae scae-t reversegrad drcn ceiling")
)
_DIGIT_TASKS = _make_bidirectional_tasks("mnist-usps", "mnist", "usps") | _make_bidirectional_tasks(
    "svhn-mnist", "svhn", "mnist"
)
_OBJECT_TASKS = _make_bidirectional_tasks("cifar-stl", "stl", "cifar")
_SMALL_TRAINING_SET = {"source_images": 100}  # per class
_CLEAN_MNIST_PROTOCOL = "Fine-tuned on clean digits, and scored on the 10,000 test digits"
_TRANSDUCTIVE_PROTOCOL = "Every source image is labeled, and every target image is scored."
_SELECTION_PROTOCOL = (
    "Dimensions, and SCA's beta, are chosen by 5-fold validation on the source labels."
)
_HELD_OUT_PROTOCOL = (
    "Trained on the training sets, all with the same augmentation, and scored on the target's test "
    "set. Ceiling is the target-supervised upper bound."
)

_TABLES = [
    ThesisTable(
        "3.1",
        "Clean MNIST",
        f"{_CLEAN_MNIST_PROTOCOL}.",
        _PRETRAINED_METHODS,
        {
            heading: TableTask("noisy-mnist", ("clean",), "border", settings, in_domain=True)
            for heading, settings in [("60,000 images", {}), ("1,000 images", _SMALL_TRAINING_SET)]
        },
    ),
    ThesisTable(
        "3.2",
        "Noisy MNIST, from 60,000 images",
        f"{_CLEAN_MNIST_PROTOCOL} under noise.",
        _PRETRAINED_METHODS,
        _make_noise_tasks(),
    ),
    ThesisTable(
        "3.3",
        "Noisy MNIST, from 1,000 images",
        f"{_CLEAN_MNIST_PROTOCOL} under noise.",
        _PRETRAINED_METHODS,
        _make_noise_tasks(**_SMALL_TRAINING_SET),
    ),
    ThesisTable(
        "3.4",
        "MNIST and USPS, by depth",
        "A linear SVM on the last pretrained layer, scored on test sets. ST is semi-supervised: it "
        "adds all the target's training labels, as the thesis describes.",
        {
            f"{METHODS[name].short}, depth {depth}": TableMethod(name, {"depth": depth})
            for name in ("dbn", "sdbn", "dhn", "sdhn")
            for depth in (1, 2, 3)
        },
        {
            "M → M": TableTask("mnist-usps", ("mnist",), "usps", in_domain=True),
            "U → U": TableTask("mnist-usps", ("usps",), "mnist", in_domain=True),
            "M → U": TableTask("mnist-usps", ("mnist",), "usps"),
            "M → U (ST)": TableTask("mnist-usps", ("mnist",), "usps", {"target_labels": "all"}),
            "U → M": TableTask("mnist-usps", ("usps",), "mnist"),
            "U → M (ST)": TableTask("mnist-usps", ("usps",), "mnist", {"target_labels": "all"}),
        },
    ),
    ThesisTable(
        "4.2",
        "Office, SURF features",
        f"A is amazon, W webcam and D dslr. {_TRANSDUCTIVE_PROTOCOL}",
        _SHALLOW_METHODS | _make_default_methods("nn dann-mmd"),
        _make_office_tasks("office-caltech-surf"),
    ),
    ThesisTable(
        "4.3",
        "Office, raw pixels",
        "A is amazon, W webcam and D dslr. Semi-supervised methods get the labels of three "
        "target images of each class (the first three at seed 0), and are scored on the rest.",
        _PIXEL_METHODS
        | {
            f"{heading}, semi-supervised": TableMethod(
                method.name, {**method.settings, "target_labels": 3}
            )
            for heading, method in _PIXEL_METHODS.items()
        },
        _make_office_tasks("office-caltech"),
    ),
    ThesisTable(
        "5.1",
        "Rotated and scaled MNIST",
        "Each view is left out in turn, and a linear SVM is fitted on the features of the others. "
        "All views show the same 1,000 digits.",
        _make_default_methods("raw ae dae cae udica mtae d-mtae"),
        _make_leave_one_out_tasks("mnist-r", "{}°") | _make_leave_one_out_tasks("mnist-s", "× {}"),  # noqa: RUF001
    ),
    ThesisTable(
        "5.2",
        "ETH-80",
        "Each view is left out in turn, and a linear SVM is fitted on the features of the others. "
        "The thesis's yaws +90 to -90 are taken to be the files' 0 to 180.",
        _make_default_methods("ae dae cae mtae d-mtae"),
        _make_leave_one_out_tasks("eth80-p", "pitch {}°")
        | _make_leave_one_out_tasks("eth80-y", "yaw {}°", ["+90", "+45", "0", "-45", "-90"]),
    ),
    ThesisTable(
        "6.1",
        "MNIST, USPS, MSRC and VOC",
        f"Nearest neighbor. {_TRANSDUCTIVE_PROTOCOL} {_SELECTION_PROTOCOL}",
        _make_default_methods("raw kpca tca sstca gfk tsc sa tjm usca sca"),
        _make_bidirectional_tasks("mnist-usps-16", "usps", "mnist")
        | _make_bidirectional_tasks("msrc-voc", "msrc", "voc"),
    ),
    ThesisTable(
        "6.2",
        "Office-Caltech, SURF features",
        f"A is amazon, C caltech, D dslr and W webcam. Nearest neighbor. "
        f"{_TRANSDUCTIVE_PROTOCOL} {_SELECTION_PROTOCOL}",
        _make_default_methods("raw kpca gfk tca sstca sa tjm usca sca"),
        _make_pair_tasks("office-caltech-surf", permutations(OFFICE_DOMAINS, 2), prefix_length=1),
    ),
    ThesisTable(
        "7.2",
        "Digits, with convolutional networks",
        _HELD_OUT_PROTOCOL,
        _CONVNET_METHODS,
        _DIGIT_TASKS,
    ),
    ThesisTable(
        "7.3",
        "CIFAR and STL, with convolutional networks",
        _HELD_OUT_PROTOCOL,
        _CONVNET_METHODS,
        _OBJECT_TASKS,
    ),
    ThesisTable(
        "7.5",
        "Which images DRCN reconstructs",
        "As in Tables 7.2 and 7.3, reconstructing the source (s), both domains (st) or the target.",
        _make_default_methods("drcn-s drcn-st drcn"),
        _DIGIT_TASKS | _OBJECT_TASKS,
    ),
]
THESIS_TABLES = {table.name: table for table in _TABLES}


def get_thesis_table(name: str) -> ThesisTable:
    """Return the table with the number `name`, such as "6.2", or raise `DabiasError`."""
    check_known_name("table", name, THESIS_TABLES, guess=False)  # a similar number is no help
    return THESIS_TABLES[name]
