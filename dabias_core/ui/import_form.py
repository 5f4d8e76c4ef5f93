"""The import form, the state of import jobs, and the summary of an imported dataset."""

from pathlib import Path
from uuid import uuid4

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from dabias_core.catalog.imports import (
    PHOTO_BENCHMARK,
    SUGGESTED_ENCODERS,
    ColumnConfig,
    ImportRequest,
)
from dabias_core.catalog.layouts import DomainLayout, LayoutRule, LevelRole, parse_layout
from dabias_core.datasets.storage import check_name_available, discard_uploads
from dabias_core.errors import DabiasError
from dabias_core.formatting import format_list, pluralize
from dabias_core.jobs.lifecycle import start_supervisor
from dabias_core.jobs.queue import enqueue_import, get_dataset_job_id
from dabias_core.store.files import atomic_write
from dabias_core.store.home import Store
from dabias_core.store.import_manifest import DomainCounts, ImportManifest
from dabias_core.store.job_database import JobKind, JobState
from dabias_core.ui import url_state
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.progress import POLL_INTERVAL_SECONDS, draw_job_progress
from dabias_core.ui.session import Session, get_session_store
from dabias_core.ui.task_selector import open_dataset

UPLOAD_EXTENSIONS = ["zip", "csv", "tsv", "txt", "parquet", "npz", "mat"]
PATHS_HELP = (
    "One per line, as DOMAIN=PATH. A single PATH may have one directory per domain, or be a table "
    f"with a domain column. {PHOTO_BENCHMARK} names that benchmark's photos."
)
LAYOUT_HELP = (
    "The role of each directory level, outermost first: domain, split, class or skip. One rule per "
    "line; DOMAIN= limits a rule to that domain. Left empty, the layout is inferred."
)
WATCHED_IMPORT_KEY = "importing"  # the dataset to open when its import ends
MAX_LISTED_CLASSES = 10


def _save_uploads(store: Store, name: str, uploads: list[UploadedFile]) -> list[tuple[None, str]]:
    """Save each upload in its own directory, under its base name, which names its domain."""
    directory, paths = store.uploads_directory / name / uuid4().hex, []
    for index, upload in enumerate(uploads):
        path = directory / str(index) / Path(upload.name.replace("\\", "/")).name
        with atomic_write(path) as temporary_path:
            temporary_path.write_bytes(upload.getbuffer())
        paths.append((None, str(path)))
    return paths


def _start_import(store: Store, request: ImportRequest, uploads: list[UploadedFile]) -> None:
    check_name_available(store, request)
    if (job := store.jobs.get(get_dataset_job_id(request.name))) and job.is_active:
        raise DabiasError(f"{request.name!r} is being imported; wait, or choose another name.")
    if not (request.paths or uploads):
        raise DabiasError("There is nothing to import; upload a file or give a path.")
    try:
        paths = (*request.paths, *_save_uploads(store, request.name, uploads))
        enqueue_import(store, request.model_copy(update={"paths": paths}))
    except DabiasError:
        discard_uploads(store, request.name)
        raise
    start_supervisor(store)
    st.session_state[WATCHED_IMPORT_KEY] = request.name
    st.rerun()


def _draw_form(store: Store) -> None:
    with st.form("import", border=False, enter_to_submit=False):
        left, right = st.columns([3, 2], gap="medium")
        uploads = left.file_uploader(
            "Zip archives of photos, or tables: one per domain, or one for all domains",
            UPLOAD_EXTENSIONS,
            accept_multiple_files=True,
        )
        example = "train=~/data/train\nprod=~/data/prod"
        path_text = left.text_area(
            "Or paths on this computer", placeholder=example, help=PATHS_HELP
        )
        name = right.text_input("Name", "my-data").strip()
        encoder = right.selectbox(
            "Encoder for photos", SUGGESTED_ENCODERS, filter_mode=None,
            help="The pretrained feature extractor, downloaded once. 'pixels' needs no download.",
        )  # fmt: skip
        # A selectbox would discard a typed name unless Enter is pressed.
        other_encoder = right.text_input("Or another encoder", placeholder="Hub name or directory")
        with right.expander("Directory layout"):
            layout = st.text_area("Layout", placeholder="split/class\nprod=skip", help=LAYOUT_HELP)
        with right.expander("Table columns"):
            label = st.text_input("Label column", placeholder="label")
            domain = st.text_input("Domain column", placeholder="domain")
            ignore = st.text_input("Ignored columns", placeholder='age, "weight, kg"').strip()
            features = st.text_input("Feature array (NPZ or MAT)")
        replace = right.checkbox("Replace a dataset of this name")
        left.caption("Photos in class directories are labeled; a flat directory is unlabeled.")
        if not st.form_submit_button("Import", type="primary", icon=":material/add:"):
            return
    columns = ColumnConfig(
        label=label or None, domain=domain or None, features=features or None,
        ignore=(ignore,) if ignore else (),
    )  # fmt: skip
    try:
        request = ImportRequest(
            name=name, paths=(), encoder=other_encoder.strip() or encoder, columns=columns,
            layout=parse_layout(layout or ""), replace=replace,
        )  # fmt: skip
        lines = [line.strip() for line in (path_text or "").splitlines() if line.strip()]
        _start_import(store, request.with_paths(lines), uploads)
    except DabiasError as error:
        st.error(escape_markdown(str(error)))


