"""The `tvnets` command. Its modules import the analysis only inside a command, so that `--help` is quick."""

import gc
import io
import sys
from typing import Annotated

import typer

from tvnets import __version__
from tvnets.cli import measures, saved, verbs
from tvnets.cli.notes import note, warnings_as_notes
from tvnets.core.errors import DataError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="rich")
_VERBS = verbs.fit, verbs.segment, verbs.smooth, verbs.track, verbs.states, verbs.group, verbs.compare, verbs.stability
for command in _VERBS:
    app.command(rich_help_panel="Analyse a file")(command)
for command in (saved.report, saved.forecast, *measures.COMMANDS, saved.plot, saved.export):
    app.command(rich_help_panel="Use a saved result")(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tvnets {__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find the network behind many time series, and how it changes.

    Give it a table with time running down and one column for each series. There is nothing to tune.

    Every analysis gives three networks:
      [bold]granger[/]          whose past helps to predict whom
      [bold]contemporaneous[/]  who moves together within one step
      [bold]long_run[/]         who moves together once all effects have played out

    To see when a network changed, run this and open out/report.html:
      tvnets segment rates.csv -o out

    Each command has its own --help, with examples.
    """


def main() -> None:
    """Run the command. A fault in the input or the output ends it with one message and the status 2."""
    # Importing pandas and Numba makes objects that live to the end, and collecting garbage among them is wasted work.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it would have the few letters of a code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings_as_notes():
            app(prog_name="tvnets", windows_expand_args=False)  # --columns "t_*" names no files
    except (DataError, OSError, MemoryError) as error:
        note(f"Error: {str(error) or 'there is not enough memory for this job.'}")
        sys.exit(2)
    finally:
        gc.freeze()
