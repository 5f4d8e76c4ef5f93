"""A loader bug looks like bias, so untidy image directories must import like clean ones."""

import shutil
import unicodedata
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

from dabias_core import api
from dabias_core.datasets.importers.images import (
    decoding,
    image_files,
    image_import,
    image_processing,
)
from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.store.import_manifest import SkipCause
from tests.helpers import SHAPES, draw_shape_photo, write_photos


@pytest.fixture
def root(store, tmp_path):
    write_photos(tmp_path / "data" / "a train")
    write_photos(tmp_path / "data" / "b prod", first_seed=100, flat=True)
    return tmp_path / "data"


def import_dataset(data, name="mine", **options):
    manifest = api.add(name, data, **{"encoder": "pixels", "replace": True} | options)
    return manifest, api.load(name)


def get_contents(dataset):
    columns = (dataset.images, dataset.labels, dataset.domains, dataset.test, dataset.properties)
    return dataset.classes, dataset.domain_names, [column.tobytes() for column in columns]


def zip_directory(root, prefix=""):
    with zipfile.ZipFile(root.with_suffix(".ZIP"), "w") as archive:
        for path in root.rglob("*.*"):
            archive.write(path, prefix + str(path.relative_to(root)))
            archive.writestr(f"__MACOSX/{path.parent.name}/._{path.name}", b"")
    return root.with_suffix(".ZIP")


def add_system_files(root):
    write_photos(root / "a train" / ".ipynb_checkpoints", first_seed=500, flat=True)
    for name in ("Thumbs.db", ".DS_Store", "a train/disc/desktop.ini"):
        (root / name).write_bytes(b"x")
    (root / "a train" / "loop").symlink_to(root)
    return root


def change_case_and_unicode_form(root):
    train, accented = root / "a train", list(SHAPES)[2]
    (train / "DISC").mkdir()
    (train / "disc" / "photo 3.png").rename(train / "DISC" / "photo 3.PNG")
    (train / accented).rename(train / unicodedata.normalize("NFD", accented))
    return root


def add_images_level(root):
    for domain in list(root.iterdir()):
        domain.rename(root / "images")
        domain.mkdir()
        (root / "images").rename(domain / "images")
    return root


@pytest.mark.parametrize(
    "transform",
    [
        add_system_files,
        change_case_and_unicode_form,
        add_images_level,
        zip_directory,
        lambda root: zip_directory(root, "../outer/inner/"),
        lambda root: {path.name: zip_directory(path, "export/") for path in sorted(root.iterdir())},
        lambda root: [f"{path.name}={path}" for path in sorted(root.iterdir())],
        lambda root: [str(path) for path in sorted(root.iterdir())],
    ],
)
def test_other_layouts_give_the_same_dataset(root, transform):
    manifest, clean = import_dataset(root)
    assert manifest.domains["a train"].classes == dict.fromkeys(SHAPES, 8)
    assert (manifest.domains["b prod"].samples, manifest.domains["b prod"].classes) == (24, {})
    manifest, changed = import_dataset(transform(root))
    assert get_contents(changed) == get_contents(clean)
    assert not manifest.skipped


def test_labels_match_by_name_even_when_one_class_is_left(root):
    write_photos(root / "c few", count=(0, 9, 0), first_seed=200)
    manifest, dataset = import_dataset(root)
    assert set(dataset.get_class_names(dataset.labels[dataset.get_domain_mask(["c few"])])) == {
        "square"
    }
    assert manifest.domains["c few"].missing_classes == ["disc", "étoile filante"]


def test_every_image_mode_decodes_to_upright_rgb(tmp_path):
    def save_and_decode(image, name, **options):
        image.save(tmp_path / name, **options)
        decoded = decoding.decode_image(
            image_files.find_image_entries(tmp_path / name, None, [])[0].open
        )
        return np.array(decoded.image), decoded.original_size

    indexed = draw_shape_photo("disc", 0).quantize(64)
    color = indexed.convert("RGB")
    gray, exif = color.convert("L"), Image.Exif()
    exif[0x0112] = 6
    transparent, on_white = color.convert("RGBA"), color.copy()
    transparent.paste((0, 0, 0, 0), (0, 0, 9, 9))
    on_white.paste("white", (0, 0, 9, 9))
    cases = [
        (color, save_and_decode(color.rotate(90, expand=True), "rotated.png", exif=exif)),
        (color, save_and_decode(color.convert("CMYK"), "cmyk.tif")),
        (color, save_and_decode(indexed, "palette.gif")),
        (on_white, save_and_decode(transparent, "alpha.png")),
        (gray, save_and_decode(gray, "gray.bmp")),
        (
            gray,
            save_and_decode(Image.fromarray(np.array(gray).astype(np.uint16) * 257), "deep.png"),
        ),
    ]
    for expected, (pixels, size) in cases:
        np.testing.assert_array_equal(pixels, expected.convert("RGB"))
        assert size == (64, 48)


