"""What goes into the report, without a browser."""

import numpy as np
import pytest

import tvnets
from tvnets.views.report import bundle, edge_data
from tvnets.views.report.choices import choices_of
from tvnets.views.report.heading import default_title


def test_the_title_names_the_file_or_else_the_first_series(awkward_data, tmp_path):
    data = awkward_data.set_axis(list("abcdef"), axis=1)
    data.to_csv(tmp_path / "it's.csv")
    assert default_title(tvnets.fit(tmp_path / "it's.csv", method="ols", lags=1)) == "it's.csv: the network"
    assert default_title(tvnets.fit(data, method="ols", lags=1)) == "a, b, c and 3 more: the network"


@pytest.mark.parametrize("kind", ["granger", "contemporaneous"])
def test_an_edge_over_the_floor_is_found_and_one_well_under_it_is_not(kind):
    found = {0.4: [], 1.5: []}
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(size=(400, 5))
        choices = choices_of(tvnets.fit(noise, lags=1), None, None, None)
        (floor,) = edge_data.edge_data(choices)[kind]["floors"]
        for times, hits in found.items():
            data = noise.copy()
            data[:, 1] += np.tan(np.arcsin(times * floor)) * np.roll(data[:, 0], kind == "granger")
            hits.append(tvnets.fit(data, lags=1).edges(kind).query("source == 0 and target == 1").shape[0])
    assert sum(found[0.4]) <= 2 and sum(found[1.5]) >= 8


def test_edges_are_cut_only_from_the_largest_networks(monkeypatch):
    monkeypatch.setattr(edge_data, "MOST_EDGES", 100)
    assert edge_data._most_per_network(np.array([0, 500, 10, 70])) == 45
    assert edge_data._most_per_network(np.array([0, 80, 10, 10])) >= 80


def test_the_script_is_built_once_and_needs_no_writable_cache(monkeypatch, tmp_path):
    built = []
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda: built.append(1) or "script é")
    monkeypatch.setattr(bundle, "user_cache_path", lambda name: tmp_path / name)
    assert [bundle.vega_script(), bundle.vega_script(), len(built)] == ["script é", "script é", 1]
    (tmp_path / "file").touch()
    monkeypatch.setattr(bundle, "user_cache_path", lambda name: tmp_path / "file" / name)
    assert bundle.vega_script() == "script é"
