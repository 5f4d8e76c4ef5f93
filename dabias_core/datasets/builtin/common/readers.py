"""Readers of the benchmarks' file formats, and of the collections that several datasets use.

Archives are read in memory, one member at a time, so a member's name never becomes a path.
"""

import gzip
import re
import tarfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from dabias_core.datasets.builtin.common.domains import make_split_domain, make_transductive_domain
from dabias_core.datasets.builtin.common.packaged_data import DIGIT_SIZE
from dabias_core.datasets.builtin.common.transforms import convert_to_grayscale, resize_images
from dabias_core.datasets.dataset import DomainArrays, rank_within_groups

MAX_MEMBER_BYTES = 300_000_000  # STL-10's test images take 221 MB
MAX_IMAGE_BYTES = 20_000_000
THUMBNAIL_SIZE, GRAYSCALE_SIZE = 56, 28  # pixels per side of a photo, and of its grayscale inputs
ETH80_CLASSES = ("apple", "car", "cow", "cup", "dog", "horse", "pear", "tomato")
OFFICE_CLASSES = (
    "backpack", "bike", "calculator", "headphones", "keyboard",
    "laptop", "monitor", "mouse", "mug", "projector",
)  # fmt: skip


def read_hdf5_arrays(path: Path, *names: str) -> list[np.ndarray]:
    """Return the arrays `names` of an HDF5 or MAT v7.3 file."""
    import h5py  # slow to import

    with h5py.File(path) as file:
        return [file[name][:] for name in names]


def read_mat_arrays(path: Path, *names: str) -> list[np.ndarray]:
    """Return the arrays `names` of a MAT v5 file, all dense."""
    from scipy.io import loadmat  # slow to import
    from scipy.sparse import issparse

    file = loadmat(path, variable_names=names, spmatrix=False)
    return [file[name].toarray() if issparse(file[name]) else file[name] for name in names]


def _check_member_size(name: str, byte_count: int, max_bytes: int) -> None:
    if byte_count > max_bytes:
        raise ValueError(f"{name!r} is over {max_bytes // 10**6} MB uncompressed")


def read_tar_members(path: Path, names: Sequence[str]) -> list[bytes]:
    """Return the contents of the members with the base names `names`, read in one pass."""
    contents: dict[str, bytes] = {}
    with tarfile.open(path, "r|gz") as archive:
        for member in archive:
            name = member.name.rpartition("/")[2]
            if name in names and member.isfile() and (file := archive.extractfile(member)):
                _check_member_size(name, member.size, MAX_MEMBER_BYTES)
                contents[name] = file.read()
            if len(contents) == len(names):
                break
    return [contents[name] for name in names]


def read_zip_thumbnails(path: Path, pattern: str) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """Yield the regex groups and RGB thumbnail of each member whose name ends in `pattern`."""
    size, resample = (THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BICUBIC
    with zipfile.ZipFile(path) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if match := re.search(f"(?:^|/){pattern}$", member.filename):
                _check_member_size(member.filename, member.file_size, MAX_IMAGE_BYTES)
                with Image.open(archive.open(member)) as image:
                    thumbnail = image.convert("RGB").resize(size, resample)
                yield match.groups(), np.array(thumbnail)


def _read_idx(path: Path, header_bytes: int) -> np.ndarray:
    with gzip.open(path) as file:
        return np.frombuffer(file.read(MAX_MEMBER_BYTES), np.uint8, offset=header_bytes)


def read_mnist(paths: Sequence[Path]) -> DomainArrays:
    """Read MNIST from four IDX files: the training images and labels, then the test ones."""
    training, test = (
        (_read_idx(images_path, 16).reshape(-1, DIGIT_SIZE, DIGIT_SIZE), _read_idx(labels_path, 8))
        for images_path, labels_path in (paths[:2], paths[2:])
    )
    return make_split_domain(training, test)


def read_mnist_subset(paths: Sequence[Path]) -> DomainArrays:
    """Return 100 random MNIST training digits of each class, as a transductive domain."""
    mnist = read_mnist(paths)
    indices = np.random.default_rng(0).permutation(np.flatnonzero(~mnist.test))
    indices = indices[rank_within_groups(mnist.labels[indices]) < 100]
    return make_transductive_domain(mnist.images[indices], mnist.labels[indices])


def read_eth80_views(path: Path, views: Mapping[str, str]) -> dict[str, DomainArrays]:
    """Read ETH-80 in grayscale. `views` maps each domain to a file suffix, such as "090-045"."""
    pattern = rf"({'|'.join(ETH80_CLASSES)})(\d+)-({'|'.join(views.values())})\.png"
    thumbnails = dict(read_zip_thumbnails(path, pattern))
    objects = sorted({(class_name, number) for class_name, number, _ in thumbnails})
    labels = np.array([ETH80_CLASSES.index(class_name) for class_name, _ in objects])
    domains = {}
    for name, view in views.items():
        images = np.stack([thumbnails[class_name, number, view] for class_name, number in objects])
        grayscale = resize_images(convert_to_grayscale(images), GRAYSCALE_SIZE)
        domains[name] = make_transductive_domain(grayscale, labels)
    return domains
