"""Take screenshots of the dashboard, on a temporary store with the starter runs.

Usage: python -m benchmarks.screenshots [OUTPUT_DIRECTORY]
By default it follows docs/tutorial.md and rewrites docs/images. With a directory, it captures
every page there instead, in the light and the dark theme.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

from playwright.sync_api import Browser, Page

from benchmarks.harness import (
    PAGE_PATHS,
    READY_SELECTORS,
    ROOT,
    launch_chromium,
    new_page,
    run_dashboard,
    wait_until_idle,
)
from dabias_core.jobs import lifecycle
from dabias_core.jobs.starter_runs import enqueue_starter_runs
from dabias_core.store.home import Store

IMAGES_DIRECTORY = ROOT / "docs" / "images"
RENDER_DELAY_MS = 5000  # for the figures below a page's first one, and for notices to close
# The corners of the tutorial's lasso, as fractions of the first panel's width and height.
LASSO_CORNERS = ((0.6, 0.1), (0.95, 0.1), (0.95, 0.9), (0.6, 0.9), (0.6, 0.1))


def open_page(
    browser: Browser, url: str, path: str, *, query: str = "", dark: bool = False, height: int = 860
) -> Page:
    """Open the page at `path` in a new tab, and wait for its first figure."""
    page = new_page(browser, dark, height=height)
    page.goto(f"{url}/{path}?{query}")
    page.locator(READY_SELECTORS[path]).first.wait_for(state="attached")
    return page


def save_screenshot(page: Page, file: Path) -> None:
    """Save the viewport of `page` to `file`, and close the tab."""
    page.mouse.move(0, 0)
    page.wait_for_timeout(RENDER_DELAY_MS)
    page.screenshot(path=file)
    page.close()


def train_auto(page: Page, store: Store) -> None:
    """On the Train page, select Auto instead of DHN, train it, and wait for the result."""
    for method in ("dhn", "auto"):
        page.locator(f".st-key-method-{method} label").click()
        page.wait_for_timeout(RENDER_DELAY_MS)
    page.get_by_role("button", name="Train 2 models").click()
    page.wait_for_timeout(RENDER_DELAY_MS)
    wait_until_idle(store)
    page.get_by_test_id("stMain").evaluate("main => main.scrollTo(0, 0)")


def draw_lasso(page: Page) -> None:
    """On the Embeddings page, select the points inside `LASSO_CORNERS`."""
    page.wait_for_timeout(RENDER_DELAY_MS)
    panel = page.locator(".nsewdrag").first.bounding_box()
    assert panel is not None
    start, *corners = (
        (panel["x"] + x * panel["width"], panel["y"] + y * panel["height"])
        for x, y in LASSO_CORNERS
    )
    page.mouse.move(*start)
    page.mouse.down()
    for corner in corners:
        page.mouse.move(*corner, steps=10)
    page.mouse.up()
    page.get_by_text("images selected").wait_for()


def capture_manual_images(browser: Browser, url: str, store: Store, directory: Path) -> None:
    """Write the manual's images to `directory`."""
    save_screenshot(open_page(browser, url, ""), directory / "home.png")
    save_screenshot(open_page(browser, url, "bias"), directory / "bias.png")
    save_screenshot(open_page(browser, url, "filters", dark=True), directory / "filters-dark.png")

    page = open_page(browser, url, "train")
    train_auto(page, store)
    save_screenshot(page, directory / "train.png")
    save_screenshot(open_page(browser, url, "compare"), directory / "compare.png")

    page = open_page(browser, url, "embeddings", query="runs=Unadapted&runs=Auto", height=1100)
    draw_lasso(page)
    save_screenshot(page, directory / "embeddings.png")

    page = new_page(browser, height=700)
    page.goto(f"{url}/lessons?lesson=3&step=1")
    page.get_by_role("button", name="Yes").click()
    page.get_by_text("Open in the dashboard").wait_for()
    save_screenshot(page, directory / "lessons.png")


def capture_all_pages(browser: Browser, url: str, directory: Path) -> None:
    """Write each page of `PAGE_PATHS` to `directory`, in both themes."""
    directory.mkdir(parents=True, exist_ok=True)
    for path, dark in product(PAGE_PATHS, (False, True)):
        suffix = "-dark" if dark else ""
        page = open_page(browser, url, path, dark=dark, height=1200)
        save_screenshot(page, directory / f"{path or 'home'}{suffix}.png")


def main(output_directory: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as store_directory, launch_chromium() as browser:
        store = Store(Path(store_directory))
        enqueue_starter_runs(store)
        try:
            with run_dashboard(store) as url:
                wait_until_idle(store)
                if output_directory:
                    capture_all_pages(browser, url, Path(output_directory))
                else:
                    capture_manual_images(browser, url, store, IMAGES_DIRECTORY)
        finally:
            lifecycle.stop_all_jobs(store)


if __name__ == "__main__":
    main(*sys.argv[1:])
