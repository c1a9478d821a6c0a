"""Node features, pins and predicted links, against planted truths and dense NumPy."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.metrics import roc_auc_score

from jax_ranmf import RANMF, InputError, as_network, load_model, planted_graph, save_model
from jax_ranmf.pipeline import joint, link_model, voters
from jax_ranmf.stages.features import Points, saving, unexplained

N = 600


def gaussians(truth, gap, columns=6, seed=0):
    return gap * np.eye(columns)[truth] + np.random.default_rng(seed).normal(size=(len(truth), columns))


def words(truth, seed=0):
    """Twenty words a node, of which about half are from its class's own forty."""
    rng = np.random.default_rng(seed)
    own = 40 * truth[:, None] + rng.integers(40, size=(len(truth), 20))
    return np.where(rng.random(own.shape) < 0.45, own, rng.integers(300, size=own.shape))


def counted(drawn):
    rows = np.repeat(np.arange(len(drawn)), drawn.shape[1])
    return sp.csr_array((np.ones(drawn.size), (rows, drawn.ravel())), shape=(len(drawn), 300))


def without_edges_of(A, nodes):
    kept = sp.diags_array(1.0 - np.isin(np.arange(A.shape[0]), nodes))
    return kept @ A @ kept


def named(model, nodes=slice(None)):
    return np.append(model.cluster_names_, None)[model.labels_[nodes]]


def test_the_features_terms_match_dense_formulas():
    rng = np.random.default_rng(0)
    X, W, labels = rng.normal(size=(50, 3)), rng.random((50, 4)), rng.integers(4, size=50)
    assert unexplained(X, W, None) == pytest.approx(np.sum((X - W @ W.T @ X) ** 2), rel=1e-4)
    X -= X.mean(axis=0)
    members = np.eye(4)[labels]
    within = (X - (members.T @ X / members.sum(axis=0)[:, None])[labels]).var(axis=0)
    found = saving(Points(members.T @ X, members.sum(axis=0), X.var(axis=0)), np)
    assert found == pytest.approx(25 * np.log(X.var(axis=0) / within).sum() - 3 * 3 / 2)


@pytest.mark.parametrize("structure", ["communities", "cycle"])
def test_weak_links_and_weak_features_beat_either_alone(structure):
    A, truth = planted_graph(N, 4, structure, degree=4, mixing=0.5)
    X = gaussians(truth, 1.5)
    model = RANMF(4).fit(A, features=X)
    alone = ami(truth, RANMF(4).fit(A).labels_), ami(truth, X[:, :4].argmax(axis=1))
    assert ami(truth, model.labels_) > max(alone) + 0.1
    np.testing.assert_array_equal(model.memberships_.argmax(axis=1), model.labels_)
    assert model.W_.shape == (N, 4) and model.history_[-1] <= model.history_[0]
    assert (
        roc_auc_score(
            np.bincount(4 * truth + model.labels_)[4 * truth + model.labels_] > 50, model.confidence_
        )
        > 0.75
    )


def test_shuffled_features_and_shuffled_links_are_ignored():
    A, truth = planted_graph(N, 4, degree=5, mixing=0.25)
    X, rng, edges = counted(words(truth)), np.random.default_rng(0), A.tocoo()
    model = RANMF(4).fit(A, features=X[rng.permutation(N)])
    assert model.trust_ == {"links": 1, "features": 0}
    assert ami(RANMF(4).fit(A).labels_, model.labels_) > 0.99
    model = RANMF().fit(sp.coo_array((edges.data, (edges.row, rng.permutation(edges.col)))), features=X)
    assert model.trust_ == {"links": 0, "features": 1}
    assert model.n_clusters_ == 4 and ami(truth, model.labels_) > 0.9


def test_a_noisy_category_does_not_overrule_the_links():
    A, truth = planted_graph(N, 4, degree=5, mixing=0.3)
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(N) < 0.6, truth, rng.integers(4, size=N))
    frame = pd.DataFrame({"kind": pd.Categorical(noisy), "other": rng.choice(list("abcd"), N)})
    assert ami(truth, RANMF(4).fit(A, features=frame).labels_) >= ami(truth, RANMF(4).fit(A).labels_)


