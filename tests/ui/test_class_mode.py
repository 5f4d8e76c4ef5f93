"""Class mode in the dashboard: its detection, the pages' controls and the WebSocket filters."""

import socket
from unittest.mock import AsyncMock

import psutil
import pytest
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from dabias_core import api
from dabias_core.errors import DabiasError
from dabias_core.ui import access_control, server
from tests.helpers import write_msrc_voc
from tests.ui.app_driver import get_text, get_widget
from tests.ui.datasets import import_table


@pytest.mark.parametrize(
    ("setting", "listening", "expected"),
    [
        ("127.0.0.1", "127.0.0.1", False),
        ("localhost", "::1", False),
        ("0.0.0.0", "127.0.0.1", True),
        (None, "127.0.0.1", True),
        ("127.0.0.1", "0.0.0.0", True),  # as under uvicorn, which ignores the setting
    ],
)
def test_class_mode_is_on_whenever_the_server_is_bound_beyond_loopback(
    monkeypatch, setting, listening, expected
):
    with socket.create_server(("127.0.0.1", 0)):
        connections = psutil.Process().net_connections()
    real = next(connection for connection in connections if connection.status == "LISTEN")
    sockets = [real._replace(laddr=real.laddr._replace(ip=listening))]
    monkeypatch.setattr(psutil.Process, "net_connections", lambda *_: sockets)
    monkeypatch.setattr(access_control.st, "get_option", lambda _: setting)
    assert access_control.is_class_mode.__wrapped__() == expected


def list_control_labels(app):
    assert not app.exception
    controls = (*app.button, *app.selectbox, *app.text_input, *app.number_input, *app.tabs)
    return {control.label for control in controls}


@pytest.mark.parametrize(
    ("page_name", "parameters", "label"),
    [
        ("datasets", {}, "Store"),
        ("datasets", {"look": "Your own data"}, "Import"),
        ("datasets", {"dataset": "cifar-stl"}, "Download (2,810 MB)"),
        ("train", {}, "source_images"),
        ("compare", {}, "Export a model"),
        ("compare", {"scope": "Sweeps"}, "Start"),
        ("benchmarks", {"table": "6.1"}, "Train 20 models"),
    ],
)
def test_only_the_owner_has_the_control(
    store, tmp_path, monkeypatch, open_app, page_name, parameters, label
):
    monkeypatch.setenv("DABIAS_DATA", str(tmp_path))
    write_msrc_voc(tmp_path / "msrc-voc" / "MSRC_vs_VOC.mat")
    api.load("msrc-voc")
    import_table("table")
    api.share("table")
    api.run("table", "old", "new", "raw")
    parameters = {"dataset": "table"} | parameters
    assert label in list_control_labels(open_app(page_name, **parameters))
    assert label not in list_control_labels(open_app(page_name, class_mode=True, **parameters))


def test_a_visitors_train_form_offers_only_presets_and_submits_them(store, open_app):
    app = open_app("train", class_mode=True, dataset="rotated-digits")
    assert get_widget(app.segmented_control, "Effort").options == ["quick"]
    assert not app.text_input
    get_widget(app.selectbox, "seed").select(2).run()
    app.button(key="train").click().run()
    assert [run.request.seed for _, run in store.list_runs()] == [2, 2]
    assert "Queued, position 2" in get_text(app)


@pytest.mark.parametrize("class_mode", [False, True])
def test_an_error_names_a_path_only_to_the_owner(monkeypatch, class_mode):
    monkeypatch.setattr(access_control, "is_class_mode", lambda: class_mode)
    message = server.describe_error(DabiasError("Cannot read /srv/private."))
    assert ("/srv/private" in message) != class_mode


def test_the_socket_receives_only_what_pages_need():
    def make_operation(name):
        return BackMsg(backend_operation_request={name: {}})

    blocked = [BackMsg(load_git_info=True), BackMsg(clear_cache=True)]
    blocked += map(make_operation, ("install_skills", "dismiss_skills_nudge"))
    allowed = [
        BackMsg(app_heartbeat=True),
        *map(make_operation, ("deferred_file", "dataframe_chunk")),
    ]
    for expected in allowed:
        messages = [{"bytes": message.SerializeToString()} for message in (*blocked, expected)]
        with pytest.raises(StopIteration) as result:
            access_control.filter_incoming(AsyncMock(side_effect=messages)).send(None)
        assert BackMsg.FromString(result.value.value["bytes"]) == expected


def test_the_socket_sends_no_install_skills_card():
    session = {"main_script_path": "/srv/app.py", "initialize": {"recommend_skills_install": True}}
    message, send = {"bytes": ForwardMsg(new_session=session).SerializeToString()}, AsyncMock()
    with pytest.raises(StopIteration):
        access_control.filter_outgoing(send, message).send(None)
    sent = ForwardMsg.FromString(send.call_args.args[0]["bytes"])
    assert sent == ForwardMsg(new_session={"initialize": {}})
