"""The dashboard's access control: whether class mode is on, and what it disables.

Pages read `get_access_policy` only to hide controls. The store from `open_store` enforces the same
rules on every request (see `jobs.class_mode`), and `ClassModeMiddleware` blocks the Streamlit
endpoints that bypass the pages.
"""

import os
import secrets
from dataclasses import dataclass, fields
from functools import cache, partial
from ipaddress import ip_address

import psutil
import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from dabias_core.errors import redact_paths
from dabias_core.jobs.class_mode import VisitorStore
from dabias_core.store.home import Store

VISITOR_COOKIE = "dabias_visitor"
# The other message types report the git checkout or clear Streamlit's caches.
ALLOWED_MESSAGE_TYPES = ("rerun_script", "stop_script", "app_heartbeat")
# Download buttons and long tables need these. The others write files on the server.
ALLOWED_BACKEND_OPERATIONS = ("deferred_file", "dataframe_chunk")


@dataclass(frozen=True)
class AccessPolicy:
    """The operations that the pages offer. The defaults are those of a class-mode visitor."""

    can_import_data: bool = False
    can_download_datasets: bool = False
    can_upload_images: bool = False
    can_customize_settings: bool = False  # hyperparameters and view settings beyond the presets
    can_run_batches: bool = False  # sweeps and thesis tables
    can_manage_store: bool = False  # disk usage, removal and export
    can_see_paths: bool = False


VISITOR_POLICY = AccessPolicy()
OWNER_POLICY = AccessPolicy(**{field.name: True for field in fields(AccessPolicy)})


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


@cache
def is_class_mode() -> bool:
    """Return whether `DABIAS_CLASS_MODE` is set, or the server listens beyond loopback.

    The result is cached, so call it only after the server has started. The listening sockets are
    checked as well as `server.address`, because an external ASGI server ignores that option.
    """
    if os.environ.get("DABIAS_CLASS_MODE", "") not in ("", "0"):
        return True
    sockets = psutil.Process().net_connections("tcp")
    hosts = [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN]
    return not all(map(_is_loopback, [st.get_option("server.address"), *hosts]))


def get_access_policy() -> AccessPolicy:
    """Return the operations that the current user may perform."""
    return VISITOR_POLICY if is_class_mode() else OWNER_POLICY


def _get_visitor_id() -> str:
    """Return the id in the visitor's cookie, which keeps their jobs theirs after a reload."""
    return str(st.context.cookies.get(VISITOR_COOKIE) or secrets.token_hex(16))[:32]


def open_store() -> Store:
    """Open the default store with the current user's permissions."""
    return VisitorStore(_get_visitor_id()) if is_class_mode() else Store()


def redact_message(message: str) -> str:
    """Return `message`, or a generic one if it has a path that the current user may not see."""
    return message if get_access_policy().can_see_paths else redact_paths(message)


def _is_message_allowed(message: BackMsg) -> bool:
    if message.HasField("backend_operation_request"):
        return message.backend_operation_request.WhichOneof("payload") in ALLOWED_BACKEND_OPERATIONS
    return message.WhichOneof("type") in ALLOWED_MESSAGE_TYPES


async def filter_incoming(receive: Receive) -> Message:
    """Return the next WebSocket message that a visitor may send."""
    while data := (message := await receive()).get("bytes"):
        if _is_message_allowed(BackMsg.FromString(data)):
            break
    return message


async def filter_outgoing(send: Send, message: Message) -> None:
    """Remove the path of app.py and the "install skills" card from a `new_session` message."""
    if b"app.py" in (data := message.get("bytes") or b""):
        forward_message = ForwardMsg.FromString(data)
        if forward_message.HasField("new_session"):
            forward_message.new_session.ClearField("main_script_path")
            forward_message.new_session.initialize.ClearField("recommend_skills_install")
            message = {**message, "bytes": forward_message.SerializeToString()}
    await send(message)


async def _send_with_visitor_cookie(send: Send, message: Message) -> None:
    if message["type"] == "http.response.start":
        cookie = f"{VISITOR_COOKIE}={secrets.token_hex(16)}; Path=/; HttpOnly; SameSite=Lax"
        MutableHeaders(scope=message).append("Set-Cookie", cookie)
    await send(message)


class ClassModeMiddleware:
    """ASGI middleware that, in class mode, sets the visitor cookie and filters requests.

    Only GET and HEAD pass, because Streamlit's upload route accepts files from any session,
    whether or not its page has an uploader.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            incoming = partial(filter_incoming, receive) if is_class_mode() else receive
            await self.app(scope, incoming, partial(filter_outgoing, send))
        elif scope["type"] == "lifespan" or not is_class_mode():
            await self.app(scope, receive, send)
        elif scope["method"] not in ("GET", "HEAD"):
            response = PlainTextResponse("In class mode, visitors cannot upload.", 403)
            await response(scope, receive, send)
        else:
            has_cookie = VISITOR_COOKIE in HTTPConnection(scope).cookies
            await self.app(
                scope, receive, send if has_cookie else partial(_send_with_visitor_cookie, send)
            )
