"""The sections of the Compare page that compare the task's runs."""

from functools import partial

import numpy as np
import streamlit as st

from dabias_core.catalog.methods import METHODS
from dabias_core.datasets.dataset import Dataset
from dabias_core.experiments.requests import make_baseline_request
from dabias_core.experiments.scores import RunScore
from dabias_core.formatting import pluralize
from dabias_core.plotting import gallery as html
from dabias_core.plotting.comparison import (
    build_accuracy_figure,
    build_class_accuracy_figure,
    build_confusion_figure,
    build_source_accuracy_figure,
)
from dabias_core.plotting.predictions import (
    Predictions,
    build_agreement_figure,
    build_class_distribution_figure,
    get_target_predictions,
)
from dabias_core.plotting.sentences import comparison as sentences
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.plotting.training import build_accuracy_curves_figure
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import (
    describe_source_split,
    draw_caption,
    escape_markdown,
    make_csv_download,
)
from dabias_core.ui.components import draw_chart, draw_gallery
from dabias_core.ui.progress import draw_job_progress
from dabias_core.ui.results import draw_training_prompt, select_runs
from dabias_core.ui.session import NothingToShow, Session
from dabias_core.ui.url_widgets import Tab

MAX_COMPARED_RUNS = 60
MAX_CHANGED_SAMPLES = 20
NO_RUN = "Select a run"


def evaluate_finished_runs(session: Session) -> list[RunScore]:
    """Return the scores of the latest finished runs, each method directly after its baseline.

    If there is none, draw the Train button or the active runs' progress, and raise `NothingToShow`.
    """
    if not session.runs:
        raise draw_training_prompt(session)
    runs = [run for run in session.runs.values() if run.is_finished]
    if not runs:
        draw_job_progress(session.store, [run.id for run in session.runs.values()])
        raise NothingToShow
    if len(runs) > MAX_COMPARED_RUNS:
        st.caption(
            f"The latest {MAX_COMPARED_RUNS} of {len(runs):,} runs. A sweep summarizes more."
        )
    method_order = [name for info in METHODS.values() for name in info.names_with_baseline]
    runs = sorted(runs[-MAX_COMPARED_RUNS:], key=lambda run: method_order.index(run.request.method))
    return [session.evaluate_run(run) for run in runs]


def _draw_target_accuracy(dataset: Dataset, scores: list[RunScore]) -> None:
    figure = build_accuracy_figure(scores)
    draw_chart(figure, "accuracy", "Accuracy of every run, and its gain over its baseline")
    draw_caption(
        "Dots are target accuracy (hollow for baselines), and ticks source accuracy. Error bars "
        f"are 95% confidence intervals over the target's test {get_sample_noun(dataset)}s, for one "
        "seed; a gain whose interval includes zero is a tie." + describe_source_split(dataset),
        sentences.describe_gains(scores),
        make_csv_download("accuracy", figure),
    )


def _draw_source_accuracy(session: Session, scores: list[RunScore]) -> None:
    noun = get_sample_noun(session.dataset)
    st.info(escape_markdown(sentences.describe_unknown_accuracy(session.task.target, noun)))
    figure = build_source_accuracy_figure([score.run for score in scores])
    draw_chart(figure, "accuracy", "Source accuracy of every run")
    draw_caption(
        "Accuracy on the source. A model can do well there and fail on the target."
        + describe_source_split(session.dataset),
        download=make_csv_download("accuracy", figure),
    )


def _draw_missing_baselines_button(session: Session, scores: list[RunScore]) -> None:
    requests = (make_baseline_request(session.dataset, score.run.request) for score in scores)
    if missing := [
        request for request in requests if request and request.label not in session.runs
    ]:
        label = f"Train {pluralize(len({request.id for request in missing}), 'missing baseline')}"
        if st.button(label, key="train-baselines", icon=":material/play_arrow:"):
            session.submit_runs(missing)
            st.rerun()


def draw_overview(session: Session, scores: list[RunScore]) -> None:
    """Draw every run's target accuracy, or its source accuracy if the target is unlabeled."""
    has_target_labels = session.dataset.has_labels(session.task.target)
    if has_target_labels:
        _draw_target_accuracy(session.dataset, scores)
    else:
        _draw_source_accuracy(session, scores)
    for run in (score.run for score in scores if score.run.result.explanation):
        label = escape_markdown(run.request.label)
        st.markdown(f"**{label}**: {escape_markdown(run.result.explanation)}")
    if has_target_labels:
        _draw_missing_baselines_button(session, scores)


def _draw_learning_curves(dataset: Dataset, scores: list[RunScore]) -> None:
    figure = build_accuracy_curves_figure([score.run for score in scores])
    draw_chart(figure, "curves", "Source and target accuracy through training")
    draw_caption(
        f"Accuracy on a fixed subset of test {get_sample_noun(dataset)}s. A target curve that "
        "falls while the source's rises shows overfitting to the sources. Hollow points are from a "
        "linear probe. A method with a closed-form solution has only its last point.",
        sentences.describe_accuracy_changes(scores),
        make_csv_download("curves", figure),
    )


def _get_confusion_matrices(scores: list[RunScore]) -> sentences.Confusions:
    return {score.run.request.label: score.confusion_matrix for score in scores}


