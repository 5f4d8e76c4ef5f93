"""The registry of methods: the built-in ones, followed by those of installed plug-ins."""

import warnings
from collections.abc import Iterator
from importlib.metadata import entry_points

from dabias_core.catalog import modern_parameters, thesis_parameters
from dabias_core.catalog.method_info import MethodInfo
from dabias_core.errors import DabiasError, check_known_name

ENTRY_POINT_GROUP = "dabias.methods"
METHODS = {info.name: info for info in (*thesis_parameters.METHODS, *modern_parameters.METHODS)}


def _check_plugin(info: object) -> None:
    """Raise unless `info` is a `MethodInfo` with unique names and a registered baseline."""
    if not isinstance(info, MethodInfo):
        raise TypeError(f"it is a {type(info).__name__}, not a MethodInfo")
    if info.name in METHODS:
        raise ValueError(f"its name is taken: name={info.name!r}")
    if any(info.short == registered.short for registered in METHODS.values()):
        raise ValueError(f"its short name is taken: short={info.short!r}")
    if info.baseline:
        check_known_name("baseline", info.baseline, METHODS)


def _load_plugins() -> Iterator[MethodInfo]:
    """Yield the entry of each plug-in. One that fails to load is skipped with a warning."""
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        try:
            info = entry_point.load()
            _check_plugin(info)
        except Exception as error:
            warnings.warn(f"Skipping the method at {entry_point.value}: {error}", stacklevel=1)
        else:
            yield info


METHODS.update((info.name, info) for info in _load_plugins())
BASELINE_METHODS = {info.name for info in METHODS.values() if not info.baseline}


def get_method_info(name: str) -> MethodInfo:
    """Return the entry of the method `name`. Raise `DabiasError` if it is unknown or ambiguous."""
    if name.lower() == "dann":
        raise DabiasError(
            f"method={name!r} is ambiguous; use 'dann-mmd' for the thesis's MMD network, "
            "or 'reversegrad' for Ganin's adversarial one."
        )
    check_known_name("method", name, METHODS)
    return METHODS[name]
