"""The Train page's form, which enqueues runs.

The Train button's callback takes no values as arguments, since Streamlit binds those when the
button is drawn. It reads the form with the function that the page itself uses.
"""

import streamlit as st

from dabias_core.catalog.method_info import Family, MethodInfo
from dabias_core.catalog.methods import METHODS
from dabias_core.catalog.parameters import EFFORTS
from dabias_core.catalog.request import Request
from dabias_core.errors import DabiasError
from dabias_core.experiments.requests import find_incompatibility, make_baseline_request
from dabias_core.formatting import format_list, pluralize
from dabias_core.jobs import class_mode
from dabias_core.jobs.lifecycle import start_supervisor
from dabias_core.jobs.scheduler_address import get_default_device, is_scheduler_address
from dabias_core.jobs.starter_runs import STARTER_METHODS
from dabias_core.ui.access_control import get_access_policy
from dabias_core.ui.captions import escape_markdown
from dabias_core.ui.confirmation import add_notice
from dabias_core.ui.parameter_form import SHARED_NAMES, ParameterForm
from dabias_core.ui.progress import POLL_INTERVAL_SECONDS
from dabias_core.ui.results import get_default_method
from dabias_core.ui.session import Session, load_session

FEATURED_METHODS = (*STARTER_METHODS, "auto")
EFFORT_HELP = (
    "On two CPU cores, quick takes seconds and standard up to about two minutes. Thesis uses the "
    "published sizes, optimizers and epochs, and can take an hour without a GPU."
)
BASELINE_HELP = "A method's baseline is the same model without that method's adaptation."


def _draw_method_checkbox(session: Session, info: MethodInfo) -> None:
    reason = find_incompatibility(session.dataset, session.task, info)
    with st.container(gap=None):
        st.checkbox(
            f"**{escape_markdown(info.short)}** {escape_markdown(info.title)}",
            info.name == get_default_method(session),
            key=f"method-{info.name}",
            disabled=bool(reason),
            persist_state="session",
            wrap=True,
        )
        st.caption(escape_markdown(reason or f"{info.summary} Needs {info.needs}."))


def _draw_method_checkboxes(session: Session, infos: list[MethodInfo]) -> None:
    for family in Family:
        if members := [info for info in infos if info.family == family]:
            st.markdown(f":gray[**{family}**]")
            for info in members:
                _draw_method_checkbox(session, info)


def _read_forms(session: Session) -> list[ParameterForm]:
    """Return the parameter form of each selected method that can run on the task."""
    return [
        ParameterForm(session, METHODS[name], st.session_state["effort"])
        for name in dict.fromkeys((*FEATURED_METHODS, *METHODS))
        if st.session_state.get(f"method-{name}")
        and not find_incompatibility(session.dataset, session.task, METHODS[name])
    ]


def _read_requests(session: Session) -> list[Request]:
    """Build the requests that the form shows. Raises `DabiasError` for an invalid field."""
    requests: dict[str, Request] = {}
    for form in _read_forms(session):
        try:
            request = form.build_request(form.read_edits(), st.session_state["seed"])
        except DabiasError as error:
            raise DabiasError(f"{form.info.short}: {error}") from error
        if st.session_state["include-baselines"] and (
            baseline := make_baseline_request(session.dataset, request)
        ):
            requests[baseline.id] = baseline
        requests[request.id] = request
    return list(requests.values())


def _submit_form() -> None:
    try:
        session = load_session()
        requests = _read_requests(session)
    except DabiasError:  # the page shows the cause
        add_notice("Nothing was queued; correct the form.", ":material/error:")
        return
    if runs := session.submit_runs(requests, st.session_state.get("device")):
        session.set_selected_runs(runs)
    if stored_labels := [run.request.label for run in runs if run.is_finished]:
        add_notice(f"Already in the store: {', '.join(stored_labels)}.")


def _draw_hyperparameters(session: Session) -> None:
    """Draw the hyperparameters that all methods share, then each method's own."""
    presets_only = not get_access_policy().can_customize_settings
    if presets_only:
        st.selectbox("seed", class_mode.PRESET_SEEDS, key="seed", persist_state="session")
    else:  # with limits, the browser would show a rejected value and send the previous one
        st.number_input("seed", value=0, key="seed", persist_state="session")
    forms = _read_forms(session)
    if forms and not presets_only:
        forms[0].draw_fields(lambda name: name in SHARED_NAMES)
    for form in forms:
        st.markdown(f"**{escape_markdown(form.info.short)}**")
        form.draw_fields(lambda name: name not in SHARED_NAMES)


@st.fragment(run_every=POLL_INTERVAL_SECONDS)
def _wait_for_machine_info(session: Session) -> None:
    if session.store.read_machine_info():
        st.rerun()
    st.caption("Detecting devices…")


def _draw_device_selector(session: Session) -> None:
    if is_scheduler_address(address := get_default_device()):
        st.caption(escape_markdown(f"Device: the Dask cluster at {address}."))
        return
    if (machine := session.store.read_machine_info()) is None:
        start_supervisor(session.store)
        _wait_for_machine_info(session)
        return
    default_device = machine.devices[0]
    if len(machine.devices) == 1:
        reason = " ".join(machine.unusable_devices) or "No GPU was found."
        st.caption(escape_markdown(f"Device: {default_device.description}. {reason}"))
        return
    names = {"auto": f"auto ({default_device.description})"} | {
        device.name: f"{device.name} ({device.description})" for device in machine.devices
    }
    st.selectbox("Device", names, format_func=names.__getitem__, key="device")
    for reason in machine.unusable_devices:
        st.caption(escape_markdown(reason))


def draw_train_form(session: Session) -> None:
    """Draw the effort, device, method and hyperparameter controls, and the Train button."""
    header = st.container(key="train-header", gap="xsmall")
    controls = header.container(
        horizontal=True, vertical_alignment="bottom", horizontal_alignment="distribute"
    )
    controls.segmented_control(
        "Effort",
        EFFORTS if get_access_policy().can_customize_settings else [class_mode.PRESET_EFFORT],
        default="quick",
        required=True,
        key="effort",
        persist_state="session",
        help=EFFORT_HELP,
    )
    with st.container():
        _draw_device_selector(session)
    for name in FEATURED_METHODS:
        _draw_method_checkbox(session, METHODS[name])
    st.toggle(
        "Include baselines",
        True,
        key="include-baselines",
        persist_state="session",
        help=BASELINE_HELP,
    )
    other_methods = [info for info in METHODS.values() if info.name not in FEATURED_METHODS]
    expander = st.expander(
        f"{len(other_methods)} more methods", on_change="rerun", key="more-methods"
    )
    with expander:
        if expander.open:  # hidden checkboxes would double the script's run time
            _draw_method_checkboxes(session, other_methods)

    label = "Train"
    try:
        with st.expander("Hyperparameters"):
            _draw_hyperparameters(session)
        if requests := _read_requests(session):
            label = f"Train {pluralize(len(requests), 'model')}"
            labels = format_list(request.label for request in requests)
            header.caption(escape_markdown(f"Will train {labels}."))
    except DabiasError as error:
        header.error(escape_markdown(str(error)))
    # Enabled despite an invalid field: the click that follows a correction also commits it.
    controls.button(
        label,
        key="train",
        on_click=_submit_form,
        disabled=not _read_forms(session),
        type="primary",
        icon=":material/play_arrow:",
    )
