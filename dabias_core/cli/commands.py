"""The entry point of the `dabias` command.

Each command imports its dependencies when it is called, so that `--help` loads no heavy library.
"""

import sys

import typer

from dabias_core.cli import dashboard, data, maintenance, run_outputs, training
from dabias_core.cli.output import print_message
from dabias_core.errors import DabiasError, JobCancelledError

CANCELLED_EXIT_STATUS = 1
USER_ERROR_EXIT_STATUS = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for module in (dashboard, data, training, run_outputs, maintenance):
    app.add_typer(module.commands)


@app.callback(invoke_without_command=True)
def run_default_command(context: typer.Context) -> None:
    """Explore dataset bias. With no command, open the dashboard."""
    if context.invoked_subcommand is None:
        dashboard.serve_dashboard()


def main() -> None:
    """Run the command in `sys.argv`. A user's error is printed as one line, without a traceback."""
    try:
        sys.exit(app(prog_name="dabias", standalone_mode=False) or 0)
    except typer.TyperException as error:
        print_message(f"{error.format_message()} See `dabias --help`.")
        sys.exit(USER_ERROR_EXIT_STATUS)
    except (DabiasError, OSError) as error:
        print_message(str(error))
        is_cancelled = isinstance(error, JobCancelledError)
        sys.exit(CANCELLED_EXIT_STATUS if is_cancelled else USER_ERROR_EXIT_STATUS)
