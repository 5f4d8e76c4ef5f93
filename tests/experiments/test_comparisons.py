"""Compare, sweeps and reproduced tables use the same baseline and the same paired test."""

from dataclasses import replace

import numpy as np
import pytest

from dabias_core import api
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.sweeps import Sweep
from dabias_core.catalog.thesis_tables import THESIS_TABLES
from dabias_core.experiments.reproduction import load_table_cells
from dabias_core.experiments.requests import make_baseline_request, make_request
from dabias_core.experiments.scores import RunScore
from dabias_core.experiments.sweeps.plan import make_sweep_plan
from dabias_core.experiments.sweeps.results import SweepResults
from dabias_core.plotting import sweep_tables
from dabias_core.plotting.reproduction import (
    describe_table_comparisons,
    render_reproduction_markdown,
)
from dabias_core.plotting.sweep_exports import SWEEP_EXPORTERS, build_sweep_document
from dabias_core.plotting.tables import build_figure_table
from dabias_core.plotting.verdicts import describe_baseline_comparison, format_points
from dabias_core.store.records import PartialImport
from tests.experiments.stored_runs import write_run
from tests.helpers import write_msrc_voc

TASKS = [{"source": ["0", "15"], "target": "30"}]


def write_sweep(store, dataset, result_fields=None, **spec):
    """Store every run of a sweep with 80% accuracy, and return its table."""
    plan = make_sweep_plan(dataset, Sweep(**{"dataset": dataset.name, "tasks": TASKS} | spec))
    for request in plan.requests:
        write_run(store, dataset, request, lambda index: index % 5 > 0, **result_fields or {})
    return SweepResults(store, plan)


@pytest.fixture
def msrc_voc(store, monkeypatch, tmp_path):
    monkeypatch.setenv("DABIAS_DATA", str(tmp_path))
    write_msrc_voc(tmp_path / "msrc-voc" / "MSRC_vs_VOC.mat")
    return api.load("msrc-voc")


@pytest.mark.parametrize(
    ("error_counts", "seed_count", "verdict", "compare_text", "table_text"),
    [
        ((20, 21), 1, "tie", "SCA ties with KPCA", "SCA ties with KPCA: +1.7"),
        ((20, 21), 3, "tie", "SCA ties with KPCA", "SCA ties with KPCA: +1.7"),
        ((0, 0), 2, "tie", "SCA ties with KPCA", "SCA ties with KPCA: +0.0"),
        ((5, 20), 2, "win", "SCA beats KPCA by 25.0 points", "SCA beats KPCA: +25.0"),
        ((60, 0), 2, "loss", "SCA loses to KPCA by 100.0 points", "SCA loses to KPCA: -100.0"),
        ((5, 20), 1, "undecided", "SCA beats KPCA by 25.0 points", "SCA against KPCA is undecided"),
    ],
)
def test_the_same_runs_get_the_same_gain_and_verdict_everywhere(
    store, msrc_voc, error_counts, seed_count, verdict, compare_text, table_text
):
    spec = {"tasks": [{"source": "voc", "target": "msrc"}], "methods": "sca", "seeds": seed_count}
    plan = make_sweep_plan(msrc_voc, Sweep(dataset="msrc-voc", **spec))
    errors = dict(zip(("sca", "kpca"), error_counts, strict=True))
    for request in plan.requests:
        count = errors.get(request.method, 50)
        write_run(store, msrc_voc, request, lambda index, count=count: index >= count)
    results = SweepResults(store, plan)
    row = next(row for row in results.rows if row.label == "SCA")
    score = RunScore(row.search_results[plan.tasks[0]][0].run, msrc_voc, store)
    (sentence,) = describe_table_comparisons(
        load_table_cells(store, THESIS_TABLES["6.1"], {"msrc-voc": msrc_voc}, "quick", 3)
    )

    assert describe_baseline_comparison(score) == compare_text
    assert sentence.startswith(table_text)
    assert results.get_gain(row).method_verdict == verdict
    assert results.get_gain(row).gain == pytest.approx(score.gain)
    value, low, high = (f"{100 * points:+.1f}" for points in score.gain)
    assert f"(95% interval {low} to {high})" in sentence
    assert f"{value} ({low}, {high}) {verdict}" in SWEEP_EXPORTERS["table.md"](results)
    summary = sweep_tables.build_summary_table(results)
    assert list(summary.verdicts.values()) == ([] if verdict == "undecided" else [verdict])
    assert ('class="above"' in sweep_tables.render_table_html(summary)) == (verdict == "win")


