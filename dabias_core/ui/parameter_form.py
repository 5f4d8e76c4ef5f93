"""The Train form's hyperparameter fields, generated from each method's parameter model.

A field holds only the user's edit, and shows the default as its placeholder. An edit therefore
persists across a change of the effort, the task or another field, while the other fields follow
their defaults.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal, get_args, get_origin

import streamlit as st

from dabias_core.catalog.method_info import MethodInfo
from dabias_core.catalog.parameters import Parameters
from dabias_core.catalog.request import Request, format_parameter_value
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import (
    find_inactive_parameters,
    get_default_parameters,
    make_request,
    select_active_settings,
    validate_settings,
)
from dabias_core.jobs import class_mode
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.session import Session

SHARED_NAMES = tuple(Parameters.model_fields)  # one field each, for all methods


def _get_field_key(info: MethodInfo, name: str) -> str:
    return f"set-{'all' if name in SHARED_NAMES else info.name}-{name}"


def _get_options(info: MethodInfo, name: str) -> tuple[Any, ...]:
    """Return the values of an enumerated parameter, and `()` for any other."""
    annotation = info.parameters.model_fields[name].annotation
    if annotation is bool:
        return True, False
    return get_args(annotation) if get_origin(annotation) is Literal else ()


@dataclass(frozen=True)
class ParameterForm:
    """The fields of one method. Their values are read from `st.session_state`."""

    session: Session
    info: MethodInfo
    effort: str

    def read_edits(self) -> dict[str, Any]:
        """Return the unvalidated values of the fields that are not empty, by name."""
        edits = {}
        for name in self.info.parameters.model_fields:
            value = st.session_state.get(_get_field_key(self.info, name))
            value = value.strip() if isinstance(value, str) else value
            if value not in (None, ""):
                edits[name] = value
        return edits

    def build_request(self, edits: Mapping[str, Any], seed: int = 0) -> Request:
        """Validate `edits` as `--set` does. Those of hidden, inactive fields are left out."""
        arguments = self.session.dataset, self.session.task, self.info.name, self.effort
        return make_request(*arguments, seed, select_active_settings(*arguments, edits))

    def _select_valid_edits(self) -> dict[str, Any]:
        """Return the edits that are valid together with those before them."""
        valid: dict[str, Any] = {}
        for name, value in self.read_edits().items():
            with suppress(DabiasError):
                self.build_request(valid | {name: value})
                valid[name] = value
        return valid

    def draw_fields(self, include: Callable[[str], bool]) -> None:
        """Draw the active fields whose name passes `include`, and mark the invalid ones."""
        dataset, task, info = self.session.dataset, self.session.task, self.info
        valid = self._select_valid_edits()
        invalid = self.read_edits().keys() - valid.keys()
        shared = validate_settings(
            Parameters, {name: valid[name] for name in SHARED_NAMES if name in valid}
        )
        defaults = get_default_parameters(dataset, task, info.name, self.effort, shared)
        inactive = find_inactive_parameters(dataset, task, info.name, defaults | valid)
        columns = cycle(st.columns(2))
        for name, default in defaults.items():
            if not include(name) or (name in inactive and name not in invalid):
                continue
            options = _get_options(info, name)
            if not get_access_policy().can_customize_settings:
                options = tuple(class_mode.list_preset_values(info.parameters, name, default)[1:])
                if not options:
                    continue
            with next(columns):
                self._draw_field(name, default, options, name in invalid)

    def _draw_field(self, name: str, default: Any, options: tuple[Any, ...], invalid: bool) -> None:
        key = _get_field_key(self.info, name)
        arguments: dict[str, Any] = {
            "key": key,
            "placeholder": format_parameter_value(default),
            "help": self.info.parameters.model_fields[name].description,
            "persist_state": "session",
        }
        with st.container(gap=None):
            if options:
                st.selectbox(
                    escape_markdown(name), options, None, format_parameter_value, **arguments
                )
            else:
                st.text_input(escape_markdown(name), **arguments)
            if invalid:
                st.html('<small class="invalid-field">Invalid value</small>')
