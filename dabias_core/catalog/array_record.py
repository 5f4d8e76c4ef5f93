"""The base class of typed results that are stored as one `.npz` file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np


@dataclass(frozen=True, kw_only=True, eq=False)
class ArrayRecord:
    """A frozen dataclass whose fields are arrays, scalars, or None for an absent array.

    Attributes
    ----------
    stored_keys
        Maps a field's name to its key in the file, where the two differ.
    """

    stored_keys: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Build the record from a file's arrays, without copying. 0-d arrays become scalars."""
        return cls(**{
            name: arrays[key].item() if arrays[key].ndim == 0 else arrays[key]
            for name, key in cls._get_keys_by_field().items()
            if key in arrays
        })  # fmt: skip

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fields under their stored keys, omitting those that are None."""
        return {
            key: np.asarray(value)
            for name, key in self._get_keys_by_field().items()
            if (value := getattr(self, name)) is not None
        }

    @classmethod
    def _get_keys_by_field(cls) -> dict[str, str]:
        return {field.name: cls.stored_keys.get(field.name, field.name) for field in fields(cls)}
