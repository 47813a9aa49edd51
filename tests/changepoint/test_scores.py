"""Scores and their bins, as a stream computes them."""

import numpy as np
import pytest

from tvnets import simulate
from tvnets.changepoint.bins import Binned, BinSums
from tvnets.changepoint.monitor import BIN, EQUAL_BINS, HORIZON, _merged
from tvnets.changepoint.scores import Scorer
from tvnets.data.panel import Panel
from tvnets.fitting.passes import gather


def scored(lags):
    made = simulate.stationary(4, 300, 2, noise="garch", random_state=0)
    if lags:  # without lags, a chunk's first row cannot be known for a repeat
        made.data[150:160, 1] = made.data[149, 1]
    design = gather(Panel.of(made.data), lags)
    model = simulate.Model(made.truth.coef[:lags], made.truth.intercept, made.truth.precision)
    return Scorer.of(model, design), design


def arrays(scores):
    return [*scores.sizes, *scores[1:]]


@pytest.mark.parametrize("lags", [0, 2])
def test_causal_scores_in_chunks_equal_all_at_once(lags):
    scorer, design = scored(lags)
    first = state = scorer.first_state(design.between(0, 100))
    chunks = []
    for start, stop in [(0, 3), (3, 4), (4, 155), (155, 155), (155, 300)]:
        scores, state = scorer.scores(design.between(start, stop), state)
        chunks.append(arrays(scores))
    whole, last = scorer.scores(design, first)
    joined = [np.concatenate(parts) for parts in zip(*chunks, strict=True)]
    for found, expected in zip([*joined, *state], [*arrays(whole), *last], strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_bins_hold_the_correlations_of_the_cells_that_are_seen():
    scorer, design = scored(2)
    scores = scorer.scores(design)[0]
    bins = BinSums.of(scores, design.rows - 20, 10, 16).means()
    rows = (design.rows >= 148) & (design.rows < 164)
    shocks, seen = scores.shocks[rows], scores.sizes.seen[rows]
    np.testing.assert_array_equal(bins["granger"].weights[8], [16, 6, 16, 16])
    surprises, shocks = (
        part / np.sqrt((part**2).mean(axis=0, where=seen)) for part in (scores.surprises[rows], shocks)
    )
    products = scores.past[rows].T @ surprises
    np.testing.assert_allclose(bins["granger"].means[8], products / seen.sum(axis=0), atol=1e-5)
    pairs = [(shocks[:, i] * shocks[:, j])[seen[:, i] & seen[:, j]].mean() for i in range(4) for j in range(i + 1, 4)]
    np.testing.assert_allclose(bins["pairs"].means[8, 0], pairs, atol=1e-5)


@pytest.mark.parametrize("n_bins", [2, 3, 37, 5 * HORIZON + 3])
def test_merged_bins_keep_weighted_sums(n_bins):
    rng, boundaries = np.random.default_rng(1), 5 + BIN * np.arange(n_bins + 1)
    weights = rng.integers(0, 3, (n_bins, 3))
    binned = Binned.of(rng.standard_normal((n_bins, 2, 3)), weights, rng.lognormal(size=weights.shape))
    bins, kept = _merged({"any": binned}, boundaries)
    merged, starts, lengths = bins["any"], np.searchsorted(boundaries, kept[:-1]), np.diff(kept) // BIN
    np.testing.assert_array_equal(merged.weights, np.add.reduceat(weights, starts))
    sums = np.add.reduceat(binned.means * weights[:, None], starts)
    np.testing.assert_allclose(merged.means * merged.weights[:, None], sums, atol=1e-4)
    scales = np.add.reduceat(binned.drift_scales, starts) / lengths[:, None]
    np.testing.assert_allclose(merged.drift_scales, scales, rtol=1e-5)
    assert kept[-1] == boundaries[-1]
    assert min(n_bins, HORIZON) <= lengths.sum() <= (EQUAL_BINS + 1) * HORIZON
    assert np.bincount(lengths).max() <= EQUAL_BINS
    assert (np.diff(lengths) <= 0).all()
