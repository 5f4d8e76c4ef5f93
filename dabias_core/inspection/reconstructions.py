"""The reconstructions view: clean and corrupted samples through the encoder and a decoder."""

import numpy as np
import torch
from torch import nn

from dabias_core.datasets.pixels import to_uint8_image
from dabias_core.inspection.loaded_run import LoadedRun
from dabias_core.inspection.registry import (
    CORRUPTION_LEVELS,
    CORRUPTIONS,
    ReconstructionsConfig,
    ReconstructionsResult,
)
from dabias_core.nn import augmentations
from dabias_core.nn.seeding import use_seed


def compute_reconstructions(
    loaded_run: LoadedRun, config: ReconstructionsConfig
) -> ReconstructionsResult:
    """Reconstruct each domain's examples, under every corruption and level."""
    model, indices = loaded_run.model, loaded_run.get_example_indices()
    clean_inputs = loaded_run.load_inputs(indices.ravel())
    with use_seed(0, loaded_run.device):  # every run gets the same noise
        inputs = torch.cat([
            augmentations.CORRUPTIONS[corruption](clean_inputs, level)
            for corruption in CORRUPTIONS
            for level in CORRUPTION_LEVELS
        ])  # fmt: skip
        decoder = loaded_run.get_or_fit_decoder()
    if model.bounded:
        inputs = inputs.clamp(0, 1)

    batch_shape = (len(CORRUPTIONS), len(CORRUPTION_LEVELS), *indices.shape)
    is_target = loaded_run.get_target_mask(np.broadcast_to(indices, batch_shape).ravel())
    outputs = model.map_by_domain(nn.Sequential(model.encoder, decoder), inputs, is_target)
    return ReconstructionsResult(
        indices=indices,
        inputs=to_uint8_image(inputs.unflatten(0, batch_shape).numpy(force=True), model.bounded),
        outputs=to_uint8_image(outputs.unflatten(0, batch_shape).numpy(force=True), model.bounded),
        has_fitted_decoder=not model.has_decoder,
    )
