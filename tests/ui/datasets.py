"""Small imported datasets for the dashboard's tests."""

import numpy as np

from dabias_core import api
from dabias_core.store.home import Store
from tests.helpers import make_blobs

MARKUP_DOMAINS = ('<img src=x>"a', "[b](c) **d**", "../%{x}")
MARKUP_CLASSES = np.array(["=1+1", "<a href=x>e", "$f$ :red[g]"])


def import_table(name, *, has_target_labels=True):
    """Import dataset `name`, with 60 rows in each of the domains `old` and `new`."""
    rng = np.random.default_rng(0)
    source, target = make_blobs(rng, 60), make_blobs(rng, 60, shift=1)
    api.add(name, {"old": source, "new": target if has_target_labels else target[0]})


def train_on_markup_names():
    """Import the dataset `markup`, whose domain and class names look like code, and train a run."""
    rng = np.random.default_rng(0)
    domains = {}
    for name, shift in zip(MARKUP_DOMAINS, (0, 0, 2), strict=True):
        features, labels = make_blobs(rng, 80, shift=shift)
        domains[name] = features, MARKUP_CLASSES[labels]
    api.add("markup", domains)
    return api.run("markup", MARKUP_DOMAINS[0], MARKUP_DOMAINS[2], "nn", settings={"epochs": 20})


def list_requests(dataset_name):
    """Return the requests of the default store's runs on `dataset_name`, oldest first."""
    requests = (run.request for _, run in Store().list_runs())
    return [request for request in requests if request.task.dataset == dataset_name]
