"""A random graph that pandas, networkx or igraph writes comes back the same, or is refused by name."""

import json
import random
from pathlib import Path

import igraph
import networkx as nx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import as_network

pytestmark = pytest.mark.filterwarnings("ignore", "error::jax_ranmf.errors.InputWarning")


def text(make):
    return lambda data, path: Path(path).write_text(make(data))


def call(method, **options):
    return lambda data, path: getattr(data, method)(path, **options)


def as_json(convert, **options):
    return text(lambda graph: json.dumps(convert(graph, **options)))


EDGE_TABLE = {
    "a.csv": call("to_csv"),
    "b.csv.gz": call("to_csv", index=False, sep=";", decimal=","),
    "c.tsv": call("to_csv", index=False, header=False, sep="\t"),
    "d.csv": lambda frame, path: frame.set_index(["source", "target"]).to_csv(path),
    "f.csv": lambda frame, path: frame.set_index(["source", "target"]).weight.rename(None).to_csv(path),
    "a.xlsx": call("to_excel"),
    "a.parquet": call("to_parquet"),
    "b.parquet": lambda frame, path: frame.set_index("source").to_parquet(path),
    "c.parquet": call("to_parquet", partition_cols=["source"]),
    "a.feather": call("to_feather"),
    "a.jsonl": call("to_json", orient="records", lines=True),
    **{
        f"{orient}.json": call("to_json", orient=orient)
        for orient in ("columns", "records", "index", "split", "table", "values")
    },
}
MATRIX = {"m.csv": call("to_csv"), "m.parquet": call("to_parquet"), "m.feather": call("to_feather")}
NETWORKX = {
    "n.graphml": nx.write_graphml,
    "n.gexf": nx.write_gexf,
    "n.gml": nx.write_gml,
    "n.net": nx.write_pajek,
    "n.tsv": lambda graph, path: nx.write_edgelist(graph, path, delimiter="\t"),
    "edges.json": as_json(nx.node_link_data),
    "links.json": as_json(nx.node_link_data, edges="links"),
    "adjacency.json": as_json(nx.adjacency_data),
    "n.cyjs": as_json(nx.cytoscape_data),
}
IGRAPH = {f"i.{kind}": call("write", format=kind) for kind in ("graphml", "graphmlz", "gml", "pajek")}
SPACELESS = {
    "n.txt": nx.write_edgelist,
    "w.txt": nx.write_weighted_edgelist,
    "multiline.txt": nx.write_multiline_adjlist,
    "ncol.txt": lambda graph, path: igraph_of(graph).write_ncol(path),
    "lgl.txt": lambda graph, path: igraph_of(graph).write_lgl(path),
}
REFUSED = {
    "pickle": lambda frame, graph, path: frame.to_pickle(path),
    "HTML": lambda frame, graph, path: frame.to_html(path),
    "XML": lambda frame, graph, path: frame.to_xml(path, parser="etree"),
    "Stata": lambda frame, graph, path: frame.to_stata(path),
    "ORC": lambda frame, graph, path: frame.to_orc(path),
    "sparse6": lambda frame, graph, path: nx.write_sparse6(graph.to_undirected(), path),
    "DOT": lambda frame, graph, path: igraph_of(graph).write_dot(path),
    "LEDA": lambda frame, graph, path: igraph_of(graph).write_leda(path),
    "DIMACS": lambda frame, graph, path: igraph_of(graph).write_dimacs(path, 0, 1, "weight"),
}


def igraph_of(graph):
    rows = [(str(source), str(target), weight) for source, target, weight in graph.edges(data="weight")]
    return igraph.Graph.TupleList(rows, directed=True, weights=True)


def random_graph(seed):
    """Its names are numbers from 0, long numbers, words, or words with spaces, by turns."""
    rng = random.Random(seed)
    n = rng.randint(6, 14)
    names = [
        list(range(n)),
        rng.sample(range(10**11, 10**12), n),
        ["NA", "None", "007", "12", "12.0", "null", *(f"n{i}" for i in range(n))][:n],
        ["New York", "R&D", "Zoë", "Ann Lee", "a, b", "O'Hara", "x", *(f"site {i}" for i in range(n))][:n],
    ][seed % 4]
    pairs = [
        *zip(names, [*names[1:], names[0]], strict=True),
        *(rng.choices(names, k=2) for _ in range(3 * n)),
    ]
    step = rng.choice([1, 0.25])
    graph = nx.DiGraph()
    graph.add_weighted_edges_from((*pair, rng.randint(1, 9) * step) for pair in pairs)
    return graph


def edges_of(data):
    network = as_network(data)
    names = list(map(str, network.nodes))
    return {(names[i], names[j]): weight for (i, j), weight in network.adjacency.todok().items()}


@pytest.mark.parametrize("seed", range(8))
def test_a_graph_comes_back_the_same(tmp_path, seed):
    graph = random_graph(seed)
    expected = {(str(source), str(target)): weight for source, target, weight in graph.edges(data="weight")}
    frame = nx.to_pandas_edgelist(graph)
    pivot = frame.pivot(index="source", columns="target", values="weight")
    has_spaces = "New York" in graph
    for data, writers in (
        (frame, EDGE_TABLE),
        (pivot, MATRIX),
        (nx.to_pandas_adjacency(graph), {f"2{name}": write for name, write in MATRIX.items()}),
        (graph, NETWORKX | ({} if has_spaces else SPACELESS)),
        (igraph_of(graph), IGRAPH),
    ):
        assert edges_of(data) == expected
        for name, write in writers.items():
            write(data, str(tmp_path / name))
            assert edges_of(tmp_path / name) == expected, name
    for data in (pa.Table.from_pandas(pivot), pa.Table.from_pandas(frame), pl.from_pandas(frame)):
        assert edges_of(data) == expected
    for name in ("m.csv", "2m.csv"):
        options = {"keep_default_na": False, "na_values": ""}
        assert edges_of(pd.read_csv(tmp_path / name, index_col=0, **options)) == expected
        assert edges_of(pd.read_csv(tmp_path / name, **options)) == expected

    if has_spaces:
        for write in (nx.write_edgelist, nx.write_weighted_edgelist):
            write(graph, tmp_path / "spaces.txt")
            with pytest.raises(InputError, match=r"spaces|separator"):
                as_network(tmp_path / "spaces.txt")
    else:
        nx.write_adjlist(graph, tmp_path / "lists.txt")
        assert edges_of(tmp_path / "lists.txt") == dict.fromkeys(expected, 1)


@pytest.mark.parametrize("title", REFUSED)
def test_other_formats_are_refused_by_name(tmp_path, title):
    graph = random_graph(0)
    REFUSED[title](nx.to_pandas_edgelist(graph), graph, str(tmp_path / "graph"))
    with pytest.raises(InputError, match=f"This is .*{title}.*, and is not read"):
        as_network(tmp_path / "graph")
