"""Forms submit what they show, and confirmations act on the object that they name."""

import re

from playwright.sync_api import expect

from dabias_core import api
from dabias_core.store.home import Store
from dabias_core.ui.assets import read_asset
from tests.browser_helpers import (
    click_text,
    open_page,
    wait_for_script,
)
from tests.helpers import wait_until
from tests.ui.datasets import import_table, list_requests


def test_an_invalid_value_is_marked_in_view_and_its_correction_is_trained_without_enter(
    dashboard_url, page
):
    import_table("edited")
    page.goto(f"{dashboard_url}/train?dataset=edited")
    expect(page.get_by_text("Device:").or_(page.get_by_label("Device"))).to_be_visible()
    page.locator(".st-key-method-auto label").click()
    page.locator(".st-key-method-sca label").click()
    expect(page.get_by_text("Will train KPCA and SCA.")).to_be_visible()
    click_text(page, "Hyperparameters")
    beta = page.get_by_role("textbox", name="beta", exact=True)
    button = page.locator(".st-key-train button")
    beta.fill("7")
    button.click()
    expect(page.get_by_text("Nothing was queued")).to_be_visible()
    assert list_requests("edited") == []
    beta.evaluate("field => field.scrollIntoView({block: 'center'})")
    error = page.get_by_role("alert").filter(has_text=re.compile("SCA: .*beta.*7"))
    for element in (beta, button, error, page.get_by_text("Invalid value")):
        expect(element).to_be_in_viewport(ratio=0.9)
    marked_field = page.locator(".st-key-set-sca-beta:has(+ * .invalid-field)")
    expect(marked_field).to_have_count(1)

    beta.fill("0.2")
    button.click()
    requests = wait_until(
        lambda: [request for request in list_requests("edited") if request.method == "sca"]
    )
    assert [request.parameters["beta"] for request in requests] == [0.2]
    expect(marked_field).to_have_count(0)


def test_a_dataset_removal_closes_its_dialog_and_a_second_click_removes_nothing(
    dashboard_url, page
):
    import_table("obsolete")
    api.run("obsolete", "old", "new", "raw")
    other_run = api.run("noisy-digits", *(info := api.load("noisy-digits")).domain_names[:2], "raw")
    page.goto(f"{dashboard_url}/datasets?dataset=obsolete&look=Store")
    page.get_by_role("button", name="Remove the dataset").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Remove the dataset obsolete and its 1 run?")
    api.run("obsolete", "old", "new", "pca")
    confirm = dialog.get_by_role("button", name="Remove", exact=True)
    confirm.click()
    expect(page.get_by_text("Nothing was removed")).to_be_visible()
    assert len(list_requests("obsolete")) == 2

    page.get_by_role("button", name="Remove the dataset").click()
    expect(dialog).to_contain_text("obsolete and its 2 runs?")
    confirm.hover()
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_text("Removed the dataset obsolete and its 2 runs.")).to_be_visible()
    expect(page.get_by_role("combobox", name="Dataset")).to_have_value(info.name)
    expect(dialog).to_have_count(0)
    page.mouse.down()  # the same position again
    page.mouse.up()
    wait_for_script(page)
    assert other_run.is_finished
    assert "obsolete" not in [dataset.name for dataset in api.datasets()]


def test_the_sweep_form_submits_the_number_that_it_shows(dashboard_url, page):
    import_table("swept")
    page.goto(f"{dashboard_url}/compare?dataset=swept&scope=Sweeps")
    seeds = page.get_by_role("spinbutton", name="Seeds")
    seeds.fill("999")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert").filter(has_text=re.compile("seeds.*999"))).to_be_visible()
    seeds.fill("1")
    page.get_by_role("button", name="Start").click()
    (sweep,) = wait_until(Store().list_sweeps)
    assert sweep.seeds == 1
    expect(page.get_by_role("combobox", name="Sweep")).to_be_visible()
    open_page(page, "Datasets")
    expect(page).to_have_url(re.compile(f"sweep={sweep.id}"))


def test_benchmarks_trains_a_cell_a_row_or_a_column_without_a_source(dashboard_url, page):
    def train_group(title, model_count):
        previous_count = len(list_requests("msrc-voc"))
        page.get_by_role("button", name=f"Train {title}", exact=True).click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text(f"Train {title}: {model_count} model")
        dialog.get_by_role("button", name="Train").click()
        expect(page.get_by_text(f"Queued {model_count} model").last).to_be_visible()
        expect(dialog).to_have_count(0)
        return {
            (request.method, request.task.target)
            for request in list_requests("msrc-voc")[previous_count:]
        }

    page.goto(f"{dashboard_url}/benchmarks?dataset=blobs&source=&table=6.1&at=quick")
    assert train_group("SCA on MSRC → VOC", 1) == {("sca", "voc")}
    assert train_group("KPCA", 2) == {("kpca", "voc"), ("kpca", "msrc")}
    expect(page.locator(".gallery [aria-pressed]")).to_have_count(3)
    page.locator(".gallery [aria-pressed]").last.click()
    expect(page).to_have_url(re.compile(r"/embeddings\?dataset=msrc-voc.*runs=KPCA"))
    page.go_back()
    expect(page).to_have_url(
        f"{dashboard_url}/benchmarks?dataset=blobs&source=&target=far&table=6.1&at=quick"
    )
    assert {target for _, target in train_group("VOC → MSRC", 9)} == {"msrc"}


def test_a_chart_that_is_removed_while_it_draws_raises_no_error(dashboard_url, page):
    """The `page` fixture fails on any script error."""
    api.run("blobs", "twin", "near", "raw")
    page.goto(f"{dashboard_url}/train?dataset=blobs&source=twin&target=near")
    page.locator(".plot .scatterlayer .point").first.wait_for(state="attached")
    page.evaluate(
        """async ([script, markup]) => {
          const { default: mount } = await import(URL.createObjectURL(new Blob([script], { type: "text/javascript" })));
          const parentElement = Object.assign(document.createElement("div"), { innerHTML: markup });
          document.body.append(parentElement);
          const { data, layout } = document.querySelector(".plot");
          const unmount = mount({ parentElement, data: { height: 300, figure_json: JSON.stringify({ data, layout }) } });
          const plot = parentElement.querySelector(".plot");
          while (!plot._fullLayout) await null;
          unmount();
          while (plot._fullLayout) await new Promise(requestAnimationFrame);
          await new Promise(requestAnimationFrame);
        }""",  # noqa: E501
        [read_asset("chart.js"), read_asset("chart.html")],
    )
