"""Feature extractors, which any network objective can be trained on.

Inputs have shape (n, channels, height, width). Vectors of d features have shape (n, 1, 1, d).
"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from math import ceil, prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dabias_core.errors import DabiasError, check_known_name

DECODER_HIDDEN_SIZE = 256
DECODER_CHANNEL_COUNT = 32
DECODER_INITIAL_SIDE = 8  # pixels, at most, in the default decoder's first feature map


class Backbone(nn.Module):
    """A network that maps inputs of shape (n, *input_shape) to features (n, feature_count).

    A subclass sets `input_shape` and `feature_count`, and implements `forward`. It may override
    `extract_layers` and `build_decoder`.

    Attributes
    ----------
    input_shape : tuple of int
        (channels, height, width) of one sample.
    feature_count : int
        The width of the output.
    activation_count : int
        A lower bound on the activations of one sample, for memory estimates.
    """

    input_shape: tuple[int, ...]
    feature_count: int
    activation_count = 0

    def extract_layers(self, x: Tensor, dropout: float = 0) -> list[Tensor]:
        """Return the outputs of the upper layers, each (n, ...), in order. The last is `self(x)`.

        `dropout` is the probability of dropping a unit between those layers.
        """
        return [self(x)]

    def build_decoder(self) -> nn.Sequential:
        """Create an untrained network from features (n, feature_count) to (n, *input_shape)."""
        channel_count, height, width = self.input_shape
        if height == 1:
            return nn.Sequential(
                nn.Linear(self.feature_count, DECODER_HIDDEN_SIZE),
                nn.ReLU(),
                nn.Linear(DECODER_HIDDEN_SIZE, prod(self.input_shape)),
                nn.Unflatten(1, self.input_shape),
            )
        sizes = [(height, width)]
        while max(sizes[0]) > DECODER_INITIAL_SIDE:
            sizes.insert(0, (ceil(sizes[0][0] / 2), ceil(sizes[0][1] / 2)))
        map_shape = (DECODER_CHANNEL_COUNT, *sizes[0])
        decoder = nn.Sequential(
            nn.Linear(self.feature_count, prod(map_shape)), nn.ReLU(), nn.Unflatten(1, map_shape)
        )
        for _, size in pairwise(sizes):
            convolution = nn.Conv2d(DECODER_CHANNEL_COUNT, DECODER_CHANNEL_COUNT, 3, padding=1)
            decoder.extend([convolution, nn.ReLU(), nn.Upsample(size)])
        return decoder.append(nn.Conv2d(DECODER_CHANNEL_COUNT, channel_count, 3, padding=1))


def extract_last_two_layers(blocks: nn.Sequential, x: Tensor, dropout: float) -> list[Tensor]:
    """Return the outputs of the last two `blocks` for `x`, with dropout between them."""
    *lower_blocks, last_block = blocks
    for block in lower_blocks:
        x = block(x)
    return [x, last_block(F.dropout(x, dropout))]


class SequentialBackbone(nn.Sequential, Backbone):
    """A backbone that is a sequence of blocks. Its upper layers are the last two blocks.

    Parameters
    ----------
    input_shape : tuple of int
        (channels, height, width) of one sample.
    channels : sequence of three int
        The filter counts of the convolutions.
    hidden_size : int
        The width of the fully connected layers, and so of the features.
    """

    def __init__(
        self, input_shape: tuple[int, ...], channels: Sequence[int], hidden_size: int
    ) -> None:
        super().__init__()
        self.input_shape, self.channels, self.feature_count = input_shape, channels, hidden_size
        self.extend(self.build_blocks())
        if self.is_convolutional:
            self.activation_count = channels[0] * prod(input_shape[1:])

    @property
    def is_convolutional(self) -> bool:
        """False for feature vectors, which get only the fully connected blocks."""
        return self.input_shape[1] > 1

    def build_blocks(self) -> list[nn.Module]:
        """Create and initialize the blocks, from the input upward."""
        raise NotImplementedError

    def extract_layers(self, x: Tensor, dropout: float = 0) -> list[Tensor]:
        return extract_last_two_layers(self, x, dropout)

    def __getitem__(self, index: int | slice) -> Any:
        """A slice is a plain `nn.Sequential` of the same blocks."""
        if isinstance(index, slice):
            return nn.Sequential(*list(self)[index])
        return super().__getitem__(index)


def initialize_kaiming(module: nn.Module) -> None:
    """Apply He initialization. torch's default weights are too small for five ReLU layers."""
    if isinstance(module, nn.Conv2d | nn.Linear):
        nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        nn.init.zeros_(module.get_parameter("bias"))
    if isinstance(module, nn.Conv2d):  # the faster layout for convolutions
        module.weight.data = module.weight.data.to(memory_format=torch.channels_last)


