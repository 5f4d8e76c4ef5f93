"""t-SNE and UMAP of a network's features, against the libraries' defaults."""

from functools import partial

import openTSNE
import torch
from sklearn.manifold import TSNE

from benchmarks.peers.timing import create_benchmark_case, measure_time, print_comparison_row
from dabias_core.inspection.projections import (
    PCA_COMPONENT_COUNT,
    compute_trustworthiness,
    project_to_2d,
)
from dabias_core.inspection.registry import EmbeddingConfig
from dabias_core.methods.training import run_stages
from dabias_core.nn.inference import apply_in_batches
from dabias_core.nn.linalg import project_onto_principal_axes


def compute_features() -> torch.Tensor:
    """Train DaNN briefly, and return the principal components of its features, shuffled."""
    model, data, *_ = create_benchmark_case("mnist-usps", ["usps"], "mnist", "dann-mmd", epochs=3)
    list(run_stages(model.stages(data)))
    x = data.pool_inputs()[torch.randperm(len(data.x) + len(data.target))]
    return project_onto_principal_axes(apply_in_batches(model.encoder, x), PCA_COMPONENT_COUNT)


def main() -> None:
    torch.manual_seed(0)
    features, tsne, umap = compute_features(), EmbeddingConfig(), EmbeddingConfig(projection="umap")
    for point_count in (2000, 5000):
        z, label = features[:point_count], f"t-SNE, {point_count:,} points"
        score_points = partial(compute_trustworthiness, z.numpy())
        measurement = measure_time(partial(project_to_2d, z, tsne), score_points)
        print_comparison_row(
            label,
            measurement,
            "scikit-learn",
            measure_time(partial(TSNE().fit_transform, z.numpy()), score_points),
        )
        print_comparison_row(
            label,
            measurement,
            "openTSNE",
            measure_time(partial(openTSNE.TSNE().fit, z.numpy()), score_points),
        )

    measurement = measure_time(
        partial(project_to_2d, z, umap), score_points, repeats=2
    )  # the first compiles
    from umap import UMAP  # after `project_to_2d` has set NUMBA_CACHE_DIR

    print_comparison_row(
        "UMAP, 5,000 points",
        measurement,
        "umap-learn",
        measure_time(lambda: UMAP().fit_transform(z.numpy()), score_points, 2),
    )
    for name, config in (("t-SNE", tsne), ("UMAP", umap)):
        seconds, trustworthiness = measure_time(
            partial(project_to_2d, features[:50_000], config),
            partial(compute_trustworthiness, features.numpy()),
        )
        print(
            f"| {name}, 50,000 points | {seconds:.3g} | | | | {trustworthiness:.3f} |", flush=True
        )
