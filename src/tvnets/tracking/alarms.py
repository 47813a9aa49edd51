"""When a stream's monitor looks for a break, and the alarm that it raises."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from tvnets.changepoint.evidence import EDGE_EFFECT, Description
from tvnets.changepoint.monitor import BIN, HORIZON, Monitor
from tvnets.core.arrays import Floats, Ints
from tvnets.core.design import Design
from tvnets.core.events import Break, Change
from tvnets.core.model import Estimate, Model
from tvnets.tracking.cleaning import Cleaner
from tvnets.tracking.screen import SCREEN_START, Screen

# Shiryaev and Roberts's rule waits at least as many bins as its threshold for a false alarm.
# benchmarks/calibration/thresholds.py measures how much longer it waits.
LOOSENESS = 1.0
SECOND_SHARE = 0.6  # of the threshold: under the fixed fit and a fresh one, the weaker evidence must reach this

LEAST_REFERENCE = 3 * BIN  # rows of a regime before it is watched
LONGEST_WAIT = 4 * HORIZON * BIN  # rows between fresh fits, once a regime is that old
MOST_NAMED = 20  # edges of a kind in one alarm

# A look costs far more than a block's other work. These decide only how soon one comes.
LOOK_EVERY = 32 * BIN  # rows, where nothing calls for one
HINT = 2.0  # the log Bayes factor from which the fit is not renewed
SUSPICIOUS = 4.0  # the log Bayes factor from which a break is followed


@dataclass(frozen=True)
class Alarm:
    found: Break
    changes: tuple[Change, ...] = ()

    def among(self, positions: Ints) -> Alarm:
        """The same alarm, with each series at its position in a wider table."""
        at = positions.tolist()
        changes = tuple(replace(change, source=at[change.source], target=at[change.target]) for change in self.changes)
        return Alarm(replace(self.found, series=tuple(at[k] for k in self.found.series)), changes)


@dataclass
class Alarms:
    """Watches the rows from `since` on, against a fit that is renewed whenever they have doubled."""

    since: int
    monitor: Monitor | None = None
    renew_at: int = 0
    look_at: int = 0
    screen: Screen | None = None
    calm: bool = field(default=False, init=False)
    """Whether the screen saw the latest block, and nothing had moved."""

    @property
    def watching(self) -> bool:
        return self.monitor is not None and self.monitor.stop > self.since

    def restart(self, row: int) -> None:
        """Begin a new regime, and wait for enough of it to compare with."""
        self.since, self.renew_at = row, row + LEAST_REFERENCE

    def renew(self, cleaner: Cleaner, estimate: Estimate, raw: Floats) -> None:
        """`raw` has the regime's latest rows as they came."""
        stop = cleaner.stop // BIN * BIN
        design = cleaner.lagged(self.since, stop, estimate.model.lags)
        if len(design.rows) < LEAST_REFERENCE - estimate.model.lags or len(design.rows) < 2 * BIN:
            self.monitor = None if self.watching else self.monitor
            self.renew_at = stop + BIN
            return
        if (raw[1:] != raw[:-1]).sum(axis=0).max() < 2 * BIN:  # series that seldom move show too little noise
            self.monitor, self.renew_at = None, stop + max(BIN, min(stop - self.since, LONGEST_WAIT) // 4)
            return
        self.monitor = Monitor.start(design, stop, estimate, self.monitor)
        self.screen = Screen.start(self.monitor.scorer, design, stop)
        self.renew_at, self.look_at = stop + min(stop - self.since, LONGEST_WAIT), stop + LOOK_EVERY

    def advance(self, block: Design, cleaner: Cleaner, false_alarm_every: float) -> Alarm | None:
        """Take in the cleaner's latest `block` of rows."""
        monitor, stop, lags = self.monitor, cleaner.stop // BIN * BIN, block.lags
        self.calm = False
        if not (monitor and self.screen and self.watching and len(block.rows)):
            return None
        if memory := self.screen.add(monitor.scorer, block):
            self.look_at = min(self.look_at, monitor.stop + BIN * memory // 2)
        self.calm = not memory
        if stop < min(self.look_at, self.renew_at) or stop <= monitor.stop:
            return None
        monitor.add(cleaner.lagged(monitor.stop, stop, lags), stop)
        look, threshold = monitor.look(), np.log(false_alarm_every / (BIN * LOOSENESS))
        evidence, stale = look.evidence, False
        if evidence >= SECOND_SHARE * threshold:
            fresh = monitor.afresh(look, cleaner.lagged(self.since, stop, lags))
            evidence = min(max(evidence, fresh), min(evidence, fresh) / SECOND_SHARE)
            # A fresh fit absorbs gross errors in the latest rows, and a stale one does not make them in a few series.
            evidence = max(evidence, SECOND_SHARE * float(np.max(look.factors.get("own_scale", -np.inf))))
            stale = fresh < HINT
        if evidence < threshold:
            self.look_at = stop + LOOK_EVERY
            if stale:
                self.renew_at = stop
            elif look.best > HINT and stop - look.row < SCREEN_START:  # a fresh fit would learn the change as noise
                self.renew_at = max(self.renew_at, stop + 2 * BIN)
            if look.best > SUSPICIOUS:  # evidence grows with a break's age
                self.look_at = stop + min(int((stop - look.row) * (1 - max(evidence, 0) / threshold) / 2), LOOK_EVERY)
            return None
        design = cleaner.lagged(self.since, stop, lags)
        date, found = monitor.explain(look, design)
        p_value = min(float(np.exp(-evidence)) * (stop - self.since) / (BIN * LOOSENESS), 1.0)
        changes = _changes(monitor.scorer.model, design.between(min(date.row, stop - BIN // 2), stop), date.row, found)
        return Alarm(Break(*date, found.kinds, p_value, None, found.series, found.size), changes)


def _changes(model: Model, design: Design, row: int, found: Description) -> tuple[Change, ...]:
    """The edges that have more likely changed than not, or else the likeliest. `design` has the new regime's rows."""
    n, changes = model.n_series, []
    sources, targets = np.divmod(np.arange(n * n), n)
    for kind, family, ends in (
        ("granger", "granger", (sources, targets)),
        ("contemporaneous", "pairs", np.triu_indices(n, 1)),
    ):
        if kind not in found.kinds or family not in found.units or len(design.rows) < 2:
            continue
        chances = found.units[family]
        for k in np.argsort(-chances, kind="stable")[: np.clip(np.count_nonzero(chances > 0.5), 1, MOST_NAMED)]:
            source, target = int(ends[0][k]), int(ends[1][k])
            before, after = _weights(model, design, kind, target, source)
            after = _shrunk(before, after, len(design.rows) / (model.lags if kind == "granger" else 1))
            changes.append(Change(row, kind, source, target, before, after, float(found.unit_p_values[family][k])))
    return tuple(changes)


def _weights(model: Model, design: Design, kind: str, target: int, source: int) -> tuple[float, float]:
    """An edge's weight before, and a first estimate of it after, with the rest of the model held fixed."""
    errors = model.residuals(design.values)
    errors -= errors.mean(axis=0)
    if kind == "granger":
        past, before = (
            design.values[:, design.layout.source_columns(source)],
            float(model.coef[:, target, source].sum()),
        )
        return before, before + float(np.linalg.lstsq(past - past.mean(axis=0), errors[:, target])[0].sum())
    pair = [target, source]
    block = model.precision[np.ix_(pair, pair)]
    own = np.linalg.solve(block, model.precision[pair] @ errors.T)  # the two errors, given all the others
    after = own @ own.T
    return _correlation(block, -1), _correlation(after, 1)


def _shrunk(before: float, after: float, rows: float) -> float:
    """The edge was picked for its large move in few rows, so the move is shrunk. One that ends near zero has gone."""
    if abs(after) < abs(before) / 3:
        return 0.0
    return before + (after - before) * EDGE_EFFECT * rows / (1 + EDGE_EFFECT * rows)


def _correlation(matrix: Floats, sign: int) -> float:
    return float(sign * matrix[0, 1] / np.sqrt(matrix[0, 0] * matrix[1, 1])) if matrix[0, 1] else 0.0
