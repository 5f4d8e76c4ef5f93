"""Scenes about evaluation pitfalls: misleading embeddings, selection bias and data leakage."""

import numpy as np

from dabias_core.inspection.registry import EmbeddingConfig
from dabias_core.lessons.client import LessonClient, TaskSpec
from dabias_core.lessons.scene import SceneOutput, define_scene
from dabias_core.lessons.scenes.common import (
    IMAGES_PER_ROW,
    OPTDIGITS_TASK,
    build_dashboard_link,
    build_embedding_panels,
    build_task_gallery,
    get_target_accuracy,
)
from dabias_core.plotting import gallery, percentages
from dabias_core.plotting.embeddings import ColorBy
from dabias_core.plotting.serialization import serialize_figure

ROTATED_TASK: TaskSpec = ("rotated-digits", ["0"], "75")
SEED_COUNT = 8
SELECTION_SAMPLE_COUNT = 20
TRIAL_COUNT = 500


@define_scene(
    "misleading_embedding",
    "Color by",
    {"Errors": "Right or wrong", "Class": "Class", "Domain": "Domain"},
    placeholders=("source_accuracy", "target_accuracy"),
)
def build_misleading_embedding_scene(client: LessonClient, color_by: ColorBy) -> SceneOutput:
    """Show an embedding with well-separated clusters, from a run with low target accuracy."""
    (run,) = client.get_runs(client.make_request(ROTATED_TASK, "fixmatch"))
    return SceneOutput(
        [build_embedding_panels(client, [run], [""], show_accuracy=False)],
        [build_embedding_panels(client, [run], [""], color_by)],
        {
            "source_accuracy": run.result.source_accuracy,
            "target_accuracy": get_target_accuracy(run),
        },
        build_dashboard_link("embeddings", [run]),
    )


def _simulate_selection(is_correct: np.ndarray, candidate_count: int) -> np.ndarray:
    """Select the best of `candidate_count` runs on a random subset, in `TRIAL_COUNT` trials.

    `is_correct` is (runs, samples). Returns the selected run's mean accuracy on the subset and on
    the other samples.
    """
    rng, accuracies = np.random.default_rng(0), []
    run_count, sample_count = is_correct.shape
    for _ in range(TRIAL_COUNT):
        candidates = is_correct[rng.permutation(run_count)[:candidate_count]]
        shuffled = candidates[:, rng.permutation(sample_count)]
        subset, held_out = np.split(shuffled, [SELECTION_SAMPLE_COUNT], axis=1)
        best_index = subset.mean(1).argmax()
        accuracies.append((subset[best_index].mean(), held_out[best_index].mean()))
    return np.asarray(np.mean(accuracies, axis=0))


@define_scene(
    "selection_bias",
    "Seeds to select from",
    {"1": 1, "2": 2, "4": 4, "8": 8},
    default_index=-1,
    placeholders=("reported_accuracy", "held_out_accuracy", "sample_count", "trial_count"),
)
def build_selection_bias_scene(client: LessonClient, candidate_count: int) -> SceneOutput:
    """Compare the accuracy on which a seed was selected with its accuracy on other samples."""
    runs = client.get_runs(
        *(client.make_request(OPTDIGITS_TASK, "nn", seed, epochs=1) for seed in range(SEED_COUNT))
    )
    is_correct = np.stack([client.get_score(run).correct for run in runs])
    reported_accuracy, held_out_accuracy = _simulate_selection(is_correct, candidate_count)
    figure = percentages.build_bar_figure(
        {"Reported": reported_accuracy, "On new images": held_out_accuracy},
        "Accuracy of the selected model",
    )
    return SceneOutput(
        [build_task_gallery(client, OPTDIGITS_TASK)],
        [serialize_figure(figure, "The reported accuracy, and the held-out accuracy")],
        {
            "reported_accuracy": reported_accuracy,
            "held_out_accuracy": held_out_accuracy,
            "sample_count": SELECTION_SAMPLE_COUNT,
            "trial_count": TRIAL_COUNT,
        },
        build_dashboard_link("compare", runs[:4]),
    )


@define_scene(
    "data_leakage",
    "Target angle",
    {"15°": "15", "30°": "30", "45°": "45"},
    placeholders=("leaked_accuracy", "held_out_accuracy"),
)
def build_data_leakage_scene(client: LessonClient, target: str) -> SceneOutput:
    """Compare the accuracy on rotated copies of training digits with that on held-out digits."""
    dataset = client.get_dataset("rotated-digits")
    (run,) = client.get_runs(client.make_request((dataset.name, ["0"], target), "raw"))
    # Unlike a run's own predictions, an embedding's include the target's training split.
    embedding = client.get_view(run, EmbeddingConfig(projection="pca", points=4000))
    indices = embedding.indices
    is_correct = embedding.predictions[-1] == dataset.labels[indices]
    is_target, is_test = dataset.get_domain_mask([target])[indices], dataset.test[indices]
    leaked_accuracy = is_correct[is_target & ~is_test].mean()
    held_out_accuracy = is_correct[is_target & is_test].mean()

    rows = []
    for domain in ("0", target):
        train_indices = dataset.get_split_indices([domain], test=False)[:IMAGES_PER_ROW]
        rows.append((f"{domain}°", gallery.build_sample_tiles(dataset, train_indices)))
    examples = gallery.build_table(rows, size=64)
    figure = percentages.build_bar_figure(
        {"Seen upright": leaked_accuracy, "Never seen": held_out_accuracy},
        "Accuracy on rotated digits",
    )
    return SceneOutput(
        [examples],
        [examples, serialize_figure(figure, "Accuracy on leaked and on held-out digits")],
        {"leaked_accuracy": leaked_accuracy, "held_out_accuracy": held_out_accuracy},
        build_dashboard_link("compare", [run]),
    )
