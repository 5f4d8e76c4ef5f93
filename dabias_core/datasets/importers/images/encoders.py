"""The encoder of an image import: a pretrained network, pinned to the files that it came from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from PIL import Image

from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.importers.images.encoder_files import (
    EncoderFiles,
    locate_encoder_files,
    make_load_error,
)
from dabias_core.errors import DabiasError
from dabias_core.nn.devices import resolve_device
from dabias_core.nn.pretrained import (
    MissingWeightsError,
    PretrainedNetwork,
    load_pretrained_network,
    make_blank_image,
)
from dabias_core.store.import_manifest import EncoderConfig

# The check of an import that recorded no checksum: images compared, and the correlation required.
VERIFICATION_SAMPLE_COUNT, MIN_CORRELATION = 32, 0.3


@dataclass(frozen=True)
class ImageEncoder:
    """A network with the preprocessing and pooling of one import."""

    network: PretrainedNetwork
    config: EncoderConfig

    def __call__(self, images: Sequence[Image.Image]) -> np.ndarray:
        """Return float32 features of shape (n, 1, 1, d), each with a mean square of 1."""
        features = self.network.extract_features(
            images, self.config.input_size, self.config.pooling
        )
        features = torch.nn.functional.normalize(features) * features.shape[1] ** 0.5
        return features[:, None, None].cpu().numpy()


@contextmanager
def _translate_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MissingWeightsError as error:
        remedy = "save the model again with save_pretrained()"
        raise make_load_error(name, str(error), remedy) from error
    except Exception as error:  # each architecture raises its own types
        cause = " ".join(str(error).split()).split(". ")[0][:160]
        remedy = "name a transformers image model, such as facebook/dinov2-small"
        raise make_load_error(name, f"{type(error).__name__} ({cause})", remedy) from error


@lru_cache(maxsize=1)
def _load_network(name: str, files: EncoderFiles) -> PretrainedNetwork:
    with _translate_load_errors(name):
        network = load_pretrained_network(files.directory)
    network.model.to(resolve_device("auto"))
    return network


def create_encoder(name: str) -> ImageEncoder:
    """Load `name`, a directory or a Hub model, for a new import. It resizes without cropping."""
    files = locate_encoder_files(name)
    network = _load_network(name, files)
    with _translate_load_errors(name):
        input_size = network.infer_input_size()
        config = EncoderConfig(
            revision=files.revision,
            sha256=files.sha256,
            preprocessing="whole_image",
            input_size=input_size,
            pooling=network.select_pooling(input_size),
        )
        encoder = ImageEncoder(network, config)
        encoder([make_blank_image()])  # fails here if the output cannot be pooled
    return encoder


def _compute_feature_correlation(encoder: ImageEncoder, dataset: Dataset) -> float:
    """Correlate `dataset.features` with the features that `encoder` gives its thumbnails."""
    indices = np.random.default_rng(0).permutation(len(dataset.labels))[:VERIFICATION_SAMPLE_COUNT]
    aspects = dataset.properties[indices, dataset.property_names.index("aspect")].clip(1 / 8, 8)
    thumbnails = [Image.fromarray(np.moveaxis(image, 0, 2)) for image in dataset.images[indices]]
    images = [
        thumbnail.resize((round(thumbnail.width * aspect), thumbnail.height))
        for thumbnail, aspect in zip(thumbnails, aspects.tolist(), strict=True)
    ]
    stored, computed = dataset.features[indices], encoder(images)
    if stored.shape != computed.shape:
        return 0.0
    centered = [(features - features.mean(0)).ravel() for features in (stored, computed)]
    return float(np.corrcoef(centered)[0, 1])


def restore_encoder(name: str, config: EncoderConfig, dataset: Dataset) -> ImageEncoder:
    """Load the encoder that computed `dataset.features`. Raises DabiasError if it has changed.

    Release 1.0.0 recorded no checksum, so its imports are verified against their own features.
    The returned encoder's config always has a checksum.
    """
    files = locate_encoder_files(name, config.revision)
    if config.sha256 in (None, files.sha256):
        pinned = config.model_copy(update={"revision": files.revision, "sha256": files.sha256})
        encoder = ImageEncoder(_load_network(name, files), pinned)
        if config.sha256 or _compute_feature_correlation(encoder, dataset) >= MIN_CORRELATION:
            return encoder
    raise DabiasError(
        f"The encoder {name!r} has changed since {dataset.name!r} was imported with it; restore "
        "its earlier files, or import the data again and retrain."
    )
