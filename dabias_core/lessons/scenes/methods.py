"""Scenes about the thesis's methods, on the bundled digits."""

from typing import Any

import numpy as np

from dabias_core.experiments.scores import compare_scores
from dabias_core.inspection.registry import FiltersConfig, JacobiansConfig, ReconstructionsConfig
from dabias_core.lessons.client import LessonClient, TaskSpec
from dabias_core.lessons.scene import SceneOutput, define_scene
from dabias_core.lessons.scenes.common import (
    BORDER_TASK,
    IMAGES_PER_ROW,
    build_dashboard_link,
    build_embedding_panels,
    build_task_gallery,
    get_target_accuracy,
)
from dabias_core.plotting import gallery, percentages
from dabias_core.plotting.filters import build_filter_tiles
from dabias_core.plotting.serialization import serialize_figure
from dabias_core.plotting.spectra import build_spectra_figure
from dabias_core.plotting.verdicts import VERDICT_VERBS
from dabias_core.store.runs import Run

SCALED_TASK: TaskSpec = ("scaled-digits", ["1.0"], "0.6")
SCATTER_TERMS = {
    "Total": "total",
    "Between classes": "between",
    "Domain": "delta",
    "Within classes": "within_weight",
}
NO_AUGMENTATION = {"shift": 0, "rotation": 0, "scaling": 0, "skew": 0}
ALIGNMENT_PLACEHOLDERS = (
    "baseline_accuracy",
    "accuracy",
    "baseline_separability",
    "separability",
    "class_separation",
)
INVARIANCE_PLACEHOLDERS = (
    "baseline_accuracy",
    "accuracy",
    "baseline_rank",
    "rank",
    "baseline_border_fraction",
    "border_fraction",
)


def _build_alignment_output(
    client: LessonClient, runs: list[Run], titles: list[str], **extra_placeholders: str
) -> SceneOutput:
    """Compare the embeddings of `runs`: a baseline's, then a method's."""
    baseline, run = runs
    baseline_evaluation, evaluation = baseline.history.checkpoints[-1], run.history.checkpoints[-1]
    return SceneOutput(
        [build_task_gallery(client, BORDER_TASK)],
        [build_embedding_panels(client, runs, titles)],
        {
            "baseline_accuracy": get_target_accuracy(baseline),
            "accuracy": get_target_accuracy(run),
            "baseline_separability": baseline_evaluation.domain_separability,
            "separability": evaluation.domain_separability,
            "class_separation": evaluation.class_separation,
            **extra_placeholders,
        },
        build_dashboard_link("embeddings", runs),
    )


@define_scene(
    "mmd_penalty",
    "Weight of the MMD penalty",
    {"0": 0, "0.01": 0.01, "1": 1, "100": 100},
    default_index=2,
    placeholders=ALIGNMENT_PLACEHOLDERS,
)
def build_mmd_penalty_scene(client: LessonClient, mmd_weight: float) -> SceneOutput:
    """Compare DaNN with its source-only baseline."""
    runs = client.get_runs(
        client.make_request(BORDER_TASK, "nn"),
        client.make_request(BORDER_TASK, "dann-mmd", mmd_weight=mmd_weight),
    )
    return _build_alignment_output(client, runs, ["Source only", "DaNN"])


@define_scene(
    "scatter_terms",
    "Scatters in use",
    SCATTER_TERMS,
    is_multiselect=True,
    placeholders=(*ALIGNMENT_PLACEHOLDERS, "note"),
)
def build_scatter_terms_scene(client: LessonClient, terms: list[str]) -> SceneOutput:
    """Compare SCA, restricted to `terms` of its objective, with kernel PCA."""
    settings: dict[str, Any] = {name: 0 for name in ("delta", "within_weight") if name not in terms}
    # The numerator is (1 - beta) * total + beta * between, so it cannot lose both terms.
    has_total, has_between = "total" in terms, "between" in terms
    if not (has_total and has_between):
        settings["beta"] = float(has_between)
    note = "" if has_total or has_between else " It must maximize something, so total stays on."
    runs = client.get_runs(
        client.make_request(BORDER_TASK, "kpca"),
        client.make_request(BORDER_TASK, "sca", **settings),
    )
    return _build_alignment_output(client, runs, ["Kernel PCA", "SCA"], note=note)


def _compute_border_fraction(filters: np.ndarray) -> float:
    """Compute the mean fraction of a filter's squared weights in its outer two pixels."""
    energy = np.square(filters.astype(float))
    return float(np.mean(1 - energy[..., 2:-2, 2:-2].sum((1, 2, 3)) / energy.sum((1, 2, 3))))


