"""Sweeps: their plans, model selection, resumption and exports."""

import io
import json
import re
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.sweeps import Sweep
from dabias_core.cli.commands import app
from dabias_core.datasets.splits import split_request
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import make_request
from dabias_core.experiments.sweeps.plan import make_sweep_plan
from dabias_core.experiments.sweeps.results import SweepResults
from dabias_core.plotting import sweep_tables
from dabias_core.plotting.markdown import escape_inline_syntax
from dabias_core.plotting.sweep_exports import (
    SWEEP_EXPORTERS,
    build_sweep_document,
    render_sweep_bibtex,
)
from tests.browser_helpers import serve_store
from tests.experiments.stored_runs import write_run
from tests.helpers import import_blobs, train_run

SPEC = {"dataset": "blobs", "tasks": "all-pairs", "methods": ["centroids"], "seeds": 2}
SINGLE_TASK = [{"source": "near", "target": "far"}]


@pytest.fixture
def blobs(store):
    return import_blobs()


def test_results_have_a_baseline_an_upper_bound_all_seeds_and_a_tested_gain(blobs):
    results = api.sweep(SPEC | {"tasks": SINGLE_TASK})
    source_only, method, upper_bound = results.rows
    assert [row.entry.role for row in results.rows] == ["floor", "method", "ceiling"]
    assert source_only.accuracy.mean + 0.1 < min(method.accuracy.mean, upper_bound.accuracy.mean)
    assert list(method.accuracy.by_seed) == [0, 1]
    assert results.get_gain(method).verdict == "win"
    assert results.leaders == ["Centroids"]
    assert api.sweep(SPEC | {"tasks": SINGLE_TASK}).rows[1].accuracy == method.accuracy
    single_run = api.run("blobs", "near", "far", "centroids", seed=1)
    assert single_run.id == method.search_results[results.plan.tasks[0]][1].run.id


def test_small_gain_without_seed_variance_is_a_tie(blobs):
    """Neither method depends on the seed, so a test over seeds alone would be certain."""
    results = api.sweep(SPEC | {"tasks": SINGLE_TASK, "methods": ["logistic", "svm"]})
    assert results.rows[0].accuracy.mean != results.rows[1].accuracy.mean
    assert sorted(results.leaders) == ["L-SVM", "Logistic"]
    assert results.comparisons["L-SVM", "Logistic"].verdict == "tie"
    assert "no single winner" in sweep_tables.describe_leaders(results)


def test_one_seed_names_no_winner(blobs):
    results = api.sweep(SPEC | {"tasks": SINGLE_TASK, "seeds": 1})
    assert results.leaders == []
    assert build_sweep_document(results)["comparisons"][0]["verdict"] == "undecided"
    assert "one seed shows no seed variance" in sweep_tables.describe_columns(results)


@pytest.mark.parametrize(("rule", "expected_trial"), [("source", 1), ("importance", 2)])
def test_selection_follows_the_validation_rule_and_ignores_target_accuracy(
    store, small_digits, rule, expected_trial
):
    """Each rule prefers a different trial, and neither is the best on the target."""
    scores = [  # source validation, importance-weighted validation, target
        (0.5, 0.5, 0.6),
        (0.9, 0.6, 0.4),
        (0.6, 0.9, 0.2),
        (0.1, 0.1, 0.8),
        (0.9, 0.9, 0.7),  # ties go to the earlier trial
    ]
    tasks = [{"source": 0, "target": 30}]
    sweep = Sweep(dataset="d", tasks=tasks, methods="sca", seeds=1, trials=5, selection=rule)
    plan = make_sweep_plan(small_digits, sweep)
    (requests,) = plan.trials["SCA", plan.tasks[0]]
    for request, (source, importance, target) in zip(requests, scores, strict=True):
        write_run(
            store, small_digits, request, lambda index, target=target: index < round(100 * target),
            validation={"source": source, "importance": importance},
        )  # fmt: skip
    document = build_sweep_document(SweepResults(store, plan))
    (row,) = (row for row in document["rows"] if row["label"] == "SCA")
    (run,) = (run for run in document["runs"] if run["label"] == "SCA")
    assert run["run_id"] == requests[expected_trial].id
    assert row["accuracy"]["mean"] == run["target_accuracy"] == scores[expected_trial][2]
    assert row["oracle"]["mean"] == run["oracle_accuracy"] == 0.8
    assert row["seconds"] == 5
    assert document["selection"].startswith(f"Selection: {rule}")


