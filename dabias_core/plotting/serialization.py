"""Figures serialized for the browser, which are cheaper to cache and resend than Plotly objects."""

from typing import Any, NamedTuple

import plotly.graph_objects as go
from plotly.io.json import to_json_plotly


class SerializedFigure(NamedTuple):
    """A Plotly figure as JSON, with its height in pixels and its alternative text."""

    figure_json: str
    height: int
    description: str


def serialize_figure(figure: go.Figure | dict[str, Any], description: str) -> SerializedFigure:
    """Serialize `figure`. A dict skips Plotly's validation, which is slow for animation frames."""
    specification = figure if isinstance(figure, dict) else figure.to_dict()
    height = specification["layout"]["height"]
    return SerializedFigure(to_json_plotly(specification), height, description)
