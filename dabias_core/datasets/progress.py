"""The callback through which downloads, imports and other long operations report progress."""

from collections.abc import Callable

# Takes the name of the stage and the fraction completed. It raises to cancel the operation.
ProgressCallback = Callable[[str, float], None]
