"""The gallery of each run's outputs for one probed image."""

from collections.abc import Sequence

from markupsafe import Markup

from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import ProbeResult
from dabias_core.plotting import gallery
from dabias_core.store.runs import Run

HEADER = ("Input", "Prediction", "Reconstruction", "Nearest", "2nd", "3rd", "4th", "5th")


def build_probe_table(
    dataset: Dataset, probes: Sequence[tuple[Run, ProbeResult]], label: int
) -> Markup:
    """Build a row per run. `label` is the image's class index, or -1 if it is unknown."""
    rows = []
    for run, result in probes:
        run_label = run.request.label
        prediction, *other_classes = result.class_ranking
        prediction_cell = gallery.build_prediction_cell(
            dataset.classes[prediction], label in (prediction, -1)
        )
        runner_up = f"then {dataset.classes[other_classes[0]]}" if other_classes else ""
        cells = [
            gallery.build_image_tile(result.input_image, f"input of {run_label}"),
            gallery.build_annotated_label(prediction_cell, runner_up),
            gallery.build_image_tile(result.reconstruction, f"output of {run_label}"),
            *gallery.build_sample_tiles(dataset, result.neighbor_indices),
        ]
        note = "fitted decoder" if result.has_fitted_decoder else ""
        rows.append((gallery.build_annotated_label(run_label, note), cells))
    return gallery.build_table(rows, HEADER, size=96)
