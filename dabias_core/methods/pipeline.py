"""A fitted method with its preprocessing: one torch module from raw samples to logits."""

from typing import Any, Self

from torch import Tensor, nn

from dabias_core.methods.base import Method
from dabias_core.nn.preprocessing import Preprocessing


class PipelinePart(nn.Module):
    """One of a method's modules, with the preprocessing. Indexing gives the module's layers."""

    def __init__(self, preprocessing: Preprocessing, module: nn.Module) -> None:
        super().__init__()
        self.preprocessing, self.module = preprocessing, module

    def __getitem__(self, index: int | slice) -> nn.Module:
        return self.module[index]  # type: ignore[index]


class PipelineEncoder(PipelinePart):
    """Maps raw samples to features (n, feature_count)."""

    def forward(self, inputs: Any) -> Tensor:
        return self.module(self.preprocessing(inputs))


class PipelineDecoder(PipelinePart):
    """Maps features to reconstructions (n, view_count, channels, height, width), in raw units."""

    def forward(self, features: Tensor) -> Tensor:
        return self.preprocessing.restore_units(self.module(features))


class Pipeline(nn.Module):
    """Applies `preprocessing`, and then the encoder and the classifier of `method`.

    Its state dict has the keys of `method`, as a run's `model.safetensors` does. Attributes that
    it lacks, such as `classifier`, `shape` and `map_by_domain`, are those of `method`.

    Attributes
    ----------
    preprocessing : Preprocessing
        Maps raw samples to the inputs of `method`.
    method : Method
    """

    def __init__(self, preprocessing: Preprocessing, method: Method) -> None:
        super().__init__()
        self.preprocessing, self.method = preprocessing, method
        # In a tuple they are not submodules, which would repeat their weights in the state dict.
        self._parts = (
            PipelineEncoder(preprocessing, method.encoder),
            None if method.decoder is None else PipelineDecoder(preprocessing, method.decoder),
        )
        self.register_state_dict_post_hook(_remove_method_prefix)
        self.register_load_state_dict_pre_hook(_add_method_prefix)

    @property
    def encoder(self) -> PipelineEncoder:
        """Maps raw samples to features (n, feature_count)."""
        encoder, _ = self._parts
        encoder.module = self.method.encoder  # an ensemble updates it after a change of device
        return encoder

    @property
    def decoder(self) -> PipelineDecoder | None:
        """Maps features to reconstructions in raw units, if the method has a decoder."""
        return self._parts[1]

    def forward(self, inputs: Any) -> Tensor:
        """Map n raw samples to logits (n, classes)."""
        return self.classifier(self.encoder(inputs))

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """As `nn.Module.to`, with the memory format that `Method.to` chooses."""
        self.preprocessing.to(*args, **kwargs)
        self.method.to(*args, **kwargs)
        return self

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name == "method" or name.startswith("_"):
                raise
            return getattr(self.method, name)


def _remove_method_prefix(
    _: Pipeline, state_dict: dict[str, Tensor], prefix: str, *__: Any
) -> None:
    for key in [key for key in state_dict if key.startswith(f"{prefix}method.")]:
        state_dict[prefix + key.removeprefix(f"{prefix}method.")] = state_dict.pop(key)


def _add_method_prefix(_: Pipeline, state_dict: dict[str, Tensor], prefix: str, *__: Any) -> None:
    for key in [key for key in state_dict if key.startswith(prefix)]:
        if not key.startswith(f"{prefix}preprocessing."):
            state_dict[f"{prefix}method.{key.removeprefix(prefix)}"] = state_dict.pop(key)
