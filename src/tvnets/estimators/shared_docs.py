"""The parameters and attributes that several estimators have, for `with_shared_docs`."""

ROWS_DOCS = """
Parameters
----------
X : array or DataFrame of shape (rows, series)
    The series, with rows in time order.
y : None
    Ignored. Pipelines pass it.
alphas : sequence of float
    The penalties, in any order.
"""

BATCH_DOCS = """
Parameters
----------
lags : int or "auto", default "auto"
    The order of the autoregression.
alpha : float, optional
    The penalty. By default an extended BIC chooses it.
standardize : bool, default True
    Whether the objective sees series of unit variance. Results are in the original units.
fit_intercept : bool, default True
    Whether each equation has a constant. Without one, the means are taken to be zero.

Attributes
----------
network_ : Network
    The result, with its edges, tests and forecasts.
coef_ : ndarray of shape (lags, series, series)
    `coef_[k, i, j]` is the effect of j on i, k + 1 steps later.
intercept_ : ndarray of shape (series,)
    Each equation's constant.
precision_ : ndarray of shape (series, series)
    The inverse covariance of the innovations.
partial_correlation_ : ndarray of shape (series, series)
    The contemporaneous network.
lags_ : int
    The order that was used.
n_features_in_ : int
    The number of series.
feature_names_in_ : ndarray
    Their names, if `X` had columns named by strings.
"""

PENALTY_DOCS = """
Attributes
----------
alpha_ : float
    The penalty that was used.
"""

ONLINE_DOCS = """
Parameters
----------
lags : int, default 1
    The order of the autoregression.

Attributes
----------
network_ : Network
    The latest fit. It is built each time that it is asked for.
coef_ : ndarray of shape (lags, series, series)
    `coef_[k, i, j]` is the effect of j on i, k + 1 steps later.
alpha_ : float
    The penalty in force.
n_rows_ : int
    The rows given so far.
lags_ : int
    The order that was used.
n_features_in_ : int
    The number of series.
feature_names_in_ : ndarray
    Their names, if `X` had columns named by strings.
"""

BREAK_DOCS = """
Parameters
----------
lags : int or "auto", default "auto"
    The order of the autoregression. `"auto"` gives each regime its own.
alpha : float, optional
    The penalty on jumps in the coefficients. By default each target gets one from its noise.
l1_ratio : float, default 0.5
    From 0, where all of a target's coefficients jump together, to 1, where each jumps alone.
adaptive : bool, default True
    Whether to solve again, with each norm's penalty divided by its size in the first solution.
tol : float, default 1e-6
    The duality gap at which a solve ends, as a share of the objective.
penalize_start : bool, default True
    Whether β₁ is penalised. Freeing it needs many more rows than lags·N.
alpha_adaptive : float, optional
    The second solve's penalty. By default it is `alpha` if that is given, and is set with it otherwise.
max_lags : int, optional
    How far `lags="auto"` looks in each regime.
significance : float, default 0.01
    The chance of any false break.
min_length : int, optional
    The shortest regime, in rows.
max_breaks : int, optional
    Keep only so many of the strongest breaks.
fdr : float, default 0.05
    The false discovery rate of the listed changes.
standardize : bool, default True
    Whether the objective sees series of unit variance. Results are in the original units.
fit_intercept : bool, default True
    Whether to remove the means, and give each regime a constant.

Attributes
----------
series_ : NetworkSeries
    The breaks that pass a test, and the network between each two.
alpha_ : ndarray of shape (series,)
    The `alpha` that was used for each target.
gaps_ : ndarray of shape (series,)
    Each target's duality gap.
lags_ : int
    The order that was used.
n_features_in_ : int
    The number of series.
feature_names_in_ : ndarray
    Their names, if `X` had columns named by strings.
"""

INCREMENT_DOCS = """
Parameters
----------
fdr : float, default 0.05
    The false discovery rate of the contemporaneous edges and of the listed changes.

Attributes
----------
increments_ : list of sparse arrays
    `increments_[i]` is target i's minimiser β, (n, lags·N), whose columns are lag 1 of every series, then lag
    2, and so on.
paths_ : sequence of ndarrays
    `paths_[i]` is its running sum: target i's coefficients at every row.
alpha_adaptive_ : ndarray of shape (series,)
    Each target's penalty in the second solve.
"""
