import csv
import json
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from handmade import ring, small
from pyarrow import parquet

import jax_ranmf as ranmf
from jax_ranmf import InputError
from jax_ranmf.outputs import graph_files, table_files

ORDINARY = ["007", "7", "NA", "@ana", "@ana@example.org", "-5", "+1.5e3", "-", "José", "O'Neil", "'quoted'"]
FORMULAS = ["=1+1", "+A1", "-2+3", "-cmd|' /C calc'!A0", "@SUM(A1)", "\t=1", "\r=1", " =1", "'=1", "''@ana"]
AWKWARD = [
    "a,b",
    'say "hi"',
    "two\nlines",
    "a\r\nb",
    " padded ",
    "#tag",
    "x;=1",
    "<&>",
    "{0}",
    "100%s",
    "東京",
]
NAMES = ORDINARY + FORMULAS + AWKWARD


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_node_table():
    table = ranmf.node_table(small(cluster_names=["left", None]), memberships=True)
    assert list(table)[:5] == ["node", "cluster", "confidence", "outlier_score", "cluster_name"]
    assert table["cluster"].tolist() == [0, 0, 0, 1, 1, -1]
    assert table["cluster_name"].fillna("").tolist() == ["left"] * 3 + [""] * 3
    assert table["membership_1"].tolist() == [0, 0, 0, 1, 1, 0.5]
    assert not {"cluster_name", "membership_0", "mode", "level_0"} & set(ranmf.node_table(small()))


def test_cluster_summary():
    summary = ranmf.cluster_summary(small())
    assert summary["size"].tolist() == [3, 2]
    assert summary["share_inside"].tolist() == pytest.approx([6 / 6.1, 1])
    assert summary["main_destinations"].tolist() == [[1], []]
    assert summary["typical_members"].tolist() == [["c", "b", "a"], ["e", "d"]]


def test_flow_table_has_senders_as_rows_and_keeps_its_digits(tmp_path):
    flows = ranmf.flow_table(small())
    assert (flows.loc[0, "to_1"], flows.loc[1, "to_0"]) == (0.1, 0)
    ranmf.write_table(flows, tmp_path / "flows.csv")
    assert (tmp_path / "flows.csv").read_text() == "from_cluster,to_0,to_1\n0,6,0.1\n1,0,4116250.205717\n"


def test_refusals_say_what_to_do(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="not a fitted model"):
        ranmf.node_table(ranmf.RANMF())
    with pytest.raises(InputError, match=r"\.parquet"):
        ranmf.write_result(small(), tmp_path / "out.xlsx")
    with pytest.raises(InputError, match="same as text"):
        ranmf.write_result(ring([1, "1"]), tmp_path / "out.csv")
    with pytest.raises(InputError, match="control character"):
        ranmf.write_result(ring(["a", "bell\a"]), tmp_path / "out.gexf")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="pip install pandas"):
        ranmf.node_table(small())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".parquet"])
def test_names_come_back_exactly(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(table_files, "_CELLS_AT_ONCE", 40)
    ranmf.write_result(ring(NAMES), path := tmp_path / f"out{suffix}")
    assert list(ranmf.read_labels(path).items()) == [(name, str(i % 2)) for i, name in enumerate(NAMES)]


def test_only_formulas_are_guarded_and_only_in_csv(tmp_path):
    for name in ("out.csv", "out.json", "out.parquet"):
        ranmf.write_result(ring(NAMES), tmp_path / name)
    written = [row[0] for row in rows_of(tmp_path / "out.csv")[1:]]
    assert written == ORDINARY + ["'" + name for name in FORMULAS] + AWKWARD
    assert [record["node"] for record in json.loads((tmp_path / "out.json").read_bytes())] == NAMES
    assert parquet.read_table(tmp_path / "out.parquet")["node"].to_pylist() == NAMES


def test_names_in_a_summary_are_guarded_too(tmp_path):
    summary = ranmf.cluster_summary(small(["=a", "b", "=c", "d", "e", "f"], ["=class", None]))
    for name in ("summary.csv", "summary.json", "summary.parquet"):
        ranmf.write_table(summary, tmp_path / name)
    _, first, second = rows_of(tmp_path / "summary.csv")
    assert (first[1], first[8], second[1]) == ("'=class", "'=c; b; =a", "")
    records = json.loads((tmp_path / "summary.json").read_bytes())
    assert records[0]["typical_members"] == ["=c", "b", "=a"]
    assert parquet.read_table(tmp_path / "summary.parquet")["cluster_name"].to_pylist() == ["=class", None]


@pytest.mark.parametrize(
    ("nodes", "in_json", "in_parquet"),
    [
        ([5, 4_000_000_000], [5, 4_000_000_000], [5, 4_000_000_000]),
        ([5, 10**20], [5, 10**20], ["5", str(10**20)]),
        ([(1, 2), "b", np.int64(3)], [[1, 2], "b", 3], ["(1, 2)", "b", "3"]),
    ],
)
def test_python_keys(tmp_path, nodes, in_json, in_parquet):
    ranmf.write_result(ring(nodes), tmp_path / "out.json")
    ranmf.write_result(ring(nodes), tmp_path / "out.parquet")
    assert [record["node"] for record in json.loads((tmp_path / "out.json").read_bytes())] == in_json
    assert pd.read_parquet(tmp_path / "out.parquet")["node"].tolist() == in_parquet


def test_json_has_no_nan(tmp_path):
    ranmf.write_table({"loss": [1.5, np.nan, np.inf], "best": [True, False, False]}, tmp_path / "runs.json")
    records = json.loads((tmp_path / "runs.json").read_bytes())
    assert records == [{"loss": 1.5, "best": True}] + 2 * [{"loss": None, "best": False}]


@pytest.mark.parametrize(("suffix", "read"), [(".graphml", nx.read_graphml), (".gexf", nx.read_gexf)])
def test_graphs_keep_weights_direction_names_and_isolated_nodes(tmp_path, monkeypatch, suffix, read):
    monkeypatch.setattr(graph_files, "_EDGES_AT_ONCE", 4)
    model, path = small(cluster_names=["<left>", None]), tmp_path / f"out{suffix}"
    ranmf.write_result(model, path, memberships=True)
    graph = read(path)
    assert graph.is_directed()
    assert (nx.to_numpy_array(graph) == model.adjacency_.toarray()).all()
    assert dict(graph.nodes(data="cluster")) == dict(zip(model.nodes_, model.labels_, strict=True))
    assert graph.nodes["b"] == {
        "label": "b",
        "cluster": 0,
        "confidence": 0.6,
        "outlier_score": 0.25,
        "cluster_name": "<left>",
        "membership_0": 1,
        "membership_1": 0,
        "outlier": False,
        "edges_out": 1,
        "edges_in": 1,
        "weight_out": 2,
        "weight_in": 1,
    }
    ranmf.write_result(ring(NAMES), path)
    assert ranmf.as_network(path).nodes.tolist() == NAMES
