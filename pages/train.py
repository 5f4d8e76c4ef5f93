"""The Train page: live learning curves and the queue, beside the form that enqueues runs."""

import streamlit as st

from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.session import load_page_session
from dabias_core.ui.train_form import draw_train_form
from dabias_core.ui.training_monitor import draw_recent_runs, draw_training_monitor

session = load_page_session()
draw_page_heading("Train", "Training runs in the background, even after you close this tab.")
monitor_column, form_column = st.columns([3, 2], gap="medium")
with monitor_column:
    draw_training_monitor(session)
    draw_recent_runs(session)
with form_column:
    draw_train_form(session)
