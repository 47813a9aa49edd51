"""Checks of a whole model: its roots, what its residuals still hold, and the information criteria of other orders."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from tvnets.core.arrays import Bools, Floats, Ints
from tvnets.core.checks import whole_number
from tvnets.core.layout import Layout
from tvnets.core.linalg import JITTER, inverse_root
from tvnets.core.model import Model
from tvnets.core.moments import standard_deviations
from tvnets.core.own_filter import without_filter
from tvnets.core.wording import listed
from tvnets.data.limits import check_size
from tvnets.data.panel import Panel
from tvnets.fitting.lags import lag_limit, search_limit
from tvnets.fitting.passes import accumulate
from tvnets.fitting.sandwich import NEGLIGIBLE
from tvnets.fitting.whole_model import WholeModel
from tvnets.results.context import Context
from tvnets.results.forecast import one_step
from tvnets.results.history import History
from tvnets.solvers.roots import are_stable, moduli

FALSE_ALARM = 0.01  # the chance of calling any series' residuals autocorrelated when none are
FEWEST_LAGS = 10  # of the tests, beyond the order
ROWS_PER_LAG = 4  # with fewer, the tests' χ² is no guide
MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Checks of a network's whole model. `Network.diagnostics` returns one.

    Attributes
    ----------
    roots : ndarray
        The moduli of the companion matrix's eigenvalues, largest first.
    stable : bool
        Whether all are below 1.
    residuals : DataFrame
        For each analysed series: its residuals' first `autocorrelation`, the p-value of their `whiteness`, their
        `skewness` and excess `kurtosis`, and the p-values of their `normality` and of their `steady_variance`.
    whiteness : float
        The p-value of the portmanteau test of all series together. For a published method it is Hosking's, which
        assumes steady variances.
    criteria : DataFrame
        `aic`, `bic` and `hqic` of least squares, for each order that the rows allow.
    rows, max_lags : int
        The rows that were checked, and the deepest lag of the tests.
    problems : list of str
        What failed, in words.
    """

    roots: Floats
    stable: bool
    residuals: pd.DataFrame
    whiteness: float
    criteria: pd.DataFrame
    rows: int
    max_lags: int
    problems: list[str]

    def __repr__(self) -> str:
        lines = [f"The largest root is {self.roots.max(initial=0):.3f}.", *self.problems]
        if self.residuals["whiteness"].isna().all():
            return "\n".join([*lines, f"{self.rows:,} rows are too few to test the residuals. Pass more as data=."])
        lines.append(
            f"On {self.rows:,} rows and {self.max_lags} lags, the portmanteau test has p = {self.whiteness:.3g}."
        )
        if len(self.criteria):
            chosen = [f"{name.upper()} {order}" for name, order in self.criteria.idxmin().items()]
            lines.append(f"The criteria choose these orders for least squares: {listed(chosen, prose=True)}.")
        return "\n".join([*lines, self.residuals.round(3).to_string()])


def diagnose(whole: WholeModel, context: Context, data: Any, max_lags: int | None, inputs: Any = None) -> Diagnostics:
    max_lags = None if max_lags is None else whole_number("max_lags", max_lags, 1)
    model, taps, history = whole.model, whole.estimate.taps, _history(context, data, inputs)
    errors = _Errors.of(model, whole, history, max_lags)
    stable, (p_values, correlations) = _is_stable(model, taps), errors.whiteness()
    skewness, kurtosis = ((errors.values**power).sum(axis=0) / errors.counts for power in (3, 4))
    squares = _Errors.centred(np.where(errors.seen, errors.values**2, np.nan), errors.depth, np.zeros(model.n_series))
    columns = {
        "autocorrelation": correlations[0],
        "whiteness": p_values,
        "skewness": skewness,
        "kurtosis": kurtosis - 3,
        "normality": chdtrc(2, errors.counts * (skewness**2 / 6 + (kurtosis - 3) ** 2 / 24)),
        "steady_variance": squares.ljung_box(),
    }
    table = pd.DataFrame(columns, context.kept_names.rename("series"))
    table[~errors.enough] = np.nan
    fitted = float(np.count_nonzero(whole.estimate.model.stacked))
    fitted = whole.weak.support.sum() + whole.weak.gains.sum() if whole.adds_weak_effects else fitted
    joint = errors.portmanteau(fitted, robust=whole.adds_weak_effects)
    found = [*([] if stable else [_instability(model, taps)]), *errors.sentences(whole, context)]
    rows = int(errors.seen.any(axis=1).sum())
    return Diagnostics(
        _moduli(model, taps),
        stable,
        table,
        joint,
        _criteria(history, max_lags, whole.short_input_coef),
        rows,
        errors.depth,
        found,
    )


