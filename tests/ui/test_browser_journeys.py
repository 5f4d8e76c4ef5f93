"""End-to-end workflows, with a real server, real workers and Chromium."""

import re
import shutil

from playwright.sync_api import expect

from benchmarks.harness import run_dashboard
from dabias_core import api
from dabias_core.store.home import Store
from tests.browser_helpers import (
    click_text,
    drag_in_panel,
    expect_distinct_images,
    open_page,
    select_option,
    wait_for_script,
)
from tests.helpers import darken_image, wait_until, write_photos

PLOT = "document.querySelector('.plot')"


def test_train_reload_cancel_and_open_all_four_views(dashboard_url, page):
    page.goto(f"{dashboard_url}/train")
    select_option(page, "Dataset", "rotated-digits")
    expect(page.get_by_role("combobox", name="Target")).to_have_value("75")
    wait_for_script(page)
    # The page reruns when the supervisor reports the devices.
    expect(page.get_by_text("Device:").or_(page.get_by_label("Device"))).to_be_visible()
    select_option(page, "Target", "45")
    expect(page).to_have_url(re.compile("source=75"))
    page.get_by_text("Deep Hybrid Network").click()  # selected by default
    expect(page.locator(".st-key-train button")).to_be_disabled()
    page.get_by_text("Domain Adaptive Neural Network").click()
    click_text(page, "Hyperparameters")
    epochs = page.get_by_role("textbox", name="epochs", exact=True)
    epochs.fill("many")
    epochs.press("Enter")
    expect(page.get_by_role("alert").filter(has_text=re.compile("epochs.*many"))).to_be_visible()
    epochs.fill("90000")
    epochs.press("Enter")
    page.get_by_role("button", name="Train 2 models").click()
    main = page.get_by_test_id("stMain")
    expect(main.get_by_text("Queued, position 1")).to_be_visible()
    expect(page.locator(".plot .point").nth(300)).to_be_attached()

    page.reload()
    expect(main.get_by_text(re.compile(r"NN \(epochs=90000\) Training"))).to_be_visible()
    expect(page.locator(".plot .point").nth(300)).to_be_attached()
    page.get_by_text("Deep Hybrid Network").click()
    expect(page.locator(".st-key-train button")).to_be_disabled()
    page.get_by_text("Scatter Component Analysis").first.click()
    page.get_by_role("button", name="Train 2").click()
    expect(main.get_by_text("Queued, position 3")).to_be_visible()
    for long_run in reversed([run for run in api.runs() if "90000" in run["label"]]):
        row = page.locator(f".st-key-job-train-{long_run['run_id']}")
        row.get_by_role("button", name="Cancel").click()
        expect(row).to_have_count(0)
    expect(main.get_by_text(re.compile(r"SCA [\d.]+% on the target"))).to_be_visible()
    runs = [run for run in api.runs() if run["target"] == "45"]
    states = {run["method"]: run["state"] for run in runs}
    assert states == {"nn": "cancelled", "dann-mmd": "cancelled", "kpca": "done", "sca": "done"}
    page.get_by_role("button", name="Train 2").click()
    expect(page.get_by_text("Already in the store: KPCA, SCA.")).to_be_visible()

    open_page(page, "Embeddings")
    expect(page.locator(".plot .scatterlayer .point")).to_have_count(2000)
    expect(page).to_have_url(re.compile("runs=KPCA&runs=SCA"))
    open_page(page, "Filters")
    expect_distinct_images(page, ".gallery [data-pick] img", 72)
    open_page(page, "Jacobian spectra")
    page.wait_for_function(
        f"{PLOT}?._fullData?.filter(({{ y }}) => y[0] === 1 && y[9] < 1).length === 4"
    )
    expect_distinct_images(page, '.gallery img[alt="singular vector"]', 12)
    open_page(page, "Reconstructions")
    expect_distinct_images(page, '.gallery img[alt^="output of"]', 40)


def test_a_first_start_fills_home_and_jobs_continue_after_the_dashboard_stops(store, page):
    with run_dashboard(store) as url:
        page.goto(url)
        expect_distinct_images(page, ".gallery img", 20)
        expect(page.get_by_text("DHN beats DBN")).to_be_visible()
        expect(page.locator(".plot .scatterlayer .point")).to_have_count(2000)
        page.goto("about:blank")
    pending = next(row for row in api.runs() if row["state"] != "done")
    wait_until(lambda: store.get_run(pending["run_id"]).is_finished)


