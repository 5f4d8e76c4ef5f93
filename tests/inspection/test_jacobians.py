import pytest
import torch
from torch import nn

from dabias_core.inspection.filters import extract_first_layer
from dabias_core.inspection.jacobians import compute_effective_rank, iter_jacobian_spectra


def test_effective_rank_counts_equal_singular_values():
    singular_values = torch.tensor([[2.0, 2, 2, 0], [0, 0, 0, 0]])
    assert compute_effective_rank(singular_values).tolist() == pytest.approx([3, 0])


def test_a_nonlinear_encoder_has_one_spectrum_per_sample():
    x = torch.tensor([[[[1.0, 2.0]]], [[[4.0, 3.0]]]])
    encoder = nn.Flatten()
    encoder.register_forward_hook(lambda module, inputs, output: output.square())
    values, vectors = map(torch.stack, zip(*iter_jacobian_spectra(encoder, x), strict=True))
    assert values.tolist() == [[4, 2], [8, 6]]
    assert vectors[:, 0].flatten(1).tolist() == [[0, 1], [1, 0]]


def test_spectra_with_inactive_units_match_autograd():
    torch.manual_seed(0)
    encoder, x = nn.Sequential(nn.Flatten(), nn.Linear(36, 30), nn.ReLU()), torch.randn(3, 1, 6, 6)
    for sample, spectrum in zip(x, iter_jacobian_spectra(encoder, x), strict=True):
        jacobian = torch.autograd.functional.jacobian(encoder, sample[None]).view(30, 36)
        expected = torch.linalg.svdvals(jacobian)
        assert expected[-1] < 1e-6
        torch.testing.assert_close(spectrum.singular_values, expected)


def test_the_filters_of_an_encoder_without_layers_are_its_input_gradients():
    units = extract_first_layer(nn.Flatten(), torch.ones(3, 1, 2, 2))
    assert units.filter_type == "gradients"
    torch.testing.assert_close(units.filters.flatten(1), torch.eye(4))
