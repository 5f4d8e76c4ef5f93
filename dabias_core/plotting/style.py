"""The palettes and the Plotly template of every chart, for both the light and the dark theme."""

from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from itertools import chain, cycle
from math import ceil
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dabias_core.catalog.method_info import Family
from dabias_core.catalog.methods import BASELINE_METHODS, METHODS
from dabias_core.catalog.request import Request

# The Okabe-Ito and Petroff palettes, which are color-blind safe.
DOMAIN_COLORS = ("#1f83c3", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
CLASS_COLORS = (
    "#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#9440c9",
    "#a96b59", "#e76300", "#b9ac70", "#717581", "#6cc9cd",
)  # fmt: skip
DOMAIN_SYMBOLS = (0, 2, 1, 5, 6, 4)  # circle, diamond, square, two triangles, cross
# The first five are the thesis's main methods. The length is prime, so a stride of 5 visits all.
METHOD_COLORS = (
    "#9440c9", "#3f90da", "#a96b59", "#009e73", "#e76300", "#b9a030",
    "#6cc9cd", "#d1497f", "#5a5ad6", "#bd1f01", "#7cae3a", "#ffa90e",
    "#b58fe0", "#e48fa8", "#0f7b8a", "#c4a484", "#5f7a52",
)  # fmt: skip
LOSS_COLORS = ("#9440c9", "#d1497f", "#a96b59", "#3ab5bb", "#717581")
SUCCESS_COLOR, ERROR_COLOR, NEUTRAL_COLOR = "#009e73", "#d55e00", "#8a909c"
GRID_COLOR, PANEL_COLOR = "rgba(128,134,148,0.22)", "rgba(128,134,148,0.07)"
HEATMAP_COLORSCALE = [[0, "rgba(63,144,218,0)"], [1, "rgba(63,144,218,0.9)"]]
MAX_COLUMN_COUNT = 4  # even, so that a method stays in the same row as its baseline
MAX_TITLE_LENGTH = 30

_AXIS = {
    "gridcolor": GRID_COLOR,
    "linecolor": GRID_COLOR,
    "zeroline": False,
    "automargin": True,
    "ticklabelstandoff": 4,
    "title": {"standoff": 8, "font": {"size": 13}},
}
TEMPLATE = go.layout.Template(
    layout={
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"size": 13},
        "colorway": CLASS_COLORS,
        "margin": {"l": 4, "r": 12, "t": 48, "b": 4},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
        "modebar": {"bgcolor": "rgba(0,0,0,0)", "color": NEUTRAL_COLOR, "activecolor": "#3f90da"},
    }
)


def escape_label(name: str) -> str:
    """Escape `name` for Plotly, which interprets HTML tags in labels."""
    return escape(name, quote=False)


def create_subplots(
    titles: Sequence[str], column_count: int, height: int, **options: Any
) -> go.Figure:
    """Create a subplot for each of the escaped `titles`, row by row.

    `height` is the whole figure's, in pixels. `options` are passed to `make_subplots`.
    """
    figure = make_subplots(
        rows=ceil(len(titles) / column_count),
        cols=column_count,
        subplot_titles=[f"<b>{title}</b>" if title else "" for title in titles],
        figure=go.Figure(layout={"template": TEMPLATE, "height": height}),
        **options,
    )
    return figure.update_annotations(font_size=14, yshift=3)


def get_axis_references(panel: int) -> dict[str, str]:
    """Return the `xaxis` and `yaxis` of a trace in the subplot with 0-based index `panel`."""
    suffix = str(panel + 1) if panel else ""
    return {"xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}


def get_column_count(panel_count: int) -> int:
    """Return the number of columns of a grid with `panel_count` panels."""
    return min(panel_count, MAX_COLUMN_COUNT)


def get_cyclic_item[Item](palette: Sequence[Item], index: int) -> Item:
    """Return `palette[index]`, wrapping around at the end."""
    return palette[index % len(palette)]


@cache
def get_method_color(method: str) -> str:
    """Return a color that is unique in the method's family. A baseline has its first method's."""
    if method in BASELINE_METHODS:
        derived_methods = [info.name for info in METHODS.values() if info.baseline == method]
        return (
            get_method_color(derived_methods[0])
            if derived_methods and method != "raw"
            else NEUTRAL_COLOR
        )
    family = METHODS[method].family
    family_methods = [
        name for name, info in METHODS.items() if info.family == family and info.baseline
    ]
    return get_cyclic_item(
        METHOD_COLORS, list(Family).index(family) + 5 * family_methods.index(method)
    )


def assign_run_colors(requests: Sequence[Request]) -> list[str]:
    """Give each run a distinct color: its method's, unless another run has it already.

    A baseline shares its first method's color, so baselines choose last.
    """
    colors: dict[int, str] = {}
    order = sorted(
        range(len(requests)), key=lambda index: requests[index].method in BASELINE_METHODS
    )
    for index in order:
        if (color := get_method_color(requests[index].method)) not in colors.values():
            colors[index] = color
    unused = [color for color in (NEUTRAL_COLOR, *METHOD_COLORS) if color not in colors.values()]
    spare_colors = chain(unused, cycle(METHOD_COLORS))
    return [colors.get(index) or next(spare_colors) for index in range(len(requests))]


def build_run_line_styles(requests: Sequence[Request]) -> list[dict[str, Any]]:
    """Build a line style for each run: a distinct color, dashed for a baseline."""
    return [
        {
            "color": color,
            "dash": "dash" if request.method in BASELINE_METHODS else "solid",
            "width": 2.2,
        }
        for request, color in zip(requests, assign_run_colors(requests), strict=True)
    ]


def declare_columns(
    constants: Mapping[str, str] | None = None, **columns: str | Sequence[str]
) -> dict[str, Any]:
    """Build the trace `meta` that puts a trace in its figure's CSV; other traces are left out.

    `columns` maps `x`, `y` or `z` to a column name, and `customdata` to one name per column of
    it. `constants` are leading columns that hold one value for the whole trace.
    """
    return {"constants": dict(constants or {}), "columns": columns}


def format_panel_title(label: str) -> str:
    """Escape a run's `label`, and truncate its parenthesized notes to `MAX_TITLE_LENGTH`."""
    return escape_label(
        label if len(label) <= MAX_TITLE_LENGTH else f"{label[: MAX_TITLE_LENGTH - 2]}…)"
    )
