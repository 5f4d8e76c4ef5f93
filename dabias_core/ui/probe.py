"""The Playground's "Try an image": transform one image, and show each run's outputs for it."""

from base64 import b64encode
from typing import Any

import streamlit as st

from dabias_core.datasets.dataset import Dataset
from dabias_core.datasets.importers.images.uploads import UploadedImage, prepare_upload
from dabias_core.errors import DabiasError
from dabias_core.formatting import format_list
from dabias_core.inspection.registry import (
    CORRUPTION_LEVELS,
    CORRUPTIONS,
    MAX_PROBE_REFERENCE_COUNT,
    PROBE_ANGLES,
    PROBE_SCALES,
    ProbeConfig,
    ProbeResult,
)
from dabias_core.jobs.client import ResultClient
from dabias_core.plotting import gallery
from dabias_core.plotting.probe import build_probe_table
from dabias_core.plotting.sentences.inspection import describe_predictions
from dabias_core.ui import url_widgets
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import draw_caption, escape_markdown
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.results import RunViews, select_runs
from dabias_core.ui.session import Session
from dabias_core.ui.url_state import get_option, update_url
from dabias_core.ui.waiting import load_or_wait

EXAMPLES_PER_DOMAIN = 10
DEFAULT_POSITION = 3  # among the source's examples; for digits it is a 3
MAX_UPLOAD_MEGABYTES = 30
UPLOAD_INDEX = -1  # the gallery's value for the upload; its other values are dataset indices


@st.cache_data(show_spinner=False, max_entries=8)
def _prepare_upload(data: bytes, task_id: str, _session: Session) -> UploadedImage:
    return prepare_upload(data, _session.dataset, _session.task)


def _draw_uploader(session: Session) -> UploadedImage | None:
    """Draw the uploader and return its image. A new file becomes the selected image."""
    file = st.file_uploader(
        "Upload an image", max_upload_size=MAX_UPLOAD_MEGABYTES, label_visibility="collapsed",
        on_change=lambda: update_url(image=UPLOAD_INDEX),
    )  # fmt: skip
    try:
        return _prepare_upload(file.getvalue(), session.task.id, session) if file else None
    except DabiasError as error:
        st.error(escape_markdown(str(error)))
        return None


def _draw_image_selector(session: Session) -> dict[str, Any]:
    """Draw the gallery and the uploader, and return the selection as `ProbeConfig` fields."""
    dataset, task, gallery_container = session.dataset, session.task, st.container()
    upload = _draw_uploader(session) if get_access_policy().can_upload_images else None
    indices_by_domain = {
        domain: dataset.examples(domain, EXAMPLES_PER_DOMAIN).tolist()
        for domain in (task.sources[0], task.target)
    }
    options = [index for indices in indices_by_domain.values() for index in indices]
    if upload:
        options.append(UPLOAD_INDEX)
    selected_index = get_option("image", options, options[DEFAULT_POSITION])

    rows = [
        (domain, gallery.build_selectable_tiles(dataset, indices, selected_index))
        for domain, indices in indices_by_domain.items()
    ]
    if upload:
        tile = gallery.build_image_tile(upload.original, "your image")
        cell = gallery.build_selectable_cell(tile, UPLOAD_INDEX, selected_index)
        rows.append(("Your image", [cell]))
    with gallery_container:
        url_widgets.gallery(gallery.build_table(rows, size=48), "image")

    if upload is None or selected_index != UPLOAD_INDEX:
        return {"row": selected_index}
    if upload.inverted_to:
        st.info(
            f"Your image was inverted to match the source, which is {upload.inverted_to}. "
            "Switch on **Invert** to undo that."
        )
    return {"upload": b64encode(upload.pixels.tobytes()).decode()}


def _draw_transform_controls() -> dict[str, Any]:
    """Draw the widgets of the image's transform, and return them as `ProbeConfig` fields."""
    left_column, right_column = st.columns(2, gap="medium", vertical_alignment="bottom")
    format_percent = "{:.0%}".format
    with left_column:
        degrees = url_widgets.select_slider(
            "Rotation", PROBE_ANGLES, 0, "rotate", format_func="{}°".format
        )
        level = url_widgets.select_slider(
            "Noise level", CORRUPTION_LEVELS, 0.0, "corrupt", format_func=format_percent
        )
    with right_column:
        scale = url_widgets.select_slider(
            "Scale", PROBE_SCALES, 1.0, "size", format_func=format_percent
        )
        corruption = url_widgets.selectbox(
            "Noise type", CORRUPTIONS, ProbeConfig().corruption, "corrupt-with",
            format_func=str.capitalize,
        )  # fmt: skip
    inverted = url_widgets.toggle("Invert", False, "invert", help="Replace each pixel x by 1 - x.")
    return {
        "degrees": degrees,
        "size": scale,
        "level": level,
        "corruption": corruption,
        "inverted": inverted,
    }


def _draw_outputs(dataset: Dataset, probes: RunViews[ProbeResult], label: int) -> None:
    draw_gallery(build_probe_table(dataset, probes, label), "answers")
    predicted_classes = {
        run.request.label: dataset.classes[result.class_ranking[0]] for run, result in probes
    }
    draw_caption(
        "The last five columns are the nearest neighbors in each method's feature space, among up "
        f"to {MAX_PROBE_REFERENCE_COUNT:,} training images. A misclassification is shaded.",
        describe_predictions(predicted_classes),
    )


def draw_image_probe(session: Session) -> None:
    """Draw the image selector, the transform's widgets, and the selected runs' outputs."""
    dataset, selected_runs = session.dataset, select_runs(session)
    runs = [
        run
        for run in selected_runs
        if run.is_finished and dataset.select_inputs_for_method(run.request.info).has_pixel_inputs
    ]
    if excluded_labels := [run.request.label for run in selected_runs if run not in runs]:
        names = format_list(excluded_labels)
        note = f"Only finished runs on image pixels can be tried, which excludes {names}."
        st.caption(escape_markdown(note))
    if not runs:
        return
    image_column, transform_column = st.columns([3, 2], gap="large")
    with image_column:
        image_fields = _draw_image_selector(session)
    with transform_column:
        config = ProbeConfig(**image_fields, **_draw_transform_controls())
    client = ResultClient(session.store)
    if probes := load_or_wait(session.store, lambda: client.get_views(runs, config)):
        _draw_outputs(dataset, probes, -1 if config.upload else int(dataset.labels[config.row]))
