"""Fetching and reading benchmark files, on small ones written here in the published layouts."""

import gzip
import hashlib
import io
import socket
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from dabias_core import api
from dabias_core.catalog.datasets import AZIMUTHS, DATASETS
from dabias_core.datasets import downloads
from dabias_core.datasets.builtin import cifar_stl
from dabias_core.datasets.builtin.common import readers
from dabias_core.errors import DabiasError, JobCancelledError
from dabias_core.jobs import queue
from tests.helpers import serve_directory, write_msrc_voc

CIFAR_CLASS_NAMES = "airplane automobile bird cat deer dog frog horse ship truck"
STL_CLASS_NAMES = "airplane bird car cat deer dog horse monkey ship truck"
LABELS = np.arange(20, dtype=np.uint8) % 10


@pytest.fixture
def make_data_path(store, tmp_path, monkeypatch):
    """Empty DABIAS_DATA. Returns a function that resolves a path in it, creating its parent."""
    monkeypatch.setenv("DABIAS_DATA", str(tmp_path / "data"))

    def make_path(path):
        (tmp_path / "data" / path).parent.mkdir(parents=True, exist_ok=True)
        return tmp_path / "data" / path

    return make_path


def make_marked_images(size):
    """(20, size, size, 3): red is the label, and only the top right corner is green."""
    images = np.zeros((20, size, size, 3), np.uint8)
    images[..., 0] = 20 * LABELS[:, None, None]
    images[:, : size // 4, size // 2 :, 1] = 255
    return images


def assert_upright(images):
    assert (images[:, 2, -3] > images[:, -3, 2]).all()


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def test_svhn_and_mnist_are_read_with_their_splits(make_data_path):
    for split in ("train", "t10k"):
        pixels = make_marked_images(28)[..., 1].tobytes()
        make_data_path(f"mnist/{split}-images-idx3-ubyte.gz").write_bytes(
            gzip.compress(bytes(16) + pixels)
        )
        labels = gzip.compress(bytes(8) + LABELS.tobytes())
        make_data_path(f"mnist/{split}-labels-idx1-ubyte.gz").write_bytes(labels)
    for split in ("train", "test"):
        arrays = {
            "X": np.moveaxis(make_marked_images(32), 0, 3),
            "y": np.where(LABELS, LABELS, 10)[:, None],
        }
        savemat(make_data_path(f"svhn/{split}_32x32.mat"), arrays)
    dataset = api.load("svhn-mnist")
    assert dataset.images.shape == (80, 1, 32, 32)
    assert dataset.labels.tolist() == LABELS.tolist() * 4
    assert dataset.test.tolist() == ([False] * 20 + [True] * 20) * 2
    assert_upright(dataset.images[:, 0])


def test_cifar_and_stl_share_eight_classes_by_name(make_data_path, tmp_path):
    records = np.c_[LABELS, np.moveaxis(make_marked_images(32), 3, 1).reshape(20, -1)].tobytes()
    batches = [f"data_batch_{number}" for number in range(1, 6)] + ["test_batch"]
    write_tar(
        make_data_path("cifar/cifar-10-binary.tar.gz"),
        {"../escaped": b"x", "cifar-10-batches-bin/batches.meta.txt": CIFAR_CLASS_NAMES.encode()}
        | {f"cifar-10-batches-bin/{name}.bin": records for name in batches},
    )
    arrays = {
        "X": make_marked_images(96).transpose(0, 3, 2, 1).tobytes(),
        "y": (LABELS + 1).tobytes(),
    }
    write_tar(
        make_data_path("stl/stl10_binary.tar.gz"),
        {"stl10_binary/class_names.txt": STL_CLASS_NAMES.encode()}
        | {
            f"stl10_binary/{split}_{key}.bin": arrays[key]
            for split in ("train", "test")
            for key in arrays
        },
    )
    dataset = api.load("cifar-stl")
    assert dataset.classes == cifar_stl.CLASSES
    assert not list(tmp_path.rglob("escaped"))
    assert_upright(dataset.images[:, 1])
    for domain, names, count in [("cifar", CIFAR_CLASS_NAMES, 80), ("stl", STL_CLASS_NAMES, 16)]:
        indices = dataset.get_split_indices([domain], test=False)
        expected_names = np.take(names.split(), dataset.images[indices, 0, -1, 0] // 20)
        assert dataset.get_class_names(dataset.labels[indices]).tolist() == expected_names.tolist()
        features = dataset.features[indices].astype(float)
        assert (len(indices), features.mean(), features.std()) == pytest.approx(
            (count, 0, 1), abs=0.01
        )
    run = api.run("cifar-stl", "cifar", "stl", "drcn", settings={"epochs": 1})
    assert len(run.predictions["rows"]) == 32


def test_zip_root_directory_is_ignored_and_oversized_members_are_rejected(
    make_data_path, monkeypatch
):
    photo = io.BytesIO()
    Image.fromarray(make_marked_images(64)[0]).save(photo, "PNG")
    with zipfile.ZipFile(make_data_path("eth80/eth80.zip"), "w") as archive:
        for name in (
            f"{class_name}1-090-{angle:03}"
            for class_name in readers.ETH80_CLASSES
            for angle in AZIMUTHS
        ):
            archive.writestr(f"ETH-80-main/1/1/{name}.png", photo.getvalue())
            archive.writestr(f"ETH-80-main/1/1/maps/{name}-map.png", b"not read")
            archive.writestr(f"__MACOSX/1/1/._{name}.png", b"not read")
    with monkeypatch.context() as patch:
        patch.setattr(readers, "MAX_IMAGE_BYTES", 10)
        with pytest.raises(DabiasError, match="MB uncompressed"):
            api.load("eth80-y")
    assert api.load("eth80-y").labels.tolist() == list(range(8)) * 5
    with pytest.raises(DabiasError, match="is corrupt or does not belong to eth80-p"):
        api.load("eth80-p")


def test_dataset_is_rebuilt_when_files_change_and_kept_when_they_are_deleted(make_data_path):
    path = make_data_path("msrc-voc/MSRC_vs_VOC.mat")
    path.write_bytes(b"<html>Not found</html>")
    with pytest.raises(DabiasError, match=r"^A file in .*msrc-voc is corrupt[^\n]*$"):
        api.load("msrc-voc")
    write_msrc_voc(path)
    run = api.run("msrc-voc", "msrc", "voc", "raw")
    write_msrc_voc(path, seed=1)
    changed = api.load("msrc-voc").fingerprint
    assert changed != run.request.task.fingerprint
    path.unlink()
    assert api.load("msrc-voc").fingerprint == changed
    assert len(api.embed(run, "pca").points) == 120


@pytest.fixture
def serve_msrc_voc(make_data_path, tmp_path, monkeypatch):
    """Serves msrc-voc's file on loopback. Returns a function that changes its catalog entry."""
    content, info = write_msrc_voc(tmp_path / "served.mat").read_bytes(), DATASETS["msrc-voc"]
    checksum = f"sha256:{hashlib.sha256(content).hexdigest()}"
    with serve_directory(tmp_path) as url:

        def update_entry(name="served.mat", host=url, checksum=checksum):
            file = replace(info.files[0], url=f"{host}/{name}", checksum=checksum)
            collection = replace(info.collections[0], files=(file,))
            monkeypatch.setitem(DATASETS, "msrc-voc", replace(info, collections=(collection,)))

        update_entry()
        yield update_entry


def list_downloaded_files(store):
    return [path.name for path in store.downloads_directory.rglob("*") if path.is_file()]


def test_only_the_download_command_downloads_and_only_once(store, serve_msrc_voc, tmp_path):
    with pytest.raises(DabiasError, match="dabias download msrc-voc"):
        api.run("msrc-voc", "msrc", "voc", "raw")
    stages = []
    assert (
        len(api.download("msrc-voc", lambda progress: stages.append(progress.stage)).labels) == 120
    )
    assert stages[0] == "Downloading MSRC_vs_VOC.mat"
    assert list_downloaded_files(store) == ["MSRC_vs_VOC.mat"]
    assert not (tmp_path / "data").exists()
    serve_msrc_voc("gone.mat")
    assert len(api.download("msrc-voc").labels) == 120


@pytest.mark.parametrize("fault", ["missing", "altered", "offline"])
def test_failed_download_keeps_nothing_and_names_the_url_and_path(
    store, serve_msrc_voc, fault, monkeypatch
):
    monkeypatch.setattr(downloads, "RETRY_DELAYS_SECONDS", (0, 0))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        changes = {
            "missing": {"name": "gone.mat"},
            "altered": {"checksum": "md5:0"},
            "offline": {"host": f"http://127.0.0.1:{closed.getsockname()[1]}"},
        }
        serve_msrc_voc(**changes[fault])
        cause = "wrong checksum" if fault == "altered" else "could not be downloaded"
        with pytest.raises(DabiasError, match=rf"{cause}.*save http\S+ as .*MSRC_vs_VOC\.mat\.$"):
            api.download("msrc-voc")
    assert not list_downloaded_files(store)


def test_download_can_be_canceled(store, serve_msrc_voc, monkeypatch):
    monkeypatch.setattr("dabias_core.store.progress.REPORT_INTERVAL_SECONDS", 0)
    with pytest.raises(JobCancelledError):
        api.download(
            "msrc-voc", lambda _: queue.cancel_job(store, queue.get_dataset_job_id("msrc-voc"))
        )
    assert not list_downloaded_files(store)
