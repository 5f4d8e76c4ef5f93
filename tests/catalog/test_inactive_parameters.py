"""A parameter is offered only where it changes the fitted model."""

from typing import Literal, get_args, get_origin

import pytest
import torch

from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.parameters import Parameters, TaskTraits
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import (
    find_inactive_parameters,
    make_baseline_request,
    make_request,
    select_active_settings,
)
from tests.synthetic_tasks import fit_model, make_parameters, make_task

SIZES = {"channels": (2, 2, 2), "components": 4, "rank": 20, "landmarks": 40, "atoms": 8}
SIZES |= {"samples": 30, "iterations": 1, "patch": 3, "batch_size": 60, "gibbs_steps": 1}
SIZES |= dict.fromkeys(
    ["epochs", "tuning_epochs", "pretraining_epochs", "first_layer_epochs", "upper_layer_epochs"], 2
)


def change_value(model, name, value):
    annotation = model.model_fields[name].annotation
    if name == "optimizer":  # Adam and AdamW are equal without weight decay
        return "adam" if value == "sgd" else "sgd"
    if name == "depth":
        return value % 3 + 1
    if get_origin(annotation) is Literal:
        return next(option for option in get_args(annotation) if option != value)
    if isinstance(value, bool):
        return not value
    if isinstance(value, tuple):
        return tuple(width + 1 for width in value)
    return value + 1 if isinstance(value, int) else value / 2 or 0.3


def fit_and_compute_outputs(method, data, settings):
    model = fit_model(method, data, settings)
    return torch.cat([model(data.target), model.encoder(data.target)], dim=1)


def prepare_case(method, task_name, settings):
    """The training data, every parameter's value, and the names that are declared inactive."""
    data, has_images = make_task(task_name).data, task_name == "images"
    hidden = (6, 6, 6) if "depth" in METHODS[method].parameters.model_fields else 6
    parameters = make_parameters(method, data, SIZES | {"hidden": hidden} | settings)
    traits = TaskTraits(has_images, has_images, int(data.domains.max()) + 1, has_images)
    return data, dict(parameters), set(parameters.find_inactive(traits))


@pytest.mark.parametrize(
    ("method", "task_name", "settings"),
    [
        ("dbn", "mean shift", {"classifier": "1nn", "depth": 2}),
        ("dhn", "mean shift", {"classifier": "1nn", "depth": 1}),
        ("sae", "mean shift", {}),
        ("ae", "mean shift", {"classifier": "1nn"}),
        ("drcn", "images", {"trade_off": 1}),
        ("mlp", "images", {}),
        ("irm", "mean shift", {"penalty": 0}),
        ("unadapted", "mean shift", {}),
        ("sstca", "mean shift", {"graph_weight": 0}),
        ("meda", "mean shift", {"graph_weight": 0, "mmd_weight": 0}),
        ("dam", "covariance shift", {}),
    ],
)
def test_exactly_the_inactive_parameters_leave_the_model_unchanged(method, task_name, settings):
    data, values, inactive = prepare_case(method, task_name, settings)
    model, reference = METHODS[method].parameters, fit_and_compute_outputs(method, data, values)
    unchanged = set()
    for name in values.keys() - Parameters.model_fields.keys():
        changed = values | {name: change_value(model, name, values[name])}
        if torch.equal(fit_and_compute_outputs(method, data, changed), reference):
            unchanged.add(name)
    assert unchanged == inactive


def test_auto_offers_network_parameters_only_on_images(small_digits, small_vectors):
    def find_active_names(dataset):
        request = make_request(dataset, dataset.make_task("0", "30"), "auto")
        inactive = find_inactive_parameters(dataset, request.task, "auto", request.parameters)
        return request.parameters.keys() - inactive

    assert find_active_names(small_vectors) == Parameters.model_fields.keys()
    assert METHODS["auto"].parameters.model_fields.keys() - find_active_names(small_digits) == {
        "momentum"
    }


def test_changing_an_inactive_parameter_is_rejected_with_the_reason(small_vectors):
    task = small_vectors.make_task("0", "30")
    with pytest.raises(DabiasError, match=r"shift=0\.2 has no effect on DRCN .* feature vectors"):
        make_request(small_vectors, task, "drcn", settings={"shift": "0.2"})
    with pytest.raises(DabiasError, match=r"momentum=0\.5 has no effect .* optimizer is adam"):
        make_request(small_vectors, task, "drcn", settings={"momentum": 0.5})
    settings = {"momentum": 0.5, "optimizer": "sgd"}
    assert make_request(small_vectors, task, "drcn", settings=settings).changes == settings
    assert (
        select_active_settings(small_vectors, task, "drcn", "quick", settings | {"shift": 0})
        == settings
    )


def test_a_stored_request_with_inactive_changes_keeps_its_stored_baseline(small_vectors):
    def make_stored_request(method):
        request = make_request(small_vectors, small_vectors.make_task("0", "30"), method)
        changes = {"epochs": 3.0}
        return request.model_copy(
            update={"changes": changes, "parameters": request.parameters | changes}
        )

    assert make_baseline_request(small_vectors, make_stored_request("auto")) == make_stored_request(
        "unadapted"
    )


def test_a_baseline_drops_a_change_that_only_its_method_uses(small_digits):
    settings = {"classifier": "svm", "anneal": 0.5}
    request = make_request(
        small_digits, small_digits.make_task("0", "30"), "dhn", settings=settings
    )
    assert make_baseline_request(small_digits, request).changes == {"classifier": "svm"}
