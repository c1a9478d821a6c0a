"""Matrices, graphs and frames passed from Python."""

import copy

import igraph
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from jax_ranmf import limits
from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs import as_network

pytestmark = pytest.mark.filterwarnings("error::jax_ranmf.errors.InputWarning")

MATRIX = np.array([[0, 2, 0, 0], [0, 1, 3, 0], [5, 0, 0, 0], [0, 0, 0, 0.0]])
SPARSE = [getattr(sparse, f"{name}_array") for name in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")]


def dense(data, **options):
    return as_network(data, **options).adjacency.toarray().tolist()


@pytest.mark.parametrize(
    "convert",
    [*SPARSE, sparse.csr_matrix, np.float16, np.uint8, jnp.asarray, np.ndarray.tolist, pd.DataFrame],
)
def test_every_kind_of_matrix(convert):
    network = as_network(convert(MATRIX))
    assert isinstance(network.adjacency, sparse.csr_array)
    assert network.adjacency.dtype == np.float64
    assert network.adjacency.toarray().tolist() == MATRIX.tolist()
    assert network.nodes.tolist() == [0, 1, 2, 3]
    assert as_network(network) is network


def test_an_untidy_matrix_is_tidied_in_a_copy():
    parts = np.array([1.0, 0, 2, 4]), np.array([1, 0, 1, 0], np.int32), np.array([0, 3, 4], np.int32)
    given = sparse.csr_array(copy.deepcopy(parts), shape=(2, 2))
    adjacency = as_network(given).adjacency
    assert (adjacency.data.tolist(), adjacency.indices.tolist()) == ([3, 4], [1, 0])
    assert all(map(np.array_equal, (given.data, given.indices, given.indptr), parts))
    assert not np.shares_memory(as_network(adjacency).adjacency.data, adjacency.data)


def test_small_integers_do_not_overflow_when_added():
    assert dense(sparse.coo_array((np.uint8([200, 200]), ([0, 0], [1, 1])), shape=(2, 2))) == [
        [0, 400],
        [0, 0],
    ]


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("seed", range(3))
def test_graphs_match_the_matrix_that_networkx_makes(kind, seed):
    rng = np.random.default_rng(seed)
    keys = [(0, 1), "7", 7, 2.5, frozenset("a"), (1, 0), "alone"]
    graph = kind()
    graph.add_nodes_from(keys)
    for i, j in rng.integers(6, size=(25, 2)):
        graph.add_edge(keys[i], keys[j], **({"weight": rng.integers(1, 9) / 2} if i else {}))
    expected = nx.to_numpy_array(graph).tolist()
    assert dense(graph) == dense(igraph.Graph.from_networkx(graph)) == expected
    assert [(type(node), node) for node in as_network(graph).nodes] == [(type(key), key) for key in keys]


def test_graph_attributes():
    graph = igraph.Graph([(0, 1), (1, 0)], directed=True, edge_attrs={"km": [3, 4], "time": [8, 9]})
    graph.vs["name"] = ["b", "a"]
    with pytest.warns(InputWarning, match="'km' are not used"):
        assert as_network(graph).nodes.tolist() == ["b", "a"]
    assert dense(graph, weight="km") == [[0, 3], [4, 0]]
    assert dense(graph, weight=False) == [[0, 1], [1, 0]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
@pytest.mark.parametrize("names", [["007", "7", "NA"], [5, 4_000_000_000, -1], [2, 0, 1], [0.5, 1.5, 2.5]])
def test_edge_tables_keep_their_keys(frame, names):
    a, b, c = names
    network = as_network(frame({"Weight": [1, 2, 3, 4], "to": [b, c, a, b], "from": [a, b, c, a]}))
    assert [(type(node), node) for node in network.nodes.tolist()] == [(type(name), name) for name in names]
    assert network.adjacency.toarray().tolist() == [[0, 5, 0], [0, 0, 2], [3, 0, 0]]


def test_pandas_particulars():
    mixed = pd.DataFrame({"source": [(1, 2), 7], "target": ["7", (1, 2)]})
    assert as_network(mixed).nodes.tolist() == [(1, 2), "7", 7]
    calls = pd.DataFrame({"src": list("aab"), "dst": list("bba")})
    for frame in (
        calls,
        calls.astype("category"),
        pl.from_pandas(calls).cast(pl.Categorical),
        calls.groupby(["src", "dst"]).size().to_frame("count"),
        calls.value_counts(),
        calls.assign(phase=1j, tags=[[1], [], [2]]),
        calls.set_index("src"),
        pd.crosstab(calls.src, calls.dst),
        pd.DataFrame([[2, 0], [0, 1]], index=["a", "b"], columns=["b", "a"]),
        pl.DataFrame({"a": [0, 1], "b": [2, 0]}),
        pd.DataFrame([("a", "b", 2), ("b", "a", 1)]),
    ):
        assert (dense(frame), as_network(frame).nodes.tolist()) == ([[0, 2], [1, 0]], ["a", "b"])
    assert dense(pd.DataFrame([(3, "a", "b")]), source=1, target=2, weight=0) == [[0, 3], [0, 0]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[0, -1], [1, 0]], {}, "Negative values in data: the edge 0 → 1"),
        ([[0, 1], [np.nan, 0]], {}, "1 → 0 is NaN"),
        ([[0, np.inf], [1, 0]], {}, "inf"),
        ([[0, 1j], [1, 0]], {}, "Complex data not supported"),
        (np.ones((3, 2)), {}, "must be square"),
        (np.ones(3), {}, "2D"),
        ([[0, 1], [1]], {}, "rows of one length"),
        ([("a", "b"), ("b", "c")], {}, "source and target"),
        ({"a": "b"}, {}, "from dict"),
        (np.zeros((3, 3)), {}, "empty"),
        (np.zeros((0, 0)), {}, "empty"),
        (nx.DiGraph(), {}, "empty"),
        (pd.DataFrame({"source": [], "target": []}), {}, "empty"),
        (nx.DiGraph([(0, 1, {"weight": np.nan})]), {}, "NaN"),
        (nx.DiGraph([(0, 1, {"weight": "heavy"})]), {}, "'heavy' of the edge 0 → 1"),
        (nx.DiGraph([(0, 1)]), {"weight": "km"}, "No edge has the attribute 'km'"),
        (pd.DataFrame({"source": ["a", None], "target": ["b", "a"]}), {}, "index 1 has no source"),
        (pl.DataFrame({"source": [1, 2], "target": [2, 1], "weight": [1, None]}), {}, "row 2 is missing"),
        (pd.DataFrame({"source": [1], "target": [2]}), {"weight": "w"}, "no column 'w'"),
        (pd.DataFrame({"source": [1], "target": [2], "count": [np.nan]}), {}, "NaN"),
        (pd.DataFrame(MATRIX[:3]).astype(bool).astype(float), {}, "not square"),
        (MATRIX, {"negative": "keep"}, "'drop', 'absolute'"),
        (sparse.coo_array((10**12, 10**12)), {}, "limit is 200,000,000"),
        ("no-such-file.csv", {}, "no-such-file.csv: Cannot open"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(InputError, match=message):
        as_network(data, **options)


def test_limits(monkeypatch):
    assert limits.available_memory() > 0
    monkeypatch.setattr(limits, "available_memory", lambda: 2**30)
    limits.check_size(10**6, 10**7)
    limits.check_clusters(5, 5)
    with pytest.raises(InputError, match=r"The fit needs about 3\.0 GiB of memory, and 1\.0 GiB"):
        limits.require_memory(3 * 2**30, "The fit")
    with pytest.raises(InputError, match="memory"):
        limits.check_size(10**6, 10**9)
    with pytest.raises(InputError, match="6 clusters: the graph has 5 nodes"):
        limits.check_clusters(6, 5)
