"""Concurrent dashboards, and one that is killed."""

import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.harness import find_server_process, new_page, run_dashboard
from dabias_core import api
from dabias_core.store.home import Store
from tests.browser_helpers import click_text
from tests.helpers import wait_until


def test_two_dashboards_and_a_command_share_one_run_that_continues_if_a_dashboard_is_killed(
    dashboard_url, browser, page
):
    store, second_page = Store(), new_page(browser)
    with run_dashboard(store) as second_url:
        for tab, url in ((page, dashboard_url), (second_page, second_url)):
            tab.goto(f"{url}/?dataset=blobs&source=twin&target=far")
            click_text(tab, "DHN")
            expect(tab.get_by_role("button", name="Train DHN")).to_be_visible()
        for tab in (page, second_page):
            tab.get_by_role("button", name="Train DHN").click()
        running_jobs = wait_until(
            lambda: [job for job in store.jobs.list_active() if store.read_progress(job.id).losses]
        )
        find_server_process(second_url).kill()
        second_page.close()
    command = "run blobs --source twin --target far --method dhn"
    subprocess.run([sys.executable, "-m", "dabias_core", *command.split()], check=True)
    expect(page.locator(".plot").get_by_text("After: DHN")).to_be_visible()
    task = api.load("blobs").make_task(["twin"], "far")
    states = [(run.request.method, job.state) for job, run in store.list_runs(task.id)]
    assert states == [("dbn", "done"), ("dhn", "done")]
    assert store.jobs.get(running_jobs[0].id).crash_count == 0
