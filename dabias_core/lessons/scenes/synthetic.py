"""Scenes on 2-D synthetic domains: the types of dataset shift, and the MMD."""

from dabias_core.catalog.playground import MmdResult, PlaygroundConfig, SyntheticDataset
from dabias_core.lessons.client import LessonClient
from dabias_core.lessons.scene import DashboardLink, SceneOutput, define_scene
from dabias_core.plotting import percentages
from dabias_core.plotting.playground import (
    build_decision_figure,
    build_permutation_figure,
    build_scatter_figure,
    build_witness_figure,
)
from dabias_core.plotting.serialization import SerializedFigure, serialize_figure

SHIFTS = {"None": 0.0, "Small": 0.25, "Medium": 0.5, "Large": 1.0}
LABEL_SHIFTS = {"Balanced": 0.0, "70% blue": 0.4, "90% blue": 0.8}
ADAPTATION_PLACEHOLDERS = ("source_accuracy", "target_accuracy", "adapted_accuracy")
MMD_PLACEHOLDERS = ("squared_mmd", "p_value", "permutation_count", "extreme_count", "verdict")
SIGNIFICANCE_LEVEL = 0.05
SCATTER_DESCRIPTION = "The source and target points, colored by class"


def _build_adaptation_output(
    client: LessonClient, dataset: SyntheticDataset, method: str, title: str
) -> SceneOutput:
    """Compare `method`, under `title`, with source-only logistic regression."""
    configs = [PlaygroundConfig(toy=dataset, method=name) for name in ("logistic", method)]
    baseline, adapted = client.get_playground_results(*configs)
    figure = build_decision_figure(["Source only", title], [baseline, adapted])
    return SceneOutput(
        [serialize_figure(build_scatter_figure(baseline), SCATTER_DESCRIPTION)],
        [serialize_figure(figure, "Two models' decision regions")],
        {
            "source_accuracy": baseline.source_accuracy,
            "target_accuracy": baseline.target_accuracy,
            "adapted_accuracy": adapted.target_accuracy,
        },
        DashboardLink("playground", playground_configs=configs),
    )


@define_scene(
    "covariate_shift",
    "Shift of the target",
    {"None": 0.0, "Medium": 1.0, "Large": 2.0},
    default_index=-1,
    placeholders=ADAPTATION_PLACEHOLDERS,
)
def build_covariate_shift_scene(client: LessonClient, shift: float) -> SceneOutput:
    """Translate the target along a curved boundary, and correct by importance weighting."""
    dataset = SyntheticDataset(shape="curve", shift=shift, noise=0)
    return _build_adaptation_output(client, dataset, "reweighting", "Importance-weighted")


@define_scene(
    "label_shift",
    "Target class proportions",
    LABEL_SHIFTS,
    default_index=-1,
    placeholders=ADAPTATION_PLACEHOLDERS,
)
def build_label_shift_scene(client: LessonClient, label_shift: float) -> SceneOutput:
    """Change the priors of two overlapping classes, and correct by estimating them."""
    dataset = SyntheticDataset(shape="blobs", mix=label_shift, noise=1)
    return _build_adaptation_output(client, dataset, "label-shift", "Prior-corrected")


@define_scene(
    "concept_shift",
    "Rotation of the rule",
    {"0°": 0, "90°": 90, "180°": 180},
    default_index=-1,
    placeholders=ADAPTATION_PLACEHOLDERS,
)
def build_concept_shift_scene(client: LessonClient, degrees: int) -> SceneOutput:
    """Rotate the labeling rule over isotropic inputs, which CORAL cannot correct."""
    dataset = SyntheticDataset(shape="curve", degrees=degrees, noise=0)
    return _build_adaptation_output(client, dataset, "coral", "Aligned")