def test_a_sweeps_baseline_is_the_baseline_of_compare(small_digits):
    methods = [name for name, info in METHODS.items() if info.baseline]
    settings = {"source_images": 10}
    plan = make_sweep_plan(
        small_digits, Sweep(dataset="d", tasks=TASKS, methods=methods, settings=settings)
    )
    assert len({entry.label for entry in plan.entries}) == len(plan.entries)
    for entry in (entry for entry in plan.entries if entry.method in methods):
        (request,), (baseline,) = (
            plan.trials[member.label, plan.tasks[0]][2] for member in (entry, entry.baseline)
        )
        assert baseline == make_baseline_request(small_digits, request)


def test_a_deterministic_method_has_an_interval_and_equal_methods_tie(store, small_digits):
    results = write_sweep(store, small_digits, methods="sca")
    summary = sweep_tables.build_summary_table(results)
    assert [row[0] for row in summary.rows] == [
        "Raw (source-only)", "KPCA", "SCA", "Raw (target-trained)",
    ]  # fmt: skip
    assert summary.rows[2][1:5] == ["80.0 (71.1, 86.7)", "KPCA", "+0.0 (-1.9, +1.9) tie", "1.000"]
    assert build_sweep_document(results)["rows"][2]["accuracy"]["margin"] == pytest.approx(
        0.089, abs=1e-3
    )
    assert "no single winner" in sweep_tables.describe_leaders(results)
    point = (
        build_figure_table(sweep_tables.plot_accuracy_against_time(results))
        .set_index("method")
        .loc["SCA"]
    )
    assert [point.accuracy, point.low, point.high] == pytest.approx([80, 71.1, 86.7], abs=0.05)


def test_seeds_with_different_test_rows_are_still_paired(store, small_vectors):
    results = write_sweep(store, small_vectors, methods="sca", settings={"target_labels": 3})
    first, second, _ = (scores[0] for scores in results.rows[2].accuracy.scores.values())
    assert not np.array_equal(first.test_indices, second.test_indices)
    assert results.get_gain(results.rows[2]).seed_count == 3
    assert "source-only" not in sweep_tables.format_row_name(results.rows[0])


def test_verdicts_without_a_comparison_name_the_cause(store, small_digits):
    def make_score(dataset, method):
        request = make_request(dataset, dataset.make_task("0", "30"), method)
        return RunScore(
            write_run(store, dataset, request, lambda index: index >= 0), dataset, store
        )

    assert describe_baseline_comparison(make_score(small_digits, "raw")) == "Raw has no baseline"
    assert (
        describe_baseline_comparison(make_score(small_digits, "sca"))
        == "the baseline of SCA has not been trained yet"
    )
    labels = np.where(small_digits.get_domain_mask(["30"]), -1, small_digits.labels)
    unlabeled = replace(small_digits, fingerprint="unlabeled", labels=labels)
    make_score(unlabeled, "kpca")
    score = make_score(unlabeled, "sca")
    assert score.gain is None
    assert describe_baseline_comparison(score).startswith("the gain of SCA is unknown")


def test_small_gain_is_not_rounded_to_zero():
    assert [format_points(gain, "+") for gain in (0.0003, -1e-17, 0.031)] == [
        "+0.03",
        "+0.0",
        "+3.1",
    ]


@pytest.mark.parametrize("export", ["table.md", "table.tex"])
def test_a_caption_names_tasks_settings_tuning_and_a_partial_import(store, small_digits, export):
    result_fields = {"partial_import": PartialImport(imported=1024, total=9000)}
    results = write_sweep(
        store, small_digits, result_fields, methods="sca", settings={"components": 7}
    )
    text = SWEEP_EXPORTERS[export](results).replace(r"$\to$", "→")
    assert "on rotated-digits, for 0 + 15 → 30, over 3 seeds" in text
    assert "its defaults, except components=7" in text
    assert "tuned with target accuracy in view, on rotated-digits" in text
    assert "a random 1,024 of 9,000 photos" in text
    assert "lacks 0" not in text


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ("all-pairs", "the 6 ordered pairs of 0, 15 and 30"),
        ("leave-one-out", "each of 0, 15 and 30 as the target of the others"),
    ],
)
def test_the_scope_of_an_unfinished_sweep_on_imported_data(store, small_digits, tasks, expected):
    plan = make_sweep_plan(small_digits, Sweep(dataset="mine", tasks=tasks, methods="raw", seeds=1))
    results = SweepResults(store, plan)
    scope = sweep_tables.describe_scope(results)
    assert f"on mine, for {expected}" in scope
    assert f"lacks {len(plan.requests)} of its {len(plan.requests)} runs" in scope
    assert "these results may be optimistic" not in scope
    assert sweep_tables.describe_selection_rule(results).endswith("runs with its defaults.")


def test_a_reproduced_table_discloses_the_tuning(store):
    table = THESIS_TABLES["6.2"]
    text = render_reproduction_markdown(
        table, load_table_cells(store, table, {}, "quick", 1), "quick"
    )
    assert "tuned with target accuracy in view, on office-caltech-surf" in text
