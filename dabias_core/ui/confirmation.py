"""The one confirmation dialog, and the notices that report an outcome after a rerun.

A `Confirmation` holds its action with the arguments already bound, so it acts on the object that
its question names whatever the page shows by then. It is discarded before the action runs.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st

from dabias_core.errors import DabiasError
from dabias_core.ui.captions import escape_markdown

CONFIRMATION_KEY, NOTICES_KEY = "confirmation", "notices"


@dataclass(frozen=True)
class Confirmation:
    """A question for the dialog, and the action that runs if the user confirms."""

    question: str
    button_label: str
    action: Callable[[], str]  # returns the notice that reports its outcome
    token: str = field(default_factory=secrets.token_hex)  # so that a late click is ignored


def request_confirmation(confirmation: Confirmation) -> None:
    """Open the dialog. Call it from a widget callback."""
    st.session_state[CONFIRMATION_KEY] = confirmation


def add_notice(message: str, icon: str = ":material/check:") -> None:
    """Show `message` as a toast in the next full script run."""
    st.session_state.setdefault(NOTICES_KEY, []).append((message, icon))


def _discard_confirmation() -> None:
    st.session_state.pop(CONFIRMATION_KEY, None)


def _close_dialog(confirmation: Confirmation, confirmed: bool) -> None:
    if st.session_state.get(CONFIRMATION_KEY) is confirmation:
        _discard_confirmation()
        try:
            if confirmed:
                add_notice(confirmation.action())
        except DabiasError as error:
            add_notice(str(error), ":material/error:")
    st.rerun(scope="app")


@st.dialog("Confirm", on_dismiss=_discard_confirmation)
def _draw_dialog(confirmation: Confirmation) -> None:
    st.markdown(escape_markdown(confirmation.question))
    with st.container(horizontal=True, horizontal_alignment="right"):
        for label, confirmed in (("Cancel", False), (confirmation.button_label, True)):
            st.button(
                label,
                key=f"confirm-{confirmed}-{confirmation.token}",
                on_click=_close_dialog,
                args=(confirmation, confirmed),
                type="primary" if confirmed else "secondary",
            )


def draw_overlays() -> None:
    """Draw the pending notices and confirmation. Call it once per script run."""
    notices = st.session_state.get(NOTICES_KEY, [])
    while notices:
        message, icon = notices[0]
        st.toast(escape_markdown(message), icon=icon, duration="long")
        del notices[0]  # only now: a rerun can interrupt `st.toast`
    if confirmation := st.session_state.get(CONFIRMATION_KEY):
        _draw_dialog(confirmation)
