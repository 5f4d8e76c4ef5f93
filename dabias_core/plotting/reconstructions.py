"""Galleries of samples and their reconstructions.

A `corruption` argument is a pair of indices, into `CORRUPTIONS` and `CORRUPTION_LEVELS`.
"""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from dabias_core.inspection.registry import ReconstructionsResult
from dabias_core.plotting import gallery
from dabias_core.store.runs import Run

CorruptionIndex = tuple[int, int]


def select_outputs(
    result: ReconstructionsResult, corruption: CorruptionIndex, domain_index: int, source_index: int
) -> np.ndarray:
    """Select one domain's reconstructions: (samples, channels, height, width).

    They are those of the decoder of source `source_index`, if each source has its own.
    """
    decoder_index = source_index if result.decoder_count > 1 else 0
    return np.asarray(result.outputs[corruption][domain_index, :, decoder_index])


def build_reconstruction_table(
    reconstructions: Sequence[tuple[Run, ReconstructionsResult]],
    corruption: CorruptionIndex,
    domain_index: int,
    source_index: int,
) -> Markup:
    """Build a row of one domain's inputs, and a row of `select_outputs` for each run."""
    rows: list[gallery.GalleryRow] = []
    input_shape = None
    for run, result in reconstructions:
        if result.inputs.shape != input_shape:  # some methods take pixels, and others features
            input_shape = result.inputs.shape
            inputs = result.inputs[corruption][domain_index]
            rows.append(("Input", gallery.build_image_tiles(inputs, "input")))
        label, note = run.request.label, ""
        if result.has_fitted_decoder:
            note = "fitted decoder"
        elif result.decoder_count > 1:
            note = f"decoder of {run.request.task.sources[source_index]}"
        outputs = select_outputs(result, corruption, domain_index, source_index)
        tiles = gallery.build_image_tiles(outputs, f"output of {label}")
        rows.append((gallery.build_annotated_label(label, note), tiles))
    return gallery.build_table(rows)


def build_style_transfer_table(
    run: Run, source_index: int, inputs: np.ndarray, outputs: np.ndarray, target_images: np.ndarray
) -> Markup:
    """Build rows of source `inputs`, their `outputs`, and `target_images` (thesis Figure 7.2)."""
    task = run.request.task
    rows = [
        (gallery.build_annotated_label(label, note), gallery.build_image_tiles(images, description))
        for label, note, images, description in [
            ("Source images", task.sources[source_index], inputs, "source image"),
            ("Reconstructions", run.request.label, outputs, "reconstruction"),
            ("Target images", task.target, target_images, "target image"),
        ]
    ]
    return gallery.build_table(rows, size=72)


def build_decoder_table(
    run: Run, result: ReconstructionsResult, corruption: CorruptionIndex, position: int
) -> Markup:
    """Build a table of each domain's example at `position` (rows) through each decoder."""
    task = run.request.task
    inputs, outputs = result.inputs[corruption], result.outputs[corruption]
    rows = []
    for domain_index, domain in enumerate(task.domains):
        note = "target, not trained on" if domain == task.target else ""
        images = [inputs[domain_index, position], *outputs[domain_index, position]]
        tiles = gallery.build_image_tiles(images, domain)
        rows.append((gallery.build_annotated_label(domain, note), tiles))
    header = ["Input", *(f"as {source}" for source in task.sources)]
    return gallery.build_table(rows, header, size=72)
