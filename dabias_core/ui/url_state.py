"""The view state (task, runs, sweep and view settings) and its copy in the URL.

One mapping per browser session holds the state, and every page writes all of it to the query
string. The mapping is read from the URL when the session starts, and on Back and Forward.

A user action calls `update_url`, and adds one history entry however many parameters it changes.
A value that a page resolves itself, such as a default task, goes through `normalize_url`, which
rewrites the current entry. Streamlit's `bind="query-params"` does neither: it adds an entry for
each parameter that the server assigns, and drops a page's parameters when the page is left.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NoReturn
from urllib.parse import urlencode

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from dabias_core.ui.assets import read_asset

type Query = dict[str, list[str]]

STATE_KEY = "url-state"
LEADING_PARAMETERS = ("dataset", "source", "target", "runs")


@dataclass
class UrlState:
    """The query parameters of one browser session."""

    parameters: Query = field(default_factory=dict)
    written: Query = field(default_factory=dict)  # the parameters last sent to the browser
    needs_history_entry: bool = False


def _get_state() -> UrlState:
    state: UrlState = st.session_state.setdefault(STATE_KEY, UrlState())
    return state


def get_values(name: str) -> list[str] | None:
    """Return the values of parameter `name`: None if it is absent, `[]` if it is blank."""
    values = _get_state().parameters.get(name)
    return None if values is None else [value for value in values if value]


def get_value(name: str) -> str | None:
    """Return the last value of parameter `name`, or None if it is absent or blank."""
    return values[-1] if (values := get_values(name)) else None


def get_option[Option, Default](
    name: str,
    options: Iterable[Option],
    default: Default,
    format_func: Callable[[Option], str] = str,
) -> Option | Default:
    """Return the option that parameter `name` gives by value or by label, or else `default`."""
    value = get_value(name)
    matches = (option for option in options if value in (str(option), format_func(option)))
    return next(matches, default)


def normalize_url(**changes: object) -> None:
    """Set parameters in the current history entry. None removes one; a list repeats it."""
    parameters = _get_state().parameters
    for name, value in changes.items():
        if value is None:
            parameters.pop(name, None)
        else:
            values = value if isinstance(value, list | tuple) else [value]
            parameters[name] = [str(item) for item in values] or [""]


def update_url(**changes: object) -> None:
    """Set parameters as a user action. All calls before the next redraw make one history entry."""
    state = _get_state()
    previous = dict(state.parameters)
    normalize_url(**changes)
    state.needs_history_entry |= state.parameters != previous


def switch_page(name: str) -> NoReturn:
    """Open `pages/{name}.py`. The preceding `update_url` calls share its one history entry."""
    state = _get_state()
    state.needs_history_entry = False
    # Any other query string would be pushed onto the history before the page changes.
    st.switch_page(f"pages/{name}.py", query_params=state.written)


@cache
def _register_url_writer() -> Callable[..., Any]:
    return st.components.v2.component("dabias_url", js=read_asset("url.js"))


def _write_url(key: str) -> None:
    state = _get_state()
    names = [name for name in (*LEADING_PARAMETERS, *state.parameters) if name in state.parameters]
    state.written = {name: state.parameters[name] for name in names}
    if state.needs_history_entry:
        state.needs_history_entry = False
        st.query_params.from_dict(state.written)
    query = urlencode(state.written, doseq=True)
    _register_url_writer()(key=key, data={"query": query, "revision": time.time()})


@contextmanager
def synchronize_url() -> Iterator[None]:
    """Wrap one script run: load the state if the browser navigated, and write it to the URL."""
    context = get_script_run_ctx()
    # A history entry has no query string if its page was left before it was drawn.
    navigated = bool(context and context.is_history_navigation and st.query_params)
    if navigated or STATE_KEY not in st.session_state:
        parameters = {name: st.query_params.get_all(name) for name in st.query_params}
        st.session_state[STATE_KEY] = UrlState(parameters)
    with (writers := st.container(key="url-writers")):
        _write_url("url-before-page")  # a slow page must not delay the URL
    yield
    with writers:
        _write_url("url-after-page")
