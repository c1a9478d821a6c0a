"""A user's own graph comes out with all that it held, and with the result."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from handmade import fitted

import jax_ranmf as ranmf

FORMATS = {".gexf": (nx.write_gexf, nx.read_gexf), ".graphml": (nx.write_graphml, nx.read_graphml)}
LABELS = [0, 0, 1]


def own_graph(drawn=False):
    graph = nx.Graph(name="mine")
    for i, label in enumerate(["java.lang.String", '<&> "東京"', "=1"]):
        graph.add_node(f"id{i}", label=label, cluster=f"mine {i}", cluster_2=i, size=10.5 * i, ok=i > 0)
        if drawn:
            place, colour = {"x": i, "y": -2.5, "z": 0}, {"r": 254, "g": i, "b": 2, "a": 0.5}
            graph.nodes[f"id{i}"]["viz"] = {"position": place, "color": colour, "size": 4.0}
    graph.add_edge("id0", "id1", weight=2.5, since="1999")
    graph.add_edge("id1", "id2", weight=1.0, since="2001")
    return graph


@pytest.mark.parametrize("names", [None, "label"])
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_file_keeps_everything(tmp_path, suffix, names):
    write, read = FORMATS[suffix]
    write(own_graph(suffix == ".gexf"), source := tmp_path / f"in{suffix}")
    key = "=1" if names else "id2"
    network = ranmf.as_network(source, names=names, nodes={"node": [key], "team": ["a\r\nb"]})
    ranmf.write_result(fitted(network, LABELS), path := tmp_path / f"out{suffix}")

    before, after = read(source), read(path)
    assert not after.is_directed()
    assert list(after.edges(data=True)) == list(before.edges(data=True))
    for (node, own), cluster in zip(before.nodes(data=True), LABELS, strict=True):
        own["cluster_3"] = own.pop("cluster")
        assert after.nodes[node].items() >= (own | {"cluster": cluster, "outlier": False}).items()
    assert after.nodes["id2"]["team"] == "a\r\nb"


def test_prefixes_groups_and_other_encodings(tmp_path):
    (source := tmp_path / "in.graphml").write_text(
        '<?xml version="1.0" encoding="UTF-16"?><g:graphml xmlns:g="http://graphml.graphdrawing.org/xmlns" '
        'xmlns:y="y"><g:key id="cluster" for="node"/><g:graph edgedefault="directed"><g:node id="é">'
        '<g:data key="cluster"><y:Fill color="#FF0000"/></g:data><g:graph><g:node id="b"/></g:graph></g:node>'
        '<g:edge source="é" target="b"/></g:graph></g:graphml>',
        "utf-16",
    )
    ranmf.write_result(fitted(ranmf.as_network(source), [1, 0]), path := tmp_path / "out.graphml")
    assert ranmf.read_labels(path) == {"é": "1", "b": "0"}
    assert '<y:Fill color="#FF0000"' in path.read_text("utf-8")


def test_the_drawing_crosses_between_formats(tmp_path):
    nx.write_gexf(own_graph(drawn=True), path := tmp_path / "in.gexf")
    first = ranmf.as_network(path)
    for name in ("second.graphml", "third.gexf"):
        ranmf.write_result(fitted(ranmf.as_network(path), LABELS), path := tmp_path / name)
        found = ranmf.as_network(path)
        assert found.nodes.tolist() == first.nodes.tolist()
        for attribute in ("label", "x", "y", "r", "g", "b", "size", "size_2", "ok"):
            assert found.attributes[attribute].tolist() == first.attributes[attribute].tolist()
    assert nx.read_gexf(path).nodes["id1"]["viz"]["position"] == {"x": 1, "y": -2.5, "z": 0}


@pytest.mark.parametrize("suffix", FORMATS)
def test_any_attribute_name_and_names_that_two_modes_share(tmp_path, suffix):
    network = ranmf.as_network(pd.DataFrame({"user": [7, 8], "film": [7, 7]}), layout="edges", two_mode=True)
    attributes = {'a "<b>"': np.array([1, 2, 2**40]), "weight": np.array([0.5, np.nan, 1])}
    ranmf.write_result(fitted(network, LABELS, attributes=attributes), path := tmp_path / f"out{suffix}")
    graph = FORMATS[suffix][1](path)
    assert list(graph.edges) == [("user:7", "film:7"), ("user:8", "film:7")]
    assert (
        graph.nodes["film:7"].items() >= {"label": "7", "mode": "film", 'a "<b>"': 2**40, "weight": 1}.items()
    )


@pytest.mark.parametrize("library", ["networkx", "igraph"])
def test_a_graph_object_is_copied_with_the_result(library):
    def records(graph):
        return (
            [x.attributes() for x in graph.vs]
            if library == "igraph"
            else [dict(x) for x in graph.nodes.values()]
        )

    graph = igraph.Graph.from_networkx(own_graph(), "name") if library == "igraph" else own_graph()
    before = records(graph)
    network = ranmf.as_network(graph, nodes={"node": ["id2"], "team": ["red"]})
    copy = ranmf.annotate_graph(fitted(network, LABELS), graph)
    assert records(graph) == before
    for own, record, cluster in zip(before, records(copy), LABELS, strict=True):
        assert record.items() >= (own | {"cluster": cluster, "cluster_3": own["cluster"]}).items()
    assert record["team"] == "red"


def test_a_graph_is_matched_by_name():
    model = fitted(np.eye(3, k=1), [0, 1, 2], ["1", "2", "3"])
    assert dict(ranmf.annotate_graph(model, nx.path_graph([3, 1])).nodes(data="cluster")) == {3: 2, 1: 0}
    with pytest.raises(ranmf.InputError, match="no node 4"):
        ranmf.annotate_graph(model, nx.path_graph([3, 4]))


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.parquet", "out.gexf"])
def test_attributes_of_any_type_can_be_written(tmp_path, name):
    graph = nx.path_graph(3)
    graph.add_node(0, pos=np.array([0.5, 1]), born=pd.Timestamp("2001-02-03"), more={"a": [1]}, mixed=1)
    graph.add_node(1, mixed="one")
    model = fitted(ranmf.as_network(graph), LABELS)
    ranmf.write_result(model, tmp_path / name)
    assert ranmf.read_labels(tmp_path / name, label="pos") == {"0": "0.5; 1"}
    assert ranmf.read_labels(tmp_path / name, label="mixed") == {"0": "1", "1": "one"}
