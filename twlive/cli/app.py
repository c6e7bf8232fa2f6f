"""What the three commands share: logging, signals, and how a failure is shown."""

import importlib
import logging
import pkgutil
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from twlive.errors import UserError
from twlive.support.signals import ending_signals


class _Command(TyperCommand):
    """Typer has no repeatable option of two values. Here a metavar of two words makes one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for parameter in self.params:
            if parameter.multiple and parameter.metavar:
                parameter.nargs = len(parameter.metavar.split())


def new_app(summary: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def launch(app: typer.Typer) -> None:
    """Run `app`. A user's mistake is one line on stderr and exit status 1."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("twlive").setLevel(logging.INFO)
    for number in ending_signals():
        signal.signal(number, signal.default_int_handler)  # unwind as on Ctrl-C, and so clean up
    try:
        app()
    except UserError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}.")


def _print_version(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"twlive {metadata.version('twlive')}")
        raise typer.Exit


def launch_group(package: str, summary: str) -> None:
    """Run a command with a subcommand for the `command` function of each module in `package`."""
    app = new_app(summary)
    app.callback(invoke_without_command=True)(_print_version)
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        command = importlib.import_module(f"{package}.{module.name}").command
        app.command(module.name.rstrip("_"), cls=_Command)(command)
    launch(app)
