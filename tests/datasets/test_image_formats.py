"""How a file was saved (depth, color space, orientation, container) must not look like bias."""

import struct
import subprocess
import sys
import warnings
import zipfile
import zlib
from io import BytesIO

import numpy as np
import pyarrow as pa
import pytest
from PIL import ExifTags, Image, ImageDraw, PngImagePlugin
from pillow_heif import from_pillow
from pyarrow import parquet

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.datasets.importers.images.decoding import DecodeError, decode_bytes
from dabias_core.experiments.prediction import preprocess_images
from dabias_core.store.import_manifest import SkipCause
from tests.helpers import SHAPES, darken_image, draw_shape_photo

CLASS_NAMES = list(SHAPES)[:2]
# Published matrices from linear RGB to XYZ, adapted to D50 as ICC profiles store them.
SRGB_TO_XYZ = [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]]
ADOBE_TO_XYZ = [[0.6097, 0.2053, 0.1492], [0.3111, 0.6257, 0.0632], [0.0195, 0.0609, 0.7446]]
P3_TO_XYZ = [[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]]
GAMMA = 563 / 256


def make_images(mode="RGB", count=8):
    return [draw_shape_photo(CLASS_NAMES[seed % 2], seed).convert(mode) for seed in range(count)]


def encode_image(image, image_format="PNG", **options):
    image.save(buffer := BytesIO(), image_format, **options)
    return buffer.getvalue()


def write_domain(directory, files, suffix="png"):
    for index, data in enumerate(files):
        path = directory / CLASS_NAMES[index % 2] / f"{index}.{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return directory


@pytest.fixture
def import_pair(store, tmp_path):
    """Import `images` as PNG beside `files`. Returns the thumbnails of both, and the dataset."""

    def import_pair(images, files, suffix):
        train = write_domain(tmp_path / "train", map(encode_image, images))
        prod = write_domain(tmp_path / "prod", files, suffix)
        assert api.add("pair", {"train": train, "prod": prod}, encoder="pixels").skipped == []
        dataset = api.load("pair")
        return *np.split(dataset.images.astype(float), 2), dataset

    return import_pair


def scale_to_white_level(image, white_level, dtype):
    samples = np.array(image) / 255 * white_level
    return (samples if dtype == np.float32 else samples.round()).astype(dtype)


def make_gray_encoder(white_level, dtype, image_format="TIFF"):
    return lambda image: encode_image(
        Image.fromarray(scale_to_white_level(image, white_level, dtype)), image_format
    )


def encode_tiff(samples, photometric, extra_tags=()):
    """Write 16-bit gray or RGB samples, which Pillow cannot do for every variant."""
    height, width, channel_count = np.atleast_3d(samples).shape
    data = samples.astype("<u2").tobytes()
    tags = {256: width, 257: height, 258: 16, 259: 1, 262: photometric, 273: 8}
    tags |= {277: channel_count, 278: height, 279: len(data), **dict(extra_tags)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, tags[tag]) for tag in sorted(tags))
    header = b"II*\0" + struct.pack("<I", 8 + len(data))
    return header + data + struct.pack("<H", len(tags)) + entries + bytes(4)


def encode_png_chunks(size, bit_depth, color_type, rows):
    compressor = zlib.compressobj(1)
    data = b"".join(compressor.compress(b"\0" + row) for row in rows) + compressor.flush()
    header = struct.pack(">IIBBBBB", *size, bit_depth, color_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + data, b"IEND")
    )


def encode_12_bit_color_png(image):
    return encode_png_chunks(
        image.size, 16, 2, map(bytes, scale_to_white_level(image, 4095, ">u2"))
    )


