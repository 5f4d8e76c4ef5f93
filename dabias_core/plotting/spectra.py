"""Jacobian spectra, as in thesis Figure 5.6, and a gallery of the leading singular vectors."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from markupsafe import Markup

from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import JacobiansResult
from dabias_core.plotting import gallery, style
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.store.runs import Run

MAX_DECADES = 3  # a logarithmic axis ends this far below the smallest leading singular value
EPSILON = 1e-30


def _set_log_axis(figure: go.Figure, mean_spectra: Sequence[np.ndarray]) -> None:
    log_maxima = np.log10([spectrum[0] for spectrum in mean_spectra])
    log_minimum = np.log10(min(spectrum[-1] for spectrum in mean_spectra))
    limits = [max(log_minimum, log_maxima.min() - MAX_DECADES) - 0.15, log_maxima.max() + 0.15]
    figure.update_yaxes(
        type="log",
        range=limits,
        exponentformat="power",
        minorloglabels="complete",
        dtick=1 if np.ptp(limits) > 2 else "D2",
    )


def build_spectra_figure(
    jacobians: Sequence[tuple[Run, JacobiansResult]],
    value_count: int,
    *,
    normalize: bool,
    log_scale: bool,
    by_domain: bool,
) -> go.Figure:
    """Plot each run's mean spectrum, with a band from the 10th to the 90th percentile.

    Parameters
    ----------
    jacobians
        Runs of one task, each with its result.
    value_count
        The number of leading singular values to plot.
    normalize
        Whether to divide each sample's singular values by its largest.
    log_scale
        Whether the y axis is logarithmic.
    by_domain
        Whether each domain has its own panel.
    """
    task = jacobians[0][0].request.task
    if by_domain:
        domain_slices = {name: slice(index, index + 1) for index, name in enumerate(task.domains)}
    else:
        domain_slices = {"All domains": slice(None)}
    titles = [
        style.escape_label(f"{name} (target)" if name == task.target else name)
        for name in domain_slices
    ]
    figure = style.create_subplots(
        titles, len(titles), 400, shared_yaxes=True, horizontal_spacing=0.02
    )

    mean_spectra = []
    line_styles = style.build_run_line_styles([run.request for run, _ in jacobians])
    for (run, result), line_style in zip(jacobians, line_styles, strict=True):
        values = result.singular_values[..., :value_count]
        if normalize:
            values = values / values[..., :1].clip(min=EPSILON)
        ranks, label = np.arange(1, values.shape[-1] + 1), run.request.label
        for panel, (name, domain_slice) in enumerate(domain_slices.items()):
            spectra = values[domain_slice].reshape(-1, len(ranks)).clip(min=EPSILON)
            low, high = np.percentile(spectra, [10, 90], axis=0)
            mean_spectra.append(spectra.mean(0))
            options = {"legendgroup": run.id, "mode": "lines", **style.get_axis_references(panel)}
            figure.add_scatter(
                x=np.r_[ranks, ranks[::-1]], y=np.r_[low, high[::-1]],
                fill="toself", fillcolor=line_style["color"], opacity=0.13, line_width=0,
                hoverinfo="skip", showlegend=False, **options,
            )  # fmt: skip
            columns = style.declare_columns(
                {"run": label, "domain": name}, x="rank", y="mean", customdata=("low", "high")
            )
            figure.add_scatter(
                x=ranks, y=mean_spectra[-1], customdata=np.c_[low, high], meta=columns,
                name=style.escape_label(label), line=line_style, hovertemplate="%{y:.3g}",
                showlegend=panel == 0, **options,
            )  # fmt: skip

    if log_scale:
        _set_log_axis(figure, mean_spectra)
    else:
        figure.update_yaxes(rangemode="tozero")
    figure.update_xaxes(title_text="Singular value index", range=[1, max(map(len, mean_spectra))])
    y_title = "Singular value / largest" if normalize else "Singular value"
    return figure.update_layout(yaxis_title_text=y_title, hovermode="x", margin_b=90)


def build_singular_vector_table(
    dataset: Dataset, jacobians: Sequence[tuple[Run, JacobiansResult]], position: tuple[int, int]
) -> Markup:
    """Build a row per run: the sample at `result.indices[position]`, and its singular vectors."""
    rows = []
    for run, result in jacobians:
        note = f"effective rank {result.effective_rank[position]:.0f}"
        vectors = map(gallery.colorize_weights, result.singular_vectors[position])
        tiles = gallery.build_sample_tiles(dataset, [result.indices[position]])
        tiles += gallery.build_image_tiles(vectors, "singular vector")
        rows.append((gallery.build_annotated_label(run.request.label, note), tiles))
    vector_count = jacobians[0][1].singular_vectors.shape[2]
    header = [get_sample_noun(dataset).capitalize(), *map(str, range(1, vector_count + 1))]
    return gallery.build_table(rows, header, size=72)
