"""One network for all the rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tvnets.api.batch import BatchFit
from tvnets.api.options import SHARED_DOCS, Data, SharedOptions, call_text
from tvnets.api.prepared_data import prepare_data
from tvnets.api.row_methods import quantile_network, row_method
from tvnets.core.docstrings import with_shared_docs
from tvnets.core.threads import using_threads
from tvnets.estimators.quantile_var import QUANTILE
from tvnets.estimators.registry import choose_method
from tvnets.preprocessing.transforms import Transform
from tvnets.results.network import Network


@with_shared_docs(SHARED_DOCS)
def fit(
    data: Data,
    *,
    method: str = "subset",
    lags: int | str = "auto",
    max_lags: int | None = None,
    transform: Transform = "auto",
    fdr: float = 0.05,
    alpha: float | None = None,
    quantile: float = QUANTILE,
    factors: int | str = 0,
    inputs: Any = None,
    forbid: Any = None,
    require: Any = None,
    align: bool | None = None,
    keep_data: bool = True,
    read_options: Mapping[str, Any] | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Network:
    """Find the one network behind all the rows. If it may have changed, use `segment`, `smooth` or `track`.

    Parameters
    ----------
    method : str, default "subset"
        `"subset"` keeps the edges that pass a test, and refits. `"ols"` is the textbook estimator, with no
        cleaning, weights or selection. `"group-lasso"`, `"lasso"` and `"nets"` are penalised.
        `"partial-correlation"`, `"space"`, `"neighborhood"` and `"graphical-lasso"` treat rows as independent.
        `"quantile"` is the quantile VAR.
    quantile : float, default 0.5
        For `method="quantile"`, the quantile of each series that its equation predicts.

    Returns
    -------
    Network
        The Granger, contemporaneous and long-run networks, with their tests.

    References
    ----------
    Lütkepohl, H. (2005). New Introduction to Multiple Time Series Analysis. Springer.

    Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and powerful approach
    to multiple testing. Journal of the Royal Statistical Society B 57, 289–300.

    Examples
    --------
    >>> import tvnets
    >>> made = tvnets.simulate.stationary(n_series=4, rows=1000, parents=1)
    >>> network = tvnets.fit(made.data)
    >>> network.edges("granger")[["source", "target", "weight"]].round(1)
       source  target  weight
    0       2       1    -0.4
    1       0       2     0.3
    2       1       3     0.2
    3       3       0     0.1
    >>> tvnets.simulate.edge_f1(network.coef, made.truth.coef)
    1.0
    """
    call, options = call_text(fit, locals()), SharedOptions.of(locals())
    chosen = choose_method("fit", method, options.lags, options.factors, alpha)
    runner = row_method(chosen, None, quantile)
    with using_threads(n_jobs):
        prepared = prepare_data(data, options, chosen)
        if runner:
            return quantile_network(runner, prepared, call)
        batch = BatchFit.of(prepared, chosen, alpha).prewhitened()
        batch = (batch.allowing_for_volatility() if chosen.textbook else batch).allowing_for_recordings()
        context = replace(batch.data.context(call, batch.notes()), fitted_evenly=True)
        return Network(batch.reported(), context)