DEPTHS = {
    "10-bit": ("L", "png", make_gray_encoder(1023, np.uint16, "PNG")),
    "12-bit": ("L", "png", make_gray_encoder(4095, np.uint16, "PNG")),
    "16-bit": ("L", "png", make_gray_encoder(65535, np.uint16, "PNG")),
    "int32": ("L", "tif", make_gray_encoder(255, np.int32)),
    "full int32": ("L", "tif", make_gray_encoder(2**31 - 1, np.int32)),
    "float to 1": ("L", "tif", make_gray_encoder(1, np.float32)),
    "float to 255": ("L", "tif", make_gray_encoder(255, np.float32)),
    "WhiteIsZero": (
        "L",
        "tif",
        lambda image: encode_tiff(~scale_to_white_level(image, 65535, "u2"), 0),
    ),
    "12-bit color PNG": ("RGB", "png", encode_12_bit_color_png),
    "12-bit color TIFF": (
        "RGB",
        "tif",
        lambda image: encode_tiff(scale_to_white_level(image, 4095, "u2"), 2),
    ),
}


@pytest.mark.parametrize("depth", DEPTHS)
def test_bit_depth_changes_no_pixel(import_pair, depth):
    mode, suffix, encode = DEPTHS[depth]
    images = make_images(mode)
    images[0] = images[0].point(lambda value: value // 8)  # scaling per image would brighten it
    expected, actual, _ = import_pair(images, map(encode, images), suffix)
    np.testing.assert_array_equal(actual, expected)


def test_declared_depth_keeps_a_dark_domain_dark(import_pair):
    images = [image.point(lambda value: value // 8) for image in make_images("L")]
    max_sample_value = {ExifTags.Base.MaxSampleValue: 4095}
    files = [
        encode_tiff(scale_to_white_level(image, 4095, "u2"), 1, max_sample_value)
        for image in images
    ]
    expected, actual, _ = import_pair(images, files, "tif")
    np.testing.assert_array_equal(actual, expected)


def test_predict_keeps_the_imports_depth_for_a_dark_image_and_detects_another(store, tmp_path):
    """The class is the brightness, so a wrong white level gives the wrong class."""
    images = make_images("L", 16)
    images[::2] = [image.point(lambda value: value // 5) for image in images[::2]]
    train = write_domain(tmp_path / "train", map(DEPTHS["12-bit"][2], images))
    api.add("mine", {"train": train, "prod": train}, encoder="pixels")
    run = api.run("mine", "train", "prod", "raw")
    assert api.predict(run, train / "disc/0.png")[0]["predicted"].tolist() == ["disc"]
    for depth in ("int32", "16-bit", "float to 255"):
        _, suffix, encode = DEPTHS[depth]
        predictions, _ = api.predict(
            run, write_domain(tmp_path / depth, map(encode, images), suffix)
        )
        assert predictions["predicted"].tolist() == np.repeat(CLASS_NAMES, 8).tolist()


def make_icc_profile(rgb_to_xyz):
    def pack_xyz(values):
        return b"XYZ " + bytes(4) + struct.pack(">3i", *(round(value * 65536) for value in values))

    curve, white = b"curv" + struct.pack(">IIHH", 0, 1, 563, 0), pack_xyz([0.9642, 1, 0.8249])
    tags = {b"wtpt": white, b"rTRC": curve, b"gTRC": curve, b"bTRC": curve}
    columns = map(pack_xyz, np.transpose(rgb_to_xyz))
    tags |= dict(zip((b"rXYZ", b"gXYZ", b"bXYZ"), columns, strict=True))
    offset, table = 132 + 12 * len(tags), struct.pack(">I", len(tags))
    for name, data in tags.items():
        table += name + struct.pack(">II", offset, len(data))
        offset += len(data)
    header = struct.pack(">III", offset, 0, 0x02100000) + b"mntrRGB XYZ " + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + white[8:]).ljust(128, b"\0") + table + b"".join(tags.values())


def convert_from_srgb(image, rgb_to_xyz, gamma=GAMMA):
    """With `gamma=None`, the result keeps the sRGB transfer function."""
    values = np.array(image) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    linear = (linear @ np.linalg.solve(rgb_to_xyz, SRGB_TO_XYZ).T).clip(0, 1)
    encoded = linear ** (1 / gamma) if gamma else 1.055 * linear ** (1 / 2.4) - 0.055
    return Image.fromarray((255 * encoded.clip(0, 1)).round().astype(np.uint8))


def make_profile_encoder(rgb_to_xyz):
    profile = make_icc_profile(rgb_to_xyz)
    return lambda image: encode_image(convert_from_srgb(image, rgb_to_xyz), icc_profile=profile)


def encode_camera_adobe_rgb(image):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "R03"}}
    converted = convert_from_srgb(image, ADOBE_TO_XYZ)
    return encode_image(converted, "JPEG", exif=exif, quality=100, subsampling=0)


def encode_with_png_gamma(image):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">I", round(1e5 / 1.5)))
    return encode_image(convert_from_srgb(image, SRGB_TO_XYZ, 1.5), pnginfo=info)


