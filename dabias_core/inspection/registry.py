"""Every view's config and result type. The dashboard imports this module, so it has no torch.

To add a view, register its config and result here, and write the module that the config's
`implementation` names. Config fields and `stored_keys` are part of the store's format.

In shapes, the `domains` axis follows `Task.domains`: the sources, then the target. Indices are
those of the run's dataset. Vector inputs are reshaped to squares for display.
"""

import json
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.views import ViewConfig

VIEWS: dict[str, type[ViewConfig]] = {}


def register_view[Config: ViewConfig](config_type: type[Config]) -> type[Config]:
    """Add `config_type` to `VIEWS`, under the default value of its `kind` field."""
    VIEWS[config_type.model_fields["kind"].default] = config_type
    return config_type


def parse_view_config(payload: str) -> ViewConfig:
    """Parse the JSON of a config into the registered class that its `kind` names."""
    return VIEWS[json.loads(payload)["kind"]].model_validate_json(payload)


def list_prefetched_views() -> list[ViewConfig]:
    """List the configs to compute after a background training: each view's default first."""
    by_priority = zip_longest(*(config_type.list_prefetched() for config_type in VIEWS.values()))
    return [config for config in chain.from_iterable(by_priority) if config]


# Embeddings

Projection = Literal["tsne", "umap", "pca"]
PROJECTIONS: dict[Projection, str] = {"tsne": "t-SNE", "umap": "UMAP", "pca": "PCA"}
SNAPSHOT_SAMPLE_COUNT = 1000  # samples whose features are recorded at each evaluation of a training
MAX_EMBEDDING_POINTS = 100_000
MAX_VISITOR_POINTS = 4000
# The options of the dashboard's widgets.
POINT_COUNTS = (100, 250, 500, 1000, 2000, 4000, 10_000, 50_000)
PERPLEXITIES = (2, 5, 15, 30, 50, 100)
NEIGHBOR_COUNTS = (2, 5, 15, 50, 100, 200)


@dataclass(frozen=True, kw_only=True, eq=False)
class EmbeddingResult(ArrayRecord):
    """A 2-D projection of a run's features. The last frame is the final model's.

    Attributes
    ----------
    indices : (samples,)
    points : (frames, samples, 2)
    predictions : (frames, samples)
        Predicted class indices.
    trustworthiness : (frames,)
        `sklearn.manifold.trustworthiness` of each frame's projection.
    seconds
        Wall time of the computation.
    """

    indices: np.ndarray
    points: np.ndarray
    predictions: np.ndarray
    trustworthiness: np.ndarray
    seconds: float

    stored_keys: ClassVar = {"indices": "rows", "predictions": "predicted"}


@register_view
class EmbeddingConfig(ViewConfig[EmbeddingResult]):
    """Project the features of `points` samples to two dimensions."""

    kind: Literal["embedding"] = "embedding"
    projection: Projection = "tsne"
    points: int = Field(default=SNAPSHOT_SAMPLE_COUNT, ge=10, le=MAX_EMBEDDING_POINTS)
    perplexity: int = Field(default=30, ge=2, le=500)  # t-SNE only
    neighbours: int = Field(default=15, ge=2, le=500)  # UMAP only
    replay: bool = False  # one frame per evaluation of the training, instead of the last only

    result_type: ClassVar = EmbeddingResult
    implementation: ClassVar = "embeddings:compute_embedding"

    @property
    def is_preset(self) -> bool:
        """Whether a class-mode visitor's widgets can produce these settings."""
        return (
            self.points in POINT_COUNTS
            and self.points <= MAX_VISITOR_POINTS
            and self.perplexity in PERPLEXITIES
            and self.neighbours in NEIGHBOR_COUNTS
        )

    @property
    def needs_compilation(self) -> bool:
        return self.projection == "umap"

    @property
    def restricted_action(self) -> str | None:
        return None if self.is_preset else "choose other settings than those offered"

    @classmethod
    def list_prefetched(cls) -> list[Self]:
        return [cls(), cls(projection="pca"), cls(projection="umap")]


# Filters

FilterType = Literal["weights", "kernels", "gradients"]


@dataclass(frozen=True, kw_only=True, eq=False)
class FiltersResult(ArrayRecord):
    """The encoder's first layer, and the test samples that activate each of its units most.

    Attributes
    ----------
    filter_type
        "kernels" of a convolution, "weights" of a linear layer or, if the encoder has neither,
        each feature's mean input "gradients".
    filters : (units, channels, height, width)
        Each is scaled to a maximum absolute value of 1.
    unit_order : (units,)
        Unit indices, by decreasing standard deviation of the activation.
    mean_activations : (units, domains)
        Divided by the unit's standard deviation over all domains.
    top_indices : (units, domains, samples)
        By decreasing activation.
    top_feature_maps : (units, domains, samples, height, width), uint8
        Of the samples at `top_indices`. None unless `filter_type` is "kernels", as are the rest.
    example_index
        One target sample.
    example_feature_maps : (units, height, width), uint8
        Of the sample at `example_index`.
    """

    filter_type: FilterType
    filters: np.ndarray
    unit_order: np.ndarray
    mean_activations: np.ndarray
    top_indices: np.ndarray
    top_feature_maps: np.ndarray | None = None
    example_index: int | None = None
    example_feature_maps: np.ndarray | None = None

    stored_keys: ClassVar = {
        "filter_type": "kind",
        "unit_order": "order",
        "mean_activations": "excitation",
        "top_indices": "strongest",
        "top_feature_maps": "strongest_maps",
        "example_index": "example_row",
        "example_feature_maps": "example_maps",
    }