def test_permuting_target_labels_changes_no_validation_score(store, small_vectors):
    labels, is_target = small_vectors.labels.copy(), small_vectors.get_domain_mask(["30"])
    labels[is_target] = np.random.default_rng(0).permutation(labels[is_target])
    permuted = replace(small_vectors, fingerprint="permuted", labels=labels)
    tasks = [{"source": 0, "target": 30}]
    sweep = Sweep(dataset="d", tasks=tasks, methods="tca", seeds=1, trials=3)

    def train_trials(dataset):
        plan = make_sweep_plan(dataset, sweep)
        (requests,) = plan.trials["TCA", plan.tasks[0]]
        return [train_run(store, dataset, request).result for request in requests]

    for expected, actual in zip(train_trials(small_vectors), train_trials(permuted), strict=True):
        assert set(actual.validation) == {"source", "importance"}
        assert actual.validation == expected.validation
        assert actual.target_accuracy < expected.target_accuracy - 0.1


def test_validation_split_shares_no_original_with_the_training_split(small_digits):
    task = small_digits.make_task(["0", "15"], "30")
    split = split_request(
        small_digits, make_request(small_digits, task, "raw", settings={"validation": 0.2})
    )
    assert 100 <= len(split.validation_indices) == 600 - len(split.train_indices) <= 120
    assert not np.isin(
        small_digits.origins[split.validation_indices], small_digits.origins[split.train_indices]
    ).any()
    assert not small_digits.test[split.validation_indices].any()


def test_upper_bound_is_not_tested_on_its_training_samples(small_vectors):
    task = small_vectors.make_task(["0"], "30")
    split = split_request(
        small_vectors, make_request(small_vectors, task, "raw", settings={"target_labels": "only"})
    )
    assert set(small_vectors.get_domain_names(split.train_indices)) == {"30"}
    assert 150 <= len(split.train_indices) <= 155
    assert not np.isin(split.train_indices, split.test_indices).any()


@pytest.mark.parametrize("method", [name for name, info in METHODS.items() if not info.ceiling])
def test_trials_are_valid_and_the_source_only_baseline_gets_the_same_values(small_digits, method):
    tasks = [{"source": [0, 15], "target": 30}]
    plan = make_sweep_plan(
        small_digits, Sweep(dataset="d", tasks=tasks, methods=method, seeds=1, trials=6)
    )
    for entry in (entry for entry in plan.entries if entry.source_only_reference):
        trials, source_only_trials = (
            plan.trials[member.label, plan.tasks[0]][0]
            for member in (entry, entry.source_only_reference)
        )
        assert not source_only_trials[0].info.uses_target
        if "epochs" in source_only_trials[0].parameters:
            for trial, source_only_trial in zip(trials, source_only_trials, strict=True):
                assert source_only_trial.parameters.items() <= trial.parameters.items()
    assert plan.entries[-1].role == "ceiling"


def test_equivalent_trials_are_deduplicated(small_vectors, small_digits):
    tasks = [{"source": 0, "target": 30}]
    sweep = Sweep(dataset="d", tasks=tasks, methods="auto", seeds=1, trials=5)
    for dataset, expected_count in ((small_vectors, 1), (small_digits, 5)):
        plan = make_sweep_plan(dataset, sweep)
        counts = [len(plan.trials[label, plan.tasks[0]][0]) for label in ("Auto", "Unadapted")]
        assert counts == [expected_count] * 2


def test_a_setting_applies_only_where_it_has_an_effect(small_vectors):
    def make_dropout_plan(methods, settings):
        tasks = [{"source": 0, "target": 30}]
        return make_sweep_plan(
            small_vectors, Sweep(dataset="d", tasks=tasks, methods=methods, settings=settings)
        )

    plan = make_dropout_plan(["auto", "nn"], {"dropout": 0.2})
    plan.require_active_settings()
    assert {"Auto", "NN (dropout=0.2)"} <= {entry.label for entry in plan.entries}
    for methods, settings in [
        ("auto", {"dropout": 0.2}),
        (["auto", "nn"], {"auto": {"dropout": 0}}),
    ]:
        plan = make_dropout_plan(methods, settings)
        with pytest.raises(DabiasError, match="'dropout' has no effect on Auto"):
            plan.require_active_settings()


def test_interrupted_sweep_resumes_without_retraining(blobs, store):
    def interrupt(progress):
        if progress.stage.startswith("Run 5 "):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.sweep(SPEC, on_progress=interrupt)
    mtimes = {file: file.stat().st_mtime_ns for file in store.home.glob("runs/*/result.json")}
    partial_results = SweepResults(store, make_sweep_plan(blobs, store.list_sweeps()[0]))
    assert mtimes and partial_results.pending_requests
    assert partial_results.rows[0].accuracy.mean is None  # no mean over only some of the tasks
    assert not api.sweep(SPEC).pending_requests
    assert mtimes == {file: file.stat().st_mtime_ns for file in mtimes}


def test_failed_run_is_reported_and_does_not_stop_the_sweep(blobs):
    divergent_settings = {"dann-mmd": {"learning_rate": 10, "mmd_weight": 1e6, "weight_decay": 1}}
    spec = SPEC | {
        "tasks": SINGLE_TASK,
        "methods": ["dann-mmd", "centroids"],
        "settings": divergent_settings,
    }
    results = api.sweep(spec)
    assert len(results.rows[1].failures) == 2
    assert results.rows[1].accuracy.mean is None
    assert results.rows[3].accuracy.mean > 0.8
    _, error = results.rows[1].failures[0]
    assert "learning_rate" in error
    assert escape_inline_syntax(error) in SWEEP_EXPORTERS["table.md"](results)
    assert json.dumps(build_sweep_document(results), allow_nan=False)


