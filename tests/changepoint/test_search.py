"""The search for the bins at which a record breaks."""

from itertools import pairwise

import numpy as np

import tvnets
from tvnets.changepoint.limits import RegimeLimits
from tvnets.changepoint.scan import BreakScan
from tvnets.data.panel import Panel
from tvnets.fitting.em import fit_em
from tvnets.fitting.factors import default_solver


def test_candidates_lie_between_their_neighbours_once_all_have_moved():
    data = tvnets.simulate.jumping(12, 900, breaks=[300, 600]).data
    panel = Panel.of(data[None], np.arange(900)[None])
    limits, outliers = RegimeLimits.of(panel, 1, None), np.zeros(0, [("row", int), ("size", float), ("kind", int)])
    search = BreakScan(panel, fit_em(panel, 1, default_solver(0.05)), limits, outliers).search
    misplaced = (search.boundaries.searchsorted([300, 600]) + 3).tolist()
    found = search.prune(misplaced.copy(), 0.0)
    np.testing.assert_allclose([search.boundaries[one.split] for one in found], [300, 600], atol=12)
    assert found[1].split != misplaced[1]
    # Otherwise `describe` takes other regimes from the record's likelihood than it has, and may get negative squares.
    assert all(early.stop == late.split and late.start == early.split for early, late in pairwise(found))
