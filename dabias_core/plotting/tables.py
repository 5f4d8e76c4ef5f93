"""The data of figures as DataFrames and CSV, for download."""

import re
from html import unescape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.basedatatypes import BaseTraceType

from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import EmbeddingResult

# The start of a cell that a spreadsheet would evaluate, unless it is a signed number.
FORMULA_START = re.compile(r"^(?![-+]\d*\.?\d+$)(?=[=+\-@\t\r])")


def format_csv(table: pd.DataFrame) -> str:
    """Format `table` as CSV. Text that starts like a formula is prefixed with an apostrophe."""
    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    escaped = {
        name: table[name].astype(object).replace(FORMULA_START, "'") for name in text_columns
    }
    return table.assign(**escaped).to_csv(index=False)


def build_embedding_table(dataset: Dataset, embedding: EmbeddingResult) -> pd.DataFrame:
    """Build a row per sample of the final frame, with x, y, domain, label and predicted."""
    x, y = embedding.points[-1].T
    return pd.DataFrame({
        "x": x,
        "y": y,
        "domain": dataset.get_domain_names(embedding.indices),
        "label": dataset.get_class_names(dataset.labels[embedding.indices]),
        "predicted": dataset.get_class_names(embedding.predictions[-1]),
    })  # fmt: skip


def _build_trace_table(trace: BaseTraceType) -> pd.DataFrame:
    attributes = {"x": trace.x, "y": trace.y}
    if trace.type == "heatmap":
        x, y = np.meshgrid(trace.x, trace.y)
        attributes = {"x": x.ravel(), "y": y.ravel(), "z": np.ravel(trace.z)}
    columns: dict[str, Any] = {}
    for attribute, name in trace.meta["columns"].items():
        if attribute == "customdata":
            columns |= dict(zip(name, np.reshape(trace.customdata, (-1, len(name))).T, strict=True))
        else:  # names were escaped for Plotly
            columns[name] = [
                unescape(value) if isinstance(value, str) else value
                for value in attributes[attribute]
            ]
    table = pd.DataFrame(trace.meta["constants"] | columns)
    return table.dropna(how="all", subset=list(columns))  # a point of Nones only breaks a line


def build_figure_table(figure: go.Figure) -> pd.DataFrame:
    """Build the long-form table of the traces whose `meta` comes from `style.declare_columns`."""
    tables = [_build_trace_table(trace) for trace in figure.data if trace.meta]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
