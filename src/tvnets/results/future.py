"""Labels for the rows that come after a table's last."""

import numpy as np
import pandas as pd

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
        return _future_dates(recent, steps)
    if isinstance(recent, pd.TimedeltaIndex):
        return pd.TimedeltaIndex(recent[-1] + ahead * _usual(np.diff(recent.to_numpy()), pd.Timedelta(seconds=1)))
    return pd.Index(recent[-1] + ahead * _usual(np.diff(recent.to_numpy()), 1))


def _usual(steps: np.ndarray, otherwise: object) -> np.ndarray:
    """The lower median, which is a step that occurs."""
    return np.sort(steps)[(len(steps) - 1) // 2] if len(steps) else np.asarray(otherwise)


def _future_dates(recent: pd.DatetimeIndex, steps: int) -> pd.DatetimeIndex:
    last, day = recent[-1], pd.Timedelta(days=1)
    if len(recent) >= 3 and (rule := pd.infer_freq(recent)):
        return pd.date_range(last, periods=steps + 1, freq=rule)[1:]
    step = pd.Timedelta(_usual(np.diff(recent.values), np.timedelta64(1, "D"))[()])
    if step >= 28 * day:
        months = round(step / day / 30.44)
        offset = pd.offsets.MonthEnd if recent.is_month_end.all() else lambda count: pd.DateOffset(months=count)
        return pd.DatetimeIndex([last + offset(months * k) for k in range(1, steps + 1)])
    if abs(step - day) <= day / 24:  # holidays are not known in advance, but the days of the week that occur are
        week = "".join(str(int(weekday in recent.day_of_week or len(recent) < 14)) for weekday in range(7))
        return pd.date_range(last, periods=steps + 1, freq=pd.offsets.CustomBusinessDay(weekmask=week))[1:]
    return pd.date_range(last, periods=steps + 1, freq=step)[1:]
