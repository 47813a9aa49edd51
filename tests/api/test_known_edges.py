"""Edges that the user forbids or requires."""

import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets import DataError

KNOWN = {"forbid": [("a", "b")], "require": [("d", "a")]}


def table(rows=800, delay=1):
    """a → b, and b → c at first."""
    data = np.random.default_rng(0).standard_normal((rows, 4))
    data[delay:, 1] += 0.7 * data[:-delay, 0]
    data[1 : rows // 2, 2] += 0.7 * data[: rows // 2 - 1, 1]
    return pd.DataFrame(data, columns=list("abcd"))


def assert_respected(network):
    assert not network.coef[:, 1, 0].any()
    assert not network.dynamics.coef[:, 1, 0].any()
    assert network.coef[:, 0, 3].any()


@pytest.mark.parametrize("options", [{}, {"lags": 3}, {"factors": 1}])
def test_fit(options, tmp_path):
    tvnets.fit(table(), **KNOWN, **options).save(tmp_path / "network.npz")
    network = tvnets.load(tmp_path / "network.npz")
    assert_respected(network)
    assert network.dynamics.covariance[1, 1] == pytest.approx(table()["b"].var(), rel=0.05)
    required = network.edges().query("source == 'd' and target == 'a'")
    assert required["p_value"].item() > 0.01
    assert required["low"].item() < 0 < required["high"].item()
    assert not network.pdc(3, interval=True).query("source == 'a' and target == 'b'")["high"].any()


@pytest.mark.parametrize(
    ("verb", "options"), [("segment", {}), ("smooth", {}), ("smooth", {"window": 200}), ("track", {})]
)
def test_every_network_of_a_series(verb, options):
    series = getattr(tvnets, verb)(table(), **KNOWN, **options)
    assert len(series) > 1
    for network in series.networks[:: len(series) // 12 + 1]:
        assert_respected(network)


def test_stability():
    found = tvnets.stability(table(), draws=10, **KNOWN).query("kind == 'granger'").set_index(["source", "target"])
    assert found.loc[("d", "a"), "frequency"] == 1
    assert ("a", "b") not in found.index


@pytest.mark.parametrize("delay", [3, 20])
def test_a_forbidden_edge_earns_no_lags(delay):
    assert tvnets.fit(table(delay=delay)).lags >= delay
    assert tvnets.fit(table(delay=delay), forbid=[("a", "b")]).lags == 1


def test_tables_have_targets_in_rows_and_may_span_series_that_are_set_aside():
    data, flags = table(), np.eye(5, dtype=bool)
    data.insert(0, "flat", 1.5)
    flags[2, 1] = True
    frame = pd.DataFrame(flags, data.columns, data.columns)
    expected = tvnets.fit(data, forbid=[("a", "b")])
    assert not expected.coef[:, 2, 1].any()
    for forbid in (flags, frame, frame.iloc[::-1, 1:], ("a", "b"), pd.DataFrame({"source": ["a"], "target": ["b"]})):
        np.testing.assert_array_equal(tvnets.fit(data, forbid=forbid).coef, expected.coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbid": [("a", "z")]}, "'z', which is not a series"),
        ({"forbid": [("a", "a")]}, "with itself"),
        ({"forbid": "a"}, "takes .source, target. pairs"),
        ({"require": np.ones((3, 3), bool)}, "table of 3 series"),
        ({"forbid": [("a", "b")], "require": [("a", "b")]}, "both forbidden and required"),
        ({"require": [("a", "b")], "lags": 0}, "none can be required"),
        ({"forbid": [("a", "b")], "method": "ols"}, "cannot take forbid"),
    ],
)
def test_bad_edges_are_refused(options, message):
    with pytest.raises(DataError, match=message):
        tvnets.fit(table(100), **options)
