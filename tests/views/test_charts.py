from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import vl_convert

import tvnets
from tvnets.core.events import Break
from tvnets.noise.outlier_records import JUMP, RECORD, OutlierList
from tvnets.results.context import Context
from tvnets.views.charts.clock import Clock
from tvnets.views.charts.layout import NodeLayout
from tvnets.views.charts.scalp import scalp_places
from tvnets.views.charts.style import short_labels


def marks(chart, kind):
    """What Vega draws, as opposed to what the definition asks for."""

    def walk(node):
        if node.get("marktype") == kind and node.get("role") == "mark":
            yield from node["items"]
        for item in node.get("items", ()):
            yield from walk(item)

    return list(walk(vl_convert.vegalite_to_scenegraph(chart.to_dict(validate=False))["scenegraph"]))


def test_an_arrow_runs_from_source_to_target_and_shows_its_sign(awkward_history):
    chart, names = awkward_history.networks[1].plot(), awkward_history.names
    places = {text["text"]: np.array([text["x"], text["y"]]) for text in marks(chart, "text")}
    (line,) = marks(chart, "rule")
    (head,) = [symbol for symbol in marks(chart, "symbol") if symbol["shape"] != "circle"]
    source, target = places[names[2]], places[short_labels(names)[0]]
    assert np.hypot(*(source - [line["x"], line["y"]])) < 10
    assert np.hypot(*(target - [head["x"], head["y"]])) < 35
    heading = np.radians(head["angle"])
    assert np.array([np.sin(heading), -np.cos(heading)]) == pytest.approx(
        (target - source) / np.hypot(*target - source)
    )
    assert line["stroke"] == head["fill"] == "#D55E00"
    assert line["strokeDash"] == [6, 3]


def test_the_matrix_has_targets_in_rows(awkward_history):
    chart = awkward_history.networks[0].plot(view="matrix")
    order = chart.to_dict(validate=False)["encoding"]["x"]["scale"]["domain"]
    (cell,) = marks(chart, "rect")
    assert order[round(cell["x"] / cell["width"])] == 0
    assert order[round(cell["y"] / cell["height"])] == 1
    assert len(marks(awkward_history.networks[0].plot("contemporaneous", view="matrix"), "rect")) == 2


def test_the_timeline_shows_when_each_edge_exists(awkward_history):
    stripes = sorted(marks(awkward_history.plot(view="timeline"), "rect"), key=lambda stripe: stripe["x"])
    blue = [int(stripe["fill"].strip("rgb()").split(",")[2]) > 100 for stripe in stripes]
    assert blue == [True, False]
    assert [stripe["x"] for stripe in stripes] == pytest.approx([0, 480], abs=1)
    assert [stripe["width"] for stripe in stripes] == pytest.approx([480.8, 480.8], abs=1)


