"""The sections of the Bias page: an audit's verdict, findings and statistics."""

from functools import partial

import streamlit as st

from dabias_core.audit.document import Audit, Finding
from dabias_core.audit.sentences import describe_accuracy_drop
from dabias_core.catalog.methods import METHODS
from dabias_core.datasets.dataset import Dataset
from dabias_core.experiments.requests import find_incompatibility
from dabias_core.plotting import audit_report
from dabias_core.ui import url_widgets
from dabias_core.ui.captions import draw_caption, escape_markdown
from dabias_core.ui.components import draw_gallery
from dabias_core.ui.session import Session
from dabias_core.ui.url_state import get_option, switch_page
from dabias_core.ui.url_widgets import Tab


def _draw_verdict(session: Session, audit: Audit) -> None:
    dataset, task = session.dataset, session.task
    manifest = session.store.read_manifest(dataset.name)
    warning = manifest.partial_import_warning if manifest else ""
    accuracy_drop = escape_markdown(describe_accuracy_drop(audit, task.target))
    with st.container(horizontal=True, wrap=False):
        st.markdown(f"**{escape_markdown(audit.verdict)}**  \n{accuracy_drop}", width="stretch")
        st.download_button(
            "Report",
            partial(audit_report.render_audit_report, audit, dataset, task, warning),
            "audit.html",
            on_click="ignore",
            icon=":material/download:",
            help="A self-contained HTML file.",
        )
    draw_gallery(audit_report.render_examples(dataset, audit.typical), "typical")


def _draw_recommendation(session: Session, finding: Finding, key: str) -> None:
    info = METHODS[finding.method]
    incompatibility = find_incompatibility(session.dataset, session.task, info)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(escape_markdown(finding.advice))
        if st.button(
            f"Train {info.short}",
            key=key,
            disabled=bool(incompatibility),
            icon=":material/play_arrow:",
            help=escape_markdown(incompatibility or info.summary),
        ):
            session.train_with_baseline(info)
            switch_page("compare")


def _draw_findings(session: Session, audit: Audit) -> None:
    for index, finding in enumerate(audit.findings):
        title = escape_markdown(f"{index + 1}. {finding.title}")
        with st.expander(f"**{title}**", expanded=index == 0):
            st.markdown(escape_markdown(finding.text))
            markup = (
                audit_report.render_histograms(finding, session.dataset, session.task)
                + audit_report.render_examples(session.dataset, finding.examples)
                + audit_report.render_duplicate_list(finding)
            )
            draw_gallery(markup, f"finding-{index}")
            _draw_recommendation(session, finding, f"train-{index}")
    draw_caption(
        "Strongest first. Properties are compared after matching the source's class priors to the "
        "target's, so that label shift is not mistaken for a shift in the inputs.",
        "" if audit.findings else "No single cause is statistically significant.",
    )


def _draw_shift_statistics(audit: Audit) -> None:
    draw_gallery(audit_report.render_shift_statistics(audit), "shift-statistics")
    draw_caption(
        "A domain classifier predicts whether a sample is from the source or the target; the "
        "samples above are its most confident ones. The second row is the no-shift control: two "
        f"random halves of the source. {audit.scope}",
        download=("audit.json", audit.model_dump_json),
    )


def _draw_class_shifts(dataset: Dataset, audit: Audit) -> None:
    if audit.classes:
        index = get_option("class", range(len(audit.classes)), 0)
        url_widgets.gallery(audit_report.render_class_table(audit, index), "class")
        examples = audit_report.render_examples(dataset, audit.classes[index].examples)
        draw_gallery(examples, "class-examples")
    draw_caption(
        "A domain classifier AUC near 0.5 means that a class looks the same in both domains. An "
        "unlabeled target is grouped by predicted class. Click a class to see its samples.",
        "" if audit.classes else "This needs two or more labeled classes in the source.",
    )


def _draw_cross_domain_accuracy(dataset: Dataset, audit: Audit) -> None:
    if audit.matrix:
        index = get_option("transfer", range(len(audit.matrix)), 1)
        url_widgets.gallery(audit_report.render_transfer_matrix(audit, index), "transfer")
        examples = audit_report.render_examples(dataset, [audit.matrix[index].mistakes])
        draw_gallery(examples, "misclassified")
    draw_caption(
        "Accuracy of a linear classifier trained on half of a row's domain, and tested on the "
        "other half of a column's, as in thesis Table 6.9. Click a cell to see its errors.",
        "" if audit.matrix else "This needs two or more labeled domains.",
    )


def draw_audit(session: Session, audit: Audit) -> None:
    """Draw the verdict of `audit` on the session's task, and tabs with its details."""
    dataset = session.dataset
    _draw_verdict(session, audit)
    tabs = [
        Tab("Findings", partial(_draw_findings, session, audit), "What differs"),
        Tab("Shift statistics", partial(_draw_shift_statistics, audit), "How much"),
        Tab("Per class", partial(_draw_class_shifts, dataset, audit), "Class by class"),
        Tab(
            "Cross-domain accuracy",
            partial(_draw_cross_domain_accuracy, dataset, audit),
            "Across domains",
        ),
    ]
    url_widgets.tabs(tabs, "part")
