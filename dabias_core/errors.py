"""The exceptions whose messages are shown to users."""

from collections.abc import Collection
from difflib import get_close_matches


class DabiasError(Exception):
    """An error that the user can fix. The message is one sentence: the cause, then the remedy."""


class JobCancelledError(DabiasError):
    """A job was cancelled before it finished."""

    def __init__(self, message: str = "The job was cancelled.") -> None:
        super().__init__(message)


class QueueFullError(DabiasError):
    """A new job would exceed a class-mode quota."""

    def __init__(self) -> None:
        super().__init__("The queue is full; wait for some jobs to finish, and try again.")


class StoreWriteError(DabiasError):
    """The store's disk is full or read-only."""


class StoreReadError(DabiasError):
    """A stored file cannot be parsed."""


class CorruptFileError(StoreReadError):
    """A stored file was corrupt and has been quarantined. Repeating the request recreates it."""


class SchemaError(StoreReadError):
    """A stored file is well-formed, but does not match its schema. It is left unchanged."""


def redact_paths(message: str) -> str:
    """Return `message`, or a generic one if it contains a path separator."""
    if "/" in message or "\\" in message:
        return "The operation failed; the person who runs the server can see the cause."
    return message


def check_known_name(
    kind: str, name: str, known_names: Collection[str], guess: bool = True
) -> None:
    """Raise `DabiasError` unless `name` is in `known_names`.

    The message calls it a `kind`, such as "dataset". It suggests the closest match if `guess` is
    true and there is one, and otherwise lists `known_names`.
    """
    if name in known_names:
        return
    if guess and (matches := get_close_matches(name.lower(), known_names, n=1, cutoff=0.7)):
        remedy = f"did you mean '{matches[0]}'?"
    else:
        remedy = f"choose from {', '.join(known_names)}."
    raise DabiasError(f"There is no {kind} {name!r}; {remedy}")
