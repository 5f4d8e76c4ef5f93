"""The Datasets page: each domain's samples and class counts, imports, and the store."""

from functools import partial

import streamlit as st

from dabias_core.datasets.storage import get_dataset_info
from dabias_core.ui import url_widgets
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import draw_page_heading, escape_markdown
from dabias_core.ui.dataset_tabs import draw_class_counts, draw_class_means, draw_samples
from dabias_core.ui.import_form import draw_import_tab
from dabias_core.ui.session import load_page_session
from dabias_core.ui.store_tab import draw_store_tab
from dabias_core.ui.url_widgets import Tab

session = load_page_session()
info = get_dataset_info(session.store, session.dataset.name)
draw_page_heading("Datasets", escape_markdown(f"{info.name}: {info.summary}"))
data_tabs = [
    Tab("Samples", partial(draw_samples, session, info)),
    Tab("Class means", partial(draw_class_means, session, info)),
    Tab("Class counts", partial(draw_class_counts, session.dataset), url_value="Counts"),
]
tabs = [*data_tabs, Tab("Your own data", partial(draw_import_tab, session))]
if get_access_policy().can_manage_store:
    tabs.append(Tab("Store", partial(draw_store_tab, session)))
if url_widgets.tabs(tabs, "look") in data_tabs:
    st.caption(escape_markdown(" ".join(info.credits)))
