"""Warm starts and new nodes, by node name."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_mutual_info_score as ami

from jax_ranmf import RANMF, InputError, load_model, planted_graph, save_model

N = 600


def edge_table(A):
    edges = sp.coo_array(A)
    names = np.array([f"n{i}" for i in range(A.shape[0])])
    return pd.DataFrame({"source": names[edges.row], "target": names[edges.col], "weight": edges.data})


def by_name(model):
    return dict(zip(model.nodes_, model.labels_, strict=True))


def overdispersed(structure):
    """A weighted graph whose clusters hold subclusters, so that it is far from a block model."""
    A, truth = planted_graph(N, 3, structure, degree=6)
    A = A + planted_graph(N, 12, degree=4, mixing=0, seed=1)[0]
    A.data *= np.random.default_rng(0).lognormal(0, 0.5, A.nnz)
    return A, truth


@pytest.mark.parametrize("structure", ["communities", "mixed"])
def test_a_warm_start_keeps_the_numbers_when_sizes_and_order_change(structure, tmp_path):
    A, truth = planted_graph(N, 4, structure, degree=12, mixing=0.15)
    late = (truth == np.bincount(truth).argmax()) & (np.arange(N) % 5 < 3)
    table = edge_table(A)
    save_model(RANMF(4).fit(table[~late[A.tocoo().row] & ~late[A.tocoo().col]]), tmp_path / "model")
    earlier = load_model(tmp_path / "model")
    model = RANMF().fit(table.sample(frac=0.9, random_state=0), warm_start=earlier)
    before, after = by_name(earlier), by_name(model)
    assert np.mean([before[node] == after[node] for node in before.keys() & after]) > 0.97
    assert ami([truth[int(node[1:])] for node in after], list(after.values())) > 0.95
    assert np.bincount(model.labels_).argmax() != 0


@pytest.mark.parametrize(
    ("structure", "options", "least"),
    [("communities", {}, 0.99), ("cycle", {}, 0.98), ("cycle", {"method": "paper"}, 0.95)],
)
def test_placing_a_known_node_agrees_with_the_fit(structure, options, least):
    A, _ = overdispersed(structure)
    model = RANMF(3, **options).fit(A)
    placed = model.place(A, nodes=range(N))
    assert np.mean(placed["cluster"] == model.labels_) >= least
    assert np.abs(placed["memberships"] - model.memberships_).mean() < 0.03


def test_new_nodes_are_placed_by_name():
    A, truth = planted_graph(N, 4, "mixed", degree=12, mixing=0.15)
    model = RANMF(4).fit(edge_table(A[:540][:, :540]))
    stray = pd.DataFrame({"source": ["far"], "target": ["away"], "weight": [1.0]})
    placed = model.place(pd.concat([edge_table(A), stray]))
    assert sorted(placed["node"]) == sorted(["far", "away", *(f"n{i}" for i in range(540, N))])
    found = by_name(model) | dict(zip(placed["node"], placed["cluster"], strict=True))
    assert found["far"] == -1
    assert ami(truth, [found[f"n{i}"] for i in range(N)]) > 0.97
    assert model.place(edge_table(A[:540][:, :540]))["memberships"].shape == (0, 4)


def test_refusals():
    A, _ = planted_graph(200, 2)
    model = RANMF(2).fit(A)
    for call, message in (
        (lambda: RANMF().fit(A, warm_start=RANMF()), "must be a fitted model"),
        (lambda: RANMF().fit(edge_table(A), warm_start=model), "no node in common"),
        (lambda: model.place(edge_table(A)), "no node in common"),
    ):
        with pytest.raises(InputError, match=message):
            call()
