"""Every flag, declared once. A flag that is not given is not passed on, so the defaults stay in the library."""

import csv
import glob
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any

import typer

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.estimators.registry import methods_of

Command = Callable[..., None]
_READING_PANEL = "Reading the file (detected unless given)"


@dataclass(frozen=True)
class Flag:
    """`name` is the parameter that the library gives it, and `convert` turns the flag's value into that parameter's."""

    name: str
    type: Any
    declaration: Any
    convert: Callable[[Any], Any] | None = None
    required: bool = False

    @property
    def parameter(self) -> Parameter:
        default = Parameter.empty if self.required else None
        return Parameter(
            self.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[self.type, self.declaration]
        )


def takes(*flags: Flag) -> Callable[[Command], Command]:
    """Give a command these flags. It is called with those that the user gave, as keywords."""

    def declare(command: Command) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            given = [(flag, values[flag.name]) for flag in flags if values[flag.name] is not None]
            command(**{flag.name: flag.convert(value) if flag.convert else value for flag, value in given})

        run.__signature__ = Signature([flag.parameter for flag in flags])  # type: ignore[attr-defined]
        run.__annotations__ = {flag.name: flag.parameter.annotation for flag in flags}
        return run

    return declare


def option(
    name: str,
    type: Any,
    metavar: str | None,
    help: str,
    *spellings: str,
    default: str | bool = False,
    panel: str = "Analysis",
    convert: Callable[[Any], Any] | None = None,
) -> Flag:
    convert = Path.expanduser if type is Path else convert  # a shell leaves the ~ in --output=~/out
    spellings = spellings or ("--" + name.replace("_", "-"),)
    declaration = typer.Option(*spellings, metavar=metavar, help=help, show_default=default, rich_help_panel=panel)
    return Flag(name, type | None, declaration, convert)


def argument(name: str, type: Any, metavar: str, help: str, convert: Callable[[Any], Any] | None = None) -> Flag:
    return Flag(name, type, typer.Argument(metavar=metavar, help=help, show_default=False), convert, required=True)


def _number_or_word(text: str) -> int | float | str:
    """Words such as "auto" and "200D" pass through, and the library judges them."""
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def _transforms(texts: list[str]) -> str | dict[str, str]:
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    if not all("=" in text for text in texts):
        raise DataError("--transform takes one form for all series, or SERIES=FORM once for each series, but not both.")
    return {series: form for series, _, form in (text.rpartition("=") for text in texts)}


def _pairs(texts: list[str]) -> list[tuple[str, ...]]:
    """Names that hold a comma are quoted, as in a CSV file."""
    pairs = [tuple(pair) for pair in csv.reader(texts, skipinitialspace=True)]
    if any(len(pair) != 2 for pair in pairs):
        raise DataError("--forbid and --require take one edge each, as in --forbid oil,gas. Repeat the flag for more.")
    return pairs


def _files(patterns: list[str]) -> list[str]:
    """Windows' shells leave patterns such as *.csv to the program."""
    return [
        file
        for pattern in map(os.path.expanduser, patterns)
        for file in ([] if os.path.lexists(pattern) else sorted(glob.glob(pattern))) or [pattern]  # noqa: PTH207
    ]


def _one_or_several(patterns: list[str]) -> str | list[str]:
    files = _files(patterns)
    return files[0] if len(files) == 1 else files


def _count(name: str, help: str, default: str | bool = False) -> Flag:
    return option(name, str, "N", help, default=default, convert=_number_or_word)


def _length(name: str, help: str, default: str | bool = False) -> Flag:
    return option(
        name, str, "LENGTH", f"{help} Rows, or a duration like 200D.", default=default, convert=_number_or_word
    )


def _reading(name: str, metavar: str, help: str, type: Any = str) -> Flag:
    return option(name, type, metavar, help, panel=_READING_PANEL)


def method(verb: str) -> Flag:
    choices = [one.name for one in methods_of(verb)]
    unlagged = [one.name for one in methods_of(verb) if one.lags == "none"]
    remark = f" Rows are taken as independent by {listed(unlagged, prose=True)}." if unlagged else ""
    return option("method", str, "NAME", f"One of: {', '.join(choices)}.{remark}", default=choices[0])


def output(help: str, metavar: str = "FILE") -> Flag:
    return option("output", Path, metavar, help, "--output", "-o", panel="Output")


FILES = argument(
    "data",
    list[str],
    "FILE",
    "A table of series: CSV, Parquet, Excel, Stata, SPSS, MATLAB or EDF. Several files are joined on their times, or "
    "are recordings if they have the same series.",
    convert=_one_or_several,
)
FOLDER = output("Write the tables, result.npz and report.html here, in place of an earlier run's.", "FOLDER")
TABLE = output("Write the table to this CSV file.")
JSON = option("json", bool, None, "Print JSON.", panel="Output")

