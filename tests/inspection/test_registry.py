"""The views' ids and stored keys, and what the registry derives from their entries."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pytest

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.catalog.views import ViewConfig
from dabias_core.inspection import filters, registry
from dabias_core.inspection.registry import (
    VIEWS,
    EmbeddingConfig,
    FiltersConfig,
    JacobiansConfig,
    ProbeConfig,
    ReconstructionsConfig,
    list_prefetched_views,
    parse_view_config,
    register_view,
)
from dabias_core.jobs import foreground
from dabias_core.jobs.client import ResultClient
from tests.helpers import make_short_request, train_run


@pytest.mark.parametrize(
    ("config", "expected_id", "stored_keys"),
    [
        (EmbeddingConfig(), "6cff19eccfeb", "rows points predicted trustworthiness seconds"),
        (
            FiltersConfig(),
            "edc447ebb201",
            "kind filters order excitation strongest strongest_maps example_row example_maps",
        ),
        (JacobiansConfig(), "788622486501", "rows singular_values effective_rank directions"),
        (ReconstructionsConfig(), "aa48d5ba3662", "rows inputs outputs fitted"),
        (ProbeConfig(level=0.1), "cbd1a5309f89", "input output ranking nearest fitted"),
    ],
)
def test_ids_and_array_keys_match_existing_stores(config, expected_id, stored_keys):
    assert config.id == expected_id
    assert parse_view_config(config.model_dump_json()) == config
    arrays = {key: np.array(index) for index, key in enumerate(stored_keys.split())}
    assert config.result_type.from_arrays(arrays).to_arrays() == arrays


def test_defaults_are_prefetched_first_and_umap_last_and_probes_never():
    kinds = [config.kind for config in list_prefetched_views()]
    assert kinds == ["embedding", "filters", "reconstructions", "spectra", "embedding", "embedding"]
    assert list_prefetched_views()[-1].needs_compilation


def test_a_new_view_needs_only_an_entry_and_a_function(store, small_digits, monkeypatch):
    @dataclass(frozen=True, kw_only=True, eq=False)
    class ShapeResult(ArrayRecord):
        shape: np.ndarray
        method: str
        unused: np.ndarray | None = None

    class ShapeConfig(ViewConfig[ShapeResult]):
        kind: Literal["shape"] = "shape"

        result_type: ClassVar = ShapeResult
        implementation: ClassVar = "filters:compute_shape"

    def compute_shape(loaded_run, config):
        x = loaded_run.load_inputs(np.arange(2))
        return ShapeResult(shape=np.array(x.shape), method=loaded_run.run.request.method)

    monkeypatch.setattr(registry, "VIEWS", dict(VIEWS))
    monkeypatch.setattr(filters, "compute_shape", compute_shape, raising=False)
    register_view(ShapeConfig)

    run, client = (
        train_run(store, small_digits, make_short_request(small_digits, "raw")),
        ResultClient(store),
    )
    result = foreground.compute_result(store, lambda: client.get_view(run, ShapeConfig()))
    assert (result.shape.tolist(), result.method, result.unused) == ([2, 1, 16, 16], "raw", None)
    assert ShapeConfig() in list_prefetched_views()
