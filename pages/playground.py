"""The Playground page: two methods on adjustable 2D data, or trained runs on one edited image."""

import streamlit as st

from dabias_core.ui import url_widgets
from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.playground import draw_synthetic_playground
from dabias_core.ui.probe import draw_image_probe
from dabias_core.ui.session import get_session_store, load_page_session

MODE_LABELS = {"Clouds": "Synthetic data", "Try an image": "Try an image"}  # by URL value

with st.container(horizontal=True, vertical_alignment="bottom"):
    draw_page_heading("Playground", "Change the data, and see how the methods respond.")
    mode = url_widgets.segmented_control(
        "Mode",
        MODE_LABELS,
        "Clouds",
        "play",
        format_func=MODE_LABELS.get,
        label_visibility="collapsed",
    )
if mode == "Clouds":
    draw_synthetic_playground(get_session_store())
else:
    draw_image_probe(load_page_session())
