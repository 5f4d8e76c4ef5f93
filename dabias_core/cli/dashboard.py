"""The commands that start the dashboard and prepare it for a class."""

import os
import re
import socket
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dabias_core.cli.options import JsonOption, SchedulerOption
from dabias_core.cli.output import print_result, show_progress_bar
from dabias_core.errors import DabiasError

commands = typer.Typer()
PACKAGE_DIRECTORY = Path(__file__).parents[1]


@commands.command("serve")
def serve_dashboard(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="[default: the first free port from 8501]")
    ] = None,
    host: Annotated[str, Option(help="Address to listen on.")] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open the dashboard in a browser.")] = True,
    class_mode: Annotated[
        bool,
        Option("--class-mode", help="Restrict visitors' rights. Always on beyond loopback."),
    ] = False,
    public_name: Annotated[
        str | None,
        Option(help="Host name of a reverse proxy on this machine. Enables class mode."),
    ] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Start the dashboard."""
    from streamlit.web.cli import main as run_streamlit

    _check_can_listen(host, port)
    options = _build_server_options(host, port, public_name)
    if class_mode or public_name:
        os.environ["DABIAS_CLASS_MODE"] = "1"
    if scheduler:
        os.environ["DABIAS_SCHEDULER"] = scheduler
    run_streamlit(["run", str(_find_app_script()), f"--server.headless={not browser}", *options])


def _find_app_script() -> Path:
    """Return app.py, which is inside the package in a wheel, and next to it in a checkout."""
    candidates = (PACKAGE_DIRECTORY / "app/app.py", PACKAGE_DIRECTORY.parent / "app.py")
    return next(path for path in candidates if path.exists())


def _check_can_listen(host: str, port: int | None) -> None:
    try:
        family = socket.getaddrinfo(host, None)[0][0]
        socket.create_server((host, port or 0), family=family).close()
    except OSError as error:
        address = f"{host}:{port}" if port else host
        raise DabiasError(
            f"Cannot listen on {address}; choose another --host or --port."
        ) from error


def _build_server_options(host: str, port: int | None, public_name: str | None) -> list[str]:
    options = [f"--server.address={host}"]
    if port:
        options.append(f"--server.port={port}")
    allowed_hosts = ["*"] if host in ("0.0.0.0", "::") else [host, "localhost", "127.0.0.1"]
    if public_name is not None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", public_name):
            raise DabiasError(
                f"--public-name cannot be {public_name!r}; give a host name such as "
                "class.example.org, without a scheme, port or path."
            )
        # A proxy either forwards the Host header, or replaces it so that it differs from Origin.
        allowed_hosts.append(public_name)
        options.append(f"--server.corsAllowedOrigins=http://{public_name.lower()}")
    return [*options, *(f"--server.allowedHosts={name}" for name in allowed_hosts)]


@commands.command("prepare")
def prepare_lessons(as_json: JsonOption = False) -> None:
    """Precompute the runs and figures of every lesson."""
    from dabias_core import api

    with show_progress_bar() as listener:
        figure_count = api.prepare(listener)
    text = f"The lessons are ready: {figure_count} figures."
    print_result(as_json, {"pictures": figure_count}, text)


@commands.command("share")
def share_dataset(
    dataset: Annotated[str, Argument(help="The name of an imported dataset.")],
    stop: Annotated[bool, Option("--stop", help="Make it private again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make an imported dataset visible to visitors in class mode."""
    from dabias_core import api

    api.share(dataset, not stop)
    text = f"Visitors {'cannot' if stop else 'can now'} see {dataset}."
    print_result(as_json, {"name": dataset, "shared": not stop}, text)
