"""The base class of view configs. The views themselves are in `inspection.registry`."""

from typing import ClassVar, Self

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.request import HashedRecord


class ViewConfig[Result: ArrayRecord](HashedRecord):
    """The settings of one view of a finished run. Their hash names the stored `Result`.

    Attributes
    ----------
    kind
        The view's name in job payloads and file names.
    version
        Increase it whenever the same settings would give other arrays.
    result_type
        The class that reads the stored arrays.
    implementation
        `"module:function"` under `dabias_core.inspection`. The function takes a `LoadedRun` and
        the config, and returns a `Result`. Only workers import it, so it may import torch.
    is_interactive
        Whether the view follows a widget. If so, it runs in the low-latency queue, on the CPU,
        and its run stays loaded for the next request.
    """

    kind: str
    version: int = 1

    result_type: ClassVar[type[Result]]
    implementation: ClassVar[str]
    is_interactive: ClassVar[bool] = False

    @property
    def needs_compilation(self) -> bool:
        """Whether a worker's first job of this kind waits for a JIT compiler."""
        return False

    @property
    def restricted_action(self) -> str | None:
        """What these settings do that class mode reserves for the owner, as a verb phrase."""
        return None

    @classmethod
    def list_prefetched(cls) -> list[Self]:
        """List the configs to compute after a background training, in priority order."""
        return [] if cls.is_interactive else [cls.model_validate({})]