def test_every_form_of_the_same_features_gives_the_same_clusters():
    A, truth = planted_graph(N, 4, degree=4, mixing=0.5)
    X = counted(words(truth))
    frame = pd.DataFrame(X.toarray() * np.logspace(-3, 3, 300)).sample(frac=1, random_state=0)
    first, *others = (RANMF(4).fit(A, features=each).labels_ for each in (X, X.toarray(), frame))
    assert ami(truth, first) > 0.9
    assert ami(truth, RANMF(4).fit(A, features={"tags": list(words(truth))}).labels_) > 0.9
    for labels in others:
        np.testing.assert_array_equal(labels, first)


def test_a_table_with_gaps_places_nodes_without_edges_and_survives_saving(tmp_path):
    A, truth = planted_graph(N, 4, degree=6, mixing=0.3)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "text": [" ".join(f"Word{word}," for word in row) for row in words(truth)],
            "size": 1e6 * (truth + rng.normal(size=N)),
            "kind": np.array(list("abcd"))[np.where(rng.random(N) < 0.7, truth, rng.integers(4, size=N))],
            "id": [f"id{i}" for i in range(N)],
        }
    ).mask(rng.random((N, 4)) < 0.1)
    frame.loc[0] = None
    graph = nx.DiGraph(without_edges_of(A, range(40)))
    nx.set_node_attributes(graph, {i: row.dropna().to_dict() for i, row in frame.iterrows()})
    model = RANMF().fit(graph.subgraph(range(500)), features=list(frame))
    assert model.n_clusters_ == 4 and model.labels_[0] == -1 and model.labels_[1:].min() == 0
    assert ami(truth[1:40], model.labels_[1:40]) > 0.7 and model.confidence_[1:40].mean() > 0.6
    np.testing.assert_array_equal(model.levels_.min(axis=0) < 0, model.labels_ < 0)

    save_model(model, tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    placed = loaded.place(graph)
    assert ami(truth, [*model.labels_, *placed["cluster"]]) > 0.9 and loaded.trust_ == model.trust_
    np.testing.assert_allclose(placed["memberships"], model.place(graph, features=frame[500:])["memberships"])
    by_features = loaded.place(without_edges_of(A, range(500, N)), features=frame)
    assert ami(truth[500:], by_features["cluster"]) > 0.7
    np.testing.assert_array_equal(loaded.place(graph, nodes=range(500))["cluster"], model.labels_)
    warm = RANMF(4).fit(graph, features=frame, warm_start=loaded)
    assert np.mean(warm.labels_[:500] == model.labels_) > 0.95


def test_features_correct_very_many_clusters_in_chunks(monkeypatch):
    monkeypatch.setattr(joint, "MOST_ENTRIES", 0)
    truth = np.arange(N) // 6
    A = without_edges_of(
        sp.csr_array(truth[:, None] == truth, dtype=float) + sp.eye_array(N, k=3) / 9, [0, 7]
    )
    X = 5 * np.random.default_rng(1).normal(size=(100, 6))[truth] + gaussians(0 * truth, 0)
    assert ami(truth, RANMF(100).fit(A, features=X).labels_) > 0.97


def test_features_keep_two_modes_apart_and_say_nothing_if_constant():
    A, truth = planted_graph(N // 2, 2, degree=8)
    edges = pd.DataFrame(np.transpose(A.nonzero()), columns=["user", "film"])
    network = as_network(edges, two_mode=True)
    model = RANMF(4).fit(network, features=gaussians(truth[network.nodes.astype(int)], 4))
    assert ami(2 * truth[network.nodes.astype(int)] + network.modes, model.labels_) > 0.95
    for X in (np.ones(N // 2), np.full((N // 2, 2), np.nan), sp.eye_array(N // 2)):
        model = RANMF(2).fit(A, features=X)
        np.testing.assert_array_equal(model.labels_, RANMF(2).fit(A).labels_)
        np.testing.assert_array_equal(model.place(A, [0, 1], features=X)["cluster"], model.labels_[:2])


@pytest.mark.parametrize("structure", ["communities", "cycle"])
def test_pins_are_honoured_and_help_the_rest(structure):
    gains = []
    for seed in range(3):
        A, truth = planted_graph(N, 5, structure, degree=3, mixing=0.45, seed=seed)
        pins = {node: f"class {truth[node]}" for node in range(120)}
        free, pinned = RANMF(5).fit(A), RANMF(5).fit(A, pinned=pins)
        assert named(pinned, slice(120)).tolist() == list(pins.values())
        gains.append(ami(truth[120:], pinned.labels_[120:]) - ami(truth[120:], free.labels_[120:]))
    assert np.mean(gains) > 0.02


@pytest.mark.parametrize("structure", ["communities", "cycle", "mixed"])
def test_one_pin_names_a_clear_cluster_and_the_others_stay_unnamed(structure):
    A, truth = planted_graph(N, 4, structure, degree=12, mixing=0.15)
    free = RANMF(4).fit(A)
    pins = {int(np.argmax((truth == label) * free.memberships_.max(axis=1))): label for label in range(3)}
    model = RANMF(4).fit(A, pinned=pins)
    assert np.mean(named(model) == np.array([0, 1, 2, None])[truth]) > 0.97


@pytest.mark.parametrize("dense", [64, 0])
def test_pins_teach_classes_that_the_clusters_do_not_show(dense, monkeypatch):
    monkeypatch.setattr(voters, "DENSE_CLASSES", dense)
    monkeypatch.setattr(voters, "DENSE_ENTRIES", 0)
    A, groups = planted_graph(N, 12, degree=6, mixing=0.15)
    model = RANMF(2).fit(A, pinned={node: groups[node] % 2 for node in range(90)})
    assert np.mean(named(model) == groups % 2) > 0.93


def test_pins_learn_from_features_that_the_links_do_not_share():
    A, _ = planted_graph(N, 4, degree=8)
    truth = np.random.default_rng(5).integers(4, size=N)
    model = RANMF(4).fit(A, features=gaussians(truth, 4), pinned=dict(enumerate(truth[:60])))
    assert np.mean(named(model) == truth) > 0.95


@pytest.mark.parametrize("options", [{}, {"n_clusters": 3, "method": "paper", "max_steps": 50}], ids=str)
def test_pins_against_the_edges_and_on_islands_hold(options):
    A, truth = planted_graph(200, 2, degree=12)
    A = sp.block_diag([A, np.ones((2, 2)), np.zeros((1, 1))])
    first, second = np.flatnonzero(truth == 0)[:2].tolist()
    pins = {first: "a", second: "b", 200: "c", 202: "b"}
    model = RANMF(**options).fit(A, pinned=pd.Series(pins))
    assert named(model, list(pins)).tolist() == list(pins.values())
    np.testing.assert_array_equal(model.labels_, model.memberships_.argmax(axis=1))
    assert options or model.labels_[201] == model.labels_[200]


@pytest.mark.parametrize("k", [2, 3, "auto"])
def test_a_component_without_a_pin_joins_no_class(k):
    A, truth = planted_graph(200, 2, degree=12)
    model = RANMF(k).fit(sp.block_diag([A, np.ones((40, 40))]), pinned=dict(enumerate(truth[:20])))
    assert np.mean(named(model, slice(200)) == truth) > 0.95 and not any(
        x is not None for x in named(model)[200:]
    )
    assert model.n_clusters_ == (2 if k == 2 else 3)


def test_pins_on_one_mode_leave_the_other_out_if_k_has_no_room():
    A, truth = planted_graph(N // 2, 2, degree=8, mixing=0.1)
    network = as_network(pd.DataFrame(np.transpose(A.nonzero()), columns=["user", "film"]), two_mode=True)
    films, truth = np.flatnonzero(network.modes), truth[network.nodes.astype(int)]
    for k in (2, 4):
        model = RANMF(k).fit(network, pinned={("film", network.nodes[i]): truth[i] for i in films[::10]})
        assert (
            np.mean(named(model, films) == truth[films]) > 0.95 and np.isfinite(model.outlier_scores_).all()
        )
        assert len(set(model.labels_[network.modes == 0]) - {-1}) == k - 2


def test_links_rank_hidden_edges_and_keep_the_units():
    A, truth = planted_graph(N, 4, "cycle", degree=12, mixing=0.1)
    edges, rng = A.tocoo(), np.random.default_rng(0)
    hidden = rng.random(A.nnz) < 0.1
    edges.data = 1e20 * ~hidden
    model = RANMF(4).fit(edges)
    real = model.link_scores(edges.row[hidden], edges.col[hidden])
    random = model.link_scores(*rng.integers(N, size=(2, 20_000)))
    assert roc_auc_score([1] * len(real) + [0] * len(random), [*real, *random]) > 0.8
    assert random.mean() * N**2 == pytest.approx(edges.sum(), rel=0.1)

    top = model.top_links([0, 1], 5)
    assert top["source"].tolist() == [0] * 5 + [1] * 5
    assert not model.adjacency_[top["source"], top["target"]].any()
    np.testing.assert_array_equal(truth[top["target"]], (truth[top["source"]] + 1) % 4)
    every = model.link_scores(0, range(N))
    new = (model.adjacency_[[0]].toarray()[0] == 0) & (np.arange(N) > 0)
    np.testing.assert_allclose(top["score"][:5], np.sort(every[new])[:-6:-1])
    sent = model.adjacency_.sum(axis=1)
    assert every.sum() == pytest.approx((sent[0] + sent.mean() / 20) / 1.05)
    assert not len(model.top_links([])["score"]) and not len(model.link_scores([], []))


def test_links_follow_the_structure_inside_a_cluster(monkeypatch):
    monkeypatch.setattr(link_model, "WORK", 2**14)
    edges = sp.coo_array(nx.to_scipy_sparse_array(nx.watts_strogatz_graph(N, 8, 0.05, seed=0)))
    hidden = np.random.default_rng(0).random(edges.nnz) < 0.1
    model = RANMF(2).fit(sp.coo_array((1.0 * ~hidden, edges.coords)))
    top = model.top_links(range(N), 3)
    found = set(zip(top["source"], top["target"], strict=True))
    assert np.mean([pair in found for pair in zip(edges.row[hidden], edges.col[hidden], strict=True)]) > 0.85
    np.testing.assert_allclose(top["score"], model.link_scores(top["source"], top["target"]))


def test_links_of_a_two_mode_network_join_the_modes():
    A, _ = planted_graph(N // 2, 2, degree=8)
    edges = pd.DataFrame({"user": A.nonzero()[0], "film": A.nonzero()[1] + 1000})
    model = RANMF(4).fit(as_network(edges, two_mode=True))
    top = model.top_links([0, 1000], N)
    assert ((top["source"] < 1000) != (top["target"] < 1000)).all()
    assert len(top["score"]) == len(model.nodes_) - np.sum(edges.to_numpy() == [0, 1000])
    assert model.link_scores(0, 1) == 0 < model.link_scores(("user", 0), ("film", 1001))


def test_a_tuple_is_one_name():
    model = RANMF(2).fit(nx.grid_2d_graph(4, 4), pinned={(0, 0): "corner"})
    assert model.top_links((0, 0), 99)["source"].tolist() == [(0, 0)] * 13


def test_refusals():
    A, _ = planted_graph(200, 2)
    X, frame = np.arange(400.0).reshape(200, 2), pd.DataFrame({"x": np.arange(200.0)})
    model, described = RANMF(2).fit(A), RANMF(2).fit(A, features=frame)
    for call, message in (
        (lambda: RANMF(2).fit(A, features=X[1:]), "199 rows, and the network has 200 nodes"),
        (lambda: RANMF(2).fit(A, features=frame[1:]), "no rows for the node 0"),
        (lambda: RANMF(2).fit(A, features=pd.concat([frame, frame[:1]])), "2 rows for the node 0"),
        (lambda: RANMF(2).fit(A, features=frame.rename(index=str)), "no node '0'"),
        (lambda: RANMF(2).fit(A, features=np.where(X == 7, np.inf, X)), "node 3 is infinite"),
        (lambda: RANMF(2).fit(A, features=np.full((200, 1), "a")), "must hold real numbers"),
        (lambda: RANMF(2).fit(A, features=["age"]), "no attribute 'age'"),
        (lambda: RANMF(2, method="paper").fit(A, features=X), "takes no features"),
        (lambda: model.place(A, features=X), "fitted without features"),
        (lambda: described.place(A, [0], features=X), "1 columns of numbers"),
        (lambda: described.place(A, [0], features=frame.add_prefix("y")), "lack 'x'"),
        (lambda: RANMF(2).fit(A, pinned={"0": "a"}), "no node '0'"),
        (lambda: RANMF(2).fit(A, pinned=[0, 1]), "must map node names"),
        (lambda: RANMF(2).fit(A, pinned={0: "a", 1: "b", 2: "c"}), "3 labels"),
        (lambda: RANMF(2).fit(without_edges_of(A, [0, 1]), pinned={0: "a", 1: "b"}), "No pinned node has"),
        (lambda: model.link_scores([0, 1], [0, 1, 2]), "do not pair up"),
        (lambda: model.top_links(200), "no node 200"),
        (lambda: RANMF().top_links(0), "not a fitted model"),
    ):
        with pytest.raises(InputError, match=message):
            call()
