"""Callot and Kristensen's vector autoregression with parsimoniously time-varying parameters."""

from tvnets.estimators.sparse_group_breaks import SparseGroupBreaks


class ParsimoniousVAR(SparseGroupBreaks):
    """`SparseGroupBreaks` with `l1_ratio=1`: each coefficient jumps at its own dates.

    Use it to see when single edges changed. `paths_[i]` holds target i's coefficients at every row, (n, lags·N), and
    `series_` the networks between the breaks that pass a test. The parameters are those of `SparseGroupBreaks`.
    """

    l1_ratio = 1.0

    def __init__(
        self,
        lags: int | str = "auto",
        alpha: float | None = None,
        adaptive: bool = True,
        tol: float = 1e-6,
        penalize_start: bool = True,
        alpha_adaptive: float | None = None,
        max_lags: int | None = None,
        significance: float = 0.01,
        min_length: int | None = None,
        max_breaks: int | None = None,
        fdr: float = 0.05,
        standardize: bool = True,
        fit_intercept: bool = True,
    ) -> None:
        self.lags, self.alpha, self.adaptive, self.tol = lags, alpha, adaptive, tol
        self.penalize_start, self.alpha_adaptive, self.max_lags = penalize_start, alpha_adaptive, max_lags
        self.significance, self.min_length, self.max_breaks, self.fdr = significance, min_length, max_breaks, fdr
        self.standardize, self.fit_intercept = standardize, fit_intercept
