"""Labels for the rows that come after a table's last."""

import numpy as np
import pandas as pd

from tvnets.core.errors import DataError

RECENT = 400  # labels that the step is judged from: over a year of days


def future_times(times: pd.Index, steps: int, n_rows: int) -> pd.Index:
    """Carry on the table's clock. Where its labels are not on a scale, row numbers serve."""
    recent = times[-RECENT:]
    dated = isinstance(recent, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
    if not len(recent) or not (dated or recent.dtype.kind in "iuf"):
        return pd.RangeIndex(n_rows, n_rows + steps)
    restarts = np.flatnonzero(recent[1:] < recent[:-1])
    recent = recent[restarts[-1] + 1 if len(restarts) else 0 :].unique()
    ahead = np.arange(1, steps + 1)
    if isinstance(recent, pd.PeriodIndex):
        return recent[[-1] * steps] + ahead * int(_usual(np.diff(recent.asi8), 1))
    if isinstance(recent, pd.DatetimeIndex):
        try:
            return _future_dates(recent, steps)
        except (ValueError, OverflowError) as error:
            raise DataError(
                f"{steps:,} steps after {recent[-1]} is past the last possible date. Ask for fewer."
            ) from error
    if isinstance(recent, pd.TimedeltaIndex):
        return pd.TimedeltaIndex(recent[-1] + ahead * _usual(np.diff(recent.to_numpy()), pd.Timedelta(seconds=1)))
    return pd.Index(recent[-1] + ahead * _usual(np.diff(recent.to_numpy()), 1))


def _usual(steps: np.ndarray, otherwise: object) -> np.ndarray:
    """The lower median, which is a step that occurs."""
    return np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else np.asarray(otherwise)


def _future_dates(recent: pd.DatetimeIndex, steps: int) -> pd.DatetimeIndex:
    last, day, ahead = recent[-1], pd.Timedelta(days=1), range(1, steps + 1)
    step = (recent[1:] - recent[:-1]).sort_values()[(len(recent) - 2) // 2] if len(recent) > 1 else day
    days = round(step / day)
    if not days or abs(step - days * day) > day / 24:  # an hour more or less is a change of the clocks
        return pd.date_range(last, periods=steps + 1, freq=step)[1:]
    if recent.tz is not None:  # days are counted on the wall's clock, which in some zones skips or repeats midnight
        local = _future_dates(recent.tz_localize(None), steps)
        return local.tz_localize(recent.tz, ambiguous=np.ones(steps, dtype=bool), nonexistent="shift_forward")
    if days == 1:  # holidays are not known in advance, but the days of the week that occur are
        week = "".join(str(int(k in recent.day_of_week or last - recent[0] < 7 * day)) for k in range(7))
        return pd.date_range(last, periods=steps + 1, freq=pd.offsets.CustomBusinessDay(weekmask=week))[1:]
    if days < 28 or (days == 28 and len(set(recent.day_of_week)) == 1):
        return pd.DatetimeIndex([last + pd.DateOffset(days=days * k) for k in ahead])
    months = round(days / 30.44)
    for anchor in (pd.offsets.MonthEnd, pd.offsets.MonthBegin, pd.offsets.BMonthEnd, pd.offsets.BMonthBegin):
        if np.mean([anchor().is_on_offset(date) for date in recent[-24:]]) > 0.9 and anchor().is_on_offset(last):
            return pd.date_range(last, periods=steps + 1, freq=anchor(months))[1:]
    return pd.DatetimeIndex([last + pd.DateOffset(months=months * k) for k in ahead])
