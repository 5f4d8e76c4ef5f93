"""The Compare page: the accuracy of the task's runs, or a sweep's table."""

from contextlib import suppress

import streamlit as st

from dabias_core.ui import comparison, url_widgets
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.session import NothingToShow, load_page_session
from dabias_core.ui.sweeps import draw_sweeps

session = load_page_session()
with st.container(horizontal=True, vertical_alignment="bottom"):
    draw_page_heading("Compare", "Which method is better, by how much, and where?")
    scope = url_widgets.segmented_control(
        "Scope", ["Runs", "Sweeps"], "Runs", "scope", label_visibility="collapsed"
    )
if scope == "Sweeps":
    draw_sweeps(session)
else:
    scores = comparison.evaluate_finished_runs(session)
    comparison.draw_overview(session, scores)
    with suppress(NothingToShow):
        comparison.draw_details(session)
    if get_access_policy().can_manage_store:
        comparison.draw_export_commands(scores)
