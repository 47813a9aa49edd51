"""The commands that analyse a file."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import typer

import tvnets
from tvnets.cli import options
from tvnets.cli.notes import announcing_compilation, showing_progress
from tvnets.cli.options import takes
from tvnets.cli.output import check_folder, check_writable, deliver_table, print_result, write_folder
from tvnets.core.errors import DataError

_INPUT = (options.ALIGN, *options.RUNNING, *options.READING)
_SUBJECTS = "Subjects come as a file each, a folder of such files, or one table with a column that names them."
_VERB = (*options.MODEL, options.FOLDER, options.JSON, options.KEEP_DATA)


@takes(options.FILES, options.method("fit"), options.ALPHA, options.QUANTILE, *_VERB, *_INPUT, options.SCHEDULER)
def fit(**given: Any) -> None:
    """Find one network for the whole record.

    Use it when you expect no change. `ols` is the textbook VAR.

    Examples:
      tvnets fit returns.csv -o out
      tvnets fit stocks.csv --factors auto --exclude index
      tvnets fit trial-*.csv --align
    """
    _analyse("fit", **given)


@takes(
    options.FILES,
    options.method("segment"),
    options.ALPHA,
    *options.BREAKS,
    options.REFIT,
    *_VERB,
    *_INPUT,
    options.SCHEDULER,
)
def segment(**given: Any) -> None:
    """Find when the network broke, and the network between breaks.

    Each break gets a date with a 95% interval, the edges that changed, and a kind:
      [bold]granger[/]          who predicts whom
      [bold]contemporaneous[/]  who moves together
      [bold]scale[/]            how large the moves are
      [bold]level[/]            the mean

    Examples:
      tvnets segment rates.csv -o out
      tvnets segment rates.csv --max-breaks 3 --min-length 365D
    """
    _analyse("segment", **given)


@takes(
    options.FILES,
    options.method("smooth"),
    options.ALPHA,
    options.QUANTILE,
    options.FORGETTING,
    *options.SMOOTHING,
    options.EVERY,
    *_VERB,
    *_INPUT,
)
def smooth(**given: Any) -> None:
    """Follow a network that drifts, with hindsight.

    Each estimate weights the rows on both sides of it, or with --window only those before it.

    Examples:
      tvnets smooth eeg.csv -o out
      tvnets smooth volatility.csv --method ols --window 200 --lags 4 -o out
    """
    _analyse("smooth", **given)


@takes(
    options.FILES,
    options.method("track"),
    *options.TRACKING,
    options.EVERY,
    options.REFIT,
    *_VERB,
    *_INPUT,
)
def track(checkpoint: Path | None = None, **given: Any) -> None:
    """Follow a network as rows arrive, and raise an alarm when it changes.

    Each estimate uses only the rows up to its own. With - as the file, or with --checkpoint, it follows a stream of \
CSV lines and prints one line of JSON for each event.

    Examples:
      tvnets track sensors.csv -o out
      tvnets track today.csv --reference healthy.csv -o out
      sensor-feed | tvnets track - --checkpoint state.npz
    """
    if given["data"] != "-" and checkpoint is None:
        _analyse("track", **given)
        return
    if "output" in given:
        raise DataError("A stream has no end to report on. Drop -o, and keep its state with --checkpoint FILE.")
    if checkpoint:
        check_writable(checkpoint)
    given.pop("json", None)  # events are always JSON
    from tvnets.cli.stream import run_stream

    read_options = _pop_read_options(given)
    with announcing_compilation():
        run_stream(given, read_options, checkpoint)


@takes(options.FILES, *options.STATES, *_VERB, *options.RUNNING, *options.READING, options.SCHEDULER)
def states(**given: Any) -> None:
    """Find a few networks that keep coming back, and when each holds.

    It chooses how many there are, which may be one. Several recordings share their states.

    Examples:
      tvnets states returns.csv -o out
      tvnets states motion.csv --n-states 4 --min-length 240 -o out
      tvnets states fmri.csv --recording subject -o out
    """
    _analyse("states", **given)


_STUDY = (*(flag for flag in _VERB if flag.name != "factors"), *options.RUNNING, *options.READING)


@takes(
    options.argument("data", list[str], "FILE", _SUBJECTS, options.FILES.convert),
    *_STUDY,
)
def group(**given: Any) -> None:
    """Find the network that subjects share, and each one's own.

    Its tests count subjects, not rows. In a diary, nights and unanswered prompts are gaps within a subject.

    Examples:
      tvnets group controls/ -o out
      tvnets group diary.csv --recording person -o out
    """
    _analyse("group", **given)


@takes(
    options.argument("data", str, "A", f"The first side: one table, or subjects. {_SUBJECTS}"),
    options.Flag("other", str | None, typer.Argument(metavar="[B]", help="The second side.", show_default=False)),
    options.option("at", str, "TIME", "In place of B, the time at which the second side of A begins."),
    options.option("paired", bool, None, "Both sides have the same subjects, under the same names or in order."),
    *_STUDY,
)
def compare(**given: Any) -> None:
    """Test whether two groups, tables or periods have different networks.

    It lists the edges that differ. Where the sides have subjects, those are the units of the tests.

    Examples:
      tvnets compare controls/ patients/ -o out
      tvnets compare rest.csv task.csv --paired --recording subject
      tvnets compare rates.csv --at 2015-01-15
    """
    _analyse("compare", **given)


@takes(
    options.FILES,
    options.option("draws", int, "N", "Bootstrap samples.", default="200"),
    options.option("blocks", int, "N", "How many blocks the rows are cut into.", default="automatic"),
    options.method("stability"),
    *options.MODEL,
    options.ALPHA,
    options.TABLE,
    options.JSON,
    *_INPUT,
)
def stability(output: Path | None = None, json: bool = False, **given: Any) -> None:
    """Count how often each edge survives when the rows are resampled.

    It fits the network again on samples made of blocks of rows. An edge that is found in nearly all of them does not \
rest on one episode.

    Example:
      tvnets stability returns.csv -o stability.csv
    """
    if output:
        check_writable(output, spare=_files(given))
    deliver_table(_run("stability", **given), output, json)


def _analyse(verb: str, output: Path | None = None, json: bool = False, **given: Any) -> None:
    if output:
        if output.is_dir() and any(Path(name).exists() and output.samefile(name) for name in _files(given)):
            raise DataError(f"{output} holds the input, and the next run would read the output too. Choose another.")
        check_folder(output, spare=_files(given))
    result = _run(verb, **given)
    try:
        if output:
            write_folder(result, output)  # first, since a reader of stdout that goes away ends the command
    finally:
        print_result(result, json)


def _run(function: str, data: Any, scheduler: str | None = None, **given: Any) -> Any:
    if "-" in _files({"data": data, **given}):
        raise DataError("Only `tvnets track -` reads from stdin. Save the rows to a file, and name that.")
    if read_options := _pop_read_options(given):
        given["read_options"] = read_options
    with announcing_compilation(), showing_progress(), ExitStack() as stack:
        if scheduler is not None:
            from tvnets.cli.cluster import on_cluster

            data = stack.enter_context(on_cluster(scheduler, data, given.get("align")))
        return getattr(tvnets, function)(data, **given)


def _files(given: dict[str, Any]) -> list[str]:
    paths = (given.get(name, ()) for name in ("data", "other", "reference", "inputs"))
    return [path for some in paths for path in ([some] if isinstance(some, str) else some)]


def _pop_read_options(given: dict[str, Any]) -> dict[str, Any]:
    return {flag.name: given.pop(flag.name) for flag in options.READING if flag.name in given}
