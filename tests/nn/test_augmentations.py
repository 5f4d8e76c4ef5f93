import pytest
import torch
from torch.testing import assert_close

from dabias_core.nn import augmentations
from tests.nn.samples import sample_normal


def test_noise_has_the_requested_level():
    torch.manual_seed(0)
    gray = torch.full((50, 3, 20, 20), 0.5)
    masked_fraction = (augmentations.add_masking_noise(gray, 0.3) == 0).float().mean()
    white_fraction = (augmentations.add_impulse_noise(gray, 0.4) == 1).float().mean()
    assert float(masked_fraction) == pytest.approx(0.3, abs=0.02)
    assert float(white_fraction) == pytest.approx(0.2, abs=0.02)
    assert float(augmentations.add_gaussian_noise(gray, 0.2).std()) == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("parameter", ["shift", "degrees", "scale", "skew"])
def test_random_affine_is_the_identity_only_if_every_limit_is_zero(parameter):
    x = sample_normal(0, 4, 64).view(4, 1, 8, 8)
    limits = {"shift": 0, "degrees": 0, "scale": 0, "skew": 0}
    assert_close(augmentations.apply_random_affine(x, **limits), x)
    assert not torch.allclose(augmentations.apply_random_affine(x, **limits | {parameter: 0.5}), x)
