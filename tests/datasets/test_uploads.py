"""An image uploaded to Try an image reaches the model as the source's images do."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from dabias_core.datasets.importers.images.uploads import prepare_upload
from dabias_core.errors import DabiasError


def encode_png(pixels):
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, "png")
    return buffer.getvalue()


def draw_on_transparent(digit, brightness):
    return np.dstack([np.full((*digit.shape, 3), brightness, np.uint8), digit])


@pytest.mark.parametrize(
    ("render", "inverted_to"),
    [
        (lambda digit: digit, None),
        (lambda digit: 255 - digit, "light on dark"),
        (lambda digit: draw_on_transparent(digit, 255), None),
        (lambda digit: draw_on_transparent(digit, 0), "light on dark"),
    ],
    ids=["white on black", "black on white", "white on transparent", "black on transparent"],
)
def test_digit_gets_the_sources_polarity(small_digits, render, inverted_to):
    digit = small_digits.images[0, 0]
    upload = prepare_upload(
        encode_png(render(digit)), small_digits, small_digits.make_task(["0"], "30")
    )
    assert upload.inverted_to == inverted_to
    np.testing.assert_allclose(upload.pixels[0].astype(int), digit, atol=1)


def test_dark_on_light_source_inverts_a_light_digit(small_digits):
    scans, digit = (
        replace(small_digits, images=255 - small_digits.images),
        small_digits.images[0, 0],
    )
    upload = prepare_upload(encode_png(digit), scans, scans.make_task(["0"], "30"))
    assert upload.inverted_to == "dark on light"
    np.testing.assert_array_equal(upload.pixels[0], 255 - digit)


def test_color_photos_never_invert_an_upload(small_digits):
    products = 255 - small_digits.images * np.array([1, 0, 1], np.uint8)[:, None, None]
    textures = np.random.default_rng(0).integers(256, size=products.shape, dtype=np.uint8)
    for images in (products, textures):
        photos = replace(small_digits, images=images)
        for pixels in (small_digits.images[0, 0], 255 - small_digits.images[0, 0]):
            upload = prepare_upload(encode_png(pixels), photos, photos.make_task(["0"], "30"))
            assert upload.inverted_to is None


def test_truncated_file_names_the_cause(small_digits):
    data = encode_png(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8))
    with pytest.raises(DabiasError, match="truncated"):
        prepare_upload(data[: len(data) // 2], small_digits, small_digits.make_task(["0"], "30"))