@st.fragment(run_every=4 * POLL_INTERVAL_SECONDS)
def _draw_partial_audit_button(store: Store, name: str) -> None:
    manifest = store.read_manifest(name)
    if not (manifest and manifest.pending):
        return
    if st.button(f"Audit {manifest.sample_count:,} random samples now"):
        open_dataset(store, name)
        url_state.switch_page("bias")


def _draw_import_jobs(store: Store) -> None:
    """Draw active and failed imports. They are read from the store, so a reload keeps them."""
    for job in store.jobs.list_by_kind(JobKind.IMPORT):
        name = str(job.dataset_name)
        if job.is_active:
            st.session_state[WATCHED_IMPORT_KEY] = name
            draw_job_progress(store, [job.id], column_count=1)
            _draw_partial_audit_button(store, name)
        elif job.state in (JobState.FAILED, JobState.CANCELLED):
            cause = job.error or "Cancelled; import the same files to resume."
            with st.container(horizontal=True, vertical_alignment="center"):
                st.error(escape_markdown(f"{name} was not imported. {cause}"))
                if st.button("Dismiss", key=f"dismiss-{job.id}"):
                    store.jobs.delete_jobs([job.id])
                    st.rerun()
        elif st.session_state.get(WATCHED_IMPORT_KEY) == name:
            if store.read_manifest(name):
                open_dataset(store, name)
            # Deleted last, because a rerun can interrupt `open_dataset`.
            del st.session_state[WATCHED_IMPORT_KEY]
            st.rerun()


def _draw_role_selectors(domain: DomainLayout, key: str) -> LayoutRule:
    options, roles = [role.value for role in LevelRole], []
    with st.container(horizontal=True):
        for index, level in enumerate(domain.levels):
            label = escape_markdown(f"{domain.domain}, level {index + 1}: {level.format_names()}")
            default_index = options.index(level.role)
            role = st.selectbox(label, options, default_index, key=f"{key}-{index}", width=240)
            roles.append(LevelRole(role))
    return LayoutRule(domain=domain.domain, roles=tuple(roles))


def _draw_layout(manifest: ImportManifest, request: ImportRequest) -> None:
    layout = manifest.layout
    st.markdown("**Layout**: how the directories were read, outermost first.")
    st.text("\n".join(f"{domain.domain}: {domain.format_levels()}" for domain in layout.domains))
    for ambiguity in layout.ambiguities:
        st.warning(escape_markdown(ambiguity.format_message()))
    if not all(Path(path).exists() for _, path in request.paths):
        st.caption("To correct it, import the files again below, with a Layout.")
        return
    key = f"layout-{manifest.fingerprint}-{request.id}"
    with (
        st.expander("Correct the layout", expanded=bool(layout.ambiguities)),
        st.form(key, border=False),
    ):
        rules = [
            _draw_role_selectors(domain, f"{key}-{index}")
            for index, domain in enumerate(layout.domains)
        ]
        if st.form_submit_button("Apply layout", help="Reads the photos again. Runs are kept."):
            try:
                changes = {"layout": layout.merge_rules(request.layout, rules), "replace": True}
                _start_import(get_session_store(), request.model_copy(update=changes), [])
            except DabiasError as error:
                st.error(escape_markdown(str(error)))


def _draw_domain_summary(name: str, domain: DomainCounts) -> None:
    labeled_count = sum(domain.classes.values())
    details = ["no labels"]
    if labeled_count:
        details = [f"{labeled_count:,} labeled, in {len(domain.classes)} classes"]
    if domain.duplicates:
        details.append(pluralize(domain.duplicates, "duplicate"))
    if missing := domain.missing_classes:
        if len(missing) > MAX_LISTED_CLASSES:
            missing = [*missing[:MAX_LISTED_CLASSES], "others"]
        details.append(f"none of {format_list(missing)}")
    summary = escape_markdown(f"{domain.samples:,} samples; {'; '.join(details)}.")
    st.markdown(f"**{escape_markdown(name)}**: {summary}")
    if class_counts := [f"{label} {count:,}" for label, count in domain.classes.items()]:
        st.caption(escape_markdown(", ".join(class_counts)))


def _draw_import_summary(manifest: ImportManifest) -> None:
    """Draw an imported dataset's class counts, directory layout, duplicates and skipped inputs."""
    with st.container():
        for name, domain in manifest.domains.items():
            _draw_domain_summary(name, domain)
        if manifest.request and manifest.layout.domains:  # a visitor's manifest has neither
            _draw_layout(manifest, manifest.request)
        if manifest.duplicates:
            with st.expander("Duplicates"):
                st.dataframe([entry.model_dump() for entry in manifest.duplicates], height="auto")
        if get_access_policy().can_see_paths:
            st.markdown(f"**Skipped**: {len(manifest.skipped) or 'nothing'}.")
        if manifest.skipped:
            st.dataframe([entry.model_dump() for entry in manifest.skipped], height="auto")
        st.page_link("pages/bias.py", label="Audit this dataset", icon=":material/troubleshoot:")


def draw_import_tab(session: Session) -> None:
    """Draw the dataset's summary if it was imported, the import jobs, and the import form."""
    store = session.store
    if manifest := store.read_manifest(session.dataset.name):
        _draw_import_summary(manifest)
        st.subheader("Add another dataset", anchor=False)
    if not get_access_policy().can_import_data:
        st.info("In class mode, the server's owner adds data: `dabias add`, then `dabias share`.")
        return
    with st.container():  # keeps the form's position, and so its unsent values, as jobs change
        _draw_import_jobs(store)
    _draw_form(store)
