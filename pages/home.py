"""The Home page: source and target samples, and embeddings before and after one method."""

from contextlib import suppress

import streamlit as st

from dabias_core.ui.captions import draw_page_heading
from dabias_core.ui.home import draw_domain_samples, draw_method_comparison, draw_page_links
from dabias_core.ui.session import NothingToShow, load_page_session

session = load_page_session()
draw_page_heading("Dataset bias", "A model is trained on one domain, and tested on another.")
draw_domain_samples(session)
with st.container(), suppress(NothingToShow):
    draw_method_comparison(session)
draw_page_links()
