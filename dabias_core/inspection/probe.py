"""The probe view: the prediction, reconstruction and neighbors of one transformed image."""

from base64 import b64decode
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from dabias_core.datasets.pixels import to_uint8_image
from dabias_core.datasets.splits import split_request
from dabias_core.inspection.loaded_run import LoadedRun
from dabias_core.inspection.registry import MAX_PROBE_REFERENCE_COUNT, ProbeConfig, ProbeResult
from dabias_core.nn import augmentations
from dabias_core.nn.kernels import compute_squared_distances
from dabias_core.nn.seeding import use_seed

NEIGHBOR_COUNT = 5


class _ProbeContext(NamedTuple):
    """What all probes of one run share."""

    decoder: nn.Module
    reference_indices: np.ndarray  # labeled training samples
    reference_features: Tensor


@lru_cache(maxsize=8)
def _build_context(loaded_run: LoadedRun) -> _ProbeContext:
    train_indices = split_request(loaded_run.dataset, loaded_run.run.request).train_indices
    indices = np.random.default_rng(0).permutation(train_indices)[:MAX_PROBE_REFERENCE_COUNT]
    with use_seed(0):
        decoder = loaded_run.get_or_fit_decoder()
    features = loaded_run.apply_to_samples(loaded_run.model.encoder, indices)
    return _ProbeContext(decoder, indices, features)


def _load_image(loaded_run: LoadedRun, config: ProbeConfig) -> Tensor:
    """Return the upload or the dataset's image, as a batch of one."""
    if not config.upload:
        return loaded_run.load_inputs(np.array([config.row]))
    dataset = loaded_run.dataset
    pixels = np.frombuffer(b64decode(config.upload), np.uint8)
    images = pixels.reshape(1, 3, *dataset.images.shape[2:])
    return torch.from_numpy(dataset.convert_images_to_inputs(loaded_run.task, images))


def _transform_image(x: Tensor, config: ProbeConfig) -> Tensor:
    if config.inverted:
        x = 1 - x
    angle, zoom, zero = torch.tensor([[np.radians(config.degrees)], [1 / config.size], [0]]).float()
    x = augmentations.apply_affine(x, angle, zoom, zero, zero.expand(2, 1), "zeros")
    with use_seed(0):
        return augmentations.CORRUPTIONS[config.corruption](x, config.level).clamp(0, 1)


def compute_probe(loaded_run: LoadedRun, config: ProbeConfig) -> ProbeResult:
    """Run the model, on the CPU, on the image that `config` describes.

    An upload takes the target's mapping. The decoder and the reference features are cached by
    the identity of `loaded_run`.
    """
    model, context = loaded_run.model, _build_context(loaded_run)
    x = _transform_image(_load_image(loaded_run, config), config)
    is_target = bool(config.upload or loaded_run.get_target_mask(np.array(config.row)))
    with torch.no_grad(), model.use_mapping(is_target):
        z = model.encoder(x)
        logits, reconstruction = model.classifier(z)[0], context.decoder(z)[0, 0]
        distances = compute_squared_distances(z, context.reference_features)[0]
    return ProbeResult(
        input_image=to_uint8_image(x[0].numpy(), True),
        reconstruction=to_uint8_image(reconstruction.numpy(), True),
        class_ranking=logits.argsort(descending=True, stable=True).numpy(),
        neighbor_indices=context.reference_indices[distances.argsort()[:NEIGHBOR_COUNT].numpy()],
        has_fitted_decoder=not model.has_decoder,
    )
