"""Time controls in a browser: in a store of 1,000 runs, in the playground, and on 50,000 points."""

import os
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.harness import launch_chromium, new_page, run_dashboard, wait_until_idle
from dabias_core import api
from dabias_core.jobs import lifecycle, queue
from dabias_core.jobs.starter_runs import enqueue_starter_runs
from dabias_core.store.home import Store

RUN_COUNT = 1000
TASK = "dataset=rotated-digits&source=0&source=15&target=45"
SELECTED_RUNS = "runs=DaNN&runs=NN&runs=SCA&runs=MTAE"
CONTROLS = {  # by page: the ARIA role and the labels of two options of one control
    "embeddings": ("radio", "Class", "Domain"),
    "jacobians": ("radio", "Linear", "Log"),
    "reconstructions": ("radio", "15", "0"),
    "filters": ("button", "Next", "Previous"),
    "compare": ("tab", "Per class", "Learning curves"),
}
# Resolves, in milliseconds from the next input, at the first frame after the script run.
OBSERVE_LATENCY = """() => { window.latency = new Promise((resolve) => {
  let start, hasRun;
  const recordStart = () => (start ??= performance.now());
  for (const kind of ["click", "keydown"]) addEventListener(kind, recordStart, true);
  const finish = () => resolve(performance.now() - start);
  const app = document.querySelector("[data-test-script-state]");
  new MutationObserver(() => {
    if (app.dataset.testScriptState === "running") hasRun = true;
    else if (hasRun) requestAnimationFrame(() => setTimeout(finish));
  }).observe(app, {attributes: true});
})}"""


def measure_latency(page: Page, action: Callable[[], None]) -> float:
    """Return the milliseconds from the input event of `action` to the redrawn page."""
    page.evaluate(OBSERVE_LATENCY)
    action()
    latency = float(page.evaluate("window.latency"))
    page.wait_for_timeout(400)
    return latency


def print_row(name: str, milliseconds: list[float]) -> None:
    print(
        f"| {name} | {statistics.median(milliseconds):.0f} | {max(milliseconds):.0f} |", flush=True
    )


def populate_store(store: Store) -> None:
    """Train four runs on one task, and copy the last under other seeds, up to `RUN_COUNT`."""
    runs = [
        api.run("rotated-digits", ["0", "15"], "45", method)
        for method in ("sca", "mtae", "dann-mmd", "nn")
    ]
    for seed in range(1, RUN_COUNT - 3):
        request = runs[-1].request.with_seed(seed)
        directory, ignored = (
            store.get_run(request.id).folder,
            shutil.ignore_patterns("request.json"),
        )
        shutil.copytree(runs[-1].folder, directory, ignore=ignored, copy_function=os.link)
        queue.enqueue_run(store, request)


def open_and_wait(page: Page, store: Store, url: str, ready_selector: str) -> None:
    page.goto(url)
    page.locator(ready_selector).first.wait_for(state="attached")
    wait_until_idle(store)
    page.wait_for_timeout(2000)


def time_large_embedding(page: Page, store: Store, url: str) -> None:
    run = api.run("mnist-usps", "mnist", "usps", "nn")
    print_row("Project 50,000 points, in Python", [1000 * api.embed(run, points=50_000).seconds])
    open_and_wait(page, store, f"{url}/embeddings?dataset=mnist-usps&points=50000", ".plot canvas")
    box, hover_times = page.locator(".nsewdrag").first.bounding_box(), []
    assert box
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for step in range(20):
        start_time = time.perf_counter()
        page.mouse.move(x + 3 * step, y)
        page.evaluate("new Promise(requestAnimationFrame)")
        hover_times.append(1000 * (time.perf_counter() - start_time))
    print_row("Hover over them", hover_times)
    page.mouse.down()
    drag_times = []
    for dx, dy in ((60, 30), (40, 60), (0, 60), (-40, 40), (-40, 0)):
        start_time = time.perf_counter()
        page.mouse.move(x + dx, y + dy)
        page.evaluate("new Promise(requestAnimationFrame)")
        drag_times.append(1000 * (time.perf_counter() - start_time))
    page.mouse.up()
    page.get_by_text("images selected").wait_for()
    print_row("Drag a lasso over them", drag_times)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, launch_chromium() as browser:
        os.environ["DABIAS_HOME"] = home
        store, page = Store(Path(home)), new_page(browser)
        populate_store(store)
        enqueue_starter_runs(store)
        lifecycle.stop_all_jobs(store)
        print("| Control | Median, ms | Slowest |\n|---|---|---|")
        try:
            with run_dashboard(store) as url:
                for name, (role, *labels) in CONTROLS.items():
                    open_and_wait(
                        page,
                        store,
                        f"{url}/{name}?{TASK}&{SELECTED_RUNS}",
                        ".plot .trace, .gallery img",
                    )
                    main_area = page.get_by_test_id("stMain")
                    buttons = [main_area.get_by_role(role, name=label).first for label in labels]  # type: ignore[arg-type]
                    print_row(
                        f"On {name}",
                        [measure_latency(page, button.click) for button in buttons * 3],
                    )
                open_and_wait(page, store, f"{url}/playground", ".plot .trace")
                slider = page.get_by_role("slider", name=re.compile("^Shift"))
                milliseconds = [
                    measure_latency(page, lambda: slider.press("ArrowRight")) for _ in range(5)
                ]
                print_row("In the playground, training NN and DaNN", milliseconds)
                time_large_embedding(page, store, url)
        finally:
            lifecycle.stop_all_jobs(store)


if __name__ == "__main__":
    main()
