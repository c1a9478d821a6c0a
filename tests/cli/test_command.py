import dataclasses
import io
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jax_ranmf import RANMF, as_network, load_model, planted_graph, read_labels, score_clusters
from jax_ranmf.cli import commands
from jax_ranmf.cli.parser import parse
from jax_ranmf.estimator.model import Model
from jax_ranmf.inputs import ReadOptions

ADJACENCY, TRUTH = planted_graph(90, 3, degree=12, mixing=0.05)


@pytest.fixture(autouse=True)
def files(in_own_folder):
    edges = "".join(f"é{i},é{j}\n" for i, j in zip(*ADJACENCY.nonzero(), strict=True))
    Path("edges.csv").write_text(f"source,target\n{edges}=alone,=alone\n", "utf-8")
    labels = "".join(f"é{i},class {label}\n" for i, label in enumerate(TRUTH))
    Path("labels.csv").write_text(f"node,label\n{labels}", "utf-8")


def test_cluster_prints_data_and_summaries_apart(ranmf):
    status, out, err = ranmf("cluster edges.csv -k 3")
    assert status == 0
    assert out.startswith("node,cluster,confidence,outlier_score,outlier,")
    assert out.endswith("'=alone,-1,0,0,false,,1,1,1,1\n")
    read, found = err.splitlines()
    assert read.startswith("edges.csv: 91 nodes")
    assert found.startswith("3 clusters")
    assert ranmf("cluster edges.csv -k 3 --seed 0 --quiet") == (0, out, "")

    Path("result.csv").write_text(out, "utf-8")
    status, out, err = ranmf("score result.csv labels.csv --json")
    assert json.loads(out)["ami"] > 0.9
    assert "90 nodes compared; left out: 1 in cluster -1" in err


def test_every_output_and_the_saved_model_match_the_library(ranmf):
    assert ranmf(
        "cluster edges.csv -k 3 -q -o nodes.parquet -o graph.gexf --memberships --summary summary.json "
        "--flows flows.tsv --candidates candidates.csv --plot plot.svg --save-model model.ranmf"
    ) == (0, "", "")
    model, loaded = RANMF(3).fit("edges.csv"), load_model("model.ranmf")
    assert (loaded.adjacency_ != model.adjacency_).nnz == 0
    for name in {name for name in dir(model) if name.endswith("_") and name[0] != "_"} - {
        "adjacency_",
        "network_",
        "clustering_",
        "matrix_",
    }:
        assert type(getattr(loaded, name)) is type(getattr(model, name)), name
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name), name)
    np.testing.assert_array_equal(pd.read_parquet("nodes.parquet").iloc[:, 4:7], model.memberships_)
    assert (as_network("graph.gexf").adjacency != model.adjacency_).nnz == 0
    assert pd.read_json("summary.json")["size"].sum() == 90
    np.testing.assert_allclose(pd.read_csv("flows.tsv", sep="\t", index_col=0), model.flows_)
    assert pd.read_csv("candidates.csv")["chosen"].sum() == 1
    assert "<svg" in Path("plot.svg").read_text("utf-8")

    assert ranmf("cluster edges.csv --warm-start model.ranmf -o again.csv").status == 0
    assert read_labels("again.csv") == read_labels("nodes.parquet")


def test_pins_name_clusters_even_in_a_matrix_without_names(ranmf):
    np.save("matrix.npy", ADJACENCY.toarray())
    pins = "".join(f"{np.argmax(label == TRUTH)},class {label}\n" for label in range(3))
    Path("pins.csv").write_text(f"node,label\n{pins}")
    table = pd.read_csv(io.StringIO(ranmf("cluster matrix.npy -k 3 --pin pins.csv").out))
    assert (table["cluster_name"] == [f"class {label}" for label in TRUTH]).mean() > 0.95


def test_sweep(ranmf):
    status, out, _ = ranmf("sweep edges.csv -k 3 --gammas 0.5,1 2 --restarts 2 --plot sweep.png")
    runs = pd.read_csv(io.StringIO(out))
    assert status == 0
    assert runs["gamma"].tolist() == [0.5, 0.5, 1, 1, 2, 2]
    assert runs["best"].sum() == 3
    assert Path("sweep.png").read_bytes().startswith(b"\x89PNG")


