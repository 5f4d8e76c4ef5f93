"""The filters view: an encoder's first layer, and the samples that activate its units most."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from dabias_core.datasets.pixels import reshape_to_square, to_uint8_image
from dabias_core.inspection.jacobians import compute_mean_jacobian
from dabias_core.inspection.loaded_run import LoadedRun
from dabias_core.inspection.registry import FiltersConfig, FiltersResult, FilterType

TOP_SAMPLE_COUNT = 8  # per unit and domain
GRADIENT_SAMPLE_COUNT = 20  # samples that input gradients are averaged over
EXAMPLE_POSITION = 3  # among the target's examples; for digits it is a 3
EPSILON = 1e-30


@dataclass(frozen=True)
class FirstLayerUnits:
    """The units of an encoder's first layer.

    Attributes
    ----------
    filter_type
    filters : (units, channels, height, width)
    layer
        Maps inputs to the units' pre-activations.
    """

    filter_type: FilterType
    filters: Tensor
    layer: nn.Module

    def compute_activations(self, x: Tensor) -> Tensor:
        """Return (samples, units). A kernel's activation is its rectified feature map's mean."""
        output: Tensor = self.layer(x)
        return output.relu().mean((2, 3)) if self.filter_type == "kernels" else output


def extract_first_layer(encoder: nn.Module, x: Tensor) -> FirstLayerUnits:
    """Find the first `Conv2d` or `Linear` of `encoder`.

    If it has neither, the units are its output features, and their filters are their input
    gradients, averaged over `x` (samples, channels, height, width).
    """
    for module in encoder.modules():
        if isinstance(module, nn.Conv2d):
            return FirstLayerUnits("kernels", module.weight, module)
        if isinstance(module, nn.Linear):
            weights = module.weight.view(-1, *x.shape[1:])
            return FirstLayerUnits("weights", weights, nn.Sequential(nn.Flatten(), module))
    return FirstLayerUnits("gradients", compute_mean_jacobian(encoder, x), encoder)


def _normalize_per_unit(values: Tensor) -> Tensor:
    """Scale each unit of `values` (units, ...) to a maximum absolute value of 1."""
    maxima = values.abs().amax(tuple(range(1, values.ndim)), keepdim=True)
    return values / maxima.clamp_min(EPSILON)


def _convert_feature_maps(feature_maps: Tensor) -> np.ndarray:
    """Rectify `feature_maps` (units, ..., height, width) and scale each unit's maximum to 255."""
    return to_uint8_image(_normalize_per_unit(feature_maps.relu()).numpy(force=True), True)


def _select_top_indices(indices: np.ndarray, activations: Tensor) -> np.ndarray:
    """Select (units, TOP_SAMPLE_COUNT) of `indices`, with repeats if there are too few."""
    ranking = activations.argsort(dim=0, descending=True).numpy(force=True)
    return np.asarray(indices[ranking[np.arange(TOP_SAMPLE_COUNT) % len(indices)].T])


def _add_feature_maps(
    result: FiltersResult, loaded_run: LoadedRun, convolution: nn.Module
) -> FiltersResult:
    example_index = int(loaded_run.get_example_indices()[-1, EXAMPLE_POSITION])
    example_maps = convolution(loaded_run.load_inputs(np.array([example_index])))[0]
    top_maps = [
        convolution(loaded_run.load_inputs(indices.ravel()))[:, unit].unflatten(0, indices.shape)
        for unit, indices in enumerate(result.top_indices)
    ]
    return replace(
        result,
        example_index=example_index,
        example_feature_maps=_convert_feature_maps(example_maps),
        top_feature_maps=_convert_feature_maps(torch.stack(top_maps)),
    )


def compute_filters(loaded_run: LoadedRun, config: FiltersConfig) -> FiltersResult:
    """Extract the first layer's filters, and rank each domain's test samples by activation."""
    loaded_run.report_progress("Extracting the filters", 0)
    dataset, task = loaded_run.dataset, loaded_run.task
    x = loaded_run.load_inputs(dataset.sample_task_indices(task, GRADIENT_SAMPLE_COUNT))
    units = extract_first_layer(loaded_run.model.encoder, x)

    test_indices = [dataset.get_split_indices([domain], test=True) for domain in task.domains]
    activations = [
        loaded_run.apply_to_samples(units.compute_activations, indices) for indices in test_indices
    ]
    std = torch.cat(activations).std(0)
    means = torch.stack([domain_activations.mean(0) for domain_activations in activations], dim=1)
    result = FiltersResult(
        filter_type=units.filter_type,
        filters=reshape_to_square(_normalize_per_unit(units.filters).half().numpy(force=True)),
        unit_order=std.argsort(descending=True, stable=True).numpy(force=True),
        mean_activations=(means / std[:, None].clamp_min(EPSILON)).numpy(force=True),
        top_indices=np.stack(list(map(_select_top_indices, test_indices, activations)), axis=1),
    )
    if units.filter_type == "kernels":
        return _add_feature_maps(result, loaded_run, units.layer)
    return result
