"""The Datasets page's views of the data: samples, class means and class counts."""

import numpy as np
import streamlit as st

from dabias_core.catalog.dataset_info import DatasetInfo
from dabias_core.datasets.dataset import Dataset
from dabias_core.plotting import gallery as html
from dabias_core.plotting.comparison import build_heatmap_figure
from dabias_core.plotting.sentences import overview
from dabias_core.plotting.sentences.nouns import get_sample_noun
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import draw_caption, escape_markdown, make_csv_download
from dabias_core.ui.components import draw_chart, draw_gallery
from dabias_core.ui.session import Session

PAGE_COUNT = 10
MAX_CLASSES = 12
UNLABELED_COLUMN_COUNT = 10  # for a dataset without classes
MAX_SAMPLES_PER_MEAN = 2000
TILE_SIZE = 72

type MeanImages = list[np.ndarray | None]


def _select_classes(dataset: Dataset) -> list[int]:
    """Return the indices of the `MAX_CLASSES` most frequent classes, in ascending order."""
    counts = dataset.count_per_class(np.s_[:])
    return sorted(np.argsort(-counts, kind="stable")[:MAX_CLASSES].tolist())


def _format_domain_label(session: Session, info: DatasetInfo, domain: str) -> str:
    conditions = {
        "source": domain in session.task.sources,
        "target": domain == session.task.target,
        "derived": info.domains[domain].derived,
        "no labels, so in random order": not session.dataset.has_labels(domain),
    }
    tags = [tag for tag, applies in conditions.items() if applies]
    return f"{domain} ({', '.join(tags)})" if tags else domain


def _build_sample_row(dataset: Dataset, domain: str, classes: list[int], page: int) -> list[str]:
    """Return one test sample's tile per class, or arbitrary samples if `domain` is unlabeled."""
    if not dataset.has_labels(domain):
        count = len(classes) or UNLABELED_COLUMN_COUNT
        return [*html.build_sample_tiles(dataset, dataset.examples(domain, page * count)[-count:])]
    class_samples = [dataset.examples(domain, page, class_index)[-1:] for class_index in classes]
    return [
        html.build_sample_tiles(dataset, indices)[0] if len(indices) else ""
        for indices in class_samples
    ]


def draw_samples(session: Session, info: DatasetInfo) -> None:
    """Draw a paginated table with one sample per domain and class."""
    dataset, classes = session.dataset, _select_classes(session.dataset)
    table_container = st.container()
    page = url_widgets.pagination(PAGE_COUNT, "examples-page")
    rows = []
    for domain in dataset.domain_names:
        label = _format_domain_label(session, info, domain)
        tiles = _build_sample_row(dataset, domain, classes, page)
        rows.append((html.build_annotated_label(label, info.domains[domain].summary), tiles))
    header = [dataset.classes[index] for index in classes]
    with table_container:
        draw_gallery(html.build_table(rows, header, size=TILE_SIZE), "examples")

    notes = [f"One test {get_sample_noun(dataset)} per domain and class on each page."]
    if dataset.is_vector_data:
        notes.append("This dataset has only features, so each square is a vector, row by row.")
    if any(domain.derived for domain in info.domains.values()):
        notes.append("Derived domains were made by dabias from the originals credited below.")
    notes.append(escape_markdown(info.preparation))
    draw_caption(" ".join(notes), overview.describe_size(dataset))


@st.cache_data(show_spinner=False, hash_funcs={Dataset: lambda dataset: dataset.fingerprint})
def _compute_mean_images(dataset: Dataset, domain: str, classes: list[int]) -> MeanImages:
    """Return the mean image of each of `classes` in `domain` (None if absent), then of all."""
    domain_mask = dataset.get_domain_mask([domain])
    masks = [*(domain_mask & (dataset.labels == index) for index in classes), domain_mask]
    groups = (np.flatnonzero(mask)[:MAX_SAMPLES_PER_MEAN] for mask in masks)
    return [dataset.images[indices].mean(0) if len(indices) else None for indices in groups]


def _compute_mean_distance(source_means: MeanImages, target_means: MeanImages) -> float:
    """Return the mean absolute pixel difference, in [0, 1], over the means that both have."""
    distances = [
        np.abs(source - target).mean() / 255
        for source, target in zip(source_means, target_means, strict=True)
        if source is not None and target is not None
    ]
    return float(np.mean(distances))


def draw_class_means(session: Session, info: DatasetInfo) -> None:
    """Draw a table with the mean image of each domain and class."""
    dataset, task, classes = session.dataset, session.task, _select_classes(session.dataset)
    means = {name: _compute_mean_images(dataset, name, classes) for name in dataset.domain_names}
    rows = []
    for domain, images in means.items():
        description = f"mean in {domain}"
        tiles = [
            "" if image is None else html.build_image_tile(image.astype(np.uint8), description)
            for image in images
        ]
        rows.append((_format_domain_label(session, info, domain), tiles))
    header = [*(dataset.classes[index] for index in classes), "All"]
    draw_gallery(html.build_table(rows, header, size=TILE_SIZE), "means")
    distances = {
        source: _compute_mean_distance(means[source], means[task.target]) for source in task.sources
    }
    draw_caption(
        f"The mean of up to {MAX_SAMPLES_PER_MEAN:,} {get_sample_noun(dataset)}s per class. A "
        "difference within a column is a shift that even a linear model can detect.",
        overview.describe_mean_distances(dataset, distances),
    )


def draw_class_counts(dataset: Dataset) -> None:
    """Draw a heatmap of the number of samples per class, for each labeled domain and split."""
    splits = {}
    for domain in filter(dataset.has_labels, dataset.domain_names):
        test_indices = dataset.get_split_indices([domain], test=True)
        if dataset.has_held_out_test_set:
            splits[f"{domain}, training"] = dataset.get_split_indices([domain], test=False)
            splits[f"{domain}, test"] = test_indices
        else:
            splits[domain] = test_indices
    if not splits:
        st.caption("No domain has labels, so there are no classes to count.")
        return
    counts = np.stack([dataset.count_per_class(indices) for indices in splits.values()])
    figure = build_heatmap_figure(
        counts, dataset.classes, list(splits), "count", "d", 1.5 * counts.max()
    )
    noun = get_sample_noun(dataset).capitalize()
    draw_chart(figure, "counts", f"{noun}s in each domain and class")
    draw_caption(
        f"{noun}s per class. A difference in class proportions between domains is label shift.",
        overview.describe_class_proportions(counts),
        make_csv_download("counts", figure),
    )