def test_net_connectedness_is_blue_for_the_giver(awkward_history):
    chart = awkward_history.plot(view="net")
    order = chart.to_dict(validate=False)["layer"][0]["encoding"]["y"]["scale"]["domain"]
    fills = {(order[int(cell["y"] // 17)], round(cell["x"])): cell["fill"] for cell in marks(chart, "rect")}
    colours = {place: [int(part) for part in fill.strip("rgb()").split(",")] for place, fill in fills.items()}
    assert {place for place, (red, _, blue) in colours.items() if blue - red > 60} == {(0, 0), (2, 480)}
    assert {place for place, (red, _, blue) in colours.items() if red - blue > 60} == {(1, 0), (0, 480)}


def test_nodes_go_where_they_are_put(awkward_history):
    places = np.array([[0, 0], [4, 0], [0, 2], [1, 1], [3, 2], [2, 0.5]])
    chart = awkward_history.plot(
        row={"Late": 900}, positions=dict(zip(awkward_history.names, places + 70, strict=True))
    )
    drawn = np.array([[dot["x"], dot["y"]] for dot in marks(chart, "symbol") if dot["shape"] == "circle"])
    drawn -= drawn[0]
    assert drawn / drawn[1, 0] * [4, -4] == pytest.approx(places, abs=0.01)
    assert "Granger network, Late" in vl_convert.vegalite_to_svg(chart.to_dict())


@pytest.mark.parametrize("n_series", [7, 13, 19])
def test_the_matrix_names_every_series(n_series):
    data = pd.DataFrame(tvnets.simulate.stationary(n_series, 300).data).add_prefix("s")
    svg = vl_convert.vegalite_to_svg(tvnets.fit(data, lags=1).plot(view="matrix").to_dict(validate=False))
    assert [svg.count(f">{name}<") for name in data] == [2] * n_series


VIEWS = ["breaks", "timeline", "connectedness", "net", "directional", "graph", "matrix", "spillover"]


def drawing(chart):
    """The texts, and the colours of the cells and lines."""
    shapes = marks(chart, "rect") + marks(chart, "rule")
    texts = ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict(validate=False))).itertext()
    return Counter(texts) + Counter((shape.get("fill"), shape.get("stroke")) for shape in shapes)


@pytest.mark.parametrize("view", VIEWS)
def test_a_chart_is_the_same_beside_another_and_can_zoom(awkward_history, view):
    other = pd.DataFrame(tvnets.simulate.stationary(4, 300).data, columns=["my labels", "names", "y", "z"])
    first, second = awkward_history.plot(view=view), tvnets.fit(other, lags=1).plot(view="matrix")
    assert drawing(first | second) == drawing(first) + drawing(second)
    zooming = first.interactive()
    assert drawing(zooming) == drawing(first)
    assert '"bind": "scales"' in (zooming & second).to_json()


def test_a_larger_break_is_thicker_and_jumps_and_alarms_are_marked(awkward_history):
    breaks = [Break(row, row, row, ("scale",), 0.01, row + 100, size=size) for row, size in ((300, 1), (310, 4))]
    jumps = OutlierList(np.array([(900, 2, 1.5, 30, JUMP)], RECORD))
    context = replace(awkward_history.context, outliers=jumps)
    chart = tvnets.NetworkSeries(awkward_history.store, [0, 600], context, breaks).plot()
    small, large, *_ = marks(chart, "rule")
    assert large["strokeWidth"] > 2 * small["strokeWidth"]
    assert [text["text"] for text in marks(chart, "text")] == ["2020-11-06"]  # no room for both dates
    dots = [(dot["shape"], round(dot["x"] / 0.8, -1)) for dot in marks(chart, "symbol")]
    assert dots == [("circle", 400), ("circle", 410), ("triangle-up", 900)]
    assert chart.title["text"] == "The series and their alarms"


def test_a_steady_total_is_drawn_flat(awkward_history):
    chart = tvnets.NetworkSeries(list(awkward_history.store), [0, 600], awkward_history.context).plot(
        view="connectedness"
    )
    totals = awkward_history.connectedness()["total"]
    assert 0 < np.ptp(totals) < 3
    assert np.ptp([point["y"] for point in marks(chart, "line")]) <= 160 * np.ptp(totals) / 10 + 1


def test_nodes_take_their_groups_colours_and_sit_together(awkward_network):
    chart = awkward_network.plot(groups=dict(zip(awkward_network.names, ["<b>", "if"] * 3, strict=True)))
    dots = [dot for dot in marks(chart, "symbol") if dot["shape"] == "circle"]
    assert len({dot["fill"] for dot in dots[::2]}) == len({dot["fill"] for dot in dots[1::2]}) == 1
    around = [dot["fill"] for dot in sorted(dots, key=lambda dot: np.arctan2(dot["x"] - 154, dot["y"] - 154))]
    assert np.sum(around != np.roll(around, 1)) == 2
    assert drawing(chart)["<b>"] == 1


def test_electrodes_lie_on_a_scalp():
    names = ["EEG Fp1-REF", "FP2", "T3", "C3-A2", "Cz.", "T8", "Oz", "P3-O1", "ECG"]
    fp1, fp2, t3, c3, cz, t8, oz, bipolar, ecg = scalp_places(names)
    assert np.array([t3, c3, cz, t8, oz]) == pytest.approx(0.4 * np.array([[-2, 0], [-1, 0], [0, 0], [2, 0], [0, 2]]))
    assert fp1 == pytest.approx(fp2 * [-1, 1]) and fp1[0] < 0 and fp1[1] < -0.7
    assert bipolar[0] < 0 < bipolar[1] < oz[1] < 1 < ecg[1]
    for others in (["C1", "C2", "C3", "C4"], ["T1", "T2", "P1", "P2"], ["F3", "C3", "P4", "oil", "gas", "coal"]):
        assert scalp_places(others) is None


def test_panels_share_one_layout(awkward_history):
    dots = marks(awkward_history.plot("contemporaneous", at=["2020-06-01", "2022-06-01"]), "symbol")
    places = [(dot["x"], dot["y"]) for dot in dots]
    assert len(set(places)) == 6
    assert places[:6] == places[6:]


@pytest.mark.parametrize("view", ["breaks", "timeline", "connectedness", "net", "graph", "matrix"])
def test_every_view_is_valid_and_keeps_names_as_text(awkward_history, view):
    chart = awkward_history.plot(view=view)
    assert "<script>window" not in str(chart._repr_mimebundle_())  # which also checks it against the schema
    texts = "\n".join(ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict(validate=False))).itertext())
    assert ("Total connectedness" if view == "connectedness" else "a.b[0]") in texts


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_a_chart_saves(awkward_network, tmp_path, suffix, start):
    awkward_network.plot().save(tmp_path / f"chart.{suffix}")
    assert (tmp_path / f"chart.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "matrix"}, r"plot\(view='matrix'\)"),
        ({"kind": "causal"}, "kind must be"),
        ({"view": "pie"}, "view must be"),
        ({"max_edges": 0}, "max_edges"),
        ({"view": "timeline", "at": "2021-01-01"}, "all times"),
        ({"at": []}, "empty"),
        ({"positions": {"if": (0, 1)}}, "no such pair"),
        ({"positions": {}, "view": "matrix"}, "nodes of a graph"),
    ],
)
def test_bad_options_are_refused(awkward_history, options, message):
    with pytest.raises(tvnets.DataError, match=message):
        awkward_history.plot(**options)


