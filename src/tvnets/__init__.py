"""Find the network behind many time series, and how it changes."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that `tvnets --help` waits for none of pandas, Numba and SciPy.
_HOMES = {
    "DataError": "errors",
    "read": "data.reading",
    "fit": "workflows.fit",
    "segment": "workflows.segment",
    "smooth": "workflows.smooth",
    "track": "workflows.track",
    "Tracker": "workflows.tracker",
    "stability": "workflows.stability",
    "Network": "results.network",
    "NetworkSeries": "results.series",
    "load": "workflows.load",
    "GroupLassoVAR": "estimators.group_lasso_var",
    "LassoVAR": "estimators.lasso_var",
    "OBCD": "estimators.obcd",
    "RRLS": "estimators.rrls",
    "PartialCorrelation": "estimators.partial_correlation",
    "NeighborhoodSelection": "estimators.neighborhood",
    "SPACE": "estimators.space",
    "GraphicalLasso": "estimators.graphical_lasso",
    "NETS": "estimators.nets",
    "SubsetVAR": "estimators.subset_var",
    "LeastSquaresVAR": "estimators.least_squares_var",
    "KernelSmoothed": "estimators.kernel_smoothed",
    "SparseGroupBreaks": "estimators.sparse_group_breaks",
    "ParsimoniousVAR": "estimators.parsimonious_var",
    "TDLasso": "estimators.td_lasso",
    "PiecewiseNETS": "estimators.piecewise_nets",
}
__all__ = [*_HOMES, "simulate"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "simulate":
            return import_module("tvnets.simulate")
        if name not in _HOMES:
            raise AttributeError(f"module 'tvnets' has no attribute {name!r}")
        return getattr(import_module(f"tvnets.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
