"""Run the dashboard in this process with Streamlit's AppTest: no server, browser or workers."""

import json
import re
from contextlib import suppress
from html import unescape

from streamlit.testing.v1 import AppTest

from dabias_core.errors import DabiasError
from dabias_core.jobs import foreground
from dabias_core.ui.url_state import STATE_KEY

SCRIPT_TIMEOUT_SECONDS = 120
# The first run only registers the pages, which `AppTest.switch_page` needs.
ENTRY_SCRIPT = """
import streamlit as st
import app

if "pages-registered" in st.session_state:
    app.main()
else:
    st.session_state["pages-registered"] = app.draw_navigation().title
"""


def start_session(entry_script, page_name, parameters):
    """Return a new session on `pages/{page_name}.py`, with `parameters` in its query string."""
    app = AppTest.from_file(entry_script, default_timeout=SCRIPT_TIMEOUT_SECONDS).run()
    app.query_params = dict(parameters)
    return switch_page(app, page_name)


def switch_page(app, page_name):
    return app.switch_page(f"pages/{page_name}.py").run()


def get_url_parameters(app):
    """Return the query parameters that the browser would show, each as a list of values."""
    return app.session_state[STATE_KEY].parameters


def get_widget(widgets, label):
    """Return the only one of `widgets`, such as `app.button`, whose label is `label`."""
    matches = [widget for widget in widgets if widget.label == label]
    assert len(matches) == 1, f"{label!r} among {[widget.label for widget in widgets]}"
    return matches[0]


def get_component_data(app, name):
    """Return the data of each `chart` or `gallery` component on the page."""
    return [
        json.loads(node.proto.json)
        for node in app.get("bidi_component")
        if node.proto.component_name == f"dabias_{name}"
    ]


def get_text(app):
    """Return the page's text elements, toasts and galleries, without markup."""
    assert not app.exception, "the script raised; its traceback is in the captured log"
    kinds = ("title", "subheader", "markdown", "caption", "text", "code")
    kinds += ("success", "info", "warning", "error", "toast")
    texts = [element.value for kind in kinds for element in app.get(kind)]
    texts += [bar.text for bar in app.progress]
    texts = [re.sub(r"\\(.)|\*\*", r"\1", text) for text in texts]
    galleries = (data["markup"] for data in get_component_data(app, "gallery"))
    return "\n".join([*texts, *(unescape(re.sub("<[^>]+>", " ", html)) for html in galleries)])


def run_queued_jobs(store, app):
    """Run jobs in this process and rerun the page, until the page enqueues no more."""
    while jobs := store.jobs.list_active():
        for job in jobs:
            with suppress(DabiasError):  # the job's record has the error, for the page to show
                foreground.run_job(store, job.id)
        app.run()
    return app