def test_without_the_series_the_default_is_the_timeline(awkward_history):
    context = replace(awkward_history.context, preview=None, preview_rows=None)
    bare = tvnets.NetworkSeries(awkward_history.store, awkward_history.rows, context, awkward_history.found_breaks)
    assert "edges over time" in bare.plot().title["text"]
    with pytest.raises(tvnets.DataError, match="keep_data"):
        bare.plot(view="breaks")


@pytest.mark.parametrize(
    ("times", "places"),
    [
        (pd.date_range("1970-01-01", periods=3, freq="s", tz="Asia/Tokyo"), [0, 2000]),
        (pd.period_range("1970-01", periods=3, freq="M"), [0, 59 * 86_400_000]),
        (pd.to_timedelta([1, 2, 5], unit="s"), [1, 5]),
        (pd.Index([1990, 1991, 1995]), [1990, 1995]),
        (pd.Index([0.5, 1.5, 0.5]), [0, 2]),
        (pd.Index(["a", "b", "c"]), [0, 2]),
    ],
)
def test_any_labels_give_a_time_axis(times, places):
    assert Clock(Context.plain("ab", times)).place([0, 2]).tolist() == places


@pytest.mark.parametrize("n", [20, 600])
def test_a_layout_keeps_clusters_together(n):
    rng = np.random.default_rng(1001)
    cluster = rng.permutation(n) % 3
    source, target = np.nonzero(np.triu(rng.random((n, n)) < np.where(cluster[:, None] == cluster, 35, 0.2) / n, 1))
    strength = np.where(cluster[source] == cluster[target], 0.3, 0.1)
    layout = NodeLayout.of(range(n), source, target, strength)
    nearest = np.linalg.norm(layout.points[:, None] - layout.points, axis=2).argsort(axis=1)[:, 1:3]
    assert (cluster[nearest] == cluster[:, None]).mean() > 0.8
    assert sorted(layout.order) == list(range(n))


def test_long_names_keep_what_tells_them_apart():
    names = [f"Household loans relative to GDP, {place} (quarterly)" for place in ("Spain", "Slovenia", "S" * 30)]
    assert short_labels(names) == ["Spain", "Slovenia", "SSSSSSSSSS…SSSSSSSSS"]
    assert short_labels(["sensor 1", "sensor 2"]) == ["sensor 1", "sensor 2"]


def test_series_without_edges_still_get_places():
    nothing = np.zeros(0, dtype=int)
    assert len(np.unique(NodeLayout.of(range(100), nothing, nothing, np.zeros(0)).points.round(3), axis=0)) == 100
