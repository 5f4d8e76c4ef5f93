"""An imported table's columns in their original order and units."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.store.import_manifest import PreprocessingConfig


@dataclass(frozen=True)
class ColumnScaling:
    """How a table's columns were standardized. `names`, `mean` and `std` are in table order."""

    names: tuple[str, ...]
    mean: np.ndarray
    std: np.ndarray
    table_order: np.ndarray  # the permutation from stored order to table order

    @classmethod
    def from_config(cls, config: PreprocessingConfig) -> Self:
        """Read the scaling that a table's import recorded."""
        stored_indices = {name: index for index, name in enumerate(config.scaling)}
        names = config.feature_order or tuple(config.scaling)
        mean, std = np.array([config.scaling[name] for name in names]).T
        return cls(names, mean, std, np.array([stored_indices[name] for name in names]))

    @property
    def model_order(self) -> np.ndarray:
        """The permutation from table order to stored order."""
        return self.table_order.argsort()


@dataclass(frozen=True, eq=False, kw_only=True)
class UnscaledTable(Dataset):
    """A table whose `inputs` are float64 raw values, as `api.model` takes them."""

    scaling: ColumnScaling

    @classmethod
    def from_dataset(cls, dataset: Dataset, config: PreprocessingConfig) -> Self:
        """Wrap the standardized `dataset`, without copying its arrays."""
        values = {field.name: getattr(dataset, field.name) for field in fields(Dataset)}
        return cls(**values, scaling=ColumnScaling.from_config(config))

    def inputs(self, task: Task, rows: np.ndarray) -> np.ndarray:
        """Return the raw values at the indices `rows`, as (len(rows), 1, 1, column_count)."""
        standardized = super().inputs(task, rows)[..., self.scaling.table_order]
        return standardized * self.scaling.std + self.scaling.mean
