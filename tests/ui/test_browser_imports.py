"""The import form, its failures and its layout correction, in a real browser."""

import json
import re
import shutil

import pandas as pd
from playwright.sync_api import expect

from dabias_core import api
from dabias_core.store.home import Store
from tests.browser_helpers import select_option, wait_for_script
from tests.helpers import write_photos

DATES = ["2026-10-01", "2026-10-02"]


def open_form(page, dashboard_url, name, paths):
    page.goto(f"{dashboard_url}/datasets")
    page.get_by_role("tab", name="Your own data").click()
    page.get_by_role("textbox", name="Name", exact=True).fill(name)
    page.get_by_role("textbox", name="Or paths on this computer").fill("\n".join(map(str, paths)))


def submit_form(page):
    page.get_by_role("button", name="Import").click()


def test_a_failure_is_shown_after_a_reload(page, dashboard_url, tmp_path):
    open_form(page, dashboard_url, "one-domain", [write_photos(tmp_path / "train", flat=True)])
    with Store().try_lock(
        "data-one-domain", suffix=".import"
    ):  # holds the job until after the reload
        submit_form(page)
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.reload()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.get_by_role("textbox", name="Name", exact=True).fill("unsent")
    failure = page.get_by_text("one-domain was not imported. The data has only one domain")
    expect(failure).to_be_visible()
    expect(page.get_by_role("textbox", name="Name", exact=True)).to_have_value("unsent")
    page.reload()
    expect(failure).to_be_visible()
    page.get_by_role("button", name="Dismiss").click()
    expect(failure).to_be_hidden()


def test_an_uploads_layout_is_shown_and_corrected(page, dashboard_url, tmp_path):
    for index, date in enumerate(DATES):
        write_photos(tmp_path / "prod" / date, 2, first_seed=100 + 10 * index, flat=True)
    open_form(page, dashboard_url, "dated", [write_photos(tmp_path / "train", 4)])
    with page.expect_response(re.compile("upload_file")):
        upload = shutil.make_archive(tmp_path / "prod", "zip", tmp_path / "prod")
        page.locator("input[type=file]").set_input_files(upload)
    select_option(page, "Encoder for photos", "pixels")
    submit_form(page)
    expect(page.get_by_text("prod: 12 samples; no labels")).to_be_visible()
    expect(page.get_by_text("no other domain has such classes")).to_be_visible()
    wait_for_script(page)
    select_option(page, "prod, level 1", "class")
    page.get_by_role("button", name="Apply layout").click()
    expect(page.get_by_text("prod: 12 samples; 12 labeled, in 2 classes")).to_be_visible()
    expect(page.get_by_text("prod: class (2026-10-01, 2026-10-02)")).to_be_visible()


def test_the_form_submits_uncommitted_text(page, dashboard_url, tmp_path):
    values = [index**2 for index in range(16)]
    columns = {"weight, kg": values, "load": values, "domain": ["a", "b"] * 8}
    pd.DataFrame(columns).to_csv(path := tmp_path / "table.csv", index=False)
    open_form(page, dashboard_url, "table", [path])
    page.get_by_text("Table columns").click()
    page.get_by_role("textbox", name="Ignored columns").fill("weight, kg")
    page.get_by_role("textbox", name="Or another encoder").fill("org/typed")
    submit_form(page)
    expect(page.get_by_text("Skipped: 1")).to_be_visible()
    assert api.load("table").property_names == ("load",)
    assert json.loads(Store().jobs.get("data-table").payload)["encoder"] == "org/typed"
