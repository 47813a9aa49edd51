"""Networks as NetworkX graphs, GraphML, and GEXF for Gephi."""

import re
from collections.abc import Hashable, Iterable
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement

import networkx as nx
import numpy as np
import pandas as pd

from tvnets.core.errors import DataError
from tvnets.results.network import Network
from tvnets.results.series import NetworkSeries

_CHANGING = ["weight", "signed_weight", "strength"]
_MEASURES = [*_CHANGING, "low", "high", "p_value"]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_networkx(network: Network, kind: str = "granger") -> Any:
    """Every series is a node, and every row of `edges(kind)` an edge with that row's numbers as attributes."""
    edges = _weighted(network.edges(kind))
    graph = nx.DiGraph(kind=kind) if kind == "granger" else nx.Graph(kind=kind)
    texts = _xml_names(network.names)
    for name, form in network.transforms.items():
        graph.add_node(name, name=texts[name], label=texts[name], transform=form)  # for igraph, and for Gephi
    graph.add_edges_from(zip(edges["source"], edges["target"], edges[_MEASURES].to_dict("records"), strict=True))
    return graph


def _weighted(edges: pd.DataFrame) -> pd.DataFrame:
    """Layouts, paths and centralities read `weight` by default, and need it positive and free of units."""
    return edges.assign(weight=edges["strength"], signed_weight=edges["weight"])


def write_graphml(result: Network | NetworkSeries, kind: str, file: BinaryIO) -> None:
    if isinstance(result, NetworkSeries):
        raise DataError(
            "GraphML holds one network, and this result has networks over time. "
            "Write .gexf, or pick one: at(time) in Python, --at TIME on the command line."
        )
    nx.write_graphml(_with_xml_names(result, kind), file, named_key_ids=True)


def write_gexf(result: Network | NetworkSeries, kind: str, file: BinaryIO) -> None:
    if isinstance(result, Network):
        writer = nx.readwrite.gexf.GEXFWriter(_with_xml_names(result, kind))
        del writer.graph_element.attrib["name"]  # which GEXF's schema does not allow
        writer.write(file)
    else:  # NetworkX cannot write a weight that changes
        ElementTree(_dynamic_gexf(result, kind)).write(file, encoding="utf-8", xml_declaration=True)


def _with_xml_names(network: Network, kind: str) -> Any:
    return nx.relabel_nodes(to_networkx(network, kind), _xml_names(network.names))


def _xml_names(names: Iterable[Hashable]) -> dict[Hashable, str]:
    """XML has no way to write a control character, so it is spelled out."""
    return {name: _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(name)) for name in names}


def _dynamic_gexf(series: NetworkSeries, kind: str) -> Element:
    edges, names = _weighted(series.edges(kind)), _xml_names(series.names)
    time_format, spans = _spans(series)
    root = Element("gexf", xmlns="http://www.gexf.net/1.2draft", version="1.2")
    direction = "directed" if kind == "granger" else "undirected"
    graph = SubElement(root, "graph", mode="dynamic", defaultedgetype=direction, timeformat=time_format)
    attributes = SubElement(graph, "attributes", {"class": "edge", "mode": "dynamic"})
    for measure in _CHANGING:
        SubElement(attributes, "attribute", id=measure, title=measure, type="double")
    nodes, links = SubElement(graph, "nodes"), SubElement(graph, "edges")
    for name in names.values():
        SubElement(nodes, "node", id=name, label=name)

    lives: dict[tuple[Hashable, Hashable], list[tuple[int, list[float]]]] = {}
    periods = np.searchsorted(series.rows, edges["row"]).tolist()
    columns = (edges[name].tolist() for name in ("source", "target", *_CHANGING))
    for period, source, target, *measures in zip(periods, *columns, strict=True):
        lives.setdefault((source, target), []).append((period, measures))
    for number, ((source, target), life) in enumerate(lives.items()):
        _add_life(SubElement(links, "edge", id=str(number), source=names[source], target=names[target]), life, spans)
    return root


def _add_life(edge: Element, life: list[tuple[int, list[float]]], spans: list[dict[str, str]]) -> None:
    """An edge's values in each period, and one spell for each unbroken run of periods."""
    values, spells = SubElement(edge, "attvalues"), SubElement(edge, "spells")
    previous = None
    for period, measures in life:
        for name, value in zip(_CHANGING, measures, strict=True):
            SubElement(values, "attvalue", {"for": name, "value": repr(value), **spans[period]})
        if previous == period - 1:
            spells[-1].set("end", spans[period]["end"])
        else:
            SubElement(spells, "spell", spans[period])
        previous = period


def _spans(series: NetworkSeries) -> tuple[str, list[dict[str, str]]]:
    """Each network's first and last row: as dates where every row has its own day, and otherwise as row numbers."""
    ends = np.stack([series.rows, np.append(series.rows[1:], series.context.n_rows) - 1])
    times = series.context.times
    dated = times.dtype.kind == "M" and times.is_monotonic_increasing and times.tz_localize(None).normalize().is_unique
    first, last = (series.context.time_of(rows).strftime("%Y-%m-%d") if dated else map(str, rows) for rows in ends)
    return "date" if dated else "double", [{"start": a, "end": b} for a, b in zip(first, last, strict=True)]
