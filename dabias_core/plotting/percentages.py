"""Bar and line charts of percentages, with labels that are large enough for a projector."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from dabias_core.plotting import style

PERCENT_AXIS = {"range": [0, 1.05], "tickformat": ".0%"}


def build_bar_figure(
    fractions: Mapping[str, float], axis_title: str, chance_level: float | None = None
) -> go.Figure:
    """Plot a horizontal bar for each of `fractions`, and a dotted line at `chance_level`."""
    figure = style.create_subplots([""], 1, 70 + 46 * len(fractions))
    figure.add_bar(
        x=list(fractions.values()), y=list(map(style.escape_label, fractions)), orientation="h",
        marker_color=style.DOMAIN_COLORS[: len(fractions)], texttemplate="<b>%{x:.0%}</b>",
        textfont_size=16, hoverinfo="skip",
    )  # fmt: skip
    if chance_level:
        figure.add_vline(chance_level, line={"dash": "dot", "color": style.NEUTRAL_COLOR})
    figure.update_xaxes(title_text=axis_title, **PERCENT_AXIS)
    return figure.update_yaxes(type="category", autorange="reversed").update_layout(margin_t=8)


def build_line_figure(
    x: Sequence[float],
    fractions: Sequence[float],
    point_labels: Sequence[str],
    x_title: str,
    y_title: str,
) -> go.Figure:
    """Plot `fractions` against `x`, with a label above each point."""
    figure = style.create_subplots([""], 1, 320)
    figure.add_scatter(
        x=x, y=fractions, text=point_labels, mode="lines+markers+text", textposition="top center",
        line={"color": style.DOMAIN_COLORS[0], "width": 3}, marker_size=10, cliponaxis=False,
        hovertemplate="%{y:.0%}<extra></extra>",
    )  # fmt: skip
    figure.update_yaxes(title_text=y_title, **PERCENT_AXIS)
    return figure.update_layout(xaxis_title=x_title, margin_t=20)
