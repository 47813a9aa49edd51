"""The charts of the whole model hold its numbers, and draw any names as text."""

import numpy as np
import pandas as pd
import pytest
import vl_convert

import tvnets

NAMES = ["</script>", "a'b", "if"]


@pytest.fixture(scope="module")
def history():
    data = pd.DataFrame(tvnets.simulate.stationary(3, 400, random_state=1000).data, columns=NAMES)
    return tvnets.smooth(data, method="ols", lags=1, window=200, every=100)


@pytest.mark.parametrize(
    ("view", "options", "text"),
    [
        ("responses", {"sources": "a'b", "row": 300}, "a'b"),
        ("spectra", {"measure": "pdc", "sampling_rate": 50}, "Hz"),
        ("spillover", {"groups": dict(zip(NAMES, ["if", "if", "x'y"], strict=True))}, "x'y"),
        ("directional", {"interval": True}, "&lt;/script&gt;"),
        ("bands", {"periods": {"it's slow": (5, 50)}}, "it's slow"),
        ("bands", {"bands": [0.1], "interval": True}, "95% intervals"),
        ("connectedness", {"interval": True, "horizon": 3}, "3-step"),
    ],
)
def test_each_view_is_valid_and_is_drawn(history, view, options, text):
    spec = history.plot(view=view, **options).to_dict()
    assert text in vl_convert.vegalite_to_svg(spec) and "</script>" not in str(spec)


def test_a_panel_holds_its_own_pair(history):
    network = history.networks[-1]
    chart = network.plot(view="responses", sources=["if"], targets=["a'b"], horizon=4, cumulative=True)
    (cell,) = chart.data.values
    table = network.impulse_response(4, cumulative=True, interval=True)
    pair = table[(table["source"] == "if") & (table["target"] == "a'b")]
    np.testing.assert_allclose([cell["y"], cell["low"], cell["high"]], pair.iloc[:, 3:].T, rtol=1e-3)


def test_an_arrow_starts_at_the_giver():
    data = np.random.default_rng(1001).standard_normal((500, 2))
    data[1:, 1] += data[:-1, 0]
    (arrow,) = tvnets.fit(data).plot(view="spillover").data.values
    assert (arrow["source"], arrow["target"]) == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "bands"}, "needs the bands"),
        ({"view": "graph", "horizon": 3}, "no option horizon"),
        ({"view": "responses", "sources": ["b"]}, "'b' is none"),
        ({"view": "spectra", "row": [250, 350]}, "one network"),
    ],
)
def test_bad_options(history, options, message):
    with pytest.raises(tvnets.DataError, match=message):
        history.plot(**options)
