"""Where a command's answers go: stdout, a file or a folder."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from tvnets.cli.notes import note
from tvnets.core.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

    from tvnets.views.tables import Result

RESULT, REPORT = "result.npz", "report.html"
_OUTPUTS = (
    RESULT,
    "edges.csv",
    "breaks.csv",
    "changes.csv",
    "input_effects.csv",
    "tests.csv",
    "subjects.csv",
    "between.csv",
    "outliers.csv",
    "scores.csv",
    "states.csv",
    "occupancy.csv",
    REPORT,
)


def check_writable(path: Path, spare: Iterable[str | Path] = ()) -> None:
    """Refuse, before any long work, a file that cannot be written or that is one of the inputs in `spare`."""
    if path.is_dir():
        raise DataError(f"Cannot write {path}: it is a folder. Name a file.")
    if path.exists() and any(Path(name).exists() and path.samefile(name) for name in spare):
        raise DataError(f"Writing {path} would replace the input. Choose another place with -o.")
    _try_writing(path.parent, path)
    if path.is_file():
        try:
            path.open("r+b").close()
        except OSError as error:
            raise _in_use(path, error) from None


def check_folder(folder: Path, spare: Iterable[str]) -> None:
    """The same for a folder of outputs, which need not exist yet."""
    if folder.is_dir():
        for name in _OUTPUTS:
            check_writable(folder / name, spare)
            if (folder / name).exists() and not (folder / RESULT).exists():
                raise DataError(
                    f"{folder / name} would be lost, and with no {RESULT} beside it, it is not an earlier run's. "
                    "Move it, or choose another folder with -o."
                )
    else:
        _try_writing(next(place for place in (folder, *folder.parents) if place.exists()), folder)


def _try_writing(folder: Path, goal: Path) -> None:
    try:
        with _staging(folder):
            pass
    except OSError as error:
        raise DataError(f"Cannot write {goal}: {error.strerror} ({folder}). Choose another place.") from None


def _in_use(path: Path, error: OSError) -> DataError:
    return DataError(f"Cannot replace {path}: {error.strerror}. Close it in other programs, or choose another place.")


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """On Windows, `tempfile` retries almost for ever where it is denied, and hides its files from other users."""
    staging = folder / f".tvnets-{uuid4().hex}"
    staging.mkdir()
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _move_in(staging: Path, folder: Path, written: list[str]) -> None:
    """All files or none. Windows refuses to move one that is open, so an earlier run's are first moved out."""
    moves = [(folder / name, staging / f"{name}.old") for name in _OUTPUTS if (folder / name).is_file()]
    with ExitStack() as undo:
        for source, target in moves + [(staging / name, folder / name) for name in written]:
            try:
                source.replace(target)
            except OSError as error:
                raise _in_use(folder / source.name, error) from None
            undo.callback(target.replace, source)
        undo.pop_all()


def write_folder(result: Result, folder: Path) -> None:
    """Write to a temporary folder, and only then move the files in, so that a failure leaves an earlier run whole."""
    from tvnets.views.exports import write_csv
    from tvnets.views.report import write_report
    from tvnets.views.tables import score_table, tidy_tables

    folder.mkdir(parents=True, exist_ok=True)
    with _staging(folder) as staging:
        tables = tidy_tables(result)
        for name, table in tables.items():
            write_csv(table, Path(staging, f"{name}.csv"))
        if (scores := score_table(result)) is not None:
            write_csv(scores, Path(staging, "scores.csv"))
        result.save(Path(staging, RESULT))
        write_report(result, Path(staging, REPORT), edges=tables["edges"])
        written = [name for name in _OUTPUTS if Path(staging, name).exists()]
        _move_in(staging, folder, written)
    note(f"Wrote {', '.join(written)} in {folder}")


def print_result(result: Result, as_json: bool) -> None:
    from tvnets.views.tables import overview, tidy_tables

    if as_json:
        print_json(overview(result) | tidy_tables(result))
    else:
        print(result.summary(), flush=True)


def print_json(value: object) -> None:
    from tvnets.views.records import jsonable

    print(json.dumps(jsonable(value), allow_nan=False), flush=True)


def deliver_table(table: pd.DataFrame, output: Path | None, as_json: bool) -> None:
    """A table goes to its CSV file, or else to stdout for reading. JSON goes to stdout in either case."""
    from tvnets.views.exports import write_csv

    if output:
        write_csv(table, output)
        note(f"Wrote {output}")
    if as_json:
        print_json(table)
    elif not output:
        print(table.to_string(index=False, na_rep="", float_format="{:.6g}".format), flush=True)
