"""The verdict and the report are rendered from the record's numbers and names."""

import numpy as np
import pytest

from dabias_core import api
from dabias_core.audit.sentences import describe_audit
from dabias_core.store.audits import AuditRecord, ExampleIndices, ShiftStatistics


def make_statistics(auc):
    interval = (auc, auc - 0.05, auc + 0.05)
    return ShiftStatistics(
        samples=(100, 100), accuracy=interval, auc=interval, a_distance=0, mmd=0, mmd_p_value=1,
        domain_scatter=0,
    )  # fmt: skip


def make_record(auc, p_value=0.0001, target="prod"):
    return AuditRecord(
        sources=("a", "b"), target=target, is_table=True, domain_sizes=(100, 100),
        is_shifted=p_value < 0.05, p_value=p_value, statistics=make_statistics(auc),
        control=make_statistics(0.49), typical_examples=ExampleIndices(), findings=[],
        source_accuracy=None, target_accuracy=None, estimated_accuracy=None, classes=[],
        is_target_labeled=False, transfers=[],
    )  # fmt: skip


@pytest.mark.parametrize(
    ("auc", "p_value", "expected"),
    [
        (0.55, 0.2, "No difference was found between prod and a + b (p = 0.2)."),
        (0.59, 0.01, "prod differs slightly from a + b (p = 0.01)."),
        (0.6, 0, "prod differs moderately from a + b (p < 0.001)."),
        (0.75, 0, "prod differs clearly from a + b (p < 0.001)."),
        (0.9, 0, "prod differs strongly from a + b (p < 0.001)."),
    ],
)
def test_verdict_gives_the_effect_size_and_the_control(auc, p_value, expected):
    interval = f"95% interval {auc - 0.05:.2f} to {auc + 0.05:.2f}"
    assert describe_audit(make_record(auc, p_value)).verdict == (
        f"{expected} Domain classifier AUC {auc:.2f}, {interval} (no-shift control: 0.49)."
    )


def test_auc_below_chance_has_no_effect_size_and_keeps_domain_names_intact():
    verdict = describe_audit(make_record(0.2, target="x differs slightly from y")).verdict
    assert verdict.startswith("x differs slightly from y differs from a + b (p < 0.001).")
    assert "not an effect size" in verdict


def test_report_escapes_names_and_has_every_section(store, tmp_path):
    rng, labels = np.random.default_rng(0), np.array(["<i>0", "{1}"])[np.arange(60) % 2]
    source, target = rng.normal(size=(2, 60, 2)) + np.array([0, 3])[:, None, None]
    api.add("mine", {"<b>{x}": (source, labels), "{{ 6 * 7 }}": (target, labels)})
    api.audit("mine", "<b>{x}", "{{ 6 * 7 }}", html=tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "{{ 6 * 7 }} differs strongly from &lt;b&gt;{x}" in report
    assert "<b>{x}" not in report
    assert "<i>" not in report
    for heading in ("1. Column", "Shift by class", "Cross-domain accuracy"):
        assert f"<h2>{heading}" in report
