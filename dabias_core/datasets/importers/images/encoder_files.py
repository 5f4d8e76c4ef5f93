"""Locating and identifying a pretrained encoder's files, on disk or on the Hugging Face Hub."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import huggingface_hub as hub
from huggingface_hub import errors as hub_errors

from dabias_core.errors import DabiasError
from dabias_core.store.files import cache_by_mtime

HUB_TIMEOUT_SECONDS = 10
PROCESSOR_FILES = {"preprocessor_config.json", "processor_config.json"}
WEIGHTS_FILE, SHARD_INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
FILE_PATTERNS = [
    "config.json", *sorted(PROCESSOR_FILES), WEIGHTS_FILE, SHARD_INDEX_FILE, "model-*.safetensors",
]  # fmt: skip
PIXEL_ENCODER_HINT = "or use encoder 'pixels', which needs no download"


class EncoderFiles(NamedTuple):
    """The location and identity of a checkpoint."""

    directory: Path
    revision: str | None  # the Hub commit; None for a local directory
    sha256: str  # of the weights and the configuration files


def make_load_error(name: str, cause: str, remedy: str) -> DabiasError:
    """Return the error for the encoder `name`, given two clauses: the cause and the remedy."""
    return DabiasError(f"The encoder {name!r} could not be loaded: {cause}; {remedy}.")


def _check_model_files(name: str, file_names: Collection[str]) -> None:
    if "config.json" not in file_names:
        raise make_load_error(name, "it has no config.json", "name a transformers checkpoint")
    if not {WEIGHTS_FILE, SHARD_INDEX_FILE} & set(file_names):
        raise make_load_error(
            name,
            f"it has no {WEIGHTS_FILE}, and pickled weights such as pytorch_model.bin are not read",
            "convert it with save_pretrained(), and name that directory",
        )
    if not PROCESSOR_FILES & set(file_names):
        raise make_load_error(
            name,
            "it has no preprocessor_config.json, as is usual for timm checkpoints and text models",
            "name a transformers image model, such as microsoft/resnet-50",
        )


def _check_checkpoint_complete(name: str, directory: Path) -> Path:
    file_names = {path.name for path in directory.iterdir() if path.is_file()}
    _check_model_files(name, file_names)
    if WEIGHTS_FILE not in file_names:
        shards = json.loads((directory / SHARD_INDEX_FILE).read_bytes())["weight_map"].values()
        if missing := set(shards) - file_names:
            raise make_load_error(name, f"{min(missing)} is missing", "restore that file")
    return directory


def _fetch_snapshot(name: str, revision: str | None) -> Path:
    """Return the cached snapshot if it is complete, without any request. Otherwise download it."""
    with suppress(hub_errors.LocalEntryNotFoundError, DabiasError):
        cached = hub.snapshot_download(
            name, revision=revision, allow_patterns=FILE_PATTERNS, local_files_only=True
        )
        return _check_checkpoint_complete(name, Path(cached))
    # Unlike a file download, this request is not retried, so an offline machine fails at once.
    info = hub.model_info(name, revision=revision, timeout=HUB_TIMEOUT_SECONDS)
    _check_model_files(name, [sibling.rfilename for sibling in info.siblings or []])
    with hub.utils.disable_progress_bars():
        directory = hub.snapshot_download(
            name, revision=revision, allow_patterns=FILE_PATTERNS, max_workers=1
        )
    return _check_checkpoint_complete(name, Path(directory))


def _describe_hub_error(error: Exception, revision: str | None) -> tuple[str, str]:
    """Return the cause and the remedy."""
    match error:
        case hub_errors.GatedRepoError():
            return "it is gated", "accept its terms on the Hub, then log in with `hf auth login`"
        case hub_errors.RepositoryNotFoundError() | hub_errors.HFValidationError():
            return (
                "it is neither a directory nor a public model on the Hugging Face Hub",
                "check the name, or log in with `hf auth login` if the model is private",
            )
        case hub_errors.RevisionNotFoundError():
            return f"the Hub no longer has revision {revision}", "import the data again"
        case hub_errors.HfHubHTTPError():
            status = error.response.status_code
            is_transient = status == 429 or status >= 500
            remedy = "try again later" if is_transient else "check the name and `hf auth login`"
            return f"the Hub answered HTTP {status}", f"{remedy}, {PIXEL_ENCODER_HINT}"
        case hub_errors.HTTPError() | hub_errors.LocalEntryNotFoundError() | ConnectionError():
            return (
                "it is not cached, and the Hugging Face Hub is unreachable",
                f"check the connection and HF_HUB_OFFLINE, {PIXEL_ENCODER_HINT}",
            )
    return str(error), f"check the Hugging Face cache in HF_HOME, {PIXEL_ENCODER_HINT}"


def _hash_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


_hash_file_cached = cache_by_mtime(_hash_file, 64)


def locate_encoder_files(name: str, revision: str | None = None) -> EncoderFiles:
    """Locate `name`, a directory or a Hub model. `revision=None` is the cached or latest commit."""
    if revision is None and Path(name).is_dir():
        directory = _check_checkpoint_complete(name, Path(name))
    else:
        try:
            directory = _fetch_snapshot(name, revision)
        except (hub_errors.HTTPError, hub_errors.HFValidationError, OSError) as error:
            raise make_load_error(name, *_describe_hub_error(error, revision)) from error
        revision = directory.name
    paths = [path for pattern in FILE_PATTERNS for path in sorted(directory.glob(pattern))]
    digest = hashlib.sha256(b"".join(map(_hash_file_cached, paths)))
    return EncoderFiles(directory, revision, digest.hexdigest())
