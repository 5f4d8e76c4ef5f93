from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.parameters import EFFORTS
from dabias_core.catalog.request import Request, format_parameter_value
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import make_baseline_request, make_request


def make_test_request(dataset, method="drcn", sources=("0", "15"), target="30", **options):
    return make_request(dataset, dataset.make_task(sources, target), method, **options)


def test_every_field_of_a_request_changes_its_id(small_digits, monkeypatch):
    requests = [
        make_test_request(small_digits),
        make_test_request(small_digits, "convnet"),
        make_test_request(small_digits, sources=["0"]),
        make_test_request(small_digits, sources=["0"], target="15"),
        make_test_request(small_digits, seed=1),
        make_test_request(small_digits, effort="standard"),
        make_test_request(small_digits, settings={"noise": 0.2}),
        make_test_request(replace(small_digits, fingerprint="changed")),
    ]
    monkeypatch.setitem(METHODS, "drcn", replace(METHODS["drcn"], version=99))
    requests.append(make_test_request(small_digits))
    assert len({request.id for request in requests}) == len(requests)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("effort", EFFORTS)
def test_defaults_given_as_strings_keep_the_id(small_digits, method, effort):
    default_request = make_test_request(small_digits, method, effort=effort)
    strings = {
        name: format_parameter_value(value)
        for name, value in reversed(default_request.parameters.items())
    }
    assert (
        make_test_request(
            small_digits, method, ("15", "0", "0"), effort=effort, settings=strings
        ).id
        == default_request.id
    )
    assert Request.model_validate_json(default_request.model_dump_json()).id == default_request.id


@pytest.mark.parametrize("method", [name for name, info in METHODS.items() if info.baseline])
@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_a_baseline_shares_every_parameter_it_has(small_digits, method, effort):
    request = make_test_request(small_digits, method, effort=effort, seed=3)
    baseline = make_baseline_request(small_digits, request)
    assert baseline.parameters.items() <= request.parameters.items()
    assert (baseline.seed, baseline.effort) == (3, effort)
    assert request.info.uses_target or not baseline.info.uses_target


def test_a_baseline_inherits_the_changed_settings(small_digits):
    request = make_test_request(small_digits, seed=2, settings={"shift": "0.2", "noise": "0"})
    assert request.label == "DRCN (seed 2, shift=0.2, noise=0)"
    assert make_baseline_request(small_digits, request).label == "ConvNet (seed 2, shift=0.2)"


def test_rotated_digits_are_not_augmented_by_rotation(small_digits):
    assert (
        make_test_request(small_digits).parameters["rotation"]
        == make_test_request(small_digits, "convnet").parameters["rotation"]
        == 0
    )


@given(
    st.sampled_from(list(METHODS["dhn"].parameters.model_fields)),
    st.text() | st.floats() | st.none(),
)
def test_any_value_is_accepted_or_rejected_with_a_one_line_error(small_digits, name, value):
    try:
        request = make_test_request(small_digits, "dhn", settings={name: value})
    except DabiasError as error:
        assert name in str(error)
        assert "\n" not in str(error)
    else:
        assert Request.model_validate_json(request.model_dump_json()).id == request.id


@given(st.dictionaries(st.text(max_size=4), st.integers() | st.floats(-9, 9) | st.text(max_size=4)))
def test_the_id_depends_on_values_but_not_on_serialization_or_key_order(small_digits, parameters):
    request = make_test_request(small_digits).model_copy(update={"parameters": parameters})
    assert Request.model_validate_json(request.model_dump_json()).id == request.id
    reordered = dict(reversed(parameters.items()))
    assert request.model_copy(update={"parameters": reordered}).id == request.id
    for name, value in parameters.items():
        changed = parameters | {name: f"{value} "}
        assert request.model_copy(update={"parameters": changed}).id != request.id