def encode_heic(image, **options):
    from_pillow(image).save(buffer := BytesIO(), quality=-1, chroma=444, **options)
    return buffer.getvalue()


def encode_p3_heic(image):
    return encode_heic(convert_from_srgb(image, P3_TO_XYZ, None), color_primaries=12)


ENCODINGS = {
    "Adobe RGB": ("png", make_profile_encoder(ADOBE_TO_XYZ)),
    "Display P3": ("png", make_profile_encoder(P3_TO_XYZ)),
    "Adobe RGB in EXIF": ("jpg", encode_camera_adobe_rgb),
    "PNG gamma": ("png", encode_with_png_gamma),
    "invalid profile": ("png", lambda image: encode_image(image, icc_profile=b"invalid")),
    "HEIC": ("heic", encode_heic),
    "HEIC in Display P3": ("HEIC", encode_p3_heic),
    "JPEG 2000": ("jp2", lambda image: encode_image(image, "JPEG2000")),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_color_space_and_container_change_no_color(import_pair, encoding):
    (suffix, encode), images = ENCODINGS[encoding], make_images()
    expected, actual, dataset = import_pair(images, map(encode, images), suffix)
    assert np.abs(actual - expected).mean() < 1  # rounding to 8 bits, twice
    saturation = dataset.properties[:, dataset.property_names.index("saturation")]
    np.testing.assert_allclose(*saturation.reshape(2, -1).mean(1), rtol=0.02)


@pytest.mark.parametrize("image_format", ["TIFF", "PNG", "WEBP"])
def test_orientation_changes_neither_pixels_nor_aspect(import_pair, image_format):
    exif, images = Image.Exif(), make_images()
    exif[ExifTags.Base.Orientation] = 6
    files = [
        encode_image(image.rotate(90, expand=True), image_format, exif=exif, lossless=True)
        for image in images
    ]
    expected, actual, dataset = import_pair(images, files, image_format.lower())
    np.testing.assert_array_equal(actual, expected)
    np.testing.assert_array_equal(*np.split(dataset.properties, 2))


@pytest.mark.parametrize("exif", [b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12\x01", b"Exif\0\0invalid!"])
def test_corrupt_exif_is_ignored_without_a_warning(import_pair, exif):
    images = make_images()
    with warnings.catch_warnings(record=True, action="always") as caught:
        expected, actual, _ = import_pair(
            images, [encode_image(image, exif=exif) for image in images], "png"
        )
    assert [warning for warning in caught if "PIL" in warning.filename] == []
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(("color", "background"), [("white", 0), ("black", 255)])
def test_strokes_on_a_transparent_background_stay_visible(color, background):
    ImageDraw.Draw(image := Image.new("RGBA", (20, 20))).line((0, 10, 20, 10), color, 3)
    pixels = np.array(decode_bytes(encode_image(image)).convert("L"))
    assert (pixels[0, 0], pixels[10, 10]) == (background, 255 - background)


def test_decoding_failure_has_a_structured_cause():
    truncated = encode_image(draw_shape_photo("disc", 0))[:900]
    for data, cause in {
        truncated: SkipCause.UNREADABLE_IMAGE,
        b"text": SkipCause.NOT_AN_IMAGE,
    }.items():
        with pytest.raises(DecodeError, match=r"truncated|not an image") as raised:
            decode_bytes(data)
        assert raised.value.cause is cause


def test_large_image_is_reduced_without_seams():
    image = draw_shape_photo("disc", 0, (2101, 1403))
    np.testing.assert_array_equal(decode_bytes(encode_image(image, "BMP")), image.reduce(3))


MEASURE_MEMORY = """
import sys
from pathlib import Path
from dabias_core.datasets.importers.images import decoding, image_files, image_processing
image_processing.THREAD_COUNT, decoding.PIXEL_BUDGET.capacity = 4, 6000 * 6000
(entry,) = image_files.find_image_entries(Path(sys.argv[1]), None, [])
tasks = [image_processing.DecodeTask(entry, {})] * 4
def get_peak_bytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
before = get_peak_bytes()
(chunk,) = image_processing.process_chunks(tasks, None, lambda *_: None)
print(len(chunk.arrays["images"]), get_peak_bytes() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_peak_memory_of_all_threads_is_one_full_size_image(tmp_path):
    side, path = 6000, tmp_path / "large.png"
    path.write_bytes(encode_png_chunks((side, side), 8, 6, [b"\x80" * 4 * side] * side))
    output = subprocess.check_output([sys.executable, "-c", MEASURE_MEMORY, path], cwd=ROOT)
    image_count, peak_bytes = map(int, output.split())
    assert image_count == 4
    assert peak_bytes < 2 * 4 * side**2


@pytest.mark.parametrize("encoding", ["cp437", "utf-8"])
def test_zip_names_without_the_utf8_flag_are_read(store, tmp_path, encoding):
    placeholder = "X" * len(name := "café".encode(encoding))
    with zipfile.ZipFile(path := tmp_path / "photos.zip", "w") as archive:
        for index, image in enumerate(make_images(count=16)):
            directory = f"{'ab'[index // 8]}/{(placeholder, 'tea')[index % 2]}"
            archive.writestr(f"{directory}/{index}.png", encode_image(image))
    path.write_bytes(path.read_bytes().replace(f"/{placeholder}/".encode(), b"/" + name + b"/"))
    assert api.add("mine", path, encoder="pixels").domains["a"].classes == {"café": 4, "tea": 4}


def test_parquet_images_import_and_predict_like_files(import_pair, tmp_path):
    images = make_images()
    *_, expected = import_pair(
        images, [encode_image(darken_image(image)) for image in images], "png"
    )
    files = [
        tmp_path / domain / name
        for domain, name in zip(expected.get_domain_names(np.s_[:]), expected.names, strict=True)
    ]
    columns = {
        "image": [{"bytes": file.read_bytes(), "path": file.name} for file in files],
        "kind": expected.labels,
        "site": [file.parts[-3] for file in files],
    }
    metadata = {"huggingface": '{"info": {"features": {"kind": {"names": ["disc", "square"]}}}}'}
    parquet.write_table(pa.table(columns, metadata=metadata), path := tmp_path / "all.parquet")
    api.add("mine", path, encoder="pixels", label="kind", domain="site")
    actual = api.load("mine")
    assert (actual.classes, actual.domain_names) == (expected.classes, expected.domain_names)
    np.testing.assert_array_equal(actual.images, expected.images)
    np.testing.assert_array_equal(actual.labels, expected.labels)
    run = api.run("mine", "train", "prod", "raw")
    predictions = api.predict(run, path)[0]
    assert predictions["name"].tolist() == [file.name for file in files]
    assert (
        predictions["predicted"][8:].tolist()
        == api.predict(run, tmp_path / "prod")[0]["predicted"].tolist()
    )


def test_preprocess_images_returns_the_inputs_of_the_import(store):
    images = np.array([draw_shape_photo("disc", seed, (1000, 900)) for seed in range(8)])
    api.add("mine", {"a": (images, np.arange(8) % 2), "b": images[..., 0]}, encoder="pixels")
    run = api.run("mine", "a", "b", "raw")
    inputs = [preprocess_images(store, run, x) for x in (images, images[..., 0])]
    expected = api.load("mine").inputs(run.request.task, np.arange(16))
    np.testing.assert_array_equal(np.concatenate(inputs), expected)
