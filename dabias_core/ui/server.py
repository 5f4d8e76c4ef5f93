"""The server's routes, middleware, lifespan and error handler."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from importlib import import_module

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.routing import Route

from dabias_core.errors import DabiasError
from dabias_core.jobs.lifecycle import start_supervisor
from dabias_core.jobs.locks import list_active_jobs
from dabias_core.jobs.starter_runs import enqueue_starter_runs, is_store_empty
from dabias_core.store.home import Store
from dabias_core.ui.access_control import ClassModeMiddleware, redact_message
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.components import PLOTLY_FILE, PLOTLY_URL

HEARTBEAT_INTERVAL_SECONDS = 2


def _serve_plotly(_: Request) -> FileResponse:
    return FileResponse(PLOTLY_FILE, headers={"Cache-Control": "max-age=31536000, immutable"})


ROUTES = [Route(f"/{PLOTLY_URL}", _serve_plotly)]
MIDDLEWARE = [Middleware(ClassModeMiddleware)]


def _send_heartbeats(stop_event: threading.Event) -> None:
    """Enqueue an empty store's starter runs, then send heartbeats until `stop_event` is set."""
    open_store = cache(Store)
    with suppress(DabiasError, OSError):  # every page reports a store that cannot be used
        if is_store_empty(store := open_store()):
            enqueue_starter_runs(store)
        start_supervisor(store)
    while not stop_event.wait(HEARTBEAT_INTERVAL_SECONDS):
        with suppress(DabiasError, OSError):  # a locked database or a full disk can be temporary
            store = open_store()
            store.heartbeat_file.touch()
            if list_active_jobs(store):
                start_supervisor(store)  # in case the supervisor was killed


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    """Run the heartbeat thread while the server is up."""
    # Plotly would use a partially initialized pandas while another session's thread imports it.
    import_module("pandas")
    gc.freeze()  # collections then skip the libraries' long-lived objects
    stop_event = threading.Event()
    threading.Thread(target=_send_heartbeats, args=(stop_event,), daemon=True).start()
    yield
    stop_event.set()


def describe_error(error: Exception) -> str:
    """Return the message that a page shows for `error`."""
    if not isinstance(error, DabiasError):
        return "This page could not be drawn; the terminal that runs dabias has the details."
    return redact_message(str(error))


def draw_error(error: Exception) -> bool:
    """Show `error` without its traceback. Returns True, which suppresses Streamlit's display."""
    st.error(escape_markdown(describe_error(error)))
    return True
