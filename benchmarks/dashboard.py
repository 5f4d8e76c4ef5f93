"""Time the dashboard in a browser: a first start, each page on a warm store, and Cancel."""

import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.harness import (
    PAGE_PATHS,
    READY_SELECTORS,
    launch_chromium,
    new_page,
    run_dashboard,
    wait_until_idle,
)
from dabias_core.jobs import lifecycle
from dabias_core.store.home import Store

REPEAT_COUNT = 5
# Resolves, in milliseconds, at the first frame painted once the new page has its first figure.
CLICK_AND_TIME = """([link, selector]) => new Promise((resolve, reject) => {
  const getTitle = () => document.querySelector("h1")?.textContent;
  const [start, previousTitle] = [performance.now(), getTitle()];
  const findRoots = () => [...document.querySelectorAll("[data-testid^=stBidiComponent]")];
  const isCurrent = (root) => !root.closest("[data-stale=true]");
  const isDrawn = (root) => isCurrent(root) && (root.shadowRoot ?? root).querySelector(selector);
  const check = () => {
    const done = getTitle() !== previousTitle && findRoots().some(isDrawn);
    if (performance.now() - start > 60000) reject("timed out after 60 s");
    requestAnimationFrame(done ? () => resolve(performance.now() - start) : check);
  };
  link.click();
  check();
})"""


def time_navigation(page: Page, name: str) -> float:
    """Return the seconds from a click on the link to page `name` until its first figure."""
    link = page.get_by_test_id("stSidebarNavLink").nth(PAGE_PATHS.index(name)).element_handle()
    seconds = page.evaluate(CLICK_AND_TIME, [link, READY_SELECTORS[name]]) / 1000
    page.wait_for_timeout(700)
    return float(seconds)


def time_reload(page: Page, url: str, name: str) -> float:
    """Return the seconds from requesting page `name` in a new session until its first figure."""
    page.goto("about:blank")
    start_time = time.perf_counter()
    page.goto(f"{url}/{name}", wait_until="commit")
    while not page.locator(READY_SELECTORS[name]).count():
        page.wait_for_timeout(25)
    return time.perf_counter() - start_time


def time_start_and_cancel(page: Page, store: Store) -> None:
    time_navigation(page, "train")
    page.get_by_role("radio", name="standard").click()
    page.get_by_text("Include baselines").click()
    page.get_by_role("button", name="Train 2").wait_for(state="detached")
    page.locator(".st-key-train button").click()
    start_time = time.perf_counter()
    while not any(store.read_progress(job.id).fraction for job in store.jobs.list_active()):
        time.sleep(0.01)
    print(f"| Train to the first step | {time.perf_counter() - start_time:.2f} |")
    page.get_by_role("button", name="Cancel").click()
    start_time = time.perf_counter()
    while store.jobs.list_active():
        time.sleep(0.01)
    print(f"| Cancel to the job's end | {time.perf_counter() - start_time:.2f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as home, launch_chromium() as browser:
        store, page = Store(Path(home)), new_page(browser)
        launch_time = time.perf_counter()
        try:
            with run_dashboard(store) as url:
                print("| From an empty store | Seconds |\n|---|---|")
                page.goto(url)
                page.locator(".gallery img").first.wait_for()
                print(f"| Launch to images on Home | {time.perf_counter() - launch_time:.1f} |")
                page.locator(".plot").get_by_text("After:").wait_for()
                print(f"| Launch to both embeddings | {time.perf_counter() - launch_time:.1f} |")
                wait_until_idle(store)
                print(f"| Launch to an empty queue | {time.perf_counter() - launch_time:.0f} |")
                time_start_and_cancel(page, store)

                page.goto(url)
                page.locator(READY_SELECTORS[""]).first.wait_for()
                order = [*PAGE_PATHS[1:], ""]
                rounds = [
                    {name: time_navigation(page, name) for name in order}
                    for _ in range(REPEAT_COUNT)
                ]
                print("\n| Page | First click | Later clicks | Reload |\n|---|---|---|---|")
                for name in PAGE_PATHS:
                    later = statistics.median(times[name] for times in rounds[1:])
                    reload = statistics.median(time_reload(page, url, name) for _ in range(3))
                    print(
                        f"| {name or 'home'} | {rounds[0][name]:.2f} | {later:.2f} | {reload:.2f} |"
                    )
        finally:
            lifecycle.stop_all_jobs(store)


if __name__ == "__main__":
    main()