MODEL = (
    _count("lags", "How many past rows may matter. 0 treats rows as independent.", "auto"),
    _count("max_lags", "The longest order that auto tries.", "grows with the rows"),
    option(
        "transform",
        list[str],
        "FORM",
        "auto differences random walks, whose levels give false edges. Also none, log, diff and log-diff, "
        "or SERIES=FORM, repeated.",
        default="auto",
        convert=_transforms,
    ),
    option("fdr", float, "SHARE", "At most this share of the edges is expected to be false.", default="0.05"),
    _count("factors", "Common factors to hold fixed, such as the market; or auto.", "0"),
    option(
        "inputs",
        list[str],
        "A,B,...",
        "Columns that drive the series and get no equation, or a file of them.",
        convert=lambda texts: texts[0] if len(texts) == 1 else texts,
    ),
    option(
        "forbid", list[str], "SOURCE,TARGET", "A Granger edge that cannot exist. Repeat it for more.", convert=_pairs
    ),
    option(
        "require",
        list[str],
        "SOURCE,TARGET",
        "A Granger edge that is always fitted. Repeat it for more.",
        convert=_pairs,
    ),
)
RUNNING = (
    option("random_state", int, "N", "The seed of anything random.", default="0"),
    option("n_jobs", int, "N", "Threads. The result does not depend on it.", default="all cores"),
)
ALPHA = option("alpha", float, "PENALTY", "The penalty of a penalised method.", default="chosen from the data")
QUANTILE = option("quantile", float, "SHARE", "The quantile, for --method quantile.", default="0.5")
FORGETTING = option(
    "forgetting",
    tuple[float, float],
    "COEF COV",
    "For --method tvp-var, the weight that the past keeps at each row.",
    default="0.99 0.96",
)
ALIGN = option("align", bool, None, "The recordings are trials on one clock: pool them at each row.")
KEEP_DATA = option(
    "keep_data",
    bool,
    None,
    "Keep a thinned copy of the series, for charts.",
    "--keep-data/--no-keep-data",
    default="keep",
    panel="Output",
)
REFIT = option("refit", str, "ols", "Report dense least-squares fits, as the connectedness literature does.")
SCHEDULER = option("scheduler", str, "ADDRESS", "Run on the Dask cluster at this address.")

BREAKS = (
    option("significance", float, "CHANCE", "The chance of any false break.", default="0.01"),
    _length("min_length", "The shortest regime.", "automatic"),
    option("max_breaks", int, "N", "Keep only the surest breaks."),
)
STATES = (
    _count("n_states", "How many states.", "auto"),
    _length("min_length", "The shortest visit to a state.", "any"),
)
SMOOTHING = (
    _length("bandwidth", "How far each estimate reaches to either side.", "automatic"),
    _length("window", "Use a trailing window of this length instead."),
    option("kernel", str, "NAME", "epanechnikov, tricube, gaussian or uniform.", default="epanechnikov"),
)
EVERY = _length("every", "The step between stored networks.", "automatic")
TRACKING = (
    option(
        "reference",
        list[str],
        "FILE",
        "Healthy rows, against which all rows are judged. Repeat it for each mode of operation.",
        convert=_files,
    ),
    _length("half_life", "How long until a row's weight halves.", "auto"),
    _count("false_alarm_every", "Expected rows between false alarms.", "100000"),
    option("warm_up", int, "N", "Rows to gather before the first network.", default="96"),
    option("checkpoint", Path, "FILE", "Print events as they come, keep the state in this file, and resume from it."),
)
READING = (
    _reading("time", "COLUMN", "The column of times, or several that make one: year,day,HHMM."),
    _reading("columns", "A,B,...", "Analyse only these series.", list[str]),
    _reading("exclude", "A,B,...", "Leave out these columns, such as labels.", list[str]),
    _reading("series", "COLUMN", "In a long table, the columns that name the series.", list[str]),
    _reading("value", "COLUMN", "The column of values, in a long table or in a file for each series."),
    _reading("recording", "COLUMN", "The column that names each row's recording or trial."),
    _reading("header", "LINE", "The line that holds the names, counting from 1; or none."),
    _reading("missing", "CODE", "Values that mean missing, such as -999.", list[str]),
    option("rate", float, "HZ", "Rows per second, for a file without times.", panel=_READING_PANEL),
    _reading("sheet", "NAME", "The sheet of a workbook, or the variable of a MAT-file."),
    option(
        "dayfirst",
        bool,
        None,
        "Whether 04/01/2000 is in January or in April.",
        "--dayfirst/--monthfirst",
        panel=_READING_PANEL,
    ),
    _reading("decimal", "MARK", "The decimal mark: a point or a comma."),
    _reading("encoding", "NAME", "The text's encoding, if it is not UTF-8, UTF-16 or cp1252."),
    option(
        "transpose",
        bool,
        None,
        "Whether time runs across the columns.",
        "--transpose/--no-transpose",
        panel=_READING_PANEL,
    ),
)
