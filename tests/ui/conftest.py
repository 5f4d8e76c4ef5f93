import os
import sys
from contextlib import ExitStack
from unittest.mock import patch

import pytest
import streamlit as st
from streamlit.runtime.pages_manager import PagesManager

from benchmarks.harness import ROOT
from dabias_core import api
from dabias_core.jobs import lifecycle, queue
from dabias_core.store.home import Store
from dabias_core.ui import access_control
from tests.browser_helpers import serve_store
from tests.helpers import import_blobs, wait_until, write_msrc_voc
from tests.ui.app_driver import ENTRY_SCRIPT, start_session


@pytest.fixture(scope="session")
def entry_script(tmp_path_factory):
    """A script that calls `app.main`, beside the pages that it names by relative path."""
    directory = tmp_path_factory.mktemp("app")
    (directory / "pages").symlink_to(ROOT / "pages", target_is_directory=True)
    (path := directory / "entry.py").write_text(ENTRY_SCRIPT)
    return path


@pytest.fixture
def open_app(entry_script):
    """A function that opens a page on the default store with AppTest. Jobs stay queued.

    List this fixture after `store`, whose teardown needs the unpatched `lifecycle`.
    """
    st.cache_resource.clear()  # its keys leave out the store
    with pytest.MonkeyPatch.context() as monkeypatch:
        # Streamlit replaces `__main__`, which a later test's spawned processes would import.
        monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
        monkeypatch.setattr(lifecycle, "is_supervisor_running", lambda _: True)
        monkeypatch.setattr(PagesManager, "is_pages_directory_enabled", False)  # as under `st.App`

        def open_app(page_name, class_mode=False, **parameters):
            monkeypatch.setattr(access_control, "is_class_mode", lambda: class_mode)
            return start_session(entry_script, page_name, parameters)

        yield open_app


@pytest.fixture(scope="package")
def shared_server(tmp_path_factory):
    """The environment variables and URL of one dashboard, on a prebuilt store.

    The store has a short run of each kind of encoder and decoder on rotated-digits, from 0 and 15
    to 30, and three runs on blobs, from near to far. Of the benchmarks' files, it has msrc-voc's.
    """
    home, data_directory = tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("data")
    write_msrc_voc(data_directory / "msrc-voc" / "MSRC_vs_VOC.mat")
    environment = {"DABIAS_HOME": str(home), "DABIAS_DATA": str(data_directory)}
    with ExitStack() as stack:
        with patch.dict(os.environ, environment):
            store = Store()
            stack.callback(lifecycle.stop_all_jobs, store)
            for method in ("dae", "d-mtae", "kpca", "sca", "convnet", "drcn"):
                settings = {} if method in ("kpca", "sca") else {"epochs": 2}
                api.run("rotated-digits", ["0", "15"], "30", method, settings=settings)
            import_blobs()
            for method in ("raw", "pca", "kpca"):
                api.run("blobs", "near", "far", method)
            url = stack.enter_context(serve_store(store))
        yield environment, url


@pytest.fixture
def dashboard_url(shared_server):
    """The shared dashboard's URL. Its store is the default one, and its queue is empty.

    A test must not change the prebuilt tasks' runs: it trains on a task or dataset of its own.
    """
    environment, url = shared_server
    with patch.dict(os.environ, environment):
        store = Store()

        def cancel_active_jobs():
            return [queue.cancel_job(store, job.id) for job in reversed(store.jobs.list_active())]

        wait_until(lambda: not cancel_active_jobs())
        yield url
