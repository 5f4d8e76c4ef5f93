"""Streamlit widgets whose value is the URL parameter named by `key`.

Each is named after the Streamlit widget that it wraps, and returns the current value. It reads that
from `url_state`, where an absent or invalid parameter means `default`, and records a change as one
history entry. Other keyword arguments go to the Streamlit widget.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import streamlit as st
from markupsafe import Markup

from dabias_core.ui.components import draw_gallery
from dabias_core.ui.url_state import get_option, get_values, update_url


def bind_widget(key: str, value: object, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """Return the widget arguments that show `value` and pass a new value to `on_change`.

    Also give `value` as the widget's default: a widget that the browser loads late starts there.
    """
    widget_key = f"url-{key}"
    # An unconditional assignment would overwrite a newer edit that the browser has yet to send.
    if widget_key not in st.session_state or st.session_state[widget_key] != value:
        st.session_state[widget_key] = value
    return {"key": widget_key, "on_change": lambda: on_change(st.session_state[widget_key])}


def _bind_option[Option](
    key: str, options: Iterable[Option], default: Option, kwargs: dict[str, Any]
) -> Option:
    """Return the current option, and add the binding to the widget's `kwargs`."""
    value = get_option(key, options, default, kwargs.get("format_func", str))
    kwargs |= bind_widget(key, value, lambda selected: update_url(**{key: selected}))
    return value


def selectbox[Option](
    label: str, options: Iterable[Option], default: Option, key: str, **kwargs: Any
) -> Option:
    """Return the option selected in a drop-down list."""
    options = list(options)
    value = _bind_option(key, options, default, kwargs)
    st.selectbox(label, options, options.index(value), **kwargs)
    return value


def segmented_control[Option](
    label: str, options: Iterable[Option], default: Option, key: str, **kwargs: Any
) -> Option:
    """Return the option selected in a row of buttons. One is always selected."""
    options = list(options)
    value = _bind_option(key, options, default, kwargs)
    st.segmented_control(label, options, default=value, required=True, **kwargs)
    return value


def select_slider[Option](
    label: str, options: Iterable[Option], default: Option, key: str, **kwargs: Any
) -> Option:
    """Return the option selected on a slider."""
    options = list(options)
    value = _bind_option(key, options, default, kwargs)
    st.select_slider(label, options, value, **kwargs)
    return value


def toggle(label: str, default: bool, key: str, **kwargs: Any) -> bool:
    """Return whether the toggle is on."""
    value = _bind_option(key, (False, True), default, kwargs)
    st.toggle(label, value, **kwargs)
    return value


def pagination(page_count: int, key: str, **kwargs: Any) -> int:
    """Return the page number, counted from 1."""
    value = _bind_option(key, range(1, page_count + 1), 1, kwargs)
    st.pagination(page_count, default=value, **kwargs)
    return value


class Tab(NamedTuple):
    """One tab of `tabs`. Only the open tab's `draw` is called."""

    label: str
    draw: Callable[[], object]
    url_value: str = ""  # if it differs from `label`; links to the tab depend on it


def tabs(items: Sequence[Tab], key: str) -> Tab:
    """Draw the tab bar and the content of the open tab, and return that tab.

    The labels must not vary for one `key`: Streamlit would treat them as a new widget and reset it.
    """
    by_value = {tab.url_value or tab.label: tab for tab in items}
    value_by_label = {tab.label: value for value, tab in by_value.items()}
    value = get_option(key, by_value, next(iter(by_value)), lambda value: by_value[value].label)
    open_tab = by_value[value]
    binding = bind_widget(
        key, open_tab.label, lambda label: update_url(**{key: value_by_label[label]})
    )
    with st.tabs(list(value_by_label), **binding)[items.index(open_tab)]:
        open_tab.draw()
    return open_tab


def pills(
    label: str, options: Sequence[str], default: Sequence[str], key: str, **kwargs: Any
) -> list[str]:
    """Return the selected options, in the order of `options`."""
    selected = default if (values := get_values(key)) is None else values
    value = [option for option in options if option in selected]
    kwargs |= bind_widget(key, value, lambda selected: update_url(**{key: selected}))
    st.pills(label, options, selection_mode="multi", default=value, **kwargs)
    return value


def gallery(markup: Markup, key: str) -> None:
    """Draw selectable images. Read the clicked value with `get_option(key, options, default)`."""
    draw_gallery(markup, f"url-{key}", on_pick=lambda value: update_url(**{key: value}))