def test_exports_escape_names_and_reproduce_the_table(store, tmp_path):
    names = ["=SUM(A1)", "a_b|50% & {c}", "<b>x"]
    import_blobs(names)
    results = api.sweep(SPEC | {"tasks": "leave-one-out"}, out=tmp_path / "out")
    exports = {file.name: file.read_text("utf-8") for file in (tmp_path / "out").iterdir()}
    table = pd.read_csv(io.StringIO(exports["table.csv"]))
    assert set(table.target) == {"'=SUM(A1)", *names[1:]}
    assert len(table) == 3 * 3 * 2
    assert r"a\_b\textbar{}50\% \& \{c\}" in exports["table.tex"]
    assert r"\cite{liang2020}" in exports["table.tex"]
    assert "@inproceedings{liang2020," in exports["references.bib"]
    assert r"a_b\|50% \& {c}" in exports["table.md"]
    assert "<b>" not in sweep_tables.render_table_html(sweep_tables.build_task_table(results))
    assert Sweep(**tomllib.loads(exports["sweep.toml"])) == results.sweep
    assert (
        SWEEP_EXPORTERS["table.md"](api.sweep(tmp_path / "out/sweep.toml")) == exports["table.md"]
    )


def test_every_citation_is_in_the_bibliography(small_digits, store):
    methods = [name for name, info in METHODS.items() if not info.ceiling]
    sweep = Sweep(dataset="d", tasks="leave-one-out", methods=methods, seeds=1)
    entries = render_sweep_bibtex(SweepResults(store, make_sweep_plan(small_digits, sweep))).split(
        "\n\n"
    )
    assert len(entries) > 30
    assert all(entry.startswith("@") for entry in entries)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seed": 3}, "did you mean 'seeds'"),
        ({"seeds": 0}, "'seeds' cannot be 0"),
        ({"tasks": "pairs"}, "all-pairs"),
        ({"tasks": [{"source": "near"}]}, "lacks 'target'"),
        ({"methods": ["mtae"]}, "two or more sources"),
        ({"selection": "oracle"}, "'source' or 'importance'"),
        ({"effort": ["quick", "standard"]}, "'effort' cannot be"),
        ({"settings": {"epoch": 1}}, "no parameter"),
        ({"settings": {"sca": {"beta": 1}}}, "no method in this sweep"),
        ({"settings": {"validation": 0.5}}, "remove validation=0.5"),
        ({"settings": {"target_labels": "only"}}, "remove target_labels='only'"),
        ({"seeds": 30, "trials": 100}, "may have 20,000"),
    ],
)
def test_invalid_spec_is_rejected_before_training(blobs, store, overrides, message):
    with pytest.raises(DabiasError, match=message):
        api.sweep(SPEC | overrides)
    assert not api.runs() and not store.list_sweeps()


@pytest.mark.slow
def test_documented_sweep_runs_from_the_command_line(store, tmp_path):
    manual = (ROOT / "docs/sweeps.md").read_text(encoding="utf-8")
    file = tmp_path / "sweep.toml"  # as Notepad would save it
    file.write_text(manual.split("```toml")[1].split("```")[0], "utf-8-sig", newline="\r\n")
    result = CliRunner().invoke(app, ["sweep", str(file), "--json"], catch_exceptions=False)
    document = json.loads(result.stdout)
    assert "importance-weighted" in document["selection"]
    methods = {row["label"]: row["method"] for row in document["rows"]}
    for row in (row for row in document["rows"] if row["role"] == "method"):
        assert methods[row["baseline"]] == METHODS[row["method"]].baseline
        assert not METHODS[methods[row["floor"]]].uses_target
    roles = ["floor", "baseline", "method", "floor", "method", "ceiling", "ceiling"]
    assert [row["role"] for row in document["rows"]] == roles
    assert not any(row["failed"] for row in document["rows"])
    assert min(row["accuracy"]["mean"] for row in document["rows"]) > 0.2  # chance is 0.1


def test_sweep_started_in_the_browser_completes_and_exports_csv(blobs, store, page):
    with serve_store(store) as url:
        page.goto(f"{url}/compare?dataset=blobs&scope=Sweeps")
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_text(re.compile("beats every other|no single winner"))).to_be_visible()
        expect(page.get_by_text("runs finished")).to_have_count(0)
        expect(page.locator(".plot .scatterlayer .trace")).to_have_count(7)
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV").click()
        table = pd.read_csv(download.value.path())
    assert len(table) == table.target_accuracy.count() == 7 * 3
