"""`bench data`."""

import typer

app = typer.Typer(help="Get, make and inspect datasets.", no_args_is_help=True, rich_markup_mode=None)