@register_view
class FiltersConfig(ViewConfig[FiltersResult]):
    """Extract the encoder's first-layer filters."""

    kind: Literal["filters"] = "filters"
    version: int = 2

    result_type: ClassVar = FiltersResult
    implementation: ClassVar = "filters:compute_filters"


# Reconstructions

Corruption = Literal["masking", "impulse", "gaussian"]
CORRUPTIONS: tuple[Corruption, ...] = get_args(Corruption)
CORRUPTION_LEVELS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)


@dataclass(frozen=True, kw_only=True, eq=False)
class ReconstructionsResult(ArrayRecord):
    """Samples and their reconstructions, for each of `CORRUPTIONS` and `CORRUPTION_LEVELS`.

    Attributes
    ----------
    indices : (domains, samples)
    inputs : (corruptions, levels, domains, samples, channels, height, width), uint8
    outputs : (corruptions, levels, domains, samples, decoders, channels, height, width), uint8
    has_fitted_decoder
        True if the method has no decoder, so that one was fitted on its frozen features.
    """

    indices: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    has_fitted_decoder: bool

    stored_keys: ClassVar = {"indices": "rows", "has_fitted_decoder": "fitted"}

    @property
    def clean_inputs(self) -> np.ndarray:
        """The uncorrupted inputs: (domains, samples, channels, height, width)."""
        return np.asarray(self.inputs[0, 0])

    @property
    def decoder_count(self) -> int:
        """1, or the number of sources if the method has a decoder for each."""
        return int(self.outputs.shape[4])


@register_view
class ReconstructionsConfig(ViewConfig[ReconstructionsResult]):
    """Encode and decode a few samples of each domain."""

    kind: Literal["reconstructions"] = "reconstructions"

    result_type: ClassVar = ReconstructionsResult
    implementation: ClassVar = "reconstructions:compute_reconstructions"


# Jacobians


@dataclass(frozen=True, kw_only=True, eq=False)
class JacobiansResult(ArrayRecord):
    """The SVD of the encoder's Jacobian at a few samples of each domain.

    Attributes
    ----------
    indices : (domains, samples)
    singular_values : (domains, samples, min(features, inputs))
        In decreasing order.
    effective_rank : (domains, samples)
    singular_vectors : (domains, samples, vectors, channels, height, width)
        The leading right singular vectors.
    """

    indices: np.ndarray
    singular_values: np.ndarray
    effective_rank: np.ndarray
    singular_vectors: np.ndarray

    stored_keys: ClassVar = {"indices": "rows", "singular_vectors": "directions"}


@register_view
class JacobiansConfig(ViewConfig[JacobiansResult]):
    """Compute the spectra of the encoder's Jacobian."""

    kind: Literal["spectra"] = "spectra"

    result_type: ClassVar = JacobiansResult
    implementation: ClassVar = "jacobians:compute_jacobians"


# Probe

# The options of the dashboard's widgets.
PROBE_ANGLES = (-180, -90, -60, -45, -30, -15, 0, 15, 30, 45, 60, 90)
PROBE_SCALES = (0.4, 0.6, 0.8, 1.0, 1.2)
MAX_PROBE_REFERENCE_COUNT = 4000  # training samples that are searched for nearest neighbors


@dataclass(frozen=True, kw_only=True, eq=False)
class ProbeResult(ArrayRecord):
    """A model's outputs for one transformed image.

    Attributes
    ----------
    input_image, reconstruction : (channels, height, width), uint8
    class_ranking : (classes,)
        Class indices, by decreasing logit.
    neighbor_indices : (neighbors,)
        The nearest training samples in feature space, nearest first.
    has_fitted_decoder
        True if the method has no decoder, so that one was fitted on its frozen features.
    """

    input_image: np.ndarray
    reconstruction: np.ndarray
    class_ranking: np.ndarray
    neighbor_indices: np.ndarray
    has_fitted_decoder: bool

    stored_keys: ClassVar = {
        "input_image": "input",
        "reconstruction": "output",
        "class_ranking": "ranking",
        "neighbor_indices": "nearest",
        "has_fitted_decoder": "fitted",
    }


@register_view
class ProbeConfig(ViewConfig[ProbeResult]):
    """Invert, rotate, scale and corrupt one image, then run the model on it."""

    kind: Literal["probe"] = "probe"
    row: int = Field(default=0, ge=0)  # the image's dataset index
    upload: str = ""  # replaces `row`: base64 of uint8 (3, height, width), at the dataset's size
    degrees: int = Field(default=0, ge=-180, le=180)  # counterclockwise
    size: float = Field(default=1, ge=0.1, le=2)  # scale factor
    inverted: bool = False
    corruption: Corruption = "impulse"
    level: float = Field(default=0, ge=0, le=1)  # of the corruption

    result_type: ClassVar = ProbeResult
    implementation: ClassVar = "probe:compute_probe"
    is_interactive: ClassVar = True

    @property
    def restricted_action(self) -> str | None:
        return "upload images" if self.upload else None
