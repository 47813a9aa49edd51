"""The warning of a solver that stops short."""

import warnings


def warn_unconverged(solver: str, gap: float, tol: float) -> None:
    """Say how far from optimal `solver` stopped."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and rarely needed

    warnings.warn(
        f"{solver} stopped with an optimality gap of {gap:.1e}, above tol={tol:g}. A larger alpha or tol, or "
        "dropping near-duplicate series, helps.",
        ConvergenceWarning,
        stacklevel=3,
    )
