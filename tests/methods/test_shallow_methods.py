"""The shallow methods against their papers' definitions, as dense float64 equations."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import torch
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.svm import SVR, LinearSVC

from benchmarks import dense
from dabias_core.catalog import thesis_parameters as parameters
from dabias_core.methods import shallow
from dabias_core.methods.sca import SCA
from tests.helpers import assert_same_axes, compute_reference_kernel
from tests.synthetic_tasks import fit_on_rows

N, LABELED_COUNT = 75, 50
H = np.eye(N) - 1 / N
MMD_COEFFICIENTS = np.r_[
    np.full(LABELED_COUNT, 1 / LABELED_COUNT), np.full(N - LABELED_COUNT, -1 / (N - LABELED_COUNT))
]


def compute_features(model, x):
    return model.encoder(torch.from_numpy(x)).numpy()


def compute_centered_kernel(model, x):
    return H @ compute_reference_kernel(x, x, float(model.encoder[1].width)) @ H


def solve_transfer_components(constraint, objective, count=3):
    values, vectors = dense.maximize_trace_ratio(constraint, objective, count)
    return vectors / np.sqrt(values)


def project_on_unit_directions(K, B):
    return K @ B / np.sqrt((B * (K @ B)).sum(0))


def build_laplacian(x, neighbor_count, weights=1):
    graph = kneighbors_graph(x, neighbor_count).toarray()
    graph = np.maximum(graph, graph.T) * weights
    return np.diag(graph.sum(1)) - graph


@pytest.mark.parametrize("iteration_count", [1, 3], ids=["TCA", "TJM"])
def test_tca_and_tjm_solve_equations_2_71_and_2_73(gaussian_clusters, iteration_count):
    x, y, domains, _ = gaussian_clusters
    method, p = "tjm", parameters.TJM(components=3, iterations=iteration_count)
    if iteration_count == 1:
        method, p = "tca", parameters.TCA(components=3)
    model = fit_on_rows(method, x, y[:LABELED_COUNT], domains, p)
    expected = dense.solve_tjm(x, LABELED_COUNT, float(model.encoder[1].width), p, iteration_count)
    assert_same_axes(compute_features(model, x), expected)


def test_sstca_solves_its_papers_problem(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    p = parameters.SSTCA(components=3)
    model = fit_on_rows("sstca", x, y[:LABELED_COUNT], domains, p)
    K, e = compute_centered_kernel(model, x), MMD_COEFFICIENTS
    same_class = (y[:, None] == y) * np.outer(e > 0, e > 0)
    affinities = compute_reference_kernel(x, x, float(model.encoder[1].width))
    L = build_laplacian(x, p.neighbours, affinities)
    B = solve_transfer_components(
        K @ H @ (p.label_share * same_class + (1 - p.label_share) * np.eye(N)) @ H @ K,
        K @ (np.outer(e, e) + p.graph_weight / N**2 * L) @ K + p.penalty * np.eye(N),
    )
    assert_same_axes(compute_features(model, x), project_on_unit_directions(K, B))


@pytest.mark.parametrize("supervised", [False, True], ids=["uDICA", "DICA"])
def test_dica_solves_equation_2_85(gaussian_clusters, supervised):
    x, y, domains, _ = gaussian_clusters
    p = parameters.DICA(components=3, ridge=1e-3, delta=1)
    model = fit_on_rows("dica" if supervised else "udica", x, y, domains, p)
    K, domain_sizes = compute_centered_kernel(model, x), np.bincount(domains)[domains]
    D = np.where(domains[:, None] == domains, 2, -1) / (9 * np.outer(domain_sizes, domain_sizes))
    K_y, ridge = (y[:, None] == y) * 1.0, N * p.ridge * np.eye(N)
    label_term = np.linalg.solve(K + ridge, K) @ K_y @ np.linalg.inv(K_y + ridge)
    denominator = K @ D @ K + K + 1e-10 * np.eye(N)
    values, B = scipy.linalg.eig((label_term if supervised else H) @ K @ K / N, denominator)
    B = B[:, np.argsort(-values.real)[:3]].real
    expected = K @ B / np.sqrt((B * (denominator @ B)).sum(0))
    np.testing.assert_allclose(np.abs(compute_features(model, x)), np.abs(expected), atol=1e-3)


def test_gfk_is_the_integral_along_the_geodesic(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    model = fit_on_rows("gfk", x, y[:LABELED_COUNT], domains, parameters.Projection(components=2))
    source_axes, target_axes = (
        PCA(2).fit(domain).components_.T for domain in (x[:LABELED_COUNT], x[LABELED_COUNT:])
    )
    u, tangents, vh = np.linalg.svd(
        target_axes @ np.linalg.inv(source_axes.T @ target_axes) - source_axes, False
    )
    path = [
        source_axes @ vh.T * np.cos(t * np.arctan(tangents)) + u * np.sin(t * np.arctan(tangents))
        for t in (np.arange(1000) + 0.5) / 1000
    ]
    G, z = np.mean([basis @ basis.T for basis in path], axis=0), compute_features(model, x)
    np.testing.assert_allclose(z @ z.T, H @ x @ G @ x.T @ H, atol=1e-4)


def test_sa_predictions_match_the_papers_algorithm(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    model = fit_on_rows("sa", x, y[:LABELED_COUNT], domains, parameters.Projection(components=3))
    source, target = PCA(3).fit(x[:LABELED_COUNT]), PCA(3).fit(x[LABELED_COUNT:])
    aligned = source.transform(x[:LABELED_COUNT]) @ source.components_ @ target.components_.T
    classifier = KNeighborsClassifier(1).fit(aligned, y[:LABELED_COUNT])
    expected = classifier.predict(target.transform(x[LABELED_COUNT:]))
    assert model(torch.from_numpy(x[LABELED_COUNT:])).argmax(1).tolist() == expected.tolist()


def test_selection_maximizes_five_fold_accuracy(gaussian_clusters, monkeypatch):
    x, y, domains, _ = gaussian_clusters
    monkeypatch.setitem(shallow.SELECTION_GRIDS, "components", (1, 2, 3, 5))
    model = fit_on_rows("pca", x, y, domains, parameters.Projection(components="select"))
    torch.manual_seed(0)
    folds, z = PredefinedSplit(torch.randperm(N).numpy() % 5), PCA().fit_transform(x)
    correct_counts = {
        k: (cross_val_predict(KNeighborsClassifier(1), z[:, :k], y, cv=folds) == y).sum()
        for k in (1, 2, 3, 5)
    }
    assert len(set(correct_counts.values())) > 2
    assert model.selected == {"components": max(correct_counts, key=correct_counts.get)}
    assert compute_features(model, x).shape[1] == model.selected["components"]


def test_selection_reuses_the_coordinates_and_hides_the_held_out_labels(
    gaussian_clusters, monkeypatch
):
    x, y, domains, _ = gaussian_clusters
    samples, compute_scatters = [], SCA.compute_scatters

    def record_sample(self, sample, p):
        samples.append(sample)
        return compute_scatters(self, sample, p)

    monkeypatch.setattr(SCA, "compute_scatters", record_sample)
    p = parameters.SCA(components="select", beta="select")
    fit_on_rows("sca", x, y[:LABELED_COUNT], domains, p)
    *folds, final = samples
    assert [len(sample.y) for sample in folds] == [40] * 5 * len(shallow.SELECTION_GRIDS["beta"])
    for sample in folds:
        distances = cdist(sample.phi, final.phi)
        assert distances.min(1).max() == 0
        assert sample.y.tolist() == y[distances.argmin(1)[:40]].tolist()


def test_tsc_finds_optimal_codes_and_its_encoder_returns_them(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    p = parameters.TSC(atoms=8, iterations=150, mmd_weight=100)
    coder = fit_on_rows("tsc", x, y[:LABELED_COUNT], domains, p).encoder[1]
    X, S, B = (buffer.numpy() for buffer in (coder.known, coder.codes, coder.atoms))
    e = MMD_COEFFICIENTS[cdist(X, x, "cosine").argmin(1)]
    regularizer = p.graph_weight * build_laplacian(X, p.neighbours) + p.mmd_weight * np.outer(e, e)
    gradient = 2 * ((S @ B - X) @ B.T + regularizer @ S)
    assert 0 < np.mean(S == 0) < 1
    np.testing.assert_allclose(gradient[S != 0], -0.1 * np.sign(S[S != 0]), atol=5e-3)
    assert np.abs(gradient).max() < 0.105
    assert np.linalg.norm(B, axis=1).max() < 1 + 1e-9
    np.testing.assert_allclose(coder(coder.known), S, atol=1e-3)


@pytest.mark.parametrize("penalty", [1e-1, 1e4])
def test_undo_bias_equals_an_svm_on_shared_and_per_domain_copies_of_the_inputs(
    gaussian_clusters, penalty
):
    x, y, domains, _ = gaussian_clusters
    p = parameters.UndoBias(bias_penalty=penalty, shared_cost=0.1, own_cost=0.1)
    actual = fit_on_rows("undo-bias", x, y, domains, p).classifier
    z = np.c_[x, np.ones(N)]
    domain_copies = np.hstack([z * (domains == d)[:, None] for d in range(3)]) / np.sqrt(penalty)
    svm = LinearSVC(C=0.1, loss="hinge", fit_intercept=False, tol=1e-8, max_iter=10**6)
    svm.fit(np.block([[z, 0 * domain_copies], [z, domain_copies]]), np.r_[y, y])
    expected = svm.coef_[:, :7]
    np.testing.assert_allclose(np.c_[actual.weight, actual.bias], expected, atol=0.05)


def test_dam_equals_svr_on_the_nearest_sources_decision_values(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    p = parameters.DAM(agreement=2, selectivity=1e4)
    target, is_nearest_source = x[LABELED_COUNT:], domains == 1
    actual = fit_on_rows("dam", x, y[:LABELED_COUNT], domains, p)(torch.from_numpy(target))
    source_svm = LinearSVC(tol=1e-8).fit(x[is_nearest_source], y[is_nearest_source])
    virtual_labels = source_svm.decision_function(target)
    K = target @ target.T
    for label in range(4):
        svr = SVR(kernel="precomputed", tol=1e-8).fit(K + np.eye(25) / 2, virtual_labels[:, label])
        np.testing.assert_allclose(actual[:, label], svr.predict(K), atol=0.01)


def test_lre_svm_is_exemplar_logistic_regression_with_a_low_rank_penalty(gaussian_clusters):
    x, y, domains, _ = gaussian_clusters
    z = np.c_[x / np.linalg.norm(x, axis=1, keepdims=True), np.ones(N)]

    def fit_exemplar_weights(**settings):
        classifier = fit_on_rows("lre-svm", x, y, domains, parameters.LRESVM(**settings)).classifier
        return classifier.weight[classifier.labels == 0].numpy()

    def compute_nuclear_norm(rank_weight):
        weights = fit_exemplar_weights(rank_weight=rank_weight, coupling=100)
        return np.linalg.norm(scipy.special.expit(weights @ z[y == 0].T), "nuc")

    regression = LogisticRegression(alpha=2, fit_intercept=False, class_weight={0: 1, 1: 100})
    samples = np.r_[z[y == 0][:1], z[y != 0]]
    expected = regression.fit(samples, np.arange(len(samples)) == 0).coef_
    assert cdist(expected, fit_exemplar_weights(coupling=1e-9)).min() < 0.02
    assert compute_nuclear_norm(rank_weight=200) < 0.9 * compute_nuclear_norm(rank_weight=0)
