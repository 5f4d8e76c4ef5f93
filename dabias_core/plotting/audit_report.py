"""Render an audit as HTML: the sections of the Bias page, and the standalone report."""

from collections.abc import Sequence
from functools import cache
from statistics import fmean

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from dabias_core.audit.document import Audit, ClassShift, ExampleGroup, Finding
from dabias_core.audit.sentences import describe_accuracy_drop
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.request import Task
from dabias_core.datasets.dataset import Dataset
from dabias_core.plotting import gallery, style
from dabias_core.store.audits import IntervalTuple, ShiftStatistics

MAX_TABLE_CLASSES = 12
MAX_REPORT_CLASS_EXAMPLES = 24  # classes whose samples the report includes
MAX_EXAMPLE_NAMES = 8  # per group, for an imported table
MAX_LISTED_DUPLICATES = 1000
STATISTIC_DESCRIPTIONS = {
    "Domain classifier accuracy": "Balanced, on held-out samples; chance is 50%",
    "Domain classifier AUC": "Probability that a target sample scores above a source sample",
    "Proxy A-distance": "From 0 (indistinguishable) to 2 (separable)",
    "Squared MMD": "With the p-value of its permutation test",
    "Domain scatter": "A quarter of the squared distance between kernel mean embeddings",
}


def render_examples(dataset: Dataset, groups: Sequence[ExampleGroup]) -> Markup:
    """Render one row per group: its samples' thumbnails or, for an imported table, their names."""
    shows_names = dataset.is_vector_data and dataset.names.size > 0

    def build_cells(indices: list[int]) -> Sequence[str]:
        if shows_names:
            return dataset.names[indices[:MAX_EXAMPLE_NAMES]].tolist()
        return gallery.build_sample_tiles(dataset, indices)

    rows = [(group.caption, build_cells(group.rows) or ["none"]) for group in groups]
    return gallery.build_table(rows, size=110 if shows_names else 64)


def _build_interval_cell(interval: IntervalTuple, format_spec: str) -> Markup:
    value, low, high = (format(number, format_spec) for number in interval)
    return gallery.build_annotated_label(value, f"{low} to {high}")


def _build_statistic_cells(statistics: ShiftStatistics | None) -> list[str]:
    if statistics is None:
        return ["too few samples"] * len(STATISTIC_DESCRIPTIONS)
    p_value = f"p = {statistics.mmd_p_value:.3f}"
    return [
        _build_interval_cell(statistics.accuracy, ".0%"),
        _build_interval_cell(statistics.auc, ".2f"),
        f"{statistics.a_distance:.2f}",
        gallery.build_annotated_label(f"{statistics.mmd:z.4f}", p_value),
        f"{statistics.domain_scatter:.4f}",
    ]


def render_shift_statistics(audit: Audit) -> Markup:
    """Render the two-sample statistics, above those of the no-shift control."""
    header = [gallery.build_annotated_label(*item) for item in STATISTIC_DESCRIPTIONS.items()]
    rows = [
        ("Source against target", _build_statistic_cells(audit.gap)),
        ("No-shift control", _build_statistic_cells(audit.control)),
    ]
    return gallery.build_table(rows, header, size=190)


def render_histograms(finding: Finding, dataset: Dataset, task: Task) -> Markup:
    """Render the finding's source and target histograms as one SVG; empty if it has none."""
    if not finding.histograms:
        return Markup()
    histogram_template = Markup(
        '<path d="M0 60{0}V60" fill="{1}" fill-opacity=".35" stroke="{1}"/>'
        '<text x="372" y="{2}" fill="{1}">{3}</text>'
    )
    svg_template = Markup(
        '<svg width="600" height="78" role="img" aria-label="Histograms" font-size="13">{}'
        '<g fill="currentColor" opacity=".7" font-size="11"><text y="73">{}</text>'
        '<text x="360" y="73" text-anchor="end">{}</text></g></svg>'
    )
    max_height, shapes = max(map(max, finding.histograms)), []
    for index, domains in enumerate((task.sources, (task.target,))):
        color = style.get_cyclic_item(style.DOMAIN_COLORS, dataset.domain_names.index(domains[0]))
        heights = finding.histograms[index]
        path = "".join(f"V{60 - 58 * height / max_height:.0f}h15" for height in heights)
        shapes.append(histogram_template.format(path, color, 24 + 20 * index, " + ".join(domains)))
    return svg_template.format(Markup().join(shapes), *finding.histogram_labels)


