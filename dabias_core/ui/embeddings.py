"""The linked embedding panels, and a gallery of the samples that the lasso selects."""

from collections.abc import Hashable, Sequence
from functools import partial
from math import ceil

import numpy as np
import streamlit as st

from dabias_core.datasets.dataset import Dataset
from dabias_core.inspection.registry import EmbeddingResult, Projection
from dabias_core.plotting import gallery
from dabias_core.plotting.embeddings import ColorBy, build_embedding_figure, is_misclassified
from dabias_core.plotting.sentences.inspection import describe_selection
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.plotting.serialization import SerializedFigure, serialize_figure
from dabias_core.ui.captions import draw_caption
from dabias_core.ui.components import draw_gallery, draw_sample_chart
from dabias_core.ui.results import RunViews
from dabias_core.ui.session import Session

PAGE_SIZE = 20
CAPTION = (
    "Each point is one {noun}: hover to see it, or lasso some to compare them across methods. "
    "Good features mix the domains (domain separability, a domain classifier's accuracy, near 50%) "
    "and separate the classes (class separation near 1). Trustworthiness near 1 means that "
    "neighbors in the plot are neighbors in feature space. Under Class, an unlabeled point has "
    "the color of its predicted class."
)


@st.cache_resource(show_spinner=False, max_entries=32)
def _build_cached_figure(
    cache_key: Hashable,
    color_by: ColorBy,
    titles: Sequence[str] | None,
    projection: Projection,
    _dataset: Dataset,
    _embeddings: RunViews[EmbeddingResult],
) -> SerializedFigure:
    """Streamlit does not hash the underscored arguments, so `cache_key` must identify them."""
    figure = build_embedding_figure(_dataset, _embeddings, color_by, titles, projection=projection)
    return serialize_figure(figure, "Embeddings of the same samples, one panel for each method")


def _format_embeddings_csv(dataset: Dataset, embeddings: RunViews[EmbeddingResult]) -> str:
    import pandas as pd  # slow to import

    from dabias_core.plotting.tables import build_embedding_table, format_csv

    tables = [
        build_embedding_table(dataset, embedding).assign(run=run.request.label)
        for run, embedding in embeddings
    ]
    return format_csv(pd.concat(tables))


def _draw_selection(
    session: Session, embeddings: RunViews[EmbeddingResult], positions: np.ndarray
) -> None:
    """Draw the samples at `positions` of `EmbeddingResult.indices`, with each run's prediction."""
    dataset, indices = session.dataset, embeddings[0][1].indices[positions]
    labels, noun = dataset.labels[indices], get_sample_noun(dataset)
    predictions = {
        run.request.label: embedding.predictions[-1, positions] for run, embedding in embeddings
    }
    gallery_container = st.container()
    page_count = ceil(len(indices) / PAGE_SIZE)
    start = PAGE_SIZE * (st.pagination(page_count) - 1) if page_count > 1 else 0
    page = slice(start, start + PAGE_SIZE)

    rows: list[gallery.GalleryRow] = [
        (noun.capitalize(), gallery.build_sample_tiles(dataset, indices[page])),
        ("Label", dataset.get_class_names(labels[page])),
    ]
    for run_label, run_predictions in predictions.items():
        class_names = dataset.get_class_names(run_predictions[page])
        is_correct = ~is_misclassified(run_predictions, labels)[page]
        rows.append((run_label, map(gallery.build_prediction_cell, class_names, is_correct)))
    target_count = int(dataset.get_domain_mask([session.task.target])[indices].sum())
    with gallery_container:
        draw_gallery(gallery.build_table(rows, size=44), "selection")
        draw_caption(
            f"Each method's final prediction for the selected {noun}s; errors are shaded.",
            describe_selection(predictions, labels, target_count, noun),
        )


def draw_embedding_panels(
    session: Session,
    embeddings: RunViews[EmbeddingResult],
    color_by: ColorBy,
    summary: str,
    titles: Sequence[str] | None = None,
    *,
    projection: Projection = "tsne",
) -> None:
    """Draw the panels, any lasso selection, and a caption that starts with `summary`.

    The other parameters are those of `build_embedding_figure`.
    """
    dataset = session.dataset
    # The shape and the first points distinguish the embeddings of one run.
    cache_key = tuple(
        (run.id, embedding.points.shape, embedding.points[-1, :4].tobytes())
        for run, embedding in embeddings
    )
    figure = _build_cached_figure(cache_key, color_by, titles, projection, dataset, embeddings)
    indices = embeddings[0][1].indices
    positions = draw_sample_chart(figure, f"embedding-{session.task.id}", dataset, indices)
    with st.container():
        if len(positions):
            _draw_selection(session, embeddings, positions)
    download = "embeddings.csv", partial(_format_embeddings_csv, dataset, embeddings)
    draw_caption(CAPTION.format(noun=get_sample_noun(dataset)), summary, download)
