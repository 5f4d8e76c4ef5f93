"""The pages' charts, galleries and layout, in Chromium."""

import re
import socket
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.harness import PAGE_PATHS, READY_SELECTORS, find_server_process, run_dashboard
from dabias_core.store.home import Store
from tests.browser_helpers import click_text, drag_in_panel, open_page
from tests.ui.datasets import MARKUP_CLASSES, MARKUP_DOMAINS, train_on_markup_names

TASK = "dataset=rotated-digits&source=0&source=15&target=30"
PLOT = "document.querySelector('.plot')"
GET_CENTER = """point => {
  const { x, y, width, height } = point.getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}"""
INJECTED_ELEMENTS = "img[src=x], a[href=x], a[href=c], .katex"


def test_a_deep_link_works_as_a_servers_first_request(dashboard_url, page):
    with run_dashboard(Store()) as url:
        page.goto(f"{url}/embeddings?{TASK}&runs=SCA&with=PCA")
        expect(page.locator(".plot .scatterlayer .point")).to_have_count(1000)
        expect(page.locator(".plot")).to_contain_text("SCA")
        expect(page.locator(".plot")).to_contain_text("30 (target)")
        expect(page.get_by_test_id("stSidebarNav")).to_contain_text("Jacobian spectra")


def test_the_server_stays_on_loopback_and_never_loads_torch(dashboard_url, page):
    for name in PAGE_PATHS[1:]:
        page.goto(f"{dashboard_url}/{name}?{TASK}&runs=SCA")
        expect(page.locator(READY_SELECTORS[name]).first).to_be_attached()
        main = page.get_by_test_id("stMain")
        assert main.evaluate("main => main.scrollWidth <= main.clientWidth")
    port = urlsplit(dashboard_url).port
    server = find_server_process(dashboard_url)
    listening = [
        connection.laddr
        for process in (server, *server.children(recursive=True))
        for connection in process.net_connections()
        if connection.status == "LISTEN"
    ]
    assert listening == [("127.0.0.1", port)]
    if hasattr(server, "memory_maps"):  # not on macOS
        assert not [
            mapping.path
            for mapping in server.memory_maps()
            if re.search("torch|sklearn|numba", mapping.path)
        ]
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(
            b"GET /_stcore/stream HTTP/1.1\r\nHost: rebound.example\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        assert b" 403 " in connection.recv(100)


def test_lasso_hover_and_zoom_are_shared_and_persist_across_updates(dashboard_url, page):
    page.goto(f"{dashboard_url}/embeddings?{TASK}&runs=KPCA&runs=SCA")
    points = page.locator(".plot .scatterlayer .point")
    expect(points).to_have_count(2000)
    points.nth(5).hover(force=True)
    expect(page.locator(".tooltip")).to_contain_text(re.compile(r"label \d\npredicted \d"))
    expect(page.locator(".thumbnail")).to_have_css("background-image", re.compile("data:image/png"))

    drag_in_panel(page, 1, (0.2, 0.2), (0.5, 0.2), (0.5, 0.8), (0.2, 0.8), (0.2, 0.2))
    count = int(page.get_by_text("images selected").inner_text().split()[0])
    get_selections = f"{PLOT}._fullData.slice(0, 2).map(trace => trace.selectedpoints)"
    first, second = page.evaluate(get_selections)
    assert first == second
    assert 50 < len(first) == count < 900
    expect(page.locator(".gallery .correct, .gallery .misclassified")).to_have_count(40)
    panel, selected = page.locator(".nsewdrag").nth(1).bounding_box(), set(first)
    centers = points.evaluate_all(f"points => points.slice(1000).map({GET_CENTER})")
    for index, (x, y) in enumerate(centers):
        relative_x, relative_y = (
            (x - panel["x"]) / panel["width"],
            (y - panel["y"]) / panel["height"],
        )
        margin = min(relative_x - 0.2, 0.5 - relative_x, relative_y - 0.2, 0.8 - relative_y)
        assert abs(margin) < 0.02 or (margin > 0) == (index in selected)

    page.locator('.modebar-btn[data-title="Zoom"]').click()
    get_x_range = f"{PLOT}._fullLayout.xaxis.range"
    full_range = page.evaluate(get_x_range)
    drag_in_panel(page, 0, (0.4, 0.4), (0.6, 0.6))
    zoomed_range = page.evaluate(get_x_range)
    zoomed_width = zoomed_range[1] - zoomed_range[0]
    assert zoomed_width < (full_range[1] - full_range[0]) / 2
    click_text(page, "Errors")
    expect(page.locator(".plot .legend")).to_contain_text("misclassified")
    assert page.evaluate(get_x_range) == pytest.approx(zoomed_range)
    assert page.evaluate(get_selections) == [first, first]

    click_text(page, "PCA")
    page.wait_for_function(
        f"{PLOT}?._fullLayout?.xaxis2 && {get_x_range}[1] - {get_x_range}[0] > {2 * zoomed_width}"
    )
    assert page.evaluate(get_selections) == [first, first]
    click_text(page, "Clear the selection")
    expect(page.get_by_text("images selected")).to_have_count(0)
    page.locator('.modebar-btn[data-title="Lasso"]').click()
    drag_in_panel(page, 0, (0.2, 0.2), (0.8, 0.2), (0.5, 0.8))
    expect(page.get_by_text("images selected")).to_be_visible()
    page.locator(".nsewdrag").first.dblclick(force=True)
    expect(page.get_by_text("images selected")).to_have_count(0, timeout=10_000)

    with page.expect_download() as download:
        page.get_by_role("button", name="Data").click()
    assert pd.read_csv(download.value.path()).run.value_counts().to_dict() == {
        "KPCA": 1000,
        "SCA": 1000,
    }


def test_a_chart_that_is_updated_while_hidden_is_current_and_interactive_once_visible(
    dashboard_url, page
):
    def hide_charts():
        return page.add_style_tag(content=".dabias-chart { display: none !important }")

    page.goto(f"{dashboard_url}/embeddings?{TASK}&runs=SCA&with=PCA", wait_until="commit")
    page.wait_for_selector("head", state="attached")
    style_tag = hide_charts()
    page.wait_for_function(f"window.Plotly && {PLOT}?.style.height")
    style_tag.evaluate("style => style.remove()")
    page.locator(".plot .scatterlayer .point").nth(5).hover(force=True)
    expect(page.locator(".tooltip")).to_be_visible()

    style_tag = hide_charts()
    page.evaluate(f"{PLOT}.removeAttribute('aria-label')")  # which an update sets again
    click_text(page, "Errors")
    page.wait_for_function(f"{PLOT}.hasAttribute('aria-label')")
    style_tag.evaluate("style => style.remove()")
    expect(page.locator(".plot .legend")).to_contain_text("misclassified")


def test_the_slider_plays_through_training(dashboard_url, page):
    page.goto(f"{dashboard_url}/embeddings?{TASK}&runs=DRCN+(epochs=2)&runs=SCA")
    click_text(page, "Play through training")
    expect(page.locator(".player output")).to_have_text("100% trained")
    expect(page.locator(".plot .scatterlayer .point")).to_have_count(2000)

    def read_accuracy():
        return float(re.search(r"([\d.]+)% target", page.locator(".plot").text_content())[1])

    final_accuracy, final_x = read_accuracy(), page.evaluate(f"[...{PLOT}._fullData[0].x]")
    page.get_by_label("Training progress").fill("0")
    expect(page.locator(".player output")).to_have_text("1% trained")
    assert read_accuracy() < 30 < final_accuracy
    assert page.evaluate(f"[...{PLOT}._fullData[0].x]") != final_x
    page.locator(".player button").click()
    expect(page.locator(".player output")).to_have_text("100% trained")
    assert read_accuracy() == final_accuracy


def test_the_controls_of_the_filters_jacobians_and_reconstructions_pages(dashboard_url, page):
    page.goto(f"{dashboard_url}/filters?{TASK}&runs=D-MTAE+(epochs=2)&runs=DRCN+(epochs=2)")
    expect(page.get_by_text("convolution kernels")).to_be_visible()
    expect(page.get_by_text("first-layer weights")).to_be_visible()
    expect(page.locator(".gallery:has([data-pick])")).to_have_count(2)
    unit = page.locator("[data-pick]").nth(7)
    unit.click()
    expect(page.locator(".label").first).to_have_text(f"Unit {unit.get_attribute('data-pick')}")

    open_page(page, "Jacobian spectra")
    click_text(page, "By domain")
    expect(page.locator(".plot .subplot")).to_have_count(3)
    click_text(page, "Raw")
    click_text(page, "Linear")
    page.wait_for_function(f"{PLOT}._fullLayout.yaxis.type === 'linear'")

    open_page(page, "Reconstructions")
    expect(page.get_by_text("every domain through every decoder")).to_be_visible()
    expect(page.get_by_text("reconstructs the source in the target's style")).to_be_visible()
    output = page.locator('img[alt^="output of"]').first
    clean_source = output.get_attribute("src")
    page.get_by_role("slider").press("End")
    expect(output).not_to_have_attribute("src", clean_source)


def test_the_selected_runs_persist_across_pages_and_a_reload(dashboard_url, page):
    page.goto(f"{dashboard_url}/compare?{TASK}")
    tags = page.locator(".st-key-url-runs").get_by_role("button", name="Remove")
    expect(tags).to_have_count(4)
    open_page(page, "Embeddings")
    expect(page.locator(".plot .subplot")).to_have_count(4)
    page.get_by_role("button", name="Remove KPCA").click()
    expect(page.locator(".plot .subplot")).to_have_count(3)
    open_page(page, "Datasets")
    open_page(page, "Filters")
    expect(page).to_have_url(re.compile("runs=SCA"))
    page.reload()
    expect(tags).to_have_count(3)


def test_the_url_keeps_the_task_when_a_page_is_left_before_its_selectors_load(dashboard_url, page):
    blocked_routes = []
    page.route(
        re.compile(r"/(Selectbox|Multiselect)\..*js"), lambda route: blocked_routes.append(route)
    )
    page.goto(f"{dashboard_url}/datasets?{TASK}")
    expect(page.locator(READY_SELECTORS["datasets"]).first).to_be_visible()
    expect(page.get_by_role("combobox", name="Dataset")).to_have_count(0)
    open_page(page, "Filters")
    for route in blocked_routes:
        route.continue_()
    expect(page).to_have_url(re.compile(f"filters.{TASK}"))


def test_names_that_look_like_markup_are_escaped_on_every_page(dashboard_url, page):
    train_on_markup_names()
    for name in PAGE_PATHS[1:]:
        page.goto(f"{dashboard_url}/{name}?dataset=markup")
        page.locator(f"{READY_SELECTORS[name]}, .gallery svg").first.wait_for(state="attached")
        if name not in ("compare", "jacobians"):
            target_name = page.get_by_test_id("stMain").get_by_text(MARKUP_DOMAINS[2])
            expect(target_name.first).to_be_attached()
        assert not page.locator(INJECTED_ELEMENTS).count()
    page.goto(f"{dashboard_url}/compare?dataset=markup")
    page.get_by_role("tab", name="Per class").click()
    for name in MARKUP_CLASSES:
        expect(page.locator(".plot .xtick").get_by_text(name, exact=True)).to_be_visible()