def render_duplicate_list(finding: Finding) -> Markup:
    """Render a collapsed list of the first `MAX_LISTED_DUPLICATES` pairs; empty without any."""
    if not (pairs := finding.duplicate_pairs[:MAX_LISTED_DUPLICATES]):
        return Markup()
    items = Markup().join(Markup("<li>{} duplicates {}</li>").format(*pair) for pair in pairs)
    summary = f"Names ({len(pairs):,} of {len(finding.duplicate_pairs):,})"
    return Markup("<details><summary>{}</summary><ul>{}</ul></details>").format(summary, items)


def _build_heatmap_cell(text: str, intensity: float) -> Markup:
    template = Markup('<span class="heat" style="background: rgba(63,144,218,{:.2f})">{}</span>')
    return template.format(0.6 * min(max(intensity, 0), 1), text)


def render_transfer_matrix(
    audit: Audit, selected_index: int = -1, marked: str | None = None
) -> Markup:
    """Render the cross-domain accuracies, with one row per training domain.

    A click on a cell returns its index in `audit.matrix`. If `marked` names a training domain,
    that row is highlighted instead, and the matrix has neither buttons nor summary columns.
    """
    domains = list(dict.fromkeys(transfer.trained for transfer in audit.matrix))
    rows: list[gallery.GalleryRow] = []
    for domain in domains:
        accuracies, cells = {}, []
        for index, transfer in enumerate(audit.matrix):
            if transfer.trained == domain:
                accuracies[transfer.tested] = transfer.accuracy
                cell = _build_heatmap_cell(f"{transfer.accuracy:.0%}", transfer.accuracy)
                cells.append(
                    cell if marked else gallery.build_selectable_cell(cell, index, selected_index)
                )
        if marked:
            label = Markup("<b>{} ▸</b>").format(domain) if domain == marked else domain
            rows.append((label, cells))
        else:
            in_domain = accuracies.pop(domain)
            out_of_domain = fmean(accuracies.values())
            drop = f"{1 - out_of_domain / in_domain:z.0%}" if in_domain else ""
            rows.append((domain, [*cells, f"{out_of_domain:.0%}", drop]))
    header = domains if marked else [*domains, "Mean of others", "Percent drop"]
    return gallery.build_table(rows, header, size=100)


def _select_most_shifted_classes(classes: Sequence[ClassShift]) -> list[int]:
    """Return, in order, the indices of the `MAX_TABLE_CLASSES` classes that changed most."""

    def compute_shift(index: int) -> float:
        (source_prior, target_prior), auc = classes[index].shares, classes[index].auc
        return abs(target_prior - source_prior) + abs((auc or 0.5) - 0.5) / len(classes)

    return sorted(sorted(range(len(classes)), key=compute_shift)[-MAX_TABLE_CLASSES:])


def render_class_table(audit: Audit, selected_index: int = -1) -> Markup:
    """Render class priors and AUCs. A click on a class returns its index in `audit.classes`."""
    indices = _select_most_shifted_classes(audit.classes)
    classes = [audit.classes[index] for index in indices]
    max_prior = max(max(class_shift.shares) for class_shift in classes)
    source_cells, target_cells = (
        [_build_heatmap_cell(f"{prior:.0%}", prior / max_prior) for prior in priors]
        for priors in zip(*(class_shift.shares for class_shift in classes), strict=True)
    )
    auc_cells = [
        Markup() if auc is None else _build_heatmap_cell(f"{auc:.2f}", 2 * auc - 1)
        for auc in (class_shift.auc for class_shift in classes)
    ]
    target_label = "Estimated target prior" if audit.target_shares_estimated else "Target prior"
    rows = [
        ("Source prior", source_cells),
        (target_label, target_cells),
        ("Domain AUC within the class", auc_cells),
    ]
    header = [
        gallery.build_selectable_cell(audit.classes[index].name, index, selected_index)
        for index in indices
    ]
    return gallery.build_table(rows, header, size=90)


@cache
def _load_report_template() -> Template:
    environment = Environment(
        loader=PackageLoader("dabias_core.plotting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template(
        "audit_report.html",
        globals={
            "gallery_css": Markup(gallery.STYLESHEET_PATH.read_text(encoding="utf-8")),
            "max_class_examples": MAX_REPORT_CLASS_EXAMPLES,
            "methods": METHODS,
            "describe_accuracy_drop": describe_accuracy_drop,
            "render_class_table": render_class_table,
            "render_duplicate_list": render_duplicate_list,
            "render_examples": render_examples,
            "render_histograms": render_histograms,
            "render_shift_statistics": render_shift_statistics,
            "render_transfer_matrix": render_transfer_matrix,
        },
    )


def render_audit_report(audit: Audit, dataset: Dataset, task: Task, note: str = "") -> str:
    """Render the report as one self-contained HTML document. `note` follows `audit.scope`."""
    return _load_report_template().render(audit=audit, dataset=dataset, task=task, note=note)
