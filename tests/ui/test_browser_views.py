"""The Playground's animation and uploads, and the Inspect pages' URL state, in Chromium."""

import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from dabias_core import api
from tests.browser_helpers import click_text, select_option, wait_for_script


def test_the_playground_animates_a_training_and_switches_methods(dashboard_url, page):
    page.goto(f"{dashboard_url}/playground")
    page.get_by_role("button", name="Play", exact=True).click()
    expect(page.locator(".player output")).not_to_have_text("100% trained")
    select_option(page, "Right method", "SCA")
    expect(page.locator(".plot").get_by_text("SCA")).to_be_visible()


def test_try_an_image_follows_the_latest_upload_or_click(dashboard_url, page, tmp_path):
    api.run("rotated-digits", "0", "60", "raw")
    digits = api.load("rotated-digits")
    pixels = digits.images[digits.examples("0", 2, 7)[1], 0]
    Image.fromarray(255 - pixels).resize((280, 280)).save(tmp_path / "inverted.png")
    Image.fromarray(pixels).resize((300, 300)).save(tmp_path / "seven.jpg")
    (tmp_path / "truncated.png").write_bytes((tmp_path / "inverted.png").read_bytes()[:-500])
    (tmp_path / "text.png").write_text("words")

    def upload_file(name):
        page.locator("input[type=file]").set_input_files(tmp_path / name)

    def expect_text(text):
        expect(page.get_by_text(text)).to_be_visible()

    page.goto(f"{dashboard_url}/playground?dataset=rotated-digits&source=0&target=60&runs=Raw")
    click_text(page, "Try an image")
    expect_text("Raw predicts 3.")
    upload_file("inverted.png")
    expect_text("Raw predicts 7.")
    expect_text("Your image was inverted")
    page.get_by_role("button", name="1 from 0").click()
    expect_text("Raw predicts 1.")
    page.get_by_role("button", name="your image").click()
    expect_text("Raw predicts 7.")

    upload_file("truncated.png")
    expect_text("image file is truncated")
    upload_file("text.png")
    expect_text("not an image")
    upload_file("seven.jpg")
    expect_text("Raw predicts 7.")


@pytest.mark.parametrize(
    ("page_name", "role", "label", "value"),
    [
        ("reconstructions", "radio", "Gaussian", "gaussian"),
        ("jacobians", "radio", "First 20", "20"),
        ("bias", "tab", "Shift statistics", "How"),
        ("compare", "tab", "Per class", "Classes"),
    ],
)
def test_a_reload_restores_a_view_setting(dashboard_url, page, page_name, role, label, value):
    page.goto(f"{dashboard_url}/{page_name}?dataset=blobs&source=near&target=far&runs=Raw")
    click_text(page, label)
    expect(page).to_have_url(re.compile(f"={value}"))
    wait_for_script(page)
    page.reload()
    attribute = "aria-selected" if role == "tab" else "aria-checked"
    expect(page.get_by_role(role, name=label)).to_have_attribute(attribute, "true")
