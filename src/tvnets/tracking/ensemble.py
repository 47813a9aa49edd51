"""Fits at several forgetting rates, from which each target takes the one that has lately predicted it best."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from tvnets.core.arrays import Floats, Ints
from tvnets.core.compiled import compiled
from tvnets.core.layout import Layout
from tvnets.core.model import EdgeTests, Estimate, Model
from tvnets.core.moments import Moments
from tvnets.core.residual_moments import ResidualMoments
from tvnets.fitting.factors import default_solver
from tvnets.tracking.cleaning import FILLED, SIZE, VALUE, CleanedDesign, Cleaner
from tvnets.tracking.decayed_fit import DecayedFit
from tvnets.tracking.innovations import Innovations
from tvnets.tracking.model_stack import ModelStack
from tvnets.tracking.online import Online
from tvnets.tracking.regret import CLIP, JOINT_REGRET, RATIO, REGRET, TAILS, half_lives_for
from tvnets.tracking.volatility import ROUNDING, Volatility

REGIMES = 2  # members that start at the latest alarms
LEAST_ROWS = 12  # for a first fit
POOLING = 1.5  # the weight of the average target's regret beside a target's own
DENSE_ROWS = 2  # for each coefficient of an equation, below which least squares is mostly noise
FORGOTTEN = 4  # half-lives
SUDDEN = 128  # rows; a change seen sooner than this is a jump, whose new member starts in the lead
CHOICES = 16  # in the shortest half-life that is in use, while the stream is calm
LONGEST_CHOICE = 64  # rows between choices; the product of twice as many rows' odds could overflow


@dataclass
class ForgettingEnsemble:
    """`members` run from the shortest half-life to the longest, and then from the oldest alarm to the newest."""

    method: str
    fdr: float
    factors: int
    members: list[DecayedFit]
    n_half_lives: int
    """How many members did not start at an alarm."""
    regret: Floats
    """For each member, how far it is behind the best on each target, and last on the precision."""
    barred: Floats
    """For each member and target, the row before which it may not be chosen."""
    choice: Ints
    """The member that each target uses, and last the one that gives the precision."""
    model: Model
    """What predicts the series: each target's row from its chosen member."""
    models: ModelStack
    stop: int
    """The rows before this one have been scored."""
    innovations: Innovations | None = None
    """Other half-lives for the reported precision. They start with the first rows that are scored."""
    _estimate: Estimate | None = field(default=None, init=False)
    _reported: Estimate | None = field(default=None, init=False)
    _residuals: ResidualMoments | None = field(default=None, init=False)
    _calm_until: float | None = field(default=None, init=False)

    @classmethod
    def start(
        cls, cleaner: Cleaner, lags: int, half_life: float | None, method: str, fdr: float, factors: int
    ) -> ForgettingEnsemble:
        """An ensemble fitted to all the rows that the cleaner holds."""
        naive = cleaner.naive_model()
        n = naive.n_series
        half_lives = [half_life] if half_life else half_lives_for(Layout(n, lags))
        regret = np.repeat(np.linspace(REGRET / 2, 0, len(half_lives))[:, None], n + 1, axis=1)
        ensemble = cls(
            method,
            fdr,
            factors,
            [],
            len(half_lives),
            regret,
            np.zeros(regret.shape),
            regret.argmin(axis=0),
            naive,
            ModelStack.of([naive]),
            cleaner.stop,
        )
        for life in half_lives:
            ensemble._add(life, cleaner.oldest, cleaner, lags)
        ensemble._restack()
        return ensemble

    @property
    def _fits(self) -> list[Estimate]:
        return [member.estimate for member in self.members if member.estimate]

    def advance(self, block: CleanedDesign, cleaner: Cleaner, calm: bool, unforeseen: bool) -> None:
        """Score every member on the new rows, refit those that are due, and choose again.

        While the stream is `calm`, that need not be done for every `block`. One with `unforeseen` inputs makes all
        members due: the series move far, and the errors of older fits would grow with them.
        """
        if calm and cleaner.stop < self._next_step():
            return
        waited = not len(block.rows) or block.rows[0] > self.stop
        lagged = cleaner.lagged(self.stop, cleaner.stop, block.lags) if waited else block
        self.stop, self._reported, self._residuals, self._calm_until = cleaner.stop, None, None, None
        if len(self.members) > 1 and len(lagged.rows):
            errors = self.models.errors(lagged.values)
            _add_regret(
                errors,
                self.models.precision,
                self.models.log_determinant,
                lagged.cells,
                lagged.weights,
                cleaner.series["step"].copy(),
                self.choice,
                self.regret,
            )
            self._follow_innovations(lagged, errors[:, self.choice[:-1], np.arange(errors.shape[2])], cleaner)
        due = [k for k, row in enumerate(self._refit_rows(calm)) if unforeseen or row <= cleaner.stop]
        for k in due:
            self._refit(k, cleaner)
        regret = self.regret[: len(self._fits)]
        if self.members[-1].before and self.members[-1].estimate:
            self._bar_outdated()
        cost = regret + POOLING * regret[:, :-1].mean(axis=1, keepdims=True)
        choice = np.where(self.barred[: len(regret)] > cleaner.stop, np.inf, cost).argmin(axis=0)
        choice[-1] = regret[:, -1].argmin()
        moved, self.choice = (choice != self.choice).any(), choice
        if due:
            self._restack()
        elif moved:
            self.model, self._estimate = self.models.mixed(choice), None

    def begin_regime(self, row: int, cleaner: Cleaner, rebuilt: bool = False) -> None:
        """Add a member without the rows before `row`. The others stay, for the targets that did not change.

        Members that were just `rebuilt` have no record to compete with, so the longer, the further behind they start.
        """
        if self.n_half_lives == 1:
            return
        before = self._mixed_estimate()
        if self.members[-1].estimate is None:
            self._drop(len(self.members) - 1)
        elif len(self.members) == self.n_half_lives + REGIMES:
            self._drop(self.n_half_lives)
        self._add(self.members[self.n_half_lives - 1].half_life, row, cleaner, self.model.lags, before)
        self.regret = np.vstack([self.regret, np.full(len(self.choice), REGRET / 2)])
        self.barred = np.vstack([self.barred, np.zeros(len(self.choice))])
        if rebuilt:
            self.regret[:-1], self.regret[-1] = REGRET * np.minimum(np.arange(1, len(self.regret)) / 3, 1)[:, None], 0
            self.choice = np.full_like(self.choice, len(self._fits) - 1)
        elif cleaner.stop - row < SUDDEN:
            self.regret[:-1, :-1], self.regret[-1, :-1] = np.minimum(self.regret[:-1, :-1] + REGRET / 3, REGRET), 0
        self._restack()

    def shorten(self, lags: int, cleaner: Cleaner) -> None:
        """Go on with fewer lags, and all of the past."""
        for k, member in enumerate(self.members):
            member.shorten(lags)
            self._refit(k, cleaner)
        self.stop = cleaner.stop  # the members have now seen any rows that waited
        self._restack()

    def estimate(self) -> Estimate:
        """The network, with each target's tests from its own member."""
        if not (self._estimate and self._reported):
            self._estimate = self._reported = self._estimate or self._mixed_estimate()
            if self.innovations:
                self._reported = self.innovations.applied_to(self._estimate, self._fits[self.choice[-1]].model.whole)
        return self._reported

    def residuals(self) -> ResidualMoments | None:
        """For the whole model: those of the member that most targets use, with the latest correlations."""
        if self.method == "subset" and not self._residuals:
            self._residuals = self.members[np.bincount(self.choice[:-1]).argmax()].residuals()
            if self._residuals and self.innovations:
                covariance, rows = self.innovations.covariance()
                self._residuals = replace(self._residuals, innovations=covariance, pair_rows=rows)
        return self._residuals

    def _refit_rows(self, calm: bool) -> list[float]:
        """When each member is due. The shortest serves sudden changes, which end a `calm`, and drifts so fast that
        they first hand targets to the next. So in a calm it need be no fresher than the member below those in use.
        """
        used = {*self.choice.tolist(), *range(self.n_half_lives, len(self.members))}
        below = self._shortest_in_use() / RATIO if calm else 0.0
        return [member.due_at(k in used, 0.0 if k else below) for k, member in enumerate(self.members)]

    def _shortest_in_use(self) -> float:
        return float(min(self.members[k].life for k in set(self.choice.tolist())))

    def _next_step(self) -> float:
        """The row at which there is work to do, if the stream stays calm."""
        if self._calm_until is None:
            life = min(self._shortest_in_use(), self.innovations.shortest if self.innovations else np.inf)
            self._calm_until = min(self.stop + min(life / CHOICES, LONGEST_CHOICE), *self._refit_rows(True))
        return self._calm_until

    def _follow_innovations(self, lagged: CleanedDesign, errors: Floats, cleaner: Cleaner) -> None:
        volatility = self.members[self.n_half_lives - 1].volatility
        solver = volatility.for_standardised(default_solver(self.fdr, self.factors), cleaner.resting, cleaner.serial)
        if self.innovations:
            k = self.choice[-1]
            own, determinant = self._fits[k].model.whole, self.models.log_determinant[k]
            self.innovations.advance(lagged, np.ascontiguousarray(errors), own, determinant, solver)
        elif len((held := cleaner.lagged(cleaner.oldest, cleaner.stop, lagged.lags)).rows) >= LEAST_ROWS:
            self.innovations = Innovations.start(held, self.model.residuals(held.values), solver)

    def _mixed_estimate(self) -> Estimate:
        fits, targets = self._fits, self.choice[:-1]
        model = self.model
        if self.factors:
            model = replace(ModelStack.of([fit.model for fit in fits]).mixed(self.choice), with_factors=model)
        pick, tests = (targets, np.arange(len(targets))), [fit.evidence for fit in fits]
        granger, error, strength = np.array([(t.granger, t.weight_error, t.strength) for t in tests]).swapaxes(0, 1)[
            :, *pick
        ]
        rows = median(tests[k].rows for k in targets.tolist())
        evidence = EdgeTests(rows, granger, error, tests[self.choice[-1]].contemporaneous, strength)
        half_life = median(self.members[k].half_life for k in targets.tolist())
        others = dict.fromkeys(
            ("half_life_contemporaneous", "half_life_scale"), self.members[self.choice[-1]].half_life
        )
        return Estimate(model, evidence, {"fdr": self.fdr, "half_life": half_life, **others})

    def dense_member(self) -> DecayedFit:
        """For least squares: the member that is least behind among those long enough, or else the longest."""
        order = np.argsort(self.regret[: len(self._fits)].sum(axis=1), kind="stable")
        ranked = (self.members[k] for k in order)
        enough = (member for member in ranked if member.moments.rows > DENSE_ROWS * len(member.moments.mean))
        return next(enough, self.members[self.n_half_lives - 1])

    def _add(self, half_life: float, start: int, cleaner: Cleaner, lags: int, before: Estimate | None = None) -> None:
        member = DecayedFit(
            half_life,
            start,
            start,
            Moments.empty(Layout(self.model.n_series, lags)),
            Volatility.start(cleaner.series["step"].copy()),
        )
        if self.method != "subset":
            member.online = Online.start(self.method, cleaner, lags, member.decay)
        elif self.members and lags and not self.factors:  # the shortest member has no use for a trend
            member.age_weighted, member.before = member.moments, before
        self.members.append(member)
        self._refit(len(self.members) - 1, cleaner)

    def _bar_outdated(self) -> None:
        """A member that the newest has clearly beaten holds edges that have gone. It may soon predict as well
        again, but it must forget them before it reports on that target.
        """
        until = self.members[-1].start + FORGOTTEN * np.array([[member.half_life] for member in self.members])
        self.barred = np.where((self.regret >= REGRET) & (self.regret[-1] == 0), until, self.barred)

    def _drop(self, k: int) -> None:
        del self.members[k]
        self.regret, self.barred = np.delete(self.regret, k, axis=0), np.delete(self.barred, k, axis=0)
        self.choice = np.where(self.choice >= k, self.choice - 1, self.choice)

    def _refit(self, k: int, cleaner: Cleaner) -> None:
        member = self.members[k]
        member.fold(cleaner)
        if k < self.n_half_lives or member.moments.count >= LEAST_ROWS:
            member.refit(default_solver(self.fdr, self.factors), self.fdr)

    def _restack(self) -> None:
        self.models = ModelStack.of([fit.model.whole for fit in self._fits], self.models)
        self.model = self.models.mixed(self.choice)
        self._estimate = self._residuals = self._calm_until = None


