"""Each injected shift is detected, ranked first and reported once, in its own unit."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image, ImageFilter

from dabias_core import api
from dabias_core.audit.sentences import describe_accuracy_drop
from tests.helpers import darken_image, write_photos


def keep_image(image):
    return image


def blur_image(image):
    return image.filter(ImageFilter.GaussianBlur(1.5))


def add_color_cast(image):
    return Image.fromarray((np.array(image) * [1, 0.7, 0.55]).astype(np.uint8))


def write_domains(directory, transform=keep_image, count=30, target_count=None, is_labeled=True):
    """Write `count` photos per class to train/, and others, with `transform` applied, to prod/."""
    source = write_photos(directory / "train", count)
    target = write_photos(
        directory / "prod", target_count or count, 1000, not is_labeled, transform
    )
    return source, target


def audit_domains(source, target, report_path=None):
    api.add("mine", {"train": source, "prod": target}, encoder="pixels")
    return api.audit("mine", "train", "prod", html=report_path)


with_and_without_labels = pytest.mark.parametrize(
    "is_labeled", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["unlabeled", "labeled"]
)


@with_and_without_labels
def test_no_shift_gives_no_finding(store, tmp_path, is_labeled):
    audit = audit_domains(*write_domains(tmp_path, count=40, is_labeled=is_labeled))
    assert not audit.shifted
    assert audit.verdict.startswith("No difference was found between prod and train")
    assert not audit.findings
    assert (audit.target_accuracy is not None) == is_labeled


@with_and_without_labels
@pytest.mark.parametrize(
    ("transform", "expected_title"),
    [
        (darken_image, "prod is darker"),
        (blur_image, "prod is blurrier"),
        (lambda image: image.resize((64, 64)), "prod is (taller|larger)"),
    ],
    ids=["darkened", "blurred", "stretched"],
)
def test_image_shift_is_ranked_first(store, tmp_path, transform, expected_title, is_labeled):
    audit = audit_domains(*write_domains(tmp_path, transform, count=40, is_labeled=is_labeled))
    assert re.fullmatch(expected_title, audit.findings[0].title)
    assert audit.control.auc[1] < 0.6


@with_and_without_labels
def test_label_shift_is_the_only_finding(store, tmp_path, is_labeled):
    domains = write_domains(tmp_path, count=40, target_count=(90, 15, 15), is_labeled=is_labeled)
    audit = audit_domains(*domains)
    (finding,) = audit.findings
    assert finding.kind == "class mix"
    assert finding.title == ("Label shift" if is_labeled else "Possible label shift")
    assert finding.details.priors == audit.classes[0].shares
    assert finding.details.priors == pytest.approx((1 / 3, 0.75), abs=0.05)


@with_and_without_labels
def test_duplicates_are_ranked_first(store, tmp_path, is_labeled):
    source, target = write_domains(tmp_path, count=40, is_labeled=is_labeled)
    for path in sorted(source.rglob("*.png"))[::3]:
        shutil.copy(path, target / path.parent.name if is_labeled else target)
    finding = audit_domains(source, target).findings[0]
    assert finding.title == "prod duplicates 40 of train's samples"
    assert "and 37 more" in finding.text


def test_duplicate_pairs_name_both_files(store, tmp_path):
    source, target = write_domains(tmp_path, count=8, is_labeled=False)
    shutil.copy(source / "disc" / "photo 3.png", target / "copy.png")
    (finding,) = audit_domains(source, target).findings
    assert finding.duplicate_pairs == [("prod/copy.png", "train/disc/photo 3.png")]
    assert "prod/copy.png duplicates train/disc/photo 3.png." in finding.text


@pytest.mark.parametrize(
    ("transform", "expected_titles"),
    [
        (darken_image, ["prod is darker"]),
        (lambda image: image.point(lambda value: value + 70), ["prod is brighter"]),
        (add_color_cast, ["prod is redder"]),
        (lambda image: image.convert("L"), ["prod is less saturated"]),
        (lambda image: blur_image(darken_image(image)), ["prod is blurrier", "prod is darker"]),
    ],
    ids=["darkened", "brightened", "color cast", "grayscale", "two causes"],
)
def test_each_cause_gives_one_finding(store, tmp_path, transform, expected_titles):
    findings = audit_domains(*write_domains(tmp_path, transform)).findings
    assert sorted(finding.title for finding in findings) == expected_titles


def test_constant_image_statistic_is_reported_in_its_own_unit(store, tmp_path):
    domains = write_domains(tmp_path, lambda image: image.resize((20, 20)))
    (finding,) = audit_domains(*domains, tmp_path / "report.html").findings
    assert finding.title == "prod is smaller"
    assert finding.details.primary.medians == pytest.approx(((64 * 48) ** 0.5, 20))
    assert "median size is 20 px, against 55 px in train" in finding.text
    assert "median aspect is 1.000, against 1.333" in finding.text
    assert finding.histogram_labels == ("20 px", "55 px")
    assert "standard deviations" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_constant_column_is_not_reported_in_standard_deviations(store):
    source, target = np.random.default_rng(0).normal(size=(2, 200, 3))
    source[:, 1], target[:, 1] = 5, np.repeat([5, 8], [50, 150])
    finding = audit_domains(source, target).findings[0]
    assert finding.text == "It is constant in train, and has another value in 75% of prod."


def test_shifted_column_and_outlier_rows_are_identified(store):
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    source, target = rng.normal(size=(2, 600, 5)) + 3 * labels[:, None] * [1, 0, 0, 0, 0]
    target[:, 3] -= 1
    target[:90, 1] += 12
    findings = audit_domains((source, labels), target).findings
    assert findings[0].title == "Column '3' is lower in prod"
    (outliers,) = (finding for finding in findings if finding.kind == "outliers")
    assert len(outliers.examples[0].rows) == 12
    assert set(outliers.examples[0].rows) <= set(range(600, 690))


def test_outliers_are_detected_under_a_shift_of_the_whole_target(store):
    source, target = np.random.default_rng(0).normal(size=(2, 300, 4))
    target[:, 0] += 4
    target[:30, 1] += np.tile([-25, 25], 15)
    titles = [finding.title for finding in audit_domains(source, target).findings]
    assert titles == ["Column '0' is higher in prod", "Outliers: 10% of prod"]


def test_changed_correlation_is_a_multivariate_shift(store):
    source = np.random.default_rng(0).normal(size=(400, 3))
    target = np.sort(source, axis=0)  # the same marginals, with rank correlation 1
    finding, *others = audit_domains(source, target).findings
    assert "property" not in {other.kind for other in others}
    assert (finding.kind, finding.title) == ("appearance", "Multivariate shift")


def test_column_that_stops_predicting_the_class_is_a_shortcut(store):
    rng, labels = np.random.default_rng(0), np.arange(400) % 2
    source, target = rng.normal(size=(2, 400, 3)) + 3 * labels[:, None] * [1, 1, 0]
    target[:, 1] = rng.permutation(target[:, 1])
    findings = audit_domains((source, labels), (target, labels)).findings
    (shortcut,) = (finding for finding in findings if finding.kind == "shortcut")
    assert shortcut.title == "Column '1' is a shortcut"
    assert shortcut.details.balanced_accuracies == pytest.approx((0.93, 0.5), abs=0.06)


@pytest.mark.slow
def test_color_is_a_shortcut_in_colored_digits(store):
    audit = api.audit("colored-digits", "tied-95", "untied")
    assert audit.findings[0].title == "Color is a shortcut"
    accuracies = {(cell.trained, cell.tested): cell.accuracy for cell in audit.matrix}
    assert accuracies["tied-95", "tied-95"] > 0.9 > 0.6 > accuracies["tied-95", "untied"]
    similar_audit = api.audit("colored-digits", "tied-95", "tied-85")
    assert "shortcut" not in {finding.kind for finding in similar_audit.findings}


def test_two_unlabeled_domains_can_be_audited(store, tmp_path):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(50, 2)), 3 + rng.normal(size=(8, 2))
    audit = audit_domains(source, target, tmp_path / "report.html")
    assert audit.shifted
    assert audit.source_accuracy is audit.estimated_accuracy is None


def test_accuracy_on_an_unlabeled_target_is_reported_as_unknown(store, tmp_path):
    domains = write_domains(tmp_path, darken_image, is_labeled=False)
    audit = audit_domains(*domains, tmp_path / "report.html")
    sentence = describe_accuracy_drop(audit, "prod")
    assert audit.estimated_accuracy is not None
    assert "Its accuracy on prod is unknown" in sentence
    assert re.findall(r"\d+%", sentence) == [f"{audit.source_accuracy:.0%}"]
    assert sentence in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_source_with_one_class_is_not_reported_as_unlabeled(store):
    source, target = np.random.default_rng(0).normal(size=(2, 40, 2))
    audit = audit_domains((source, np.zeros(40, int)), (target, np.arange(40) % 2))
    assert "two or more labeled classes" in describe_accuracy_drop(audit, "prod")
