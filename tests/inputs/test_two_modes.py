"""Networks whose sources and targets are different kinds of node."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import as_network, read_labels

pytestmark = pytest.mark.filterwarnings("error::jax_ranmf.errors.InputWarning")

BODY = "1,1,5\n1,2,3\n2,1,4\n"
RATINGS = pd.DataFrame({"userId": [1, 1, 2], "movieId": [1, 2, 1], "rating": [5, 3, 4]})
PIVOT = RATINGS.pivot(index="userId", columns="movieId", values="rating")


def block(network):
    """The weights from the first mode to the second, which must be all that there are."""
    cells = network.adjacency.toarray()[np.ix_(network.modes == 0, network.modes == 1)]
    assert network.modes.dtype == np.int8
    assert cells.sum() == network.adjacency.sum()
    return cells.tolist()


def test_ids_of_different_things_are_asked_about(save):
    for data in (save("userId,movieId,rating\n" + BODY), RATINGS, PIVOT):
        with pytest.raises(InputError, match=r"--two-mode.*--no-two-mode"):
            as_network(data)
        network = as_network(data, two_mode=True)
        assert block(network) == [[5, 3], [4, 0]]
        assert ([*map(str, network.nodes)], network.mode_names) == (list("1212"), ("userId", "movieId"))
        fused = as_network(data, two_mode=False)
        assert (len(fused.nodes), fused.modes, fused.mode_names) == (2, None, None)


@pytest.mark.parametrize(
    "ends",
    ["from_id,to_id", "payer,payee", "payer_id,payee_id", "id1,id2", "paper_id,cited_paper_id", "user,film"],
)
def test_other_names_are_not(save, ends):
    source, target = ends.split(",")
    network = as_network(save(f"{ends},weight\n{BODY}"), source=source, target=target)
    assert (len(network.nodes), network.modes) == (2, None)


def test_ids_that_do_not_overlap_are_not_asked_about():
    assert as_network(RATINGS.assign(movieId=[7, 8, 7])).modes is None


@pytest.mark.parametrize(
    "text",
    [
        "% bip weighted\n" + BODY.replace(",", " "),
        ":START_ID(User),:END_ID(Film),weight\n" + BODY,
        "*Vertices 4 2\n*Arcs\n1 3 5\n1 4 3\n2 3 4\n",
        "*Vertices 4 2\n*Matrix\n5 3\n4 0\n",
        "# Infomap\n*Bipartite 3\n1 3 5\n1 4 3\n2 3 4\n",
    ],
)
def test_files_that_declare_two_modes(save, text):
    assert block(as_network(save(text))) == [[5, 3], [4, 0]]


def test_graphs_that_declare_two_modes(tmp_path):
    graph = nx.bipartite.complete_bipartite_graph(2, 3)
    nx.write_graphml(graph, tmp_path / "graphml")
    nx.write_gml(graph, tmp_path / "gml")
    for data in (graph, tmp_path / "graphml", tmp_path / "gml", igraph.Graph.Full_Bipartite(2, 3)):
        assert as_network(data).modes.tolist() == [0, 0, 1, 1, 1]
    assert as_network(nx.bipartite.projected_graph(graph, [0, 1])).modes is None
    with pytest.raises(InputError, match="'bipartite'"):
        as_network(nx.path_graph(3), two_mode=True)


def test_rectangular_matrices(save):
    cells = [[0, 1, 2], [3, 0, 0]]
    assert block(as_network(cells, two_mode=True)) == cells
    for text in ("0,1,2\n3,0,0\n", "user,1,2,3\n1,0,1,2\n2,3,0,0\n", "user,x,y,z\na,0,1,2\nb,3,0,0\n"):
        assert block(as_network(save(text), two_mode=True, layout="matrix")) == cells


def test_labels_of_two_modes_never_merge(save):
    path = save("node,cluster,confidence,outlier_score,mode\n7,0,1,0,user\n7,0,1,0,film\n8,1,1,0,film\n")
    with pytest.raises(InputError, match="'film', 'user' with --mode"):
        read_labels(path)
    assert read_labels(path, mode="film") == {"7": "0", "8": "1"}
