"""Tasks, galleries and figures that several scenes use."""

from collections.abc import Sequence

from markupsafe import Markup

from dabias_core.inspection.registry import EmbeddingConfig
from dabias_core.lessons.client import LessonClient, TaskSpec
from dabias_core.lessons.scene import DashboardLink
from dabias_core.plotting import gallery
from dabias_core.plotting.embeddings import ColorBy, build_embedding_figure
from dabias_core.plotting.serialization import SerializedFigure, serialize_figure
from dabias_core.store.runs import Run

IMAGES_PER_ROW = 8
OPTDIGITS_TASK: TaskSpec = ("digits", ("mnist",), "optdigits")
BORDER_TASK: TaskSpec = ("noisy-digits", ("clean", "block"), "border")


def build_example_gallery(
    client: LessonClient, dataset_name: str, domains: Sequence[str], label: int | None = None
) -> Markup:
    """Build a row of examples for each of `domains`, optionally of the class `label` only."""
    dataset = client.get_dataset(dataset_name)
    rows = []
    for domain in domains:
        indices = dataset.examples(domain, IMAGES_PER_ROW, label)
        rows.append((domain, gallery.build_sample_tiles(dataset, indices)))
    return gallery.build_table(rows, size=64)


def build_task_gallery(client: LessonClient, task_spec: TaskSpec) -> Markup:
    """Build a row of examples for each source of `task_spec`, and for its target."""
    dataset_name, sources, target = task_spec
    return build_example_gallery(client, dataset_name, [*sources, target])


def build_embedding_panels(
    client: LessonClient,
    runs: Sequence[Run],
    titles: Sequence[str],
    color_by: ColorBy = "Domain",
    show_accuracy: bool = True,
) -> SerializedFigure:
    """Build a t-SNE panel for each of `runs`, with no lasso, and small enough for a phone."""
    dataset = client.get_dataset(runs[0].request.task.dataset)
    embeddings = client.get_views(runs, EmbeddingConfig())
    metric_count = 1 if show_accuracy else 0
    figure = build_embedding_figure(
        dataset, embeddings, color_by, titles, metric_count=metric_count
    )
    figure.update_layout(dragmode=False, margin={"t": 28, "b": 82}, height=390)
    return serialize_figure(figure, f"t-SNE embeddings: {', '.join(titles)}")


def build_dashboard_link(page: str, runs: Sequence[Run]) -> DashboardLink:
    """Build a link to `page`, with `runs` selected."""
    return DashboardLink(page, runs[0].request.task, [run.request for run in runs])


def get_target_accuracy(run: Run) -> float:
    """Return the target accuracy of `run`. The lessons' targets all have labels."""
    return run.result.target_accuracy or 0
