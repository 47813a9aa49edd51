"""Every `method=` of every verb. It imports no method until one is used, so that `tvnets --help` can read it."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any, Literal

from tvnets.core.checks import non_negative
from tvnets.core.errors import DataError

_signature = cache(signature)  # which takes a twentieth of a small fit's time


@dataclass(frozen=True)
class Method:
    """A method's name, the verbs that take it, its class, and its traits."""

    name: str
    verbs: tuple[str, ...]
    runner: str
    """The class that the verbs run, as "module.Class" in this package."""
    estimator: str | None
    """The name of its scikit-learn class in `tvnets`, which is the runner or a subclass of it."""
    lags: Literal["any", "needed", "none"] = "any"
    penalised: bool = True
    """It takes `alpha`."""
    textbook: bool = False
    """It must match published results, so rows are neither cleaned nor weighted."""
    holds_factors: bool = True
    needs_rows: bool = False
    """It is a method of `fit` or `smooth` that moments are not enough for."""
    takes_inputs: bool = True

    def check_given(self, inputs: bool, known_edges: bool) -> None:
        """Only the default methods can leave an edge out, or keep one in."""
        for given, can, what in (
            (inputs, self.takes_inputs, "inputs"),
            (known_edges, not self.published, "forbid or require"),
        ):
            if given and not can:
                raise DataError(
                    f'method="{self.name}" is kept as it was published, and cannot take {what}. Use the default method.'
                )

    @property
    def published(self) -> bool:
        """Whether it is no verb's default, so that its own fit is its whole model."""
        return self is not methods_of(self.verbs[0])[0]

    def load(self) -> Any:
        module, name = self.runner.split(".")
        return getattr(import_module(f"{__package__}.{module}"), name)

    def build(self, **options: Any) -> Any:
        """A runner, given those of the options that it takes."""
        runner = self.load()
        return runner(**{name: options[name] for name in _signature(runner).parameters if name in options})

    def check_factors(self, factors: int | None) -> None:
        """None is "auto". A textbook method takes that until factors are found, so check again once they are."""
        if not self.holds_factors and (factors or (factors is None and not self.textbook)):
            raise DataError(
                f'method="{self.name}" cannot hold factors fixed, so leave factors out, or use the default method.'
            )


def _published(name: str, verbs: tuple[str, ...], runner: str, **traits: Any) -> Method:
    """A method that is run by its scikit-learn class."""
    return Method(name, verbs, runner, runner.partition(".")[2], **traits)


_BATCH, _SEGMENT, _TRACK = ("fit", "smooth", "stability"), ("segment",), ("track",)
_ON_ROWS: dict[str, Any] = {
    "lags": "needed",
    "penalised": False,
    "textbook": True,
    "holds_factors": False,
    "needs_rows": True,
    "takes_inputs": False,
}
_FUSED: dict[str, Any] = {"holds_factors": False, "takes_inputs": False}

# A verb's first method is its default. The defaults have runners of their own, to start without scikit-learn.
METHODS = {
    method.name: method
    for method in (
        Method("subset", (*_BATCH, *_TRACK), "unpenalised.Subset", "SubsetVAR", penalised=False),
        Method(
            "ols",
            ("fit", "smooth"),
            "unpenalised.LeastSquares",
            "LeastSquaresVAR",
            penalised=False,
            textbook=True,
            holds_factors=False,
        ),
        _published("group-lasso", _BATCH, "group_lasso_var.GroupLassoVAR", lags="needed"),
        _published("lasso", _BATCH, "lasso_var.LassoVAR", lags="needed"),
        _published("nets", _BATCH, "nets.NETS", lags="needed"),
        _published(
            "partial-correlation", _BATCH, "partial_correlation.PartialCorrelation", lags="none", penalised=False
        ),
        _published("space", _BATCH, "space.SPACE", lags="none"),
        _published("neighborhood", _BATCH, "neighborhood.NeighborhoodSelection", lags="none"),
        _published("graphical-lasso", _BATCH, "graphical_lasso.GraphicalLasso", lags="none"),
        Method("quantile", ("fit", "smooth"), "quantile_var.QuantileVAR", None, **_ON_ROWS),
        Method("tvp-var", ("smooth",), "tvp_var.TVPVAR", None, **_ON_ROWS),
        Method("scan", _SEGMENT, "scan.Scan", None, penalised=False),
        _published("piecewise-nets", _SEGMENT, "piecewise_nets.PiecewiseNETS", lags="needed", **_FUSED),
        _published("sparse-group", _SEGMENT, "sparse_group_breaks.SparseGroupBreaks", lags="needed", **_FUSED),
        _published("parsimonious", _SEGMENT, "parsimonious_var.ParsimoniousVAR", lags="needed", **_FUSED),
        _published("td-lasso", _SEGMENT, "td_lasso.TDLasso", lags="none", **_FUSED),
        _published("obcd", _TRACK, "obcd.OBCD", lags="needed", holds_factors=False),
        _published("rrls", _TRACK, "rrls.RRLS", lags="needed", holds_factors=False),
    )
}


def methods_of(verb: str) -> list[Method]:
    """The verb's methods, with its default first."""
    return [method for method in METHODS.values() if verb in method.verbs]


def choose_method(verb: str, name: str, lags: int | None, factors: int | None, alpha: float | None = None) -> Method:
    """The verb's method of that name, if it can take these options. For `lags` and `factors`, None is "auto"."""
    offered = methods_of(verb)
    method = METHODS.get(name) if isinstance(name, str) else None
    if method is None or method not in offered:
        elsewhere = f" That is a method of {' and '.join(method.verbs)}." if method else ""
        raise DataError(f"method must be one of {', '.join(one.name for one in offered)}, not {name!r}.{elsewhere}")
    if alpha is not None:
        non_negative("alpha", alpha)
        if not method.penalised:
            hint = " For fewer breaks, lower significance." if verb == "segment" else ""
            raise DataError(f'method="{name}" has no penalty, so leave alpha out, or choose a penalised one.{hint}')
    method.check_factors(factors)
    if method.lags == "none" and lags:
        raise DataError(f'method="{name}" treats rows as independent, so it needs lags=0, not {lags!r}.')
    if method.lags == "needed" and lags == 0:
        other = next((one for one in offered if one.lags == "none" and one.penalised), offered[0])
        raise DataError(f'method="{name}" needs at least one lag. With lags=0, try method="{other.name}".')
    return method
