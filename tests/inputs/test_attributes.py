"""Tables of node attributes and of features, joined by name."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import io, sparse

from jax_ranmf import InputError, as_network, read_labels
from jax_ranmf.estimator.features import learn
from jax_ranmf.inputs.features import read_features

EDGES = pd.DataFrame({"source": ["007", "7", "NA"], "target": ["7", "NA", "x"]})
PEOPLE = {"age": [30.5, 41, 52, 9], "id": ["7", "007", "NA", "gone"], "zip": ["01234", "99", "5", "6"]}


def lists(network):
    return {
        name: [None if x != x else x for x in values.tolist()] for name, values in network.attributes.items()
    }


def joined(tmp_path, text, edges=EDGES, **options):
    (tmp_path / "nodes.csv").write_text(text, "utf-8")
    return as_network(edges, nodes=tmp_path / "nodes.csv", **options)


SAVES = {
    "nodes.csv": lambda frame, path: frame.to_csv(path),
    "excel.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig"
    ),
    "nodes.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "nodes.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "nodes.parquet": lambda frame, path: frame.set_index("id").to_parquet(path),
    "nodes.json": lambda frame, path: frame.to_json(path, orient="records"),
}


@pytest.mark.parametrize("form", [*SAVES, pd.DataFrame, pl.DataFrame, pa.table, dict, "indexed"])
def test_every_form_of_a_table_gives_the_same_attributes(tmp_path, form):
    if form in SAVES:
        SAVES[form](pd.DataFrame(PEOPLE), table := tmp_path / form)
    elif form == "indexed":
        table = pd.DataFrame(PEOPLE).set_index("id").rename_axis(None)
    else:
        table = form(PEOPLE | {"age": [30.5, 41.0, 52.0, 9.0]})
    network = as_network(EDGES, nodes=table)
    assert lists(network) == {"age": [41, 30.5, 52, None], "zip": ["99", "01234", "5", None]}
    assert "2 attributes of 3 nodes" in network.summary
    assert "1 row matching no node, 1 node without a row" in network.summary
    assert str(tmp_path) not in network.summary


def test_repeated_names_and_columns_lose_nothing(tmp_path):
    network = joined(tmp_path, "node,team,team,n\n7,a,p,1\n7,b,p,1\nx,c,q,2\n")
    assert lists(network)["team"] == [None, "a; b", None, "c"]
    assert lists(network)["team_2"] == [None, "p", None, "q"]
    assert lists(network)["n"] == [None, 1, None, 2]
    assert "1 repeated name" in network.summary
    again = lists(as_network(network, nodes={"node": ["x", "NA"], "team": ["other", "d"], "n": [2, 3]}))
    assert (again["team"][3], again["team_3"][3], again["n"]) == ("c", "other", [None, 1, 3, 2])


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n2 1\n",
        "9,5\n0,1\n1,2\n2,1\n",
        "0,1\n0,1\n1,2\n2,1\n",
        ",0\n1,2\n0,1\n2,1\n",
        "Staff list\n\nNode ; Floor\r\n0 ; 1\r\n1.0 ; 2\r\n2 ; 1\r\n;\r\n",
        "# made by hand\nfloor\twho\n1\t0\n2\t1\n1\t2",
    ],
)
def test_the_first_row_is_a_header_only_if_it_is_one(tmp_path, text):
    options = {"join_on": "who"} if "who" in text else {}
    assert list(lists(joined(tmp_path, text, np.eye(3, k=1), **options)).values()) == [[1, 2, 1]]


def test_numbered_nodes_match_their_text_and_doubt_is_refused(tmp_path):
    ring = np.roll(np.eye(4), 1, axis=1)
    assert lists(joined(tmp_path, "rank,node\n0,3\n1,2\n2,1\n3,9\n", ring)) == {"rank": [None, 2, 1, 0]}
    assert lists(as_network(ring, nodes=pd.DataFrame({"kind": list("abab")}))) == {"kind": list("abab")}
    ranked = pd.DataFrame({"rank": [0, 1, 2, 3]}, [3, 2, 1, 0])
    assert lists(as_network(ring, nodes=ranked)) == {"rank": [3, 2, 1, 0]}
    text = "id,badge\n1,3\n2,2\n3,1\n4,0\n"
    with pytest.raises(InputError, match=r"Either 'id' or 'badge' .* --join-on"):
        joined(tmp_path, text, ring)
    assert lists(joined(tmp_path, text, ring, join_on="badge")) == {"id": [4, 3, 2, 1]}
    with pytest.raises(InputError, match=r"No row of nodes\.csv names a node"):
        joined(tmp_path, "node,team\na,b\n", ring)


def test_a_table_can_name_nodes_by_their_labels(tmp_path):
    network = as_network(EDGES, nodes={"node": ["7", "x"], "label": ["Ada", "Bo"]})
    assert network.shown_names().tolist() == ["007", "Ada", "NA", "Bo"]
    assert lists(joined(tmp_path, "who,team\nBo,b\n", network))["team"] == [None, None, None, "b"]


def test_a_class_called_label_does_not_rename_the_nodes():
    network = as_network(EDGES, nodes={"node": ["007", "7", "NA", "x"], "label": list("aabb")})
    assert network.shown_names().tolist() == ["007", "7", "NA", "x"]


def test_two_modes(tmp_path):
    network = as_network(pd.DataFrame({"user": [7, 8, 8], "film": [7, 7, 7]}), layout="edges", two_mode=True)
    assert lists(joined(tmp_path, "film,year\n7,1999\n", network)) == {"year": [None, None, 1999]}
    assert lists(joined(tmp_path, "node,mode,n\n7,film,1\n7,user,2\n", network)) == {"n": [2, None, 1]}
    with pytest.raises(InputError, match="could be more than one node"):
        joined(tmp_path, "node,n\n7,1\n", network)


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("negative", ["drop", "absolute"])
def test_negative_weight_is_kept_for_each_node(negative, undirected):
    signed = np.random.default_rng(0).integers(-3, 4, (7, 7))
    attributes = as_network(signed, negative=negative, undirected=undirected).attributes
    lost = np.maximum(-signed, 0)
    lost = lost + undirected * (lost.T - np.diag(lost.diagonal()))
    assert attributes["negative_weight_out"].tolist() == lost.sum(axis=1).tolist()
    assert attributes["negative_weight_in"].tolist() == lost.sum(axis=0).tolist()


def test_floats_with_every_digit_are_numbers_and_long_ids_are_text(tmp_path):
    network = joined(tmp_path, "node,share,card\n007,0.10490011715303971,1234567890123456\n7,-0.5,2\n")
    assert lists(network)["share"][:2] == [0.10490011715303971, -0.5]
    assert lists(network)["card"][:2] == ["1234567890123456", "2"]


def test_labels_come_from_a_graph_files_attribute(tmp_path):
    path = tmp_path / "graph.gml"
    path.write_text(
        'graph [ node [ id 1 side "a" ] node [ id 2 side 0 ] node [ id 3 ] edge [ source 1 target 2 ] ]'
    )
    assert read_labels(path, label="side") == {"1": "a", "2": "0"}
    with pytest.raises(InputError, match="no attribute 'team'; they have 'side'"):
        read_labels(path, label="team")


@pytest.mark.parametrize("name", ["wide.csv", "long.csv", "rows.npy", "rows.npz", "rows.mtx"])
def test_features_follow_the_names_and_not_the_order(tmp_path, name):
    features, path, first = np.array([[1.5, 0], [-2, 3], [0, 4]]), tmp_path / name, int(name == "rows.mtx")
    network = as_network(pd.DataFrame({"source": [2, 0], "target": [1, 2]}) + first)
    rows = sparse.coo_array(features)
    {
        "wide.csv": lambda: pd.DataFrame(features, columns=["a", "b"]).rename_axis("node").to_csv(path),
        "long.csv": lambda: pd.DataFrame({"node": rows.row, "word": rows.col, "n": rows.data}).to_csv(
            path, index=False
        ),
        "rows.npy": lambda: np.save(path, features),
        "rows.npz": lambda: sparse.save_npz(path, rows),
        "rows.mtx": lambda: io.mmwrite(path, rows),
    }[name]()
    assert read_features(str(path), network).toarray().tolist() == features[[2, 1, 0]].tolist()


@pytest.mark.parametrize("name", ["wide.csv", "wide.parquet", "long.csv", "rows.npy"])
@pytest.mark.parametrize(("columns", "filled"), [(3, 1.0), (20, 0.4)], ids=["measurements", "counts"])
def test_a_file_with_gaps_gives_the_features_that_the_same_frame_gives(tmp_path, name, columns, filled):
    rng, network, path = np.random.default_rng(0), as_network(np.ones((40, 40))), tmp_path / name
    values = (50 + rng.normal(size=(40, columns))) * (rng.random((40, columns)) < filled)
    frame = pd.DataFrame(values, columns=[f"f{i:02}" for i in range(columns)]).rename_axis("node")
    frame = frame.mask(rng.random(frame.shape) < 0.2)[:30]
    whole = frame.reindex(range(40))
    {
        "wide.csv": lambda: frame.to_csv(path),
        "wide.parquet": lambda: frame.reset_index().to_parquet(path),
        "long.csv": lambda: frame.melt(ignore_index=False).query("value != 0").to_csv(path),
        "rows.npy": lambda: np.save(path, whole),
    }[name]()
    found, expected = (learn(network, given)[1] for given in (read_features(str(path), network), whole))
    assert found.known.tolist() == expected.known.tolist() and not found.known[30:].any()
    np.testing.assert_allclose(found.values, expected.values, atol=1e-6)


def test_a_bare_matrix_cannot_describe_named_nodes(tmp_path):
    np.save(tmp_path / "rows.npy", np.ones((4, 2)))
    with pytest.raises(InputError, match="a table with a column of names"):
        read_features(str(tmp_path / "rows.npy"), as_network(EDGES))


def test_a_column_of_modes_tells_whose_features_they_are(tmp_path):
    network = as_network(pd.DataFrame({"user": [7, 8, 8], "film": [7, 7, 7]}), two_mode=True)
    (tmp_path / "features.csv").write_text("node,mode,age,score\n7,film,1,2\n7,user,3,4\n8,user,5,6\n")
    features = read_features(str(tmp_path / "features.csv"), network)
    assert features.toarray().tolist() == [[3, 4], [5, 6], [1, 2]]
