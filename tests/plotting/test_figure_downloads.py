"""A figure's CSV holds its data under named columns, and nothing that is only drawn."""

from types import SimpleNamespace

import numpy as np
import pytest

from dabias_core.plotting import style
from dabias_core.plotting.comparison import build_class_accuracy_figure, build_heatmap_figure
from dabias_core.plotting.predictions import build_agreement_figure
from dabias_core.plotting.spectra import build_spectra_figure
from dabias_core.plotting.tables import build_figure_table
from dabias_core.plotting.training import build_accuracy_curves_figure, build_progress_figure
from dabias_core.store.records import LossRecord, Progress
from tests.helpers import make_short_request, train_run


def test_spectra_have_rank_mean_low_high_and_a_color_per_run(small_digits):
    values = np.random.default_rng(0).random((2, 3, 10, 4))
    runs = [
        SimpleNamespace(id=name, request=make_short_request(small_digits, name))
        for name in ("kpca", "sca")
    ]
    jacobians = [
        (run, SimpleNamespace(singular_values=run_values))
        for run, run_values in zip(runs, values, strict=True)
    ]
    figure = build_spectra_figure(jacobians, 4, normalize=False, log_scale=True, by_domain=False)

    table = build_figure_table(figure)
    assert list(table) == ["run", "domain", "rank", "mean", "low", "high"]
    rows, samples = table[table.run == "SCA"], values[1].reshape(30, 4)
    assert rows["rank"].tolist() == [1, 2, 3, 4]
    expected = np.c_[samples.mean(0), np.percentile(samples, [10, 90], axis=0).T]
    np.testing.assert_allclose(rows[["mean", "low", "high"]], expected)
    assert len({trace.fillcolor for trace in figure.data if trace.fill}) == 2


def test_repeats_of_a_method_get_distinct_colors_and_the_first_keeps_its_own(small_digits):
    requests = [
        make_short_request(small_digits, name, seed=seed)
        for seed in range(8)
        for name in ("dbn", "dhn")
    ]
    colors = style.assign_run_colors(requests)
    assert len(set(colors)) == 16
    assert colors[1] == style.get_method_color("dhn")


def test_the_training_csv_has_no_legend_entries_line_breaks_or_scatter_points(small_digits):
    losses = [
        LossRecord(fraction=fraction, stage=stage, losses={"error": loss})
        for fraction, stage, loss in [(0.2, "first", 3.0), (0.7, "second", 1.0)]
    ]
    progress = Progress(losses=losses, cloud=[(0.5, 0.5)])
    table = build_figure_table(
        build_progress_figure(small_digits, small_digits.make_task(["0"], "30"), progress)
    )
    assert list(table) == ["series", "training fraction", "value"]
    assert table.values.tolist() == [["loss: error", 0.2, 3.0], ["loss: error", 0.7, 1.0]]


def test_accuracy_curves_hold_the_recorded_evaluations(store, small_digits):
    run = train_run(store, small_digits, make_short_request(small_digits, "nn", epochs=2))
    evaluations = run.history.checkpoints
    progress_figure = build_progress_figure(small_digits, run.request.task, run.history)
    for figure in (progress_figure, build_accuracy_curves_figure([run])):
        curves = build_figure_table(figure).groupby("series")["value"].agg(list)
        assert curves["source accuracy"] == [record.source_accuracy for record in evaluations]
        assert curves["target accuracy"] == [record.target_accuracy for record in evaluations]


def test_names_are_unescaped_in_downloads():
    figure = build_heatmap_figure(
        np.array([[1, 2]]), ["<=50K", ">50K"], ["R&D"], "count", "d", max_value=2
    )
    assert build_figure_table(figure).to_dict("list") == {
        "domain": ["R&D", "R&D"],
        "class": ["<=50K", ">50K"],
        "count": [1, 2],
    }


def test_a_class_without_test_samples_has_no_accuracy(small_digits):
    score = SimpleNamespace(
        confusion_matrix=np.array([[0.75, 0.25, 0], [1, 0, 0], [0, 0, 0]]),
        run=SimpleNamespace(request=make_short_request(small_digits, "sca")),
        dataset=SimpleNamespace(classes=("a", "b", "c")),
    )
    accuracies = build_figure_table(build_class_accuracy_figure([score])).accuracy.tolist()
    assert accuracies == pytest.approx([0.75, 0, float("nan")], nan_ok=True)


def test_agreement_is_the_fraction_of_equal_predictions():
    predictions = {"A": np.array([0, 1, 2, 2]), "B": np.array([0, 1, 2, 0])}
    assert build_figure_table(build_agreement_figure(predictions)).agreement.tolist() == [
        1,
        0.75,
        0.75,
        1,
    ]