def test_demo_saves_files_that_the_other_commands_read(ranmf):
    status, out, _ = ranmf("demo --edges demo.csv --labels truth.csv")
    assert status == 0
    assert float(out.partition("AMI ")[2][:5]) > 0.9
    assert as_network("demo.csv").adjacency.shape == (commands._DEMO["n"],) * 2
    assert score_clusters(*[read_labels("truth.csv")] * 2).nodes > 0.9 * commands._DEMO["n"]


def test_progress_shows_only_on_a_terminal(ranmf, monkeypatch):
    assert "\r" not in ranmf("cluster edges.csv -k 3").err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "%|" in ranmf("cluster edges.csv -k 3").err
    assert ranmf("cluster edges.csv -k 3 -q").err == ""


def test_info(ranmf):
    Path("signed.txt").write_text("a b 2\nb a 1\na c -4\nd d 1\ne f 1\n")
    assert json.loads(ranmf("info signed.txt --json --no-header --negative absolute").out) == {
        "nodes": 6,
        "edges": 5,
        "total_weight": 9,
        "max_out_weight": 6,
        "max_in_weight": 4,
        "self_loops": 1,
        "reciprocated_edges": 2,
        "isolated_nodes": 1,
        "components": 2,
        "largest_component": 3,
    }
    assert "total_weight        4\n" in ranmf("info signed.txt --negative drop --no-weights").out


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("quiet", ["", "--quiet"])
def test_a_doubt_is_told_once(ranmf, quiet):
    Path("doubt.csv").write_text("source,target,distance\na,b,2\n")
    assert ranmf(f"info doubt.csv {quiet}").err.count("'distance'") == 1