@define_scene(
    "negative_transfer",
    "Target class proportions",
    LABEL_SHIFTS,
    default_index=-1,
    placeholders=ADAPTATION_PLACEHOLDERS,
)
def build_negative_transfer_scene(client: LessonClient, label_shift: float) -> SceneOutput:
    """Apply CORAL under label shift, where it lowers the target accuracy."""
    dataset = SyntheticDataset(shape="blobs", mix=label_shift)
    return _build_adaptation_output(client, dataset, "coral", "Aligned")


def _build_mmd_output(
    dataset: SyntheticDataset, result: MmdResult, figure: SerializedFigure
) -> SceneOutput:
    scatter_figure = build_scatter_figure(result, color_by_class=False)
    is_significant = result.p_value < SIGNIFICANCE_LEVEL
    configs = [PlaygroundConfig(toy=dataset, method=name) for name in ("nn", "dann-mmd")]
    return SceneOutput(
        [serialize_figure(scatter_figure, "The source and target points")],
        [figure],
        {
            "squared_mmd": result.squared_mmd,
            "p_value": result.p_value,
            "permutation_count": len(result.null_distribution),
            "extreme_count": round(result.p_value * len(result.statistics)) - 1,
            "verdict": "is hard to explain by chance" if is_significant else "could well be chance",
        },
        DashboardLink("playground", playground_configs=configs),
    )


@define_scene("witness_function", "Shift", SHIFTS, default_index=-1, placeholders=MMD_PLACEHOLDERS)
def build_witness_scene(client: LessonClient, shift: float) -> SceneOutput:
    """Show the MMD's witness function between a source and its translation."""
    dataset = SyntheticDataset(shape="blobs", shift=shift)
    (result,) = client.get_mmd_results(dataset)
    figure = serialize_figure(build_witness_figure(result), "The witness function")
    return _build_mmd_output(dataset, result, figure)


@define_scene("permutation_test", "Shift", SHIFTS, placeholders=MMD_PLACEHOLDERS)
def build_permutation_test_scene(client: LessonClient, shift: float) -> SceneOutput:
    """Show the null distribution of the MMD between a source and its translation."""
    dataset = SyntheticDataset(shape="blobs", shift=shift)
    (result,) = client.get_mmd_results(dataset)
    figure = serialize_figure(build_permutation_figure(result), "The MMD of each permutation")
    return _build_mmd_output(dataset, result, figure)


@define_scene(
    "error_bound",
    "Change the target by",
    {"Translation": "shift", "Rotation": "degrees"},
    placeholders=("first_error", "last_error", "first_distance", "last_distance"),
)
def build_error_bound_scene(client: LessonClient, field_name: str) -> SceneOutput:
    """Plot target error against the root of the domain scatter, as one dataset field grows."""
    is_rotation = field_name == "degrees"
    amounts = (0, 45, 90, 135, 180) if is_rotation else (0, 0.5, 1, 1.5, 2)
    datasets = [
        SyntheticDataset.model_validate({"shape": "blobs", field_name: amount})
        for amount in amounts
    ]
    configs = [PlaygroundConfig(toy=dataset, method="logistic") for dataset in datasets]
    # The scatter of two domains is a quarter of their squared MMD.
    distances = [(result.squared_mmd / 4) ** 0.5 for result in client.get_mmd_results(*datasets)]
    results = client.get_playground_results(*configs)
    errors = [1 - result.target_accuracy for result in results]
    labels = [f"{amount}°" if is_rotation else str(amount) for amount in amounts]
    figure = percentages.build_line_figure(
        distances, errors, labels, "Square root of the domain scatter", "Target error"
    ).update_xaxes(rangemode="tozero")
    coral_config = PlaygroundConfig(toy=datasets[-1], method="coral")
    return SceneOutput(
        [serialize_figure(build_scatter_figure(results[-1]), SCATTER_DESCRIPTION)],
        [serialize_figure(figure, "Target error against domain scatter")],
        {
            "first_error": errors[0],
            "last_error": errors[-1],
            "first_distance": distances[0],
            "last_distance": distances[-1],
        },
        DashboardLink("playground", playground_configs=[configs[-1], coral_config]),
    )
