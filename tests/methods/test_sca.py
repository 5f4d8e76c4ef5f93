"""SCA's Nystrom solver against the thesis's n-by-n equations in float64."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import KNeighborsClassifier

from benchmarks import dense
from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods.sca import NystromMap
from dabias_core.nn.scatter import compute_domain_scatter
from tests.helpers import assert_same_axes, compute_reference_kernel
from tests.synthetic_tasks import fit_on_rows


@pytest.mark.parametrize("labeled_count", [50, 75], ids=["adaptation", "generalization"])
@pytest.mark.parametrize(
    ("beta", "delta", "within_weight"), [(0.1, 1, 1), (0.5, 1000, 100), (1, 10, 5)]
)
def test_sca_equals_the_dense_solution(
    gaussian_clusters, labeled_count, beta, delta, within_weight
):
    x, y, domains, queries = gaussian_clusters
    p = parameters.SCA(components=3, beta=beta, delta=delta, within_weight=within_weight)
    encoder = fit_on_rows("sca", x, y[:labeled_count], domains, p).encoder
    expected = dense.solve_sca(x, y[:labeled_count], domains, queries, float(encoder[1].width), p)
    assert_same_axes(encoder(torch.from_numpy(queries)).numpy(), expected)


def test_sca_without_its_scatters_is_kernel_pca(gaussian_clusters):
    x, y, domains, queries = gaussian_clusters
    p = parameters.SCA(components=5, beta=0, delta=0, within_weight=0)
    encoder = fit_on_rows("sca", x, y[:50], domains, p).encoder
    expected = (
        KernelPCA(5, kernel="rbf", gamma=1 / float(encoder[1].width)).fit(x).transform(queries)
    )
    assert_same_axes(encoder(torch.from_numpy(queries)).numpy(), expected)


def test_domain_scatter_is_a_quarter_of_the_squared_mmd(gaussian_clusters):
    """Theorem 13, in the kernel's feature space."""
    x, _, domains, _ = gaussian_clusters
    feature_map, is_target = NystromMap(landmark_count=75, rank=75), domains == 2
    phi = feature_map.fit_coordinates(torch.from_numpy(x))
    a, b, bandwidth = x[~is_target], x[is_target], float(feature_map.width)
    squared_mmd = (
        compute_reference_kernel(a, a, bandwidth).mean()
        + compute_reference_kernel(b, b, bandwidth).mean()
        - 2 * compute_reference_kernel(a, b, bandwidth).mean()
    )
    domain_scatter = compute_domain_scatter(phi, torch.from_numpy(is_target).long()).trace()
    assert float(domain_scatter) == pytest.approx(squared_mmd / 4)


def test_few_landmarks_in_single_precision_predict_like_the_dense_solution(small_digits):
    task = small_digits.make_task(["0", "15"], "30")
    train_indices = small_digits.get_split_indices(task.domains, test=False)
    test_indices = small_digits.get_split_indices(["30"], test=True)
    x, queries = (
        small_digits.inputs(task, indices).reshape(len(indices), -1)
        for indices in (train_indices, test_indices)
    )
    y, domains, p = (
        small_digits.labels[train_indices[:600]],
        small_digits.domains[train_indices],
        parameters.SCA(landmarks=450),
    )
    model = fit_on_rows("sca", x, y, domains, p)
    z = dense.solve_sca(x, y, domains, np.r_[x[:600], queries], float(model.encoder[1].width), p)
    expected = KNeighborsClassifier(1).fit(z[:600], y).predict(z[600:])
    assert np.mean(model(torch.from_numpy(queries)).argmax(1).numpy() == expected) >= 0.9