def test_every_option_has_a_flag():
    fields = {field.name for kind in (ReadOptions, Model) for field in dataclasses.fields(kind)}
    assert fields <= vars(parse(["cluster", "edges.csv"])).keys()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND"),
        ("cluster missing.csv", "missing.csv: Cannot open"),
        ("cluster edges.csv -k three", "invalid number value: 'three'"),
        ("cluster edges.csv --seed -1", "a seed is from 0"),
        ("cluster edges.csv -k 500 -o out.csv", "Cannot make 500 clusters"),
        ("cluster edges.csv -k 3 --gamma -1", "gamma"),
        ("cluster edges.csv -o edges.csv", "would overwrite the input"),
        ("cluster edges.csv --pin labels.csv --summary labels.csv", "would overwrite the input"),
        ("cluster edges.csv --warm-start labels.csv --save-model labels.csv", "would overwrite the input"),
        ("cluster edges.csv --warm-start labels.csv", "not a saved model"),
        ("cluster edges.csv -o a.csv --flows a.csv", "Another output"),
        ("cluster edges.csv --flows -", "Another output also goes to standard output"),
        ("cluster edges.csv --flows flows.gexf", "no format for a table"),
        ("cluster edges.csv --plot plot.doc", "no format for a picture"),
        ("cluster edges.csv --save-model missing/model", "There is no folder"),
        ("sweep edges.csv -k 3 -o edges.csv", "would overwrite the input"),
        ("cluster edges.csv --nodes labels.csv --report labels.csv", "no format for a report"),
        ("cluster edges.csv --nodes labels.csv -o labels.csv", "would overwrite the input"),
        ("cluster edges.csv --nodes labels.csv --join-on id", "has no column 'id'"),
        ("cluster edges.csv --nodes labels.csv --pin team", "neither a file nor a node attribute"),
        ("cluster edges.csv --features team", "neither a file nor a node attribute"),
        ("cluster edges.csv --within 0", "not a saved model"),
        ("cluster edges.csv -k 3 --level 5 -o out.csv", "There is no level 5"),
        ("score labels.csv", "Give a file of LABELS"),
        ("score - -", "Only one input"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(ranmf, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = ranmf(f"{line} -q")
    assert (status, out) == (2, "")
    assert err.startswith("ranmf: ")
    assert err.count("\n") == 1
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_what_would_fail_after_the_fit_is_refused_before_it(ranmf, monkeypatch):
    monkeypatch.delattr(Model, "fit")
    Path("bell.csv").write_text("source,target\na\a,b\n")
    assert "control character" in ranmf("cluster bell.csv -o out.graphml").err
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "pip install matplotlib" in ranmf("cluster edges.csv --plot plot.png").err


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: 80 GiB")])
def test_running_out_of_memory(ranmf, monkeypatch, error):
    def fit(*_, **__):
        raise error

    monkeypatch.setattr(Model, "fit", fit)
    status, _, err = ranmf("cluster edges.csv -q")
    assert status == 2
    assert err.startswith("ranmf: Out of memory")


def test_an_interrupted_write_leaves_no_file(ranmf, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    assert ranmf("cluster edges.csv -k 3 -q -o out.csv") == (130, "", "")
    assert sorted(os.listdir()) == ["edges.csv", "labels.csv"]


def test_from_attributes_to_a_report_and_into_one_cluster(ranmf):
    status, _, err = ranmf("cluster edges.csv -k 3 --nodes labels.csv -o nodes.csv --save-model model.ranmf")
    assert status == 0
    assert "1 attribute of 90 nodes from labels.csv, joined on 'node', 1 node without a row" in err
    assert json.loads(ranmf("score nodes.csv --label label --json").out)["ami"] > 0.9
    assert ranmf("show model.ranmf").out == Path("nodes.csv").read_text("utf-8")

    outputs = "--report out.html --summary clusters.csv --surprising-edges odd.csv"
    assert ranmf(f"show model.ranmf -q --level -1 {outputs}") == (0, "", "")
    assert set(pd.read_csv("clusters.csv")["description"]) == {"class 0", "class 1", "class 2"}
    assert pd.read_csv("odd.csv")["surprise"].is_monotonic_decreasing
    assert "3 clusters in edges.csv" in Path("out.html").read_text("utf-8")
    assert "are class 0" in load_model("model.ranmf")._repr_mimebundle_()["text/html"]

    whole = pd.read_csv("nodes.csv").query("cluster == 1")
    part = pd.read_csv(io.StringIO(ranmf("cluster model.ranmf --within 1 -k 1").out))
    assert part[["node", "label"]].to_numpy().tolist() == whole[["node", "label"]].to_numpy().tolist()
    assert "no cluster 9" in ranmf("cluster model.ranmf --within 0:9").err


def test_an_attribute_can_pin_and_a_result_can_be_resampled(ranmf):
    _, out, err = ranmf("cluster edges.csv -k 3 --nodes labels.csv --pin label --stability")
    table = pd.read_csv(io.StringIO(out)).dropna(subset="label")
    assert (table["cluster_name"] == table["label"]).all()
    assert table["stability"].min() > 0.9
    assert "In 20 resampled fits, k was always 3" in err


def test_two_modes_that_share_names_reach_every_output(ranmf):
    Path("ratings.csv").write_text(
        "user,film\n" + "".join(f"{i},{j}\n" for i, j in zip(*ADJACENCY.nonzero(), strict=True))
    )
    Path("films.csv").write_text("film,genre\n0,noir\n")
    line = "cluster ratings.csv --two-mode -k 6 --nodes films.csv --pin genre"
    assert ranmf(f"{line} -o out.csv -o out.gexf --report out.html").status == 0
    table = pd.read_csv("out.csv")
    assert (table.groupby("cluster")["mode"].nunique() == 1).all()
    assert set(table.query("cluster_name == 'noir'")["mode"]) == {"film"}
    assert len(as_network("out.gexf").nodes) == 180


@pytest.mark.parametrize("option", ["--nodes labels.csv --features label", "--features words.csv"])
def test_features_place_a_node_that_has_no_edges(ranmf, option):
    with open("labels.csv", "a") as labels:
        labels.write(f"=alone,class {TRUTH[0]}\n")
    rows = (f"{node},{label},1\n{node},any,1\n" for node, label in read_labels("labels.csv").items())
    Path("words.csv").write_text("node,word,count\n" + "".join(rows), "utf-8")
    assert ranmf(f"cluster edges.csv -k 3 {option} -o out.csv --report out.html").status == 0
    clusters = read_labels("out.csv")
    assert clusters["=alone"] == clusters["é0"]
