"""Levels, drill-down, marks, and the sentences that state a finding."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from handmade import fitted, small

import jax_ranmf as ranmf
from jax_ranmf.cli.report import fit_summary
from jax_ranmf.inputs.network import name_array
from jax_ranmf.outputs.level import level_of
from jax_ranmf.outputs.tables import cluster_columns, edge_columns, node_columns

LEVELS = np.array([[0, 0, 0, 0, 0, -1], [0, 0, 0, 1, 1, -1], [0, 0, 2, 1, 1, -1]])
ADJACENCY, TRUTH = ranmf.planted_graph(400, 4)


def summary_with(**attributes):
    return ranmf.cluster_summary(fitted(ADJACENCY, TRUTH, attributes=attributes))


def test_the_node_table_has_sizes_levels_reasons_and_attributes():
    attributes = {"cluster": np.arange(6), "label": name_array(list("ABCDEF"))}
    model = small(
        levels_=LEVELS, attributes=attributes, outliers_=np.arange(6) == 3, previous_labels_=LEVELS[2]
    )
    table, dense = ranmf.node_table(model), model.adjacency_.toarray()
    assert table["cluster_2"].tolist() == list(range(6))
    assert table[["level_0", "level_1", "level_2"]].T.to_numpy().tolist() == LEVELS.tolist()
    assert table["previous_cluster"].tolist() == LEVELS[2].tolist()
    for side, axis in (("out", 1), ("in", 0)):
        assert table[f"edges_{side}"].tolist() == (dense > 0).sum(axis).tolist()
        assert table[f"weight_{side}"].tolist() == pytest.approx(dense.sum(axis))
    assert table[table["outlier"]]["outlier_reason"].to_dict() == {3: "sender toward cluster 0"}
    assert ranmf.cluster_summary(model)["largest_members"].tolist() == [["C", "A", "B"], ["E", "D"]]
    edges = edge_columns(level_of(model), 5)
    assert [edges[name].tolist() for name in ("source", "target_label", "target_cluster")] == [
        ["c"],
        ["D"],
        [1],
    ]


def test_every_table_and_picture_takes_a_level():
    model = small(cluster_names=["left", None], levels_=LEVELS)
    assert ranmf.node_table(model, level=-1)["cluster"].tolist() == LEVELS[2].tolist()
    summary = ranmf.cluster_summary(model, level=2)
    assert (summary["size"].tolist(), summary["parent"].tolist()) == ([2, 2, 1], [0, 1, 0])
    assert summary["description"].tolist() == ["left (a)", "e, d", "left (c)"]
    assert ranmf.flow_table(model, level=2).loc[2].tolist() == [3, 0.1, 0]
    assert ranmf.score_clusters(model, list("xxzyy."), level=2).ari == 1
    assert sum("nodes" in text.get_text() for text in ranmf.plot_flows(model, level=2).axes[0].texts) == 3
    with pytest.raises(ranmf.InputError, match="The model has level 0 with 1 cluster, level 1"):
        ranmf.plot_overview(model, level=3)
    with pytest.raises(ranmf.InputError, match="only at level 1"):
        ranmf.node_table(model, memberships=True, level=0)


def test_one_cluster_becomes_a_network():
    model = small(levels_=LEVELS, attributes={"age": np.arange(6)})
    part = ranmf.cluster_network(model, 1)
    assert (part.nodes.tolist(), part.attributes["age"].tolist()) == (["d", "e"], [3, 4])
    assert (part.adjacency.toarray() == model.adjacency_.toarray()[3:5, 3:5]).all()
    assert len(ranmf.cluster_network(model, 0, level=0).nodes) == 5
    for cluster, message in ((2, "no edges among its own nodes"), (3, "no cluster 3"), (-1, "no cluster -1")):
        with pytest.raises(ranmf.InputError, match=message):
            ranmf.cluster_network(model, cluster, level=2)


def test_marks_count_what_sets_a_cluster_apart():
    teams = name_array(["north", "south", "east", "west"])[np.where(np.arange(400) % 10, TRUTH, 3)]
    summary = summary_with(team=teams, everyone=name_array(["human"] * 400))
    counts = pd.crosstab(TRUTH, teams)
    assert summary["description"].tolist() == ["north", "south", "east", "west"]
    assert summary["marks"][1] == [f"{counts.loc[1, 'south']} of {counts.loc[1].sum()} are south"]


def test_prefixes_words_and_numbers_mark_clusters():
    packages = [f"java.{'nio' if cluster == 0 else 'awt'}.C{i}" for i, cluster in enumerate(TRUTH)]
    assert summary_with(label=name_array(packages))["description"][0] == "java.nio"
    titles = [f"Paper {i} on {'strings' if cluster == 1 else 'fields'}" for i, cluster in enumerate(TRUTH)]
    assert "have “strings” in their title" in summary_with(title=name_array(titles))["marks"][1][0]
    assert "have age ≥" in summary_with(age=np.linspace(0, 1, 400) + (TRUTH == 2))["marks"][2][0]


def test_attributes_drawn_at_random_mark_almost_nothing():
    random = np.random.default_rng(0)
    marked = [
        summary_with(kind=random.integers(5, size=400), age=random.random(400))["marks"].map(bool).mean()
        for _ in range(20)
    ]
    assert np.mean(marked) <= 0.05


def test_two_modes_that_share_a_name():
    network = ranmf.as_network(pd.DataFrame({"user": [7, 8, 8], "film": [7, 7, 9]}), two_mode=True)
    model = fitted(network, [0, 1, 2, 3], attributes={"side": np.arange(4)}, outliers_=np.arange(4) == 2)
    table = ranmf.node_table(model)
    assert (table.columns[4], table["mode"].tolist()) == ("mode", ["user", "user", "film", "film"])
    assert table["outlier_reason"].notna().tolist() == [False, False, True, False]
    assert edge_columns(level_of(model), 1)["target_cluster"].tolist() == [2]
    assert ranmf.score_clusters(model, "side").nodes == 4
    assert ranmf.score_clusters(model, {7: "a", 9: "b"}, mode="film").nodes == 2
    with pytest.raises(ranmf.InputError, match="a node of each mode"):
        ranmf.score_clusters(model, {7: "a"})


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"strength_": 0.01}, "The structure is weak"),
        ({"agreement_": 0.6}, "The result is unstable"),
        ({"structure_": "both"}, "--structure communities or --structure flows"),
        ({"levels_": LEVELS}, "level 2 with 3 clusters. This is level 1."),
        (
            {"previous_labels_": np.array([0, 1, -1, -1, 1, -1]), "departed_": 4},
            "1 node moved to another cluster, 2 came and 4 went",
        ),
    ],
)
def test_the_summary_says_it_in_words(values, words):
    assert "\n" not in fit_summary(level_of(small()))
    assert words in fit_summary(level_of(small(**values)))


def test_stability_joins_the_tables_and_the_summary():
    stability = SimpleNamespace(nodes=np.full(6, 0.5), clusters=np.array([0.4, 0.6]), k=np.array([2, 2, 5]))
    view = replace(level_of(small()), stability=stability)
    assert node_columns(view)["stability"].tolist() == [0.5] * 6
    assert cluster_columns(view)["stability"].tolist() == [0.4, 0.6]
    assert "k was 2 to 5, with median 2" in fit_summary(view)
