import csv
import json
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tvnets
from tvnets.views.exports import write_csv
from tvnets.views.records import jsonable


def test_csv_holds_every_kind_and_every_digit(awkward_history, tmp_path):
    awkward_history.export(tmp_path / "edges.csv")
    table = pd.read_csv(tmp_path / "edges.csv", engine="pyarrow", dtype={"time": str})
    for kind in ("granger", "contemporaneous", "long_run"):
        expected, written = awkward_history.edges(kind), table[table["kind"] == kind]
        assert len(expected) > 0
        assert written["weight"].tolist() == expected["weight"].tolist()
        assert written["source"].str.removeprefix("'").tolist() == expected["source"].tolist()
    assert set(table["time"]) == {"2020-01-01", "2021-08-23"}


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_a_formula_stays_text_in_cells_headings_and_lists(name, tmp_path):
    table = pd.DataFrame({name: [name, "plain", None], "list": [(name, "b"), (), ()], "number": [-1.5, np.nan, 2]})
    write_csv(table, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="") as file:
        lines = list(csv.reader(file))
    safe = f"'{name}"
    assert lines == [[safe, "list", "number"], [safe, f"{safe}, b", "-1.5"], ["plain", "", ""], ["", "", "2"]]


def test_networkx_points_from_source_to_target(awkward_history):
    network, names = awkward_history.networks[0], awkward_history.names
    graph = network.to_networkx("granger")
    assert list(graph) == names
    assert list(graph.edges) == [(names[0], names[1])]
    assert graph.edges[names[0], names[1]]["signed_weight"] == network.coef[0, 1, 0]
    assert not network.to_networkx("contemporaneous").is_directed()


@pytest.mark.parametrize(("suffix", "read"), [("graphml", nx.read_graphml), ("gexf", nx.read_gexf)])
def test_one_network_survives_a_round_trip(awkward_network, tmp_path, suffix, read):
    awkward_network.export(tmp_path / f"graph.{suffix}")
    graph, expected = read(tmp_path / f"graph.{suffix}"), awkward_network.edges()
    assert list(graph) == awkward_network.names
    assert dict(nx.get_edge_attributes(graph, "signed_weight")) == {
        (e.source, e.target): e.weight for e in expected.itertuples()
    }


@pytest.mark.parametrize(("suffix", "read"), [("graphml", nx.read_graphml), ("gexf", nx.read_gexf)])
def test_graph_tools_work_with_their_defaults(awkward_network, tmp_path, suffix, read):
    awkward_network.export(tmp_path / f"graph.{suffix}")
    names, strengths = awkward_network.names, awkward_network.edges()["strength"]
    assert awkward_network.edges()["weight"].min() < 0
    for graph in (read(tmp_path / f"graph.{suffix}"), awkward_network.to_networkx()):
        assert nx.dijkstra_path_length(graph, names[2], names[1]) == pytest.approx(strengths.sum())
        assert min(nx.pagerank(graph).values()) > 0
        assert [(node["name"], node["label"]) for node in graph.nodes.values()] == list(zip(names, names, strict=True))
    assert "name" not in ElementTree.parse(tmp_path / f"graph.{suffix}").find("{*}graph").attrib


def test_dynamic_gexf_dates_each_edge(awkward_history, tmp_path):
    awkward_history.export(tmp_path / "graph.gexf")
    graph, names = nx.read_gexf(tmp_path / "graph.gexf"), awkward_history.names
    assert nx.get_edge_attributes(graph, "spells") == {
        (names[0], names[1]): [("2020-01-01", "2021-08-22")],
        (names[2], names[0]): [("2021-08-23", "2023-04-14")],
    }
    awkward_history.export(tmp_path / "graph.gexf", "contemporaneous")
    (edge,) = ElementTree.parse(tmp_path / "graph.gexf").findall(".//{*}edge")
    weights = [float(value.get("value")) for value in edge.findall(".//{*}attvalue[@for='signed_weight']")]
    assert weights == awkward_history.edges("contemporaneous")["weight"].tolist()
    assert edge.find(".//{*}attvalue[@for='weight']").get("value") == repr(abs(weights[0]))
    assert [spell.attrib for spell in edge.findall(".//{*}spell")] == [{"start": "2020-01-01", "end": "2023-04-14"}]


@pytest.mark.parametrize("names", [[f"\x07{k}" for k in range(6)], range(6), [("a", k) for k in range(6)]])
def test_any_names_give_valid_files(awkward_data, tmp_path, names):
    network = tvnets.fit(awkward_data.set_axis(pd.Index(list(names)), axis=1).reset_index(drop=True), lags=1)
    network.export(tmp_path / "graph.graphml")
    assert nx.read_graphml(tmp_path / "graph.graphml").number_of_edges() == len(network.edges()) > 0
    tvnets.NetworkSeries([network.estimate] * 2, [0, 9], network.context).export(tmp_path / "graph.gexf")
    assert nx.read_gexf(tmp_path / "graph.gexf").number_of_edges() == len(network.edges())
    assert min(edge["source"] for edge in network.plot().data.values) == 0


@pytest.mark.parametrize(("name", "message"), [("graph.graphml", "holds one network"), ("graph.txt", r"\.gexf")])
def test_a_refused_export_leaves_no_file(awkward_history, tmp_path, name, message):
    with pytest.raises(tvnets.DataError, match=message):
        awkward_history.export(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_json_has_no_nan():
    table = pd.DataFrame({"x": [np.nan, np.inf, 1e-300], "t": pd.to_datetime([None, "2020-01-02", "2020-01-02"])})
    table["n"] = pd.array([1, None, 3], dtype="Int64")
    day = "2020-01-02T00:00:00"
    records = [{"x": None, "t": None, "n": 1}, {"x": None, "t": day, "n": None}, {"x": 1e-300, "t": day, "n": 3}]
    assert json.loads(json.dumps(jsonable({1: table, "s": np.float32("nan")}))) == {"1": records, "s": None}


def test_a_zone_whose_summer_time_skips_midnight(tmp_path):
    days = pd.date_range(end="2022-09-12", periods=302).tz_localize("America/Santiago", nonexistent="shift_forward")
    frame = pd.DataFrame(tvnets.simulate.stationary(3, 302).data, days)
    assert tvnets.fit(frame[:300], lags=1).forecast(2)["time"].unique().tolist() == days[300:].tolist()
    tvnets.smooth(frame, lags=1, bandwidth=150, every=150).export(tmp_path / "a.gexf")
    assert 'end="2022-09-12"' in (tmp_path / "a.gexf").read_text()
