"""The torch classifiers against scikit-learn's."""

import numpy as np
import pytest
import torch
from sklearn import linear_model
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from dabias_core.nn.classifiers import LinearSVM, LogisticRegression, NearestNeighborClassifier


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    return rng.normal(size=(200, 5)) + np.eye(5)[y] + 1, y


def test_linear_svm_matches_liblinear(samples):
    svm = LinearSVM(3)
    svm.fit(*map(torch.from_numpy, samples))
    expected = LinearSVC(tol=1e-8).fit(*samples)
    np.testing.assert_allclose(svm.weight, expected.coef_, atol=1e-3)
    np.testing.assert_allclose(svm.bias, expected.intercept_, atol=1e-3)


def test_logistic_regression_matches_scikit_learn(samples):
    (x, y), classifier = samples, LogisticRegression(3)
    classifier.fit(torch.from_numpy(x), torch.from_numpy(y))
    scaled = x / np.sqrt(x.var(0).mean())
    expected = linear_model.LogisticRegression(tol=1e-8).fit(scaled, y).predict_proba(scaled)
    np.testing.assert_allclose(classifier(torch.from_numpy(x)).softmax(1), expected, atol=1e-3)


def test_nearest_neighbor_matches_scikit_learn(samples):
    (x, y), classifier = samples, NearestNeighborClassifier(4)
    classifier.fit(torch.from_numpy(x[:150]), torch.from_numpy(y[:150]))
    expected = KNeighborsClassifier(1).fit(x[:150], y[:150]).predict(x[150:])
    assert classifier(torch.from_numpy(x[150:])).argmax(1).tolist() == expected.tolist()