def problems(whole: WholeModel, context: Context) -> list[str]:
    """Those of `diagnose`, for a summary. The whole model is worked out only if the sparse fit has any."""
    sparse, taps, found = whole.estimate.model.whole, whole.estimate.taps, []
    if not _is_stable(sparse, taps) and not _is_stable(whole.model, taps):
        found.append(_instability(whole.model, taps))
    if context.tail is not None and sparse.lags:
        history = _history(context, None)
        if _Errors.of(sparse, whole, history, None).sentences(whole, context):
            found += _Errors.of(whole.model, whole, history, None).sentences(whole, context)
    return found


def _history(context: Context, data: Any, inputs: Any = None) -> History:
    return History.of_tail(context, *(context.span or ())) if data is None else History.of(context, data, inputs)[0]


def _moduli(model: Model, taps: Floats | None) -> Floats:
    """Those of the prewhitened series' model and of each filter, which is far quicker than all at once."""
    filters = [] if taps is None else [moduli(-own[1:, None, None]) for own in taps.T]
    return np.sort(np.concatenate([moduli(without_filter(model.coef, taps)), *filters]))[::-1]


def _is_stable(model: Model, taps: Floats | None) -> bool:
    scales = model.precision.diagonal() ** -0.5
    return bool(are_stable(without_filter(model.coef, taps)[None] * (scales / scales[:, None]))[0])


def _instability(model: Model, taps: Floats | None) -> str:
    return (
        f"The model is unstable, with a root of {_moduli(model, taps)[0]:.3f}: its shocks never die out, so "
        "long forecasts and responses are not to be trusted. Series that trend or wander may need transform='diff'."
    )


