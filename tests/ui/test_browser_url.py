"""The URL holds the view, and the browser's history has one entry per action."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from tests.browser_helpers import (
    click_text,
    open_page,
    select_option,
    wait_for_script,
)

TASK = "dataset=blobs&source=near&target=far"
PAGE_TITLES = ("Datasets", "Bias", "Train", "Compare", "Filters", "Lessons", "Benchmarks")


def get_history_length(page):
    wait_for_script(page)
    return page.evaluate("history.length")


def expect_runs(page, *labels):
    tags = page.locator(".st-key-url-runs").get_by_role("button", name="Remove")
    expect(tags).to_have_count(len(labels))
    for label in labels:
        expect(page.get_by_role("button", name=f"Remove {label}", exact=True)).to_be_visible()


def test_every_page_keeps_the_task_runs_and_settings_in_the_url(dashboard_url, page):
    query = f"{TASK}&runs=PCA&look=Counts"
    page.goto(f"{dashboard_url}/compare?{query}")
    expect_runs(page, "PCA")
    initial_length = get_history_length(page)
    for title in PAGE_TITLES:
        open_page(page, title)
        expect(page).to_have_url(f"{dashboard_url}/{title.lower()}?{query}")
    assert get_history_length(page) == initial_length + len(PAGE_TITLES)
    link = page.get_by_role("link", name="Embeddings")
    expect(link).to_have_attribute("href", f"{dashboard_url}/embeddings?{query}")
    page.reload()
    open_page(page, "Datasets")
    expect(page.get_by_role("tab", name="Class counts")).to_have_attribute("aria-selected", "true")
    open_page(page, "Filters")
    expect_runs(page, "PCA")


def test_back_and_forward_move_by_one_action(dashboard_url, page):
    page.goto(f"{dashboard_url}/datasets?dataset=digits")
    expect(page).to_have_url(re.compile("target=optdigits"))
    initial_length, urls = get_history_length(page), [page.url]
    actions = [
        lambda: select_option(page, "Target", "mnist"),  # also replaces the source
        lambda: select_option(page, "Dataset", "blobs"),  # also replaces both domains
        lambda: page.get_by_role("tab", name="Class counts").click(),
        lambda: open_page(page, "Filters"),  # also selects the default runs
        lambda: page.get_by_role("button", name="Remove KPCA").click(),
    ]
    for action in actions:
        action()
        expect(page).not_to_have_url(urls[-1])
        assert get_history_length(page) == initial_length + len(urls)
        urls.append(page.url)
    assert parse_qs(urlsplit(urls[-1]).query)["runs"] == ["Raw", "PCA"]

    for expected in reversed(urls[:-1]):
        page.go_back()
        wait_for_script(page)
        expect(page).to_have_url(expected)
        query = parse_qs(urlsplit(expected).query)
        for name in ("Dataset", "Target"):
            expect(page.get_by_role("combobox", name=name)).to_have_value(query[name.lower()][0])
        if "/filters" in expected:
            expect_runs(page, "Raw", "PCA", "KPCA")
        else:
            tab = page.get_by_role("tab").nth(2 if "look" in query else 0)
            expect(tab).to_have_attribute("aria-selected", "true")
    for expected in urls[1:]:
        page.go_forward()
        wait_for_script(page)
        expect(page).to_have_url(expected)
    expect_runs(page, "Raw", "PCA")


def test_rapid_page_clicks_end_on_the_last_page(dashboard_url, page):
    page.goto(f"{dashboard_url}/compare?{TASK}&runs=PCA")
    expect_runs(page, "PCA")
    for titles in (PAGE_TITLES, PAGE_TITLES[::-1], ("Train", "Datasets")):
        for title in titles:
            page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        expect(page.get_by_role("heading", name=titles[-1], exact=True)).to_be_visible()
        expect(page).to_have_url(f"{dashboard_url}/{titles[-1].lower()}?{TASK}&runs=PCA")


def test_a_link_with_displayed_labels_as_values_opens(dashboard_url, page):
    page.goto(f"{dashboard_url}/playground?degrees=90°&mix=40%25&right=SCA")
    expect(page.get_by_role("slider", name="Rotation")).to_have_attribute("aria-valuetext", "90°")
    expect(page.get_by_role("combobox", name="Right method")).to_have_value("SCA")
    click_text(page, "Try an image")
    expect(page).to_have_url(re.compile(r"play=Try\+an\+image"))


def test_an_empty_dataset_selector_recovers_from_a_link_to_an_unknown_dataset(dashboard_url, page):
    page.goto(f"{dashboard_url}/datasets?dataset=removed")
    notice = page.get_by_text("The dataset 'removed' is unavailable")
    expect(notice).to_be_visible()
    page.reload()
    expect(notice).to_be_visible()
    expect(page).to_have_url(re.compile("dataset=removed"))
    select_option(page, "Dataset", "blobs")
    expect(page).to_have_url(re.compile(TASK))
    expect(notice).to_have_count(0)