def _build_invariance_output(
    client: LessonClient, task_spec: TaskSpec, runs: list[Run]
) -> SceneOutput:
    """Compare the filters and Jacobian spectra of `runs`: a baseline's, then a method's."""
    filters = client.get_views(runs, FiltersConfig())
    jacobians = client.get_views(runs, JacobiansConfig())
    filter_rows = [
        (run.request.info.short, build_filter_tiles(result, result.unit_order[:IMAGES_PER_ROW]))
        for run, result in filters
    ]
    figure = build_spectra_figure(jacobians, 50, normalize=True, log_scale=True, by_domain=False)
    for trace, run in zip(figure.select_traces({"showlegend": True}), runs, strict=True):
        trace.name = run.request.info.short
    figure.update_layout(height=230, margin={"t": 4, "b": 70}, annotations=[{"text": " "}])
    figure.update_yaxes(title_text="Relative value")

    baseline_accuracy, accuracy = map(get_target_accuracy, runs)
    baseline_rank, rank = (result.effective_rank.mean() for _, result in jacobians)
    baseline_fraction, fraction = (
        _compute_border_fraction(result.filters) for _, result in filters
    )
    return SceneOutput(
        [build_task_gallery(client, task_spec)],
        [gallery.build_table(filter_rows, size=72), serialize_figure(figure, "Jacobian spectra")],
        {
            "baseline_accuracy": baseline_accuracy,
            "accuracy": accuracy,
            "baseline_rank": baseline_rank,
            "rank": rank,
            "baseline_border_fraction": baseline_fraction,
            "border_fraction": fraction,
        },
        build_dashboard_link("jacobians", runs),
    )


@define_scene(
    "sparsity",
    "Weight of the sparsity penalty",
    {"0": 0, "0.3": 0.3, "3": 3},
    default_index=-1,
    placeholders=INVARIANCE_PLACEHOLDERS,
)
def build_sparsity_scene(client: LessonClient, sparsity_weight: float) -> SceneOutput:
    """Compare DHN with DBN."""
    runs = client.get_runs(
        client.make_request(BORDER_TASK, "dbn"),
        client.make_request(BORDER_TASK, "dhn", sparsity_weight=sparsity_weight),
    )
    return _build_invariance_output(client, BORDER_TASK, runs)


@define_scene(
    "multi_task_autoencoder",
    "Source angles",
    {"Two": 2, "Three": 3, "Five": 5},
    default_index=-1,
    placeholders=INVARIANCE_PLACEHOLDERS,
)
def build_mtae_scene(client: LessonClient, source_count: int) -> SceneOutput:
    """Compare MTAE with an autoencoder, on the `source_count` angles nearest to the target's."""
    task_spec = ("rotated-digits", ["0", "15", "30", "45", "60"][-source_count:], "75")
    runs = client.get_runs(*(client.make_request(task_spec, method) for method in ("ae", "mtae")))
    return _build_invariance_output(client, task_spec, runs)


@define_scene(
    "reconstruction",
    "Input",
    {"Source images": 0, "Target images": 2},
    placeholders=("input_brightness", "output_brightness", "baseline_accuracy", "accuracy"),
)
def build_reconstruction_scene(client: LessonClient, domain_index: int) -> SceneOutput:
    """Show DRCN's reconstructions of one domain, and measure their top row of pixels."""
    baseline, drcn = runs = client.get_runs(
        client.make_request(BORDER_TASK, "convnet"), client.make_request(BORDER_TASK, "drcn")
    )
    result = client.get_view(drcn, ReconstructionsConfig())
    inputs = result.clean_inputs[domain_index, :IMAGES_PER_ROW]
    outputs = result.outputs[0, 0, domain_index, :IMAGES_PER_ROW, 0]
    rows = [
        (label, gallery.build_image_tiles(images, label))
        for label, images in (("Input", inputs), ("Reconstruction", outputs))
    ]
    return SceneOutput(
        [build_task_gallery(client, BORDER_TASK)],
        [gallery.build_table(rows, size=80)],
        {
            "input_brightness": inputs[..., 0, :].mean() / 255,
            "output_brightness": outputs[..., 0, :].mean() / 255,
            "baseline_accuracy": get_target_accuracy(baseline),
            "accuracy": get_target_accuracy(drcn),
        },
        build_dashboard_link("reconstructions", runs),
    )


@define_scene(
    "ablation",
    "Augmentation for the ConvNet",
    {"Off": False, "On, like DRCN's": True},
    placeholders=("gain", "verdict", "augmentation_gain"),
)
def build_ablation_scene(client: LessonClient, augment_baseline: bool) -> SceneOutput:
    """Compare DRCN with a ConvNet that has either no augmentation or the same."""
    unaugmented, augmented, drcn = runs = client.get_runs(
        client.make_request(SCALED_TASK, "convnet", **NO_AUGMENTATION),
        client.make_request(SCALED_TASK, "convnet", scaling=0.7),
        client.make_request(SCALED_TASK, "drcn", scaling=0.7),
    )
    baseline = augmented if augment_baseline else unaugmented
    comparison = compare_scores([[(client.get_score(drcn), client.get_score(baseline))]])
    assert comparison
    figure = percentages.build_bar_figure(
        {"ConvNet": get_target_accuracy(baseline), "DRCN": get_target_accuracy(drcn)},
        "Accuracy on small digits",
    )
    examples = build_task_gallery(client, SCALED_TASK)
    augmentation_gain = get_target_accuracy(augmented) - get_target_accuracy(unaugmented)
    return SceneOutput(
        [examples],
        [examples, serialize_figure(figure, "Accuracy of the ConvNet and DRCN")],
        {
            "gain": 100 * comparison.difference,
            "verdict": VERDICT_VERBS[comparison.verdict],
            "augmentation_gain": 100 * augmentation_gain,
        },
        build_dashboard_link("compare", runs),
    )