@dataclass(frozen=True)
class _Errors:
    """Standardised residuals as (rows, series), with 0 where they are not `seen`."""

    values: Floats
    seen: Bools
    depth: int
    spent: Floats
    """How many of each series' autocorrelations its own lags have used up."""

    @classmethod
    def of(cls, model: Model, whole: WholeModel, history: History, max_lags: int | None) -> _Errors:
        values, order = history.analysed(), whole.estimate.lags
        errors = values - one_step(model, whole.estimate.model.whole, values, history.valid_lags)
        effects = whole.estimate.inputs
        errors -= history.driven(
            effects.stacked if effects and model is whole.estimate.model.whole else whole.input_coef
        )
        errors = errors.reshape(-1, model.n_series)
        depth = max_lags or order + max(FEWEST_LAGS, lag_limit(len(errors), 1))
        own = np.count_nonzero(np.einsum("kii->ki", whole.estimate.model.coef[:order]), axis=0)
        return cls.centred(errors, min(depth, max(len(errors) - 1, 1)), own)

    @classmethod
    def centred(cls, errors: Floats, depth: int, spent: Any) -> _Errors:
        seen = ~np.isnan(errors)
        counts = seen.sum(axis=0).clip(min=1)
        values = np.where(seen, errors - np.nansum(errors, axis=0) / counts, 0.0)
        return cls(values / standard_deviations(np.einsum("ti,ti->i", values, values) / counts), seen, depth, spent)

    @property
    def counts(self) -> Ints:
        return np.asarray(self.seen.sum(axis=0).clip(min=1))

    @property
    def enough(self) -> Bools:
        return (self.counts > ROWS_PER_LAG * self.depth) & (self.spent < self.depth)

    def whiteness(self) -> tuple[Floats, Floats]:
        """Each series' p-value, and its autocorrelations by lag.

        Each sum of products is divided by its own standard error, so that volatility raises no alarm (Lobato, Nankervis
        and Savin).
        """
        sums, variances = _lagged_sums(self.values, self.depth), _lagged_sums(self.values**2, self.depth)
        statistic = (sums**2 / variances.clip(min=JITTER)).sum(axis=0)
        return np.where(self.enough, chdtrc(self.depth - self.spent, statistic), np.nan), sums / self.counts

    def ljung_box(self) -> Floats:
        counts, lags = self.counts, np.arange(1, self.depth + 1)[:, None]
        terms = (_lagged_sums(self.values, self.depth) / counts) ** 2 / (counts - lags).clip(min=1)
        return np.asarray(chdtrc(self.depth, counts * (counts + 2.0) * terms.sum(axis=0)))

    def portmanteau(self, fitted: float, robust: bool) -> float:
        """Hosking's test, for a model with that many coefficients. If `robust`, it allows for volatility."""
        rows, n = int(self.seen.any(axis=1).sum()), self.values.shape[1]
        if rows < ROWS_PER_LAG * max(n, self.depth) or n * n * self.depth <= fitted:
            return np.nan
        white = inverse_root(self.values.T @ self.values / rows, JITTER) @ self.values.T
        squares, statistic = white**2, 0.0
        for k in range(1, self.depth + 1):
            variances = (squares[:, k:] @ squares[:, :-k].T).clip(min=JITTER) if robust else rows - k
            statistic += np.sum((white[:, k:] @ white[:, :-k].T) ** 2 / variances)
        return float(chdtrc(n * n * self.depth - fitted, statistic))

    def sentences(self, whole: WholeModel, context: Context) -> list[str]:
        """On series whose autocorrelations ρₖ are sure, and matter: they inflate a test by up to 1 + 2Σρₖ²."""
        (p_values, correlations), kept = self.whiteness(), whole.estimate.residuals
        if kept and kept.taps is not None:  # a prewhitened series has a floor of noise, which its residuals lack
            p_values[kept.taps[1:].any(axis=0)] = 1.0
        failed = np.flatnonzero(
            (p_values < FALSE_ALARM / len(p_values)) & (1 + 2 * (correlations**2).sum(0) > NEGLIGIBLE)
        )
        if not len(failed):
            return []
        names = [str(name) for name in context.kept_names[failed[np.argsort(p_values[failed])][:MOST_NAMED]]]
        names += [f"{len(failed) - MOST_NAMED:,} more"] * (len(failed) > MOST_NAMED)
        return [
            f"The residuals of {listed(names, prose=True)} are autocorrelated, so some edges may stand in for missing "
            "lags or for a change over time. diagnostics() has the tests."
        ]


def _lagged_sums(values: Floats, depth: int) -> Floats:
    return np.array([np.einsum("ti,ti->i", values[back:], values[:-back]) for back in range(1, depth + 1)])


def _criteria(history: History, max_lags: int | None, input_coef: Floats | None) -> pd.DataFrame:
    """Of every order on the same rows. A missing cell is taken to be its series' mean."""
    values, found = history.analysed(), {}
    n = values.shape[2]
    if values.shape[1] > n + 2:
        panel = Panel.of(values, history.valid_lags.clip(min=-1))
        if input_coef is not None:
            panel = replace(panel, inputs=np.nan_to_num(history.input_columns(input_coef.shape[1]))[:, :, None])
        most = search_limit(panel, max_lags)
        while most and panel.usable(most) <= Layout(n, most).with_inputs(panel.inputs).width + 1:
            most -= 1
        check_size(n, most, panel.usable(0))
        moments = accumulate(panel, most)
        rows, scales, layout = moments.count, moments.scales(), moments.layout
        order = np.r_[layout.past, layout.targets]  # so that one factor holds the regressions on every order
        covariance = moments.scaled_covariance(scales)[np.ix_(order, order)]
        root = np.linalg.cholesky(covariance + JITTER * np.eye(len(order)))[-n:]
        for lags in range(most + 1):
            misfit = np.linalg.slogdet(root[:, n * lags :] @ root[:, n * lags :].T)[1] + 2 * np.log(scales).sum()
            found[lags] = misfit + np.array([2, np.log(rows), 2 * np.log(np.log(rows))]) * n * (n * lags + 1) / rows
    return pd.DataFrame.from_dict(found, "index", columns=["aic", "bic", "hqic"]).rename_axis("lags")
