"""Page headings, figure captions with their downloads, and Markdown escaping."""

import re
from collections.abc import Callable, Sequence
from io import BytesIO

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from dabias_core.catalog.array_record import ArrayRecord
from dabias_core.datasets.dataset import Dataset
from dabias_core.plotting.markdown import INLINE_SYNTAX
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.store.runs import Run

# A colon that no space follows can open a directive or an emoji shortcode.
ACTIVE_PUNCTUATION = re.compile(rf"{INLINE_SYNTAX}|:(?!\s)")
# At the start of a line: a heading, quote, list item, thematic break or setext underline.
BLOCK_MARKER = re.compile(r"^([ \t]*(?:\d+(?=[.)](?:\s|$)))?)((?<=\d)[.)]|[#>+=-])", re.MULTILINE)

# A file name, and the function that builds the content when the user clicks.
type Download = tuple[str, Callable[[], str | bytes]]


def escape_markdown(text: str) -> str:
    """Escape `text` for Streamlit's Markdown.

    A widget's accessible name is its label's source, so inert punctuation is left unescaped.
    """
    escaped = ACTIVE_PUNCTUATION.sub(r"\\\g<0>", text)
    return BLOCK_MARKER.sub(r"\1\\\2", escaped)


def draw_page_heading(title: str, subtitle: str) -> None:
    """Draw `title` with `subtitle` beside it. Both are Markdown."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title(title, anchor=False, width="content")
        st.caption(subtitle, width="content")


def draw_caption(explanation: str, finding: str = "", download: Download | None = None) -> None:
    """Draw the text below a figure.

    Parameters
    ----------
    explanation
        How to read the figure, as Markdown.
    finding
        What the figure shows for this data, as plain text.
    download
        The file behind the Data button, or None for no button.
    """
    with st.container(horizontal=True):
        with st.container(gap="xxsmall"):
            if finding:
                st.markdown(escape_markdown(finding))
            st.caption(explanation)
        if download:
            file_name, build_content = download
            st.download_button(
                "Data",
                build_content,
                file_name,
                key=f"download-{file_name}",
                on_click="ignore",
                icon=":material/download:",
                type="tertiary",
                help=f"Download {file_name}",
            )


def make_csv_download(name: str, figure: go.Figure) -> Download:
    """Return the download of the data in `figure`, as `name`.csv."""

    def build_content() -> str:
        from dabias_core.plotting import tables  # imports pandas, which is slow

        return tables.format_csv(tables.build_figure_table(figure))

    return f"{name}.csv", build_content


def make_npz_download(name: str, views: Sequence[tuple[Run, ArrayRecord]]) -> Download:
    """Return the download of `views`, as `name`.npz with keys of the form `run label/array`."""

    def build_content() -> bytes:
        arrays = {
            f"{run.request.label}/{key}": array
            for run, result in views
            for key, array in result.to_arrays().items()
        }
        buffer = BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    return f"{name}.npz", build_content


def describe_source_split(dataset: Dataset) -> str:
    """Return a sentence to append to a caption if `dataset` has no held-out test set."""
    if dataset.has_held_out_test_set:
        return ""
    return f" Here source accuracy is on the training {get_sample_noun(dataset)}s."