@compiled
def _add_regret(
    errors: Floats,
    precisions: Floats,
    determinants: Floats,
    cells: Floats,
    weights: Floats,
    steps: Floats,
    choice: Ints,
    regret: Floats,
) -> None:
    """Score each member's one-step errors by a t likelihood, and its precision on the chosen members' errors.

    A series that mostly stands still is scored in units of its `steps`, or a member that foresees no move would win.
    """
    rows, count, n = errors.shape
    chosen, odds = np.empty(n), np.ones((count, n))
    least_size = np.zeros(n)
    for i in range(n):
        flat = 0
        for t in range(1, rows):
            flat += abs(cells[t, VALUE, i] - cells[t - 1, VALUE, i]) < ROUNDING * steps[i]
        least_size[i] = steps[i] if 2 * flat > rows else 0.0
    for t in range(rows):
        for i in range(n):
            chosen[i] = min(max(errors[t, choice[i], i], -CLIP * cells[t, SIZE, i]), CLIP * cells[t, SIZE, i])
        for m in range(count):
            distance = 0.0
            for i in range(n):
                weighted = 0.0
                for j in range(n):
                    weighted += precisions[m, i, j] * chosen[j]
                distance += weighted * chosen[i]
                if not cells[t, FILLED, i]:
                    size = max(cells[t, SIZE, i], least_size[i])
                    odds[m, i] *= 1 + weights[t] * min((errors[t, m, i] / size) ** 2, 1e4) / TAILS
            regret[m, n] += (weights[t] * distance - determinants[m]) / 2
    for i in range(n + 1):
        least = np.inf
        for m in range(count):
            if i < n:
                regret[m, i] += (TAILS + 1) / 2 * np.log(odds[m, i])
            least = min(least, regret[m, i])
        for m in range(count):
            regret[m, i] = min(regret[m, i] - least, REGRET if i < n else JOINT_REGRET)
