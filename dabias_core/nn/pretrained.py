"""Pretrained image networks, loaded through transformers without pickles or remote code."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from PIL import Image
from torch import Tensor

from dabias_core.nn.precision import use_mixed_precision

# For a convolutional feature map, any but "pooler" is global average pooling.
Pooling = Literal["first_token", "pooler", "mean"]
UNUSED_TENSOR_SUFFIXES = ("mask_token", "num_batches_tracked")  # never read during inference
BLANK_IMAGE_SIZE = (256, 256)

os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "1"  # never open a pull request on the Hub


class MissingWeightsError(ValueError):
    """A checkpoint lacks tensors that its architecture needs, or has them in other shapes."""

    def __init__(self, architecture: str, keys: Sequence[str]) -> None:
        super().__init__(
            f"its weights do not match config.json, which leaves {len(keys)} tensors of "
            f"{architecture} randomly initialized, such as {min(keys)}"
        )


def make_blank_image() -> Image.Image:
    """Return a gray RGB image, to probe a network's shapes and outputs with."""
    return Image.new("RGB", BLANK_IMAGE_SIZE, "gray")


@dataclass(frozen=True)
class PretrainedNetwork:
    """A transformers vision model in evaluation mode, and its image processor."""

    processor: Any
    model: Any
    has_pooler_weights: bool

    @torch.no_grad()
    def _run_model(self, images: Sequence[Image.Image], input_size: tuple[int, int] | None) -> Any:
        options = {}
        if input_size:
            resample = getattr(self.processor, "resample", Image.Resampling.BICUBIC)
            images = [image.resize(input_size[::-1], resample) for image in images]
            options = {"do_resize": False, "do_center_crop": False}
        inputs = self.processor(list(images), return_tensors="pt", **options)
        # ViT-MAE permutes its patches at random even when it masks none.
        with torch.random.fork_rng([]), use_mixed_precision(self.model.device):
            torch.default_generator.manual_seed(0)
            return self.model(**inputs.to(self.model.device))

    def extract_features(
        self, images: Sequence[Image.Image], input_size: tuple[int, int] | None, pooling: Pooling
    ) -> Tensor:
        """Compute one feature vector per image.

        Parameters
        ----------
        images : sequence of n RGB images
        input_size : (height, width) or None
            The size to which each whole image is resized. With None, the processor resizes and
            crops.
        pooling : {"first_token", "pooler", "mean"}

        Returns
        -------
        float32 Tensor of shape (n, feature_count), on the model's device
        """
        output = self._run_model(images, input_size)
        if pooling == "pooler":
            return output.pooler_output.flatten(1).float()
        hidden_state = output.last_hidden_state
        if hidden_state.ndim == 4:
            return hidden_state.mean((2, 3)).float()
        return (hidden_state[:, 0] if pooling == "first_token" else hidden_state.mean(1)).float()

    def infer_input_size(self) -> tuple[int, int] | None:
        """Return the processor's output (height, width), or None if it outputs patch sequences."""
        pixels = self.processor([make_blank_image()], return_tensors="pt")["pixel_values"]
        return tuple(pixels.shape[2:]) if pixels.ndim == 4 else None

    def select_pooling(self, input_size: tuple[int, int] | None) -> Pooling:
        """Prefer the architecture's pooler, unless that is a dense layer over the class token."""
        output = self._run_model([make_blank_image()], input_size)
        has_dense_pooler = hasattr(getattr(self.model, "pooler", None), "dense")
        if "pooler_output" in output and self.has_pooler_weights and not has_dense_pooler:
            return "pooler"
        names = (name for name, _ in self.model.named_parameters())
        return "first_token" if any(name.endswith("cls_token") for name in names) else "mean"


def _load_processor(directory: Path) -> Any:
    settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(directory)
    if settings.get("image_processor_type", "").startswith("DINOv3"):
        # Its own class requires torchvision, and has the same steps as ViT's.
        return transformers.ViTImageProcessorPil.from_dict(settings)
    return transformers.AutoImageProcessor.from_pretrained(directory, trust_remote_code=False)


def load_pretrained_network(directory: Path) -> PretrainedNetwork:
    """Load the checkpoint in `directory` on the CPU. Of an image-text model, keep the image tower.

    Raises `MissingWeightsError` if a tensor that inference reads would be randomly initialized.
    """
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, loading_info = transformers.AutoModel.from_pretrained(
        directory, use_safetensors=True, trust_remote_code=False, dtype=torch.float32,
        output_loading_info=True, ignore_mismatched_sizes=True,
    )  # fmt: skip
    processor = _load_processor(directory)
    vision_model = getattr(model, "vision_model", model)
    prefix = "" if vision_model is model else "vision_model."
    mismatched_keys = (key for key, *_ in loading_info["mismatched_keys"])
    random_keys = [
        key
        for key in {*loading_info["missing_keys"], *mismatched_keys}
        if key.startswith(prefix) and not key.endswith(UNUSED_TENSOR_SUFFIXES)
    ]
    if required_keys := [key for key in random_keys if "pooler." not in key]:
        raise MissingWeightsError(type(model).__name__, required_keys)
    if hasattr(vision_model.config, "mask_ratio"):
        vision_model.config.mask_ratio = 0.0
    return PretrainedNetwork(processor, vision_model.eval(), has_pooler_weights=not random_keys)
