"""A real dashboard on loopback and a real browser, for the benchmarks and the tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from dabias_core.jobs.locks import list_active_jobs
from dabias_core.store.home import Store

ROOT = Path(__file__).parents[1]
# The URL paths of the pages that show the sidebar's task. Home's is empty.
PAGE_PATHS = (
    "",
    "datasets",
    "bias",
    "train",
    "compare",
    "embeddings",
    "filters",
    "jacobians",
    "reconstructions",
)
# For each page, a CSS selector that matches once its first figure is drawn.
READY_SELECTORS = dict.fromkeys(PAGE_PATHS, ".plot .scatterlayer .trace path") | dict.fromkeys(
    ("datasets", "bias", "filters", "reconstructions"), ".gallery img"
)


@contextmanager
def run_dashboard(
    store: Store,
    class_mode: bool = False,
    dabias: Sequence[str | Path] = (),
    serve_options: Sequence[str] = (),
) -> Iterator[str]:
    """Serve `store` on a free loopback port, and yield the URL.

    Parameters
    ----------
    store
        The store to serve. The server's output goes to its `dashboard.log`.
    class_mode
        The value of `DABIAS_CLASS_MODE`.
    dabias
        The command whose `serve` subcommand is run. If empty, `streamlit run app.py` is.
    serve_options
        More arguments for that subcommand.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    options = [f"--server.port={port}", "--server.headless=true"]
    command: Sequence[str | Path] = [sys.executable, "-m", "streamlit", "run", "app.py", *options]
    if dabias:
        command = [*dabias, "serve", f"--port={port}", "--no-browser", *serve_options]
    with (store.home / "dashboard.log").open("ab") as log:
        server = subprocess.Popen(
            command,
            cwd=store.home if dabias else ROOT,
            env=os.environ
            | {"DABIAS_HOME": str(store.home), "DABIAS_CLASS_MODE": str(int(class_mode))},
            stdout=log,
            stderr=log,
        )
    try:
        while not _is_listening(port):
            if server.poll() is not None:
                raise RuntimeError((store.home / "dashboard.log").read_text())
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(30)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex(("127.0.0.1", port)) == 0


def find_server_process(url: str) -> psutil.Process:
    """Return the `streamlit run` process that `run_dashboard` started for `url`."""
    option = f"--server.port={urlsplit(url).port}"
    (server,) = (child for child in psutil.Process().children() if option in child.cmdline())
    return server


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Launch the Chromium on PATH, or else the one that `playwright install` downloaded."""
    executables = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, executables), None))
        yield browser
        browser.close()


def new_page(browser: Browser, dark: bool = False, height: int = 768) -> Page:
    """Open a tab in a new context, with a viewport 1366 pixels wide."""
    page = browser.new_page(
        viewport={"width": 1366, "height": height}, color_scheme="dark" if dark else "light"
    )
    page.set_default_timeout(120_000)
    return page


def wait_until_idle(store: Store) -> None:
    """Block until `store` has no queued or running job."""
    while list_active_jobs(store):
        time.sleep(0.5)
