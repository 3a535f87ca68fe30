"""The `bench` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import io
import logging
import signal
import sys

import typer

from bench.cli import datasets, listing, models, reporting, running
from bench.errors import DivergedError, InputError, ReplayError, UnfinishedError

app = typer.Typer(
    help="Compare generative zero-shot learning methods, selected on validation and with error bars.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(running.run)
app.command()(reporting.report)
app.command()(reporting.check)
app.command("list")(listing.list_names)
app.command()(reporting.errors)
app.command()(running.score)
app.command()(running.speed)
app.command()(models.save)
app.command()(models.predict)
app.command()(models.conform)
app.add_typer(datasets.app, name="data")


def main() -> None:
    # Most of what a command makes lasts to its end, so looking for garbage in it is wasted time.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        app()
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except (UnfinishedError, ReplayError) as error:
        print(error, file=sys.stderr)
        sys.exit(1)
    except DivergedError as error:
        print(f"Error: diverged: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, NotADirectoryError | FileExistsError | PermissionError) else 1)
