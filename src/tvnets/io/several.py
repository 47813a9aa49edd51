"""Several tables to one: side by side on their times, or one below another as recordings."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping

import pandas as pd

from tvnets.core.errors import DataError
from tvnets.core.wording import listed
from tvnets.data.clock import ticks
from tvnets.data.limits import check_memory
from tvnets.io.options import Options

Frames = Mapping[Hashable, pd.DataFrame]


def joined(frames: Frames, options: Options) -> pd.DataFrame | None:
    """The tables side by side, if each has series of its own. Otherwise None: they are recordings."""
    names = [name for frame in frames.values() for name in frame.columns]
    if len(set(names)) < len(names):
        labels = _labels(frames, options)
        if labels is None:
            return None
        several = len(names) > len(frames)
        names = [f"{name} {labels[key]}" if several else labels[key] for key in frames for name in frames[key].columns]
    _check_times(frames)
    monthly = _by_month(frames)
    frames = monthly or frames
    indexes = [frame.index for frame in frames.values()]
    check_memory(8.0 * len(indexes[0].append(indexes[1:]).unique()) * len(names), "Joining the tables", "Give fewer.")
    table = pd.concat(frames.values(), axis=1, sort=indexes[0].nlevels == 1 and ticks(indexes[0]) is not None)
    forms = [frame.attrs["transform"].get(name) for frame in frames.values() for name in frame.columns]
    table = table.set_axis(names, axis=1).rename_axis(indexes[0].names)
    how = "row by row" if _undated(indexes[0]) else "on their months" if monthly else "on their times"
    table.attrs = {"transform": {name: form for name, form in zip(names, forms, strict=True) if form}}
    table.attrs |= _kept(frames, names)
    table.attrs["notes"] = [*_notes(frames), f"The tables were joined {how}."]
    return table


def _labels(frames: Frames, options: Options) -> dict[Hashable, Hashable] | None:
    """With `value`, what tells the tables apart: a column that is constant in each, or else their own names."""
    constants = [frame.attrs.get("constants") for frame in frames.values()]
    if None in constants:
        return None
    shared = [name for name in constants[0] if all(name in found for found in constants)]
    for name in shared:
        if len({found[name] for found in constants}) == len(frames):
            return {key: found[name] for key, found in zip(frames, constants, strict=True)}
    return {key: key for key in frames} if _share_dates(frames) else None


def _share_dates(frames: Frames) -> bool:
    """Whether the tables overlap by more than the last row of one period and the first of the next."""
    first, *others = (frame.index for frame in frames.values())
    dated = isinstance(first, pd.DatetimeIndex) and all(_time_kind(index) == _time_kind(first) for index in others)
    return dated and bool(first.append(others).duplicated().sum() > len(others))


def _by_month(frames: Frames) -> Frames | None:
    """Monthly or slower tables dated by the first of the month, if they differ in that: some sources use the last."""
    indexes = [frame.index for frame in frames.values()]
    if not all(isinstance(index, pd.DatetimeIndex) and index.tz is None for index in indexes):
        return None
    months = [index.to_period("M").to_timestamp() for index in indexes]
    if not all(index.is_unique for index in months):
        return None
    if months[0].append(months[1:]).nunique() == indexes[0].append(indexes[1:]).nunique():
        return None
    return {key: frame.set_axis(index) for (key, frame), index in zip(frames.items(), months, strict=True)}


def _check_times(frames: Frames) -> None:
    (first_name, first), *_ = frames.items()
    why = "The tables have different series, and so are joined on their times."
    for name, frame in frames.items():
        if _time_kind(frame.index) != _time_kind(first.index) or _undated(frame.index) != _undated(first.index):
            raise DataError(f"{why} But {first_name!r} and {name!r} give them in different ways. Write all alike.")
        if _undated(frame.index) and len(frame) != len(first):
            raise DataError(
                f"{why} But they have none, and {first_name!r} has {len(first):,} rows where {name!r} has "
                f"{len(frame):,}. Name the column of times in `time`."
            )
        if not frame.index.is_unique:
            time = frame.index[frame.index.duplicated()][0]
            raise DataError(f"{why} But {name!r} has several rows at {time}. Keep one.")


def stacked(frames: Frames) -> pd.DataFrame:
    """Recordings of the same series, matched by name."""
    notes, runs = _notes(frames), dict[Hashable, pd.DataFrame]()
    for name, frame in frames.items():
        if frame.index.nlevels == 1:
            runs[name] = frame
        else:
            runs |= {f"{name} {inner}": run.droplevel(0) for inner, run in frame.groupby(level=0, sort=False)}
    (first_name, first), *others = runs.items()
    for name, frame in others:
        if not frame.columns.equals(first.columns) and (odd := set(frame.columns) ^ set(first.columns)):
            raise DataError(
                f"Recordings {first_name!r} and {name!r} do not have the same series: only one has "
                f"{listed(sorted(odd, key=str))}. Give each the same columns, or pick the shared ones with `columns`. "
                "To join the tables on their times, leave out the shared ones with `exclude`."
            )
    if _share_dates(frames):
        notes.append("The tables share dates, and were taken as recordings. To join a column of each, give `value`.")
    alike = len({_time_kind(frame.index) for frame in runs.values()}) == 1
    if not alike:
        notes.append("The recordings give their times in different ways, so their rows were numbered instead.")
        runs = {name: frame.reset_index(drop=True) for name, frame in runs.items()}
    table = pd.concat(runs.values(), keys=list(runs), sort=False)
    table.index.names = ["recording", first.index.name if alike else None]
    table.attrs = {"transform": first.attrs.get("transform", {}), "notes": notes, **_kept(frames, first.columns)}
    return table


def _kept(frames: Frames, names: Iterable[Hashable]) -> dict[str, list[str]]:
    return {"kept": list(map(str, names))} if any("kept" in frame.attrs for frame in frames.values()) else {}


def _notes(frames: Frames) -> list[str]:
    return list(dict.fromkeys(note for frame in frames.values() for note in frame.attrs["notes"]))


def _undated(index: pd.Index) -> bool:
    return isinstance(index, pd.RangeIndex) and index.name is None


def _time_kind(index: pd.Index) -> tuple[object, ...]:
    times = index.get_level_values(-1)
    return index.nlevels, times.dtype.kind.replace("f", "i"), getattr(times, "tz", None)