def test_invalid_files_are_skipped_with_their_causes(root, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_PIXELS", 10_000)
    _, clean = import_dataset(root)
    png_bytes = (root / "b prod" / "photo 100.png").read_bytes()
    (root / "b prod" / "truncated.png").write_bytes(png_bytes[:900])
    (root / "b prod" / "empty.jpg").touch()
    (root / "b prod" / "notes.txt").touch()
    Image.new("L", (200, 200)).save(root / "b prod" / "huge.png")
    manifest, dataset = import_dataset(root)
    skipped = {entry.item.rpartition("/")[2]: entry for entry in manifest.skipped}
    assert {name: entry.cause for name, entry in skipped.items()} == {
        "truncated.png": SkipCause.UNREADABLE_IMAGE,
        "empty.jpg": SkipCause.NOT_AN_IMAGE,
        "notes.txt": SkipCause.UNKNOWN_SUFFIX,
        "huge.png": SkipCause.TOO_MANY_PIXELS,
    }
    assert "pixels" in skipped["huge.png"].reason
    assert "truncated" in skipped["truncated.png"].reason
    assert get_contents(dataset) == get_contents(clean)


def test_duplicates_are_counted_and_stay_in_one_split(root):
    for path in sorted((root / "a train").rglob("*.png")):
        with Image.open(path) as image:
            image.resize((128, 96)).save(path.with_suffix(".jpg"), quality=92)
        shutil.copy(path, root / "b prod" / f"copy of {path.name}")
    manifest, dataset = import_dataset(root)
    assert [domain.duplicates for domain in manifest.domains.values()] == [24, 24]
    test_origins = dataset.origins[dataset.test & (dataset.labels >= 0)]
    assert len(test_origins) == 12
    assert not set(test_origins) & set(dataset.origins[dataset.training])


def list_stored_files(store):
    paths = store.home.rglob("*")
    return [path for path in paths if path.is_file() and path.parent != store.signals_directory]


def truncate_target_images(root):
    for path in (root / "b prod").iterdir():
        path.write_bytes(b"")
    return root


@pytest.mark.parametrize(
    ("run_import", "message"),
    [
        (lambda root: import_dataset(root / "b prod"), "only one domain"),
        (lambda root: import_dataset(root / "nowhere"), "does not exist"),
        (lambda root: import_dataset(root, "../up"), "cannot be called"),
        (lambda root: import_dataset(root, "Digits"), "built-in dataset"),
        (
            lambda root: import_dataset(
                {"a": root / "a train", "b": root / "b prod/photo 100.png"}
            ),
            "only 1",
        ),
        (
            lambda root: import_dataset(root, encoder=root.as_posix()),
            "encoder .* could not be loaded",
        ),
        (lambda root: import_dataset(truncate_target_images(root)), "No photo"),
    ],
)
def test_failed_import_names_its_cause_and_leaves_no_file(store, root, run_import, message):
    with pytest.raises(DabiasError, match=message):
        run_import(root)
    assert [path for path in list_stored_files(store) if path.stem != "index"] == []


def test_limits_are_checked_before_decoding(root, monkeypatch):
    monkeypatch.setattr(image_processing, "decode_image", None)
    monkeypatch.setattr(image_files, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(DabiasError, match="GB uncompressed"):
        import_dataset(zip_directory(root))
    monkeypatch.setattr(image_files, "MAX_FILES", 40)
    with pytest.raises(DabiasError, match="over 40 files"):
        import_dataset(root)


def test_existing_name_requires_replace(root):
    import_dataset(root)
    with pytest.raises(DabiasError, match="There is a dataset 'mine'"):
        import_dataset(root, replace=False)


def test_interrupted_import_publishes_a_preview_and_resumes(root, monkeypatch, run_cli):
    _, expected = import_dataset(root, "expected")
    monkeypatch.setattr(image_processing, "CHUNK_SIZE", 10)
    monkeypatch.setattr(image_import, "PREVIEW_SAMPLE_COUNT", 20)
    decoded, max_decode_count = [], 30

    def decode(open_file, white_levels):
        if len(decoded) >= max_decode_count:
            raise JobCancelledError
        decoded.append(open_file.args)
        return decoding.decode_image(open_file, white_levels)

    monkeypatch.setattr(image_processing, "decode_image", decode)
    with pytest.raises(JobCancelledError):
        import_dataset(root)
    assert np.bincount(api.load("mine").domains).tolist() == [10, 10]
    assert "A random 20 of your 48 photos" in api.audit("mine", "a train", "b prod").scope
    run_output = run_cli("run mine --source 'a train' --target 'b prod' --method raw")[1]
    assert "a random 20 of 48 photos" in run_output
    max_decode_count = 99
    assert get_contents(import_dataset(root, replace=False)[1]) == get_contents(expected)
    assert len(decoded) == len(set(decoded)) == 48

    (row,) = api.runs()
    monkeypatch.setenv("COLUMNS", "200")
    assert "a sample of 20 of 48 photos" in run_cli("runs")[1]
    for command in ("embed {} --with pca --out x.csv", "export {} --out model"):
        assert "a random 20 of 48 photos" in run_cli(command.format(row["run_id"]))[2]


def test_cached_chunks_keep_their_arrays_and_failures(root, tmp_path, monkeypatch):
    for name in ("a.png", "b.png", "c.png"):  # the first chunk then has no arrays
        (root / "b prod" / name).write_bytes(b"text")
    monkeypatch.setattr(image_processing, "CHUNK_SIZE", 2)
    entries = image_files.find_image_entries(root / "b prod", None, [])[:5]
    tasks = [image_processing.DecodeTask(entry, {}) for entry in entries]
    arguments = (tasks, None, lambda *_: None, tmp_path / "cache")
    expected = list(image_processing.process_chunks(*arguments))
    assert [len(chunk.arrays.get("images", ())) for chunk in expected] == [0, 1, 1]
    monkeypatch.setattr(image_processing, "decode_image", None)
    np.testing.assert_equal(list(image_processing.process_chunks(*arguments)), expected)


def test_vector_methods_get_encoder_features_and_image_methods_get_pixels(root, tmp_path):
    import transformers

    torch.manual_seed(0)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 24], depths=[1, 1])
    network = transformers.ResNetModel(config).eval()
    network.save_pretrained(tmp_path / "net")
    processor = transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32})
    processor.save_pretrained(tmp_path / "net")
    _, dataset = import_dataset(root, encoder=str(tmp_path / "net"))
    with torch.no_grad():
        uncropped = draw_shape_photo("disc", 0).resize((32, 32), processor.resample)
        pixels = processor([uncropped], do_resize=False, return_tensors="pt")["pixel_values"]
        expected = network(pixels).pooler_output.flatten()
    assert torch.cosine_similarity(torch.tensor(dataset.features[0, 0, 0]), expected, 0) > 0.999

    for method, shape in {"sca": (1, 1, 24), "convnet": (3, 32, 32)}.items():
        run = api.run("mine", "a train", "b prod", method)
        assert api.model(run).shape == shape
        assert run.result.target_accuracy is None
        stored = dataset.get_class_names(run.predictions["predicted"][-24:])
        assert api.predict(run, root / "b prod")[0].predicted.tolist() == stored.tolist()
    with pytest.raises(DabiasError, match="no labels to learn from"):
        api.run("mine", "b prod", "a train", "raw")


def test_image_arrays_import_like_their_files(root):
    labels = np.repeat(list(SHAPES), 8)
    train, prod = (
        np.array([draw_shape_photo(shape, seed) for seed, shape in enumerate(labels, first)])
        for first in (0, 100)
    )
    files, arrays = (
        import_dataset(root)[1],
        import_dataset({"a train": (train, labels), "b prod": prod})[1],
    )
    assert get_contents(arrays) == get_contents(files)
