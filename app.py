"""The dashboard: its navigation, and the task selector that every page shares."""

from contextlib import suppress

import streamlit as st

from dabias_core.errors import CorruptFileError, DabiasError
from dabias_core.ui import server
from dabias_core.ui.assets import ASSETS
from dabias_core.ui.confirmation import add_notice, draw_overlays
from dabias_core.ui.datasets import DatasetNotReady, draw_download_prompt
from dabias_core.ui.progress import draw_sidebar_jobs, list_training_jobs
from dabias_core.ui.session import NothingToShow, get_session_store
from dabias_core.ui.task_selector import draw_task_selector
from dabias_core.ui.url_state import normalize_url, synchronize_url

# The script name, title and Material icon of each page, by navigation section.
PAGES = {
    "Explore": [
        ("home", "Home", "home"),
        ("datasets", "Datasets", "photo_library"),
        ("bias", "Bias", "troubleshoot"),
    ],
    "Train": [("train", "Train", "play_circle"), ("compare", "Compare", "leaderboard")],
    "Inspect": [
        ("embeddings", "Embeddings", "scatter_plot"),
        ("filters", "Filters", "grid_view"),
        ("jacobians", "Jacobian spectra", "ssid_chart"),
        ("reconstructions", "Reconstructions", "draw"),
    ],
    "Learn": [
        ("lessons", "Lessons", "school"),
        ("playground", "Playground", "toys"),
        ("benchmarks", "Benchmarks", "fact_check"),
    ],
}


def draw_navigation() -> st.Page:
    """Draw the page links, and return the current page."""
    sections = {
        section: [
            st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:")
            for name, title, icon in pages
        ]
        for section, pages in PAGES.items()
    }
    return st.navigation(sections, expanded=True)


def run_page_with_sidebar(page: st.Page) -> None:
    """Run `page`, with the task selector and the active training jobs in the sidebar."""
    store = get_session_store()
    # The Lessons link in the navigation opens the table of contents.
    normalize_url(lesson=None, step=None, answer=None, control=None)
    with st.sidebar:
        draw_task_selector(store)
    active_job_ids = {job.id for job in list_training_jobs(store)}
    try:
        with suppress(NothingToShow):
            page.run()
    except DatasetNotReady as error:
        draw_download_prompt(store, error.name)
    if active_job_ids:
        with st.sidebar:
            draw_sidebar_jobs(store, active_job_ids)


def main() -> None:
    st.set_page_config(page_icon=ASSETS / "icon.svg", layout="wide")
    st.logo(ASSETS / "logo.svg", icon_image=ASSETS / "icon.svg", size="large")
    st.html(ASSETS / "page.css")
    page = draw_navigation()
    with synchronize_url():
        try:
            if page.url_path == "lessons":
                page.run()
            else:
                run_page_with_sidebar(page)
        except CorruptFileError as error:  # the file is quarantined now, so a rerun succeeds
            add_notice(server.describe_error(error), ":material/warning:")
            st.rerun()
        except DabiasError as error:
            server.draw_error(error)
        draw_overlays()


# With a function as the entry point, a deep link works on a server's first request. With a script,
# Streamlit would run the linked file in pages/ without the navigation.
app = st.App(
    main,
    lifespan=server.lifespan,
    routes=server.ROUTES,
    middleware=server.MIDDLEWARE,
    on_script_error=server.draw_error,
)
