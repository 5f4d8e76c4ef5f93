"""Detection of exact and near duplicates, in time nearly linear in the sample count."""

from hashlib import blake2b

import numpy as np

SIGNATURE_SIZE = 16  # pixels per side at which images are compared
MIN_CORRELATION = 0.997  # between the signatures of near duplicates
# Locality-sensitive hashing: hash tables, bits per hash, and neighbors compared within a bucket.
TABLE_COUNT, HASH_BITS, WINDOW_SIZE = 12, 24, 3
BATCH_SIZE = 1024


def _compute_signatures(images: np.ndarray) -> np.ndarray:
    """Downsample, center and normalize `images`, which removes brightness and contrast."""
    for axis in (2, 3):
        length = images.shape[axis]
        starts = np.unique(np.arange(SIGNATURE_SIZE) * length // SIGNATURE_SIZE)
        sums = np.add.reduceat(images, starts, axis, dtype=np.float32)
        images = np.moveaxis(np.moveaxis(sums, axis, -1) / np.diff([*starts, length]), -1, axis)
    vectors = images.reshape(len(images), -1).astype(np.float32)
    vectors -= vectors.mean(1, keepdims=True)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)


def _find_exact_pairs(samples: np.ndarray) -> np.ndarray:
    """Return (2, n) indices: each sample, and the first sample equal to it."""
    index_by_digest: dict[bytes, int] = {}
    first_indices = [
        index_by_digest.setdefault(blake2b(sample.tobytes()).digest(), index)
        for index, sample in enumerate(samples)
    ]
    return np.stack([np.arange(len(samples)), first_indices])


def _find_near_pairs(images: np.ndarray) -> np.ndarray:
    """Return (2, pair_count) indices of near duplicates, by random-hyperplane hashing."""
    batches = (images[start : start + BATCH_SIZE] for start in range(0, len(images), BATCH_SIZE))
    signatures = np.concatenate(list(map(_compute_signatures, batches)))
    shape = (TABLE_COUNT, signatures.shape[1], HASH_BITS)
    pairs = []
    for hyperplanes in np.random.default_rng(0).standard_normal(shape, np.float32):
        projections = (signatures - signatures.mean(0)) @ hyperplanes
        hashes = (projections > 0) @ (1 << np.arange(HASH_BITS))
        order = np.lexsort((projections[:, 0], hashes))
        for offset in range(1, WINDOW_SIZE + 1):
            candidates = np.stack([order[:-offset], order[offset:]])
            candidates = candidates[:, hashes[candidates[0]] == hashes[candidates[1]]]
            first, second = signatures[candidates[0]], signatures[candidates[1]]
            pairs.append(candidates[:, np.einsum("ij,ij->i", first, second) > MIN_CORRELATION])
    return np.concatenate(pairs, axis=1)


def find_duplicate_groups(samples: np.ndarray, is_image: bool) -> np.ndarray:
    """Give duplicate samples a common group ID.

    Parameters
    ----------
    samples : ndarray of shape (n, channels, height, width)
    is_image : bool
        Whether to also group images that differ only in size, compression, brightness or contrast.

    Returns
    -------
    int64 ndarray of shape (n,)
    """
    from scipy.sparse import coo_array, csgraph  # slow to import

    pairs = _find_exact_pairs(samples)
    if is_image:
        pairs = np.concatenate([pairs, _find_near_pairs(samples)], axis=1)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), (len(samples), len(samples)))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
