"""Listing the image files in directories and zip archives."""

import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from dabias_core.catalog.imports import MAX_FILES, MAX_IMAGE_BYTES, MAX_UNCOMPRESSED_BYTES
from dabias_core.datasets.importers.names import make_natural_sort_key
from dabias_core.errors import DabiasError
from dabias_core.store.import_manifest import SkipCause, SkippedItem

# Formats that always decode to 8 bits, and those that may have more.
EIGHT_BIT_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp", ".avif", ".heic", ".heif"}
IMAGE_SUFFIXES = EIGHT_BIT_SUFFIXES | {".png", ".tif", ".tiff", ".jp2", ".j2k", ".ppm", ".pgm"}
ZIP_UTF8_FLAG = 0x800
SYSTEM_FILE_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


class ImageEntry(NamedTuple):
    """An image file in a directory, an archive or memory."""

    parts: tuple[str, ...]  # the components of its path, relative to the imported path
    byte_count: int
    version: int  # an mtime or a checksum, which changes with the contents
    open: Callable[[], IO[bytes]]

    @property
    def relative_path(self) -> str:
        """`parts`, joined by slashes."""
        return "/".join(self.parts)

    @property
    def suffix(self) -> str:
        """The file name's suffix, in lowercase."""
        return Path(self.parts[-1]).suffix.lower()


class ImageSample(NamedTuple):
    """An image file with its domain and class."""

    domain: str
    label: str  # blank if it is unlabeled
    name: str
    entry: ImageEntry


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _is_system_file(name: str) -> bool:
    return name.startswith(".") or name.casefold() in SYSTEM_FILE_NAMES


def _escape_undecodable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _walk_directory(root: Path, skipped: list[SkippedItem]) -> Iterator[ImageEntry]:
    def record_error(error: OSError) -> None:
        item, detail = _escape_undecodable(str(error.filename)), str(error.strerror)
        skipped.append(SkippedItem.from_cause(item, SkipCause.UNREADABLE_DIRECTORY, detail))

    walk = os.walk(root, onerror=record_error, followlinks=True)
    for path_text, subdirectories, file_names in walk:
        directory = Path(path_text)
        ancestors = {path.resolve() for path in (directory, *directory.parents)}
        subdirectories[:] = [  # a link to an ancestor would be a cycle
            name
            for name in subdirectories
            if not _is_system_file(name) and (directory / name).resolve() not in ancestors
        ]
        for path in (directory / name for name in file_names if not _is_system_file(name)):
            parts = tuple(map(_escape_undecodable, path.relative_to(root).parts))
            if path.is_file():
                stat = path.stat()
                yield ImageEntry(parts, stat.st_size, stat.st_mtime_ns, partial(_open_binary, path))
            else:
                skipped.append(SkippedItem.from_cause("/".join(parts), SkipCause.NOT_A_FILE))


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    """A name without the UTF-8 flag is CP437 by the standard, but many archivers write UTF-8."""
    if not member.flag_bits & ZIP_UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _walk_zip(path: Path, stack: ExitStack) -> Iterator[ImageEntry]:
    """Members are never extracted, so a name in an archive never becomes a path."""
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise DabiasError(
            f"{path.name} cannot be read ({error}); extract it and import the directory."
        ) from error
    if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_BYTES:
        raise DabiasError(
            f"{path.name} is over {MAX_UNCOMPRESSED_BYTES // 10**9} GB uncompressed; import a "
            "subset."
        )
    for member in archive.infolist():
        name = _decode_member_name(member).replace("\\", "/")
        parts = tuple(part for part in name.split("/") if part not in ("", ".", ".."))
        if parts and not name.endswith("/") and not any(map(_is_system_file, parts)):
            yield ImageEntry(parts, member.file_size, member.CRC, partial(archive.open, member))


def find_image_entries(
    path: Path, stack: ExitStack, skipped: list[SkippedItem]
) -> list[ImageEntry]:
    """Return the image files in a directory or zip, in natural order, or the one file `path`.

    A zip stays open until `stack` is closed. Other files, except hidden and system ones, are
    appended to `skipped`.
    """
    if path.is_dir():
        files = _walk_directory(path, skipped)
    elif path.suffix.lower() == ".zip":
        files = _walk_zip(path, stack)
    else:
        files = iter(
            [ImageEntry((path.name,), path.stat().st_size, 0, partial(_open_binary, path))]
        )
    entries = []
    for index, entry in enumerate(files):
        if index == MAX_FILES:
            raise DabiasError(f"{path.name} has over {MAX_FILES:,} files; import a subset.")
        item = f"{path.name}/{entry.relative_path}"
        if entry.suffix not in IMAGE_SUFFIXES:
            skipped.append(SkippedItem.from_cause(item, SkipCause.UNKNOWN_SUFFIX))
        elif entry.byte_count > MAX_IMAGE_BYTES:
            skipped.append(SkippedItem.from_cause(item, SkipCause.FILE_TOO_LARGE))
        else:
            entries.append(entry)
    if not entries:
        raise DabiasError(
            f"{path} contains no images; give a directory or zip of images, or table files."
        )
    return sorted(
        entries, key=lambda entry: ([*map(make_natural_sort_key, entry.parts)], entry.parts)
    )
