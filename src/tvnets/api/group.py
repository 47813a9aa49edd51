"""Subjects who are alike, but not the same."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tvnets.api.options import SHARED_DOCS, Data, SharedOptions, call_text
from tvnets.api.prepared_data import PreparedData
from tvnets.api.subjects import (
    bounds_of,
    check_enough,
    fit_cohort,
    means_between,
    prepare_subjects,
    read_subjects,
)
from tvnets.core.arrays import Floats
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.errors import DataError
from tvnets.core.linalg import partial_correlation
from tvnets.core.threads import using_threads
from tvnets.core.wording import listed
from tvnets.data.panel import Panel
from tvnets.fitting.em import LEAST_FIT_ROWS, fit_em
from tvnets.fitting.factors import default_solver
from tvnets.population.cohort import Cohort
from tvnets.population.common import CommonNetwork
from tvnets.population.deviations import residual_covariances
from tvnets.population.own import OwnNetworks
from tvnets.preprocessing.transforms import Transform
from tvnets.results.context import Context
from tvnets.results.group import Group
from tvnets.results.network import Network
from tvnets.results.parts import context_of_rows


@with_shared_docs(SHARED_DOCS)
def group(
    data: Data,
    *,
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Group:
    """Find the network that subjects have in common, each one's own, and the network between their means.

    Parameters
    ----------
    data : list, mapping, DataFrame, array or path
        A table or a file for each subject, a folder of such files, a 3-D array (subjects, rows, series), or one table
        with a column that names the subjects. In a diary, nights and unanswered prompts are gaps within a subject.
    inputs : str, list or table, optional
        Series that drive the others and get no equation, such as a stimulus: names of columns, a table for each
        subject, or one that all share. Each subject has its own effects, and `common` has their mean.

    Returns
    -------
    Group
        The `common` network, whose tests count subjects, the `subjects`' own, and the one `between` them.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.group(n_series=5, rows=100, subjects=20)
    >>> found = tvnets.group(made.recordings)
    >>> tvnets.simulate.edge_f1(found.common.coef, made.common.coef)
    1.0
    >>> len(found.subjects)
    20
    """
    call, options = call_text(group, locals()), SharedOptions.of(locals())
    with using_threads(n_jobs):
        table = read_subjects(data, inputs, read_options)
        if not table.recordings:
            raise DataError(
                "group needs several subjects, and the data is one recording. Give a list of tables, or name the "
                "column of subjects in `recording`. For one recording, use fit."
            )
        prepared = prepare_subjects(table, options)
        bounds = bounds_of(prepared.table)
        prepared, cohort = fit_cohort(prepared, bounds, partial(check_enough, units="subjects"))
        members = cohort.members
        covariances = residual_covariances(cohort)
        pairs = cohort.contemporaneous(covariances)
        common = CommonNetwork.of(cohort, pairs, covariances, np.arange(len(members)), options.fdr)
        own = dict(zip(members.tolist(), OwnNetworks(cohort, common, options.fdr).estimates(), strict=True))

        short = [name for k, name in enumerate(table.recordings) if k not in own]
        notes = [f"These subjects have too few rows, and got the common network: {listed(short)}."] * bool(short)
        context = prepared.context(call, [*prepared.notes_on(cohort.pilot, takes_factors=False), *notes])
        edges = prepared.band_edges(common.estimate.model)
        reported = prepared.unfiltered(common.estimate, edges)
        own = {k: prepared.unfiltered(own[k], edges, prepared.panel.between(*bounds[k : k + 2])) for k in own}
        subjects = {
            name: Network(
                own.get(k, reported),
                context_of_rows(context, prepared.table, int(bounds[k]), int(bounds[k + 1])),
            )
            for k, name in enumerate(table.recordings)
        }
        between = _between(means_between(prepared, bounds), context, options.fdr)
        return Group(Network(reported, context), subjects, between, _spreads(prepared, cohort, common))


def _spreads(prepared: PreparedData, cohort: Cohort, common: CommonNetwork) -> dict[str, Floats]:
    """The standard deviation of each pair's weight across subjects."""
    n, correlation = cohort.n_series, partial_correlation(common.estimate.model.precision)
    granger = np.zeros((n, n))
    if common.granger:
        granger = (np.sqrt(common.granger.between) * np.linalg.norm(cohort.contrasts, axis=1)).reshape(n, n)
    return {
        "granger": granger * prepared.own_filter.gain if prepared.own_filter and not prepared.options.lags else granger,
        "contemporaneous": cohort.symmetric(np.sqrt(common.contemporaneous.between)) * (1 - correlation**2),
    }


def _between(means: Floats, context: Context, fdr: float) -> Network | None:
    """The network of a table with a row for each subject, among the series whose means differ by more than chance."""
    levels = context.recipe.baseline.levels if context.recipe else None
    varies = np.flatnonzero([] if levels is None else levels.any(axis=0))
    if np.isfinite(means).any(axis=1).sum() < LEAST_FIT_ROWS or len(varies) < 2:
        return None
    means = means[np.isfinite(means).any(axis=1)][:, varies]
    estimate = fit_em(Panel.of(means), 0, default_solver(fdr), volatility=False).estimate
    plain = Context.plain(context.names, pd.RangeIndex(len(means)))
    note = "Each row holds one subject's means."
    return Network(estimate, replace(plain, kept=context.kept[varies], notes=(note,), call=context.call))