class ConvNetBackbone(SequentialBackbone):
    """The thesis's encoder (section 7.3.1): three convolutions, then the layers FC4 and FC5."""

    @property
    def fc4_input_shape(self) -> tuple[int, ...]:
        _, height, width = self.input_shape
        if self.is_convolutional:
            return (self.channels[2], height // 4, width // 4)
        return self.input_shape

    def build_blocks(self) -> list[nn.Module]:
        c0, (c1, c2, c3), hidden_size = self.input_shape[0], self.channels, self.feature_count
        blocks: list[nn.Module] = []
        if self.is_convolutional:
            blocks += [
                nn.Sequential(nn.Conv2d(c0, c1, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
                nn.Sequential(nn.Conv2d(c1, c2, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
                nn.Sequential(nn.Conv2d(c2, c3, 3, padding=1), nn.ReLU()),
            ]
        fc4_input_size = prod(self.fc4_input_shape)
        blocks += [
            nn.Sequential(nn.Flatten(), nn.Linear(fc4_input_size, hidden_size), nn.ReLU()),
            nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.ReLU()),
        ]
        for block in blocks:
            block.apply(initialize_kaiming)
        # With small initial weights, the trained first-layer filters show little initial noise.
        next(blocks[0].parameters()).data.mul_(0.2)
        return blocks

    def build_decoder_layers(self) -> list[nn.Module]:
        """For each block, create a linear map from its output shape to its input shape."""
        (c0, height, width), (c1, c2, c3) = self.input_shape, self.channels
        hidden_size, fc4_input_shape = self.feature_count, self.fc4_input_shape
        # Created even if unused: their random draws are part of every seeded result.
        convolutions: list[nn.Module] = [
            nn.Sequential(nn.Upsample((height, width)), nn.Conv2d(c1, c0, 5, padding=2)),
            nn.Sequential(nn.Upsample((height // 2, width // 2)), nn.Conv2d(c2, c1, 5, padding=2)),
            nn.Conv2d(c3, c2, 3, padding=1),
        ]
        layers = convolutions if self.is_convolutional else []
        layers += [
            nn.Sequential(
                nn.Linear(hidden_size, prod(fc4_input_shape)), nn.Unflatten(1, fc4_input_shape)
            ),
            nn.Linear(hidden_size, hidden_size),
        ]
        for layer in layers[1:]:  # the output layer keeps torch's smaller default weights
            layer.apply(initialize_kaiming)
        return layers

    def build_decoder(self) -> nn.Sequential:
        """Create the encoder's layers in reverse order, with upsampling in place of pooling."""
        output_layer, *hidden_layers = self.build_decoder_layers()
        hidden_blocks = (nn.Sequential(layer, nn.ReLU()) for layer in reversed(hidden_layers))
        return nn.Sequential(*hidden_blocks, output_layer)


class MLPBackbone(ConvNetBackbone):
    """The layers FC4 and FC5 on flattened inputs, without convolutions."""

    @property
    def is_convolutional(self) -> bool:
        return False


def build_convolution_block(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1, pool_size: int = 1
) -> nn.Module:
    """Create a convolution, optional max pooling, batch normalization and a ReLU."""
    padding = kernel_size // 2
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, bias=False),
        nn.MaxPool2d(pool_size, ceil_mode=True) if pool_size > 1 else nn.Identity(),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
    ).to(memory_format=torch.channels_last)


def build_linear_block(in_features: int, out_features: int) -> nn.Module:
    """Create a linear layer on flattened inputs, batch normalization and a ReLU."""
    linear = nn.Linear(in_features, out_features, bias=False)
    return nn.Sequential(nn.Flatten(), linear, nn.BatchNorm1d(out_features), nn.ReLU())


class BatchNormBackbone(SequentialBackbone):
    """Four convolutions and a linear layer, each batch-normalized (Ioffe and Szegedy, 2015).

    On feature vectors, one linear block replaces the convolutions.
    """

    def build_blocks(self) -> list[nn.Module]:
        (c0, height, width), (c1, c2, c3) = self.input_shape, self.channels
        hidden_size = self.feature_count
        # Created even if unused: its random draws are part of every seeded result.
        vector_block = build_linear_block(prod(self.input_shape), hidden_size)
        if not self.is_convolutional:
            return [vector_block, build_linear_block(hidden_size, hidden_size)]
        stride = 2 if min(height, width) > 20 else 1
        map_size = c3 * ceil(height / (4 * stride)) * ceil(width / (4 * stride))
        return [
            build_convolution_block(c0, c1, 5, stride),
            build_convolution_block(c1, c2, 3, pool_size=2),
            build_convolution_block(c2, c3, 3),
            build_convolution_block(c3, c3, 3, pool_size=2),
            build_linear_block(map_size, hidden_size),
        ]


class ModuleBackbone(Backbone):
    """Adapts any torch module to the `Backbone` interface.

    Parameters
    ----------
    module : nn.Module
        Maps images (n, channels, height, width), or vectors (n, d), to one tensor (n, ...), which
        is flattened to the features.
    input_shape : tuple of int
        (channels, height, width) of one sample, or (1, 1, d).
    layer_names : sequence of str
        Submodules, named as in `module.named_modules()`, whose outputs `extract_layers` returns
        before the features. No dropout is added between them.
    """

    def __init__(
        self, module: nn.Module, input_shape: tuple[int, ...], layer_names: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.module, self.input_shape, self.layer_names = module, input_shape, tuple(layer_names)
        for name in layer_names:
            check_known_name("submodule", name, [key for key, _ in module.named_modules() if key])
        self.feature_count = self._infer_feature_count()

    @torch.no_grad()
    def _infer_feature_count(self) -> int:
        device = next(self.parameters(), torch.empty(0)).device
        was_training = self.module.training
        try:
            return self.eval()(torch.zeros(2, *self.input_shape, device=device)).shape[1]
        except (RuntimeError, ValueError) as error:
            raise DabiasError(
                f"backbone={type(self.module).__name__} fails on samples of shape "
                f"{self.input_shape} ({str(error).splitlines()[0]}); match its first layer to them."
            ) from error
        finally:
            self.train(was_training)

    def forward(self, x: Tensor) -> Tensor:
        features = self.module(x.flatten(1) if self.input_shape[:2] == (1, 1) else x)
        if not isinstance(features, Tensor):
            raise DabiasError(
                f"backbone={type(self.module).__name__} returns a {type(features).__name__}; "
                "wrap it in a module that returns one tensor of features."
            )
        return features.flatten(1)

    def extract_layers(self, x: Tensor, dropout: float = 0) -> list[Tensor]:
        outputs: list[Tensor] = []
        hooks = [
            # The copy protects the output from a later in-place activation.
            self.module.get_submodule(name).register_forward_hook(
                lambda _module, _arguments, output: outputs.append(output.clone())
            )
            for name in self.layer_names
        ]
        try:
            features = self(x)
        finally:
            for hook in hooks:
                hook.remove()
        return [*outputs, features]


BACKBONES: dict[str, type[SequentialBackbone]] = {
    "convnet": ConvNetBackbone,
    "convnet-bn": BatchNormBackbone,
    "mlp": MLPBackbone,
}


def create_backbone(
    backbone: str | nn.Module,
    input_shape: tuple[int, ...],
    channels: Sequence[int],
    hidden_size: int,
) -> Backbone:
    """Create the backbone of that name in `BACKBONES`, or copy and adapt a given module.

    `channels` and `hidden_size` apply only to a name. A given module keeps its weights and their
    `requires_grad` flags, and the original is not modified.
    """
    if isinstance(backbone, str):
        check_known_name("backbone", backbone, BACKBONES)
        return BACKBONES[backbone](input_shape, channels, hidden_size)
    module = deepcopy(backbone).train()
    if not isinstance(module, Backbone):
        return ModuleBackbone(module, input_shape)
    if tuple(module.input_shape) != tuple(input_shape):
        raise DabiasError(
            f"The backbone has input_shape={tuple(module.input_shape)}, but the samples have shape "
            f"{tuple(input_shape)}; create it with that shape."
        )
    return module


def find_batch_norm_layers(module: nn.Module) -> dict[str, nn.Module]:
    """Return the batch normalization layers that keep running statistics, by submodule name."""
    return {
        name: layer
        for name, layer in module.named_modules()
        if isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer.track_running_stats
    }