def _draw_class_accuracy(dataset: Dataset, scores: list[RunScore]) -> None:
    figure = build_class_accuracy_figure(scores)
    draw_chart(figure, "classes", "Target accuracy of each run in each class")
    draw_caption(
        "Target accuracy per class; fainter is lower. A class with no test sample is blank.",
        sentences.describe_hardest_class(_get_confusion_matrices(scores), dataset.classes),
        make_csv_download("class-accuracy", figure),
    )


def _draw_confusion_matrices(dataset: Dataset, scores: list[RunScore]) -> None:
    figure = build_confusion_figure(scores)
    draw_chart(figure, "confusions", "A confusion matrix for each run")
    draw_caption(
        "Each row is a true class of the target. A perfect method shades only the diagonal.",
        sentences.describe_largest_confusion(_get_confusion_matrices(scores), dataset.classes),
        make_csv_download("confusions", figure),
    )


def _build_prediction_row(
    dataset: Dataset, score: RunScore, indices: np.ndarray
) -> html.GalleryRow:
    """Return the run's predictions for the test samples at `score.test_indices[indices]`."""
    class_names = dataset.get_class_names(score.predicted[indices])
    cells = map(html.build_prediction_cell, class_names, score.correct[indices])
    return score.run.request.label, cells


def _draw_changed_predictions(dataset: Dataset, scores: list[RunScore]) -> None:
    noun = get_sample_noun(dataset)
    pairs = [(score, score.baseline) for score in scores if score.comparison and score.baseline]
    for score, baseline in pairs:
        label = escape_markdown(score.run.request.label)
        total = pluralize(len(score.test_indices), f"target {noun}")
        masks = {
            "corrects": score.correct & ~baseline.correct,
            "newly misclassifies": ~score.correct & baseline.correct,
        }
        for change, mask in masks.items():
            st.markdown(f"**{label} {change} {mask.sum()}** of {total}")
            if len(indices := np.flatnonzero(mask)[:MAX_CHANGED_SAMPLES]):
                rows: list[html.GalleryRow] = [
                    (
                        noun.capitalize(),
                        html.build_sample_tiles(dataset, score.test_indices[indices]),
                    ),
                    _build_prediction_row(dataset, baseline, indices),
                    _build_prediction_row(dataset, score, indices),
                ]
                draw_gallery(html.build_table(rows, size=44), f"{change}-{score.run.id}")
    draw_caption(
        f"Up to {MAX_CHANGED_SAMPLES} target {noun}s that only the method or only its baseline "
        "classifies correctly. Errors are shaded.",
        "" if pairs else "Select a method whose baseline has been trained.",
    )


def _draw_agreement(dataset: Dataset, predictions: Predictions) -> None:
    noun, figure = get_sample_noun(dataset), build_agreement_figure(predictions)
    draw_chart(figure, "agreement", "Agreement between each pair of runs on the target")
    draw_caption(
        f"The fraction of target {noun}s for which two runs predict the same class. Agreement is "
        "not accuracy: runs can make the same error.",
        sentences.describe_agreement(predictions, noun),
        make_csv_download("agreement", figure),
    )


def _draw_predicted_classes(dataset: Dataset, predictions: Predictions) -> None:
    figure = build_class_distribution_figure(predictions, dataset.classes)
    draw_chart(figure, "predicted-classes", "Each run's predicted class distribution on the target")
    draw_caption(
        "The fraction of the target that each run assigns to each class. Check it against the "
        "class priors that you expect.",
        sentences.describe_unpredicted_classes(predictions, dataset.classes),
        make_csv_download("predicted-classes", figure),
    )


def draw_details(session: Session) -> None:
    """Draw the run selector, and tabs that compare the selected runs by class and by sample."""
    st.subheader("Details", anchor=False)
    if not (runs := [run for run in select_runs(session) if run.is_finished]):
        return
    dataset = session.dataset
    if dataset.has_labels(session.task.target):
        scores = [session.evaluate_run(run) for run in runs]
        tabs = [
            Tab("Learning curves", partial(_draw_learning_curves, dataset, scores), "Curves"),
            Tab("Per class", partial(_draw_class_accuracy, dataset, scores), "Classes"),
            Tab(
                "Confusion matrices",
                partial(_draw_confusion_matrices, dataset, scores),
                "Confusions",
            ),
            Tab(
                "Changed predictions",
                partial(_draw_changed_predictions, dataset, scores),
                "Fixed and broken",
            ),
        ]
    else:
        predictions = get_target_predictions(dataset, runs)
        tabs = [
            Tab("Agreement", partial(_draw_agreement, dataset, predictions)),
            Tab(
                "Predicted classes",
                partial(_draw_predicted_classes, dataset, predictions),
                "Classes",
            ),
        ]
    url_widgets.tabs(tabs, "detail")


def draw_export_commands(scores: list[RunScore]) -> None:
    """Show the export and predict commands for a run that the user selects; none is preselected."""
    run_ids = {score.run.request.label: score.run.id for score in scores}
    label = url_widgets.selectbox("Export a model", [NO_RUN, *run_ids], NO_RUN, "export", width=420)
    if label != NO_RUN:
        st.code(
            f"dabias export {run_ids[label]} --out model\n"
            f"dabias predict {run_ids[label]} PATH --out labels.csv"
        )
