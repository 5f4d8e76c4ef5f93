"""Helpers for the tests that drive a real dashboard in Chromium."""

from contextlib import contextmanager

from playwright.sync_api import expect

from benchmarks.harness import run_dashboard
from dabias_core.jobs import lifecycle
from dabias_core.jobs.starter_runs import enqueue_starter_runs, is_store_empty

expect.set_options(timeout=300_000)  # training jobs have low priority on a busy machine
# Scrolling closes an open drop-down list, so it must finish before the click.
SCROLL_INTO_VIEW = """box => new Promise(resolve => {
  box.scrollIntoView({block: "center"});
  requestAnimationFrame(() => requestAnimationFrame(resolve));
})"""


@contextmanager
def serve_store(store, class_mode=False):
    """Yield the URL of a dashboard on `store`, whose starter runs have been cancelled."""
    if is_store_empty(store):
        enqueue_starter_runs(store)
    lifecycle.stop_all_jobs(store)
    with run_dashboard(store, class_mode) as url:
        yield url
    assert "Traceback" not in (store.home / "dashboard.log").read_text()


def wait_for_script(page):
    """Wait until the server has finished the script run, and the browser has drawn it."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.evaluate(
        "new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)))"
    )


def open_page(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()


def select_option(page, label, option):
    box = page.get_by_role("combobox", name=label)
    box.evaluate(SCROLL_INTO_VIEW)
    box.click()
    page.get_by_role("option", name=option, exact=True).click()


def click_text(page, text):
    page.get_by_test_id("stMain").get_by_text(text, exact=True).click()


def drag_in_panel(page, panel_index, *corners):
    """Drag through `corners`, given as fractions of the panel's width and height."""
    box = page.locator(".nsewdrag").nth(panel_index).bounding_box()
    first, *rest = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in corners]
    page.mouse.move(*first)
    page.mouse.down()
    for corner in rest:
        page.mouse.move(*corner, steps=5)
    page.mouse.up()


def expect_distinct_images(page, selector, min_count):
    """Assert that `min_count` images match `selector`, and over half as many distinct ones load."""
    expect(page.locator(selector).nth(min_count - 1)).to_be_attached()
    sources = page.locator(selector).evaluate_all(
        "images => images.filter(image => image.naturalWidth).map(image => image.src)"
    )
    assert len(set(sources)) > min_count / 2