def test_a_thesis_table_is_trained_and_a_cell_opens_its_run_on_every_page(dashboard_url, page):
    page.goto(f"{dashboard_url}/filters?dataset=cifar-stl")
    expect(page.get_by_role("button", name="Download (2,810 MB)")).to_be_visible()
    click_text(page, "Offline download")
    expect(page.get_by_text("stl/stl10_binary.tar.gz")).to_be_visible()
    page.get_by_test_id("stSidebarNav").get_by_role("link", name="Benchmarks").click()
    select_option(page, "Table", "6.1 MNIST, USPS, MSRC and VOC")
    expect(page.get_by_role("button", name="Download (3.0 MB)")).to_be_visible()
    page.get_by_role("button", name="Train 20 models").click()
    cells = page.locator(".gallery [aria-pressed]")
    expect(cells).to_have_count(20)
    expect(page.get_by_text(re.compile("^SCA .* KPCA: .* over 2 tasks"))).to_be_visible()

    cells.last.click()
    expect(page.locator(".plot .scatterlayer .point")).to_have_count(240)
    expect(page.locator(".plot")).to_contain_text("msrc (target)")
    page.reload()
    expect(page.locator(".plot")).to_contain_text("KPCA (standard)")
    for title in ("Filters", "Jacobian spectra", "Reconstructions", "Datasets"):
        open_page(page, title)
        expect_distinct_images(page, ".gallery img", 12)
    expect(page.get_by_text("each square is a vector")).to_be_visible()
    open_page(page, "Compare")
    expect(page.get_by_text("source accuracy is on the training rows")).to_be_visible()


def test_import_photos_audit_train_and_inspect(dashboard_url, page, tmp_path):
    write_photos(tmp_path / "train", 12)
    shutil.rmtree(tmp_path / "train" / "square")
    write_photos(tmp_path / "train", (0, 3, 0), first_seed=50)
    (tmp_path / "train" / "disc").rename(tmp_path / "train" / "<i>disc")
    write_photos(tmp_path / "prod", 12, first_seed=100, flat=True, transform=darken_image)
    (tmp_path / "prod" / "bad.jpg").write_text("no")
    upload = shutil.make_archive(tmp_path / "prod", "zip", tmp_path, "prod")
    page.goto(f"{dashboard_url}/datasets")
    page.get_by_role("tab", name="Your own data").click()
    paths = page.get_by_role("textbox", name="Or paths on this computer")
    paths.fill(f"train={tmp_path / 'nowhere'}")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("does not exist")).to_be_visible()
    paths.fill(f"train={tmp_path / 'train'}")
    with page.expect_response(re.compile("upload_file")):
        page.locator("input[type=file]").set_input_files(upload)
    select_option(page, "Encoder for photos", "pixels")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("prod: 36 samples; no labels")).to_be_visible()
    expect(page.get_by_text("<i>disc 12")).to_be_visible()
    expect(page.get_by_text("Skipped: 1")).to_be_visible()
    assert not (Store().uploads_directory / "my-data").exists()
    for tab, expected_text in {
        "Samples": "no labels",
        "Class means": "mean absolute difference",
        "Class counts": "Every class",
    }.items():
        page.get_by_role("tab", name=tab, exact=True).click()
        expect(page.get_by_role("tabpanel").get_by_text(expected_text).first).to_be_visible()

    open_page(page, "Bias")
    expect(page.get_by_text("1. prod is darker")).to_be_visible()
    expect(page.get_by_text("accuracy on prod is unknown")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    assert "prod differs strongly from train" in download.value.path().read_text()
    page.get_by_role("tab", name="Per class").click()
    page.get_by_role("button", name="square").click()
    expect(page.get_by_text("train, square")).to_be_visible()
    page.get_by_role("tab", name="Findings").click()
    page.get_by_role("button", name="Train Auto").first.click()
    expect(page.get_by_text("Target accuracy is unknown")).to_be_visible()
    open_page(page, "Embeddings")
    expect(page.locator(".plot .scatterlayer .point")).to_have_count(2 * 63)
    click_text(page, "Errors")
    expect(page.locator(".plot .legend")).to_contain_text("unlabeled")
    drag_in_panel(page, 0, (0.01, 0.01), (0.99, 0.01), (0.99, 0.99), (0.01, 0.99), (0.01, 0.01))
    expect(page.get_by_text("images selected")).to_be_visible()
    for title in ("Filters", "Jacobian spectra", "Reconstructions"):
        open_page(page, title)
        expect_distinct_images(page, ".gallery img", 12)
    open_page(page, "Train")
    expect(page.get_by_text("Runs on this task")).to_be_visible()
