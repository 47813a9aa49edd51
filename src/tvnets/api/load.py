"""Read back anything that was saved."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tvnets.core.errors import DataError
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.comparison import COMPARISON, Comparison
from tvnets.results.group import GROUP, Group
from tvnets.results.network import Network, load_network
from tvnets.results.recurring import load_states
from tvnets.results.series import NetworkSeries, load_series

if TYPE_CHECKING:
    from tvnets.api.tracker import Tracker

_LOADERS: dict[str, Callable[[Mapping[str, Any]], Network | NetworkSeries | Group | Comparison]] = {
    "network": load_network,
    "series": load_series,
    "states": load_states,
    "group": GROUP.load,
    "comparison": COMPARISON.load,
}


def load(path: FilePath) -> Network | NetworkSeries | Group | Comparison | Tracker:
    """Open what a `save` method wrote, in this version or an earlier one.

    The file holds only arrays and JSON, so opening it runs no code from it.

    Parameters
    ----------
    path : str or path-like
        The file. One that is damaged, foreign or from a later format raises `DataError`.

    Returns
    -------
    Network, NetworkSeries, Group, Comparison or Tracker
        It answers as the saved one did.

    Examples
    --------
    >>> import tempfile
    >>> import tvnets
    >>> network = tvnets.fit(tvnets.simulate.stationary(3, 500).data)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     network.save(f"{folder}/network.npz")
    ...     loaded = tvnets.load(f"{folder}/network.npz")
    >>> loaded.edges().equals(network.edges())
    True
    """
    kind, content = archive.read(path)
    try:
        if kind == "tracker":
            from tvnets.api.tracker import load_tracker  # results alone need none of the solvers

            return load_tracker(content)
        return _LOADERS[kind](content)
    except DataError:
        raise
    except archive.MALFORMED as error:
        raise archive.unreadable(path) from error
