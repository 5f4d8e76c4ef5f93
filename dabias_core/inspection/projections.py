"""t-SNE, UMAP and PCA projections of features to two dimensions, and their trustworthiness."""

import os
import warnings

import numpy as np
import torch
from platformdirs import user_cache_path
from torch import Tensor

from dabias_core.inspection.registry import EmbeddingConfig
from dabias_core.nn.graph import find_nearest_neighbors
from dabias_core.nn.linalg import align_by_procrustes

PCA_COMPONENT_COUNT = 50  # features are reduced to this many dimensions before a projection
MAX_TRUSTWORTHINESS_SAMPLES = 2000  # its cost is quadratic in the sample count
TRUSTWORTHINESS_NEIGHBOR_COUNT = 10
MIN_FFT_TSNE_SAMPLES = 20_000  # below this, Barnes-Hut is faster than FFT interpolation
MAX_SMALL_UMAP_SAMPLES = 2000  # above this, UMAP converges in fewer epochs


def _find_neighbors(z: Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and distances, both (samples, count), of each row's nearest other rows."""
    squared_distances, indices = find_nearest_neighbors(z, count)
    return indices.numpy(force=True), squared_distances.sqrt().numpy(force=True)


def _fit_tsne(z: Tensor, config: EmbeddingConfig, initial_points: np.ndarray | None) -> np.ndarray:
    from openTSNE import TSNE
    from openTSNE.affinity import PerplexityBasedNN
    from openTSNE.nearest_neighbors import PrecomputedNeighbors

    perplexity = min(config.perplexity, (len(z) - 1) // 3)
    knn_index = PrecomputedNeighbors(*_find_neighbors(z, 3 * perplexity))
    tsne = TSNE(
        early_exaggeration_iter=100 if initial_points is None else 0,
        n_iter=250 if initial_points is None else 120,
        negative_gradient_method="bh" if len(z) < MIN_FFT_TSNE_SAMPLES else "fft",
        theta=0.7,
        n_jobs=torch.get_num_threads(),
        random_state=0,
    )
    if initial_points is None:
        initial_points = 1e-4 * z[:, :2].numpy(force=True)
    affinities = PerplexityBasedNN(perplexity=perplexity, knn_index=knn_index)
    with warnings.catch_warnings(action="ignore"):
        points = tsne.fit(affinities=affinities, initialization=initial_points.astype(float))
    return np.asarray(points)


def _fit_umap(z: Tensor, config: EmbeddingConfig, initial_points: np.ndarray | None) -> np.ndarray:
    os.environ.setdefault("NUMBA_CACHE_DIR", str(user_cache_path("dabias", appauthor=False)))
    thread_count = torch.get_num_threads()
    from umap import UMAP

    neighbor_count = min(config.neighbours, len(z) - 1)
    indices, distances = _find_neighbors(z, neighbor_count - 1)
    # UMAP counts a point as its own nearest neighbor.
    knn = np.c_[np.arange(len(z)), indices], np.c_[np.zeros(len(z), np.float32), distances]
    if initial_points is None:
        initial_points, learning_rate = z[:, :2].numpy(force=True), 1.0
        epoch_count = 200 if len(z) <= MAX_SMALL_UMAP_SAMPLES else 90
    else:
        epoch_count, learning_rate = 100, 0.5
    umap = UMAP(
        neighbor_count,
        n_epochs=epoch_count,
        learning_rate=learning_rate,
        init=initial_points,
        precomputed_knn=knn,
        n_jobs=1,
        random_state=0,
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # precomputed_knn disables `transform`
            return np.asarray(umap.fit_transform(z.numpy(force=True)))
    finally:  # Numba shares torch's OpenMP runtime, and sets its thread count on startup
        torch.set_num_threads(thread_count)


def project_to_2d(
    z: Tensor, config: EmbeddingConfig, initial_points: np.ndarray | None = None
) -> np.ndarray:
    """Project principal components with `config.projection`, deterministically.

    Parameters
    ----------
    z : (samples, components)
        Principal components, by decreasing variance.
    config
        Its perplexity and neighbor count are capped to what the sample count allows.
    initial_points : (samples, 2), optional
        A previous projection of the same samples, to initialize from or, for PCA, to align to.

    Returns
    -------
    (samples, 2), float32
    """
    z = z.float()
    leading_std = z[:, 0].std(correction=0)
    if config.projection == "pca" or leading_std == 0:
        points = z[:, :2].cpu()
        if initial_points is not None:
            points = align_by_procrustes(points, torch.from_numpy(initial_points))
        return points.numpy()
    fit_projection = _fit_tsne if config.projection == "tsne" else _fit_umap
    return fit_projection(z / leading_std, config, initial_points).astype(np.float32)


def compute_trustworthiness(z: np.ndarray, points: np.ndarray) -> float:
    """Score in [0, 1] whether neighbors in `points` (samples, 2) are also neighbors in `z`.

    Only the first `MAX_TRUSTWORTHINESS_SAMPLES` samples are used.
    """
    from sklearn.manifold import trustworthiness

    z, points = z[:MAX_TRUSTWORTHINESS_SAMPLES], points[:MAX_TRUSTWORTHINESS_SAMPLES]
    neighbor_count = min(TRUSTWORTHINESS_NEIGHBOR_COUNT, (len(z) - 1) // 2)
    return float(trustworthiness(z.astype(np.float32), points, n_neighbors=neighbor_count))
