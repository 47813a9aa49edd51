"""Read back anything that was saved."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tvnets.core.errors import DataError
from tvnets.results import archive
from tvnets.results.atomic import FilePath
from tvnets.results.network import Network, load_network
from tvnets.results.recurring import load_states
from tvnets.results.series import NetworkSeries, load_series

if TYPE_CHECKING:
    from tvnets.api.tracker import Tracker


def load(path: FilePath) -> Network | NetworkSeries | Tracker:
    """Open what a `save` method wrote, in this version or an earlier one.

    The file holds only arrays and JSON, so opening it runs no code from it.

    Parameters
    ----------
    path : str or path-like
        The file. One that is damaged, foreign or from a later format raises `DataError`.

    Returns
    -------
    Network, NetworkSeries or Tracker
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
        if kind == "states":
            return load_states(content)
        return load_network(content) if kind == "network" else load_series(content)
    except DataError:
        raise
    except archive.MALFORMED as error:
        raise archive.unreadable(path) from error
