"""The default against planted truths. The graphs have few sizes, so that they share compiled programs."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import adjusted_mutual_info_score, roc_auc_score

from jax_ranmf import RANMF, planted_graph

N = 600


def ami(truth, model):
    known = truth >= 0
    return adjusted_mutual_info_score(truth[known], model.labels_[: len(truth)][known])


def block_model(rates, labels, seed=0):
    return sp.csr_array(
        np.random.default_rng(seed).random((len(labels),) * 2) < rates[np.ix_(labels, labels)]
    )


@pytest.mark.parametrize("structure", ["communities", "cycle", "mixed"])
@pytest.mark.parametrize("k", [3, 6])
def test_finds_the_clusters_and_their_number(structure, k):
    A, truth = planted_graph(N, k, structure, degree=10, seed=k)
    assert ami(truth, RANMF(k).fit(A)) > 0.93
    model = RANMF().fit(A)
    assert model.n_clusters_ == k == model.k_scores_["k"][model.k_scores_["score"].argmax()]
    assert ami(truth, model) > 0.93


def test_more_clusters_than_the_first_guess():
    A, truth = planted_graph(N, 22, degree=12, mixing=0.15)
    model = RANMF().fit(A)
    assert model.n_clusters_ == 22
    assert ami(truth, model) > 0.97


@pytest.mark.parametrize("kind", ["sparse", "hubs", "undirected", "weighted", "complete", "noise"])
def test_no_structure_gives_one_cluster(kind):
    rng = np.random.default_rng(0)
    A = planted_graph(N, 1, degree=2 if kind == "sparse" else 8)[0]
    if kind == "weighted":
        A.data = rng.lognormal(0, 1.5, A.nnz)
    A = {"undirected": A + A.T > 0, "complete": np.ones((40, 40)), "noise": rng.random((80, 80))}.get(kind, A)
    assert RANMF().fit(A).n_clusters_ == 1


@pytest.mark.parametrize("draw", ["random", "lognormal", "exponential"])
def test_dense_noise_of_any_kind_gives_one_cluster(draw):
    for seed in range(25):
        assert RANMF().fit(getattr(np.random.default_rng(seed), draw)(size=(30, 30))).n_clusters_ == 1


@pytest.mark.parametrize("density", [0.3, 0.6, None])
@pytest.mark.parametrize("seed", range(2))
def test_dense_noise_gives_one_cluster(density, seed):
    A = np.random.default_rng(seed).random((200, 200))
    assert RANMF().fit(A if density is None else np.less(A, density)).n_clusters_ == 1


@pytest.mark.parametrize("side", ["receivers", "senders"])
def test_spam_is_discounted_and_ranked_first(side):
    A, truth = planted_graph(N, 4, "mixed", spam=0.08)
    A = A if side == "receivers" else A.T
    model = RANMF(4).fit(A)
    assert ami(truth, model) > 0.9
    assert roc_auc_score(truth < 0, model.outlier_scores_) > 0.97
    assert ami(truth, RANMF(4, robust=side).fit(A)) > 0.9
    assert ami(truth, RANMF(4, robust="none").fit(A)) < ami(truth, model) - 0.02


def test_a_hub_that_fits_is_no_outlier():
    A, truth = planted_graph(N, 4, spam=0.02)
    A, hub = A.tolil(), np.argmax(truth == 0)
    A[np.flatnonzero(truth == 0), hub] = 1
    scores = RANMF(4).fit(A).outlier_scores_
    assert scores[hub] < scores[truth < 0].min()


def test_a_signal_in_the_weights_survives_heavy_tails():
    rng, truth = np.random.default_rng(0), np.arange(N) % 3
    A = sp.coo_array(rng.random((N, N)) < 0.08, dtype=float)
    A.data = rng.gamma(4, 1 + 1.5 * ((truth[A.row] + 1) % 3 == truth[A.col]))
    truth[:20] = -1
    A.data[A.col < 20] = 100 * rng.pareto(1, np.sum(A.col < 20))
    assert ami(truth, RANMF(3).fit(A)) > 0.9


@pytest.mark.parametrize("scales", [0, 1.3])
def test_a_dense_table_of_flows(scales):
    rng, truth = np.random.default_rng(0), np.arange(200) % 4
    rates = np.outer(*rng.lognormal(0, scales, (2, 200))) * (10 + 7 * ((truth[:, None] + 1) % 4 == truth))
    A = rng.poisson(rates * rng.gamma(2, 1, rates.shape))
    model = RANMF(4).fit(A)
    assert ami(truth, model) > 0.95
    assert np.mean(model.place(A, range(200))["cluster"] == model.labels_) > 0.98


def test_senders_and_receivers_of_a_bipartite_graph_are_told_apart():
    truth = np.arange(N) % 6
    assert (
        ami(truth, RANMF(6).fit(block_model(np.kron([[0, 1], [0, 0]], 0.01 + 0.12 * np.eye(3)), truth)))
        > 0.95
    )


def test_a_ranking_of_layers():
    truth = np.arange(N) % 4
    A = block_model(0.002 + 0.08 * np.triu(np.ones((4, 4)), 1), truth)
    assert ami(truth, RANMF(4).fit(A)) > 0.9
    assert RANMF().fit(A).n_clusters_ == 4


def test_each_structure_can_be_asked_for():
    community, role = np.arange(N) % 2, np.arange(N) // 2 % 2
    same, onward = np.eye(2), np.array([[0, 1], [0, 0]])
    for inside, forward in ((0.05, 0.04), (0.03, 0.12)):
        rates = 0.002 + inside * np.kron(same, np.ones((2, 2))) + forward * np.kron(np.ones((2, 2)), onward)
        A = block_model(rates, 2 * community + role)
        assert ami(community, RANMF(2, structure="communities").fit(A)) > 0.85
        assert ami(role, RANMF(2, structure="flows").fit(A)) > 0.75


def test_memberships_show_overlap_and_confidence_shows_errors():
    labels = np.where(np.arange(N) < 40, 3, np.arange(N) % 3)
    shares = np.vstack([np.eye(3), [0.5, 0.5, 0]])
    model = RANMF(3).fit(block_model(0.002 + 0.08 * shares @ shares.T, labels))
    second = np.sort(model.memberships_, axis=1)[:, -2]
    assert np.median(second[:40]) > 0.2
    assert np.median(second[40:]) < 0.05

    A, truth = planted_graph(N, 3, degree=4, mixing=0.4)
    model = RANMF(3).fit(A)
    usual = np.array([np.bincount(truth[model.labels_ == c]).argmax() for c in range(3)])
    right = usual[model.labels_] == truth
    assert roc_auc_score(right, model.confidence_) > 0.8
    assert model.confidence_.mean() == pytest.approx(right.mean(), abs=0.07)


@pytest.mark.parametrize("seed", range(4))
def test_stray_pairs_take_no_cluster_from_a_weak_structure(seed):
    A, truth = planted_graph(N, 3, degree=3.2, mixing=0.4, seed=seed)
    model = RANMF(3).fit(sp.block_diag([A, *[[[0, 1], [0, 0]]] * 3]))
    assert (model.labels_[N:] == -1).all()
    assert adjusted_mutual_info_score(truth, model.labels_[:N]) > 0.4


@pytest.mark.parametrize("seed", range(6))
def test_a_structure_too_weak_to_pay_for_its_labels_is_still_found_when_k_is_given(seed):
    A, truth = planted_graph(N, 3, degree=3, mixing=0.45, seed=seed)
    assert adjusted_mutual_info_score(truth, RANMF(3).fit_predict(A)) > 0.25


@pytest.mark.parametrize("change", ["tiny", "huge", "reordered", "islands", "self-loops"])
def test_what_should_not_matter_does_not(change):
    A, _ = planted_graph(N - 30, 4, "mixed")
    A.data = np.random.default_rng(0).lognormal(0, 1, A.nnz)
    base, order = RANMF(4).fit(A).labels_, np.random.default_rng(1).permutation(N - 30)
    if change == "reordered":
        assert ami(base[order], RANMF(4).fit(A[order][:, order])) > 0.98
        return
    islands = sp.block_diag([A, *[1e3 * np.ones((4, 4))] * 5, np.zeros((5, 5)), np.eye(5)])
    changed = {"tiny": A * 1e-25, "huge": A * 1e25, "islands": islands}.get(change, A + 99 * sp.eye(N - 30))
    model = RANMF(4).fit(changed)
    np.testing.assert_array_equal(model.labels_[: N - 30], base)
    if change == "islands":
        assert (model.labels_[-30:] == -1).all() and (model.memberships_[-30:] == 0.25).all()
        assert not model.confidence_[-10:].any() and not model.outlier_scores_[-10:].any()


@pytest.mark.parametrize("size", [3, 4, 10])
@pytest.mark.parametrize("k", [2, 3, 5])
@pytest.mark.parametrize("bridged", [False, True])
def test_small_cliques(size, k, bridged):
    truth = np.repeat(np.arange(k), size)
    A = (truth[:, None] == truth).astype(float)
    A[np.arange(k - 1) * size, np.arange(1, k) * size + 1] = bridged
    assert ami(truth, RANMF(k).fit(A)) == pytest.approx(1)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "paper", "max_steps": 300},
        {"solver": "multiplicative"},
        {"solver": "optax"},
        {"loss": "l21"},
        {"smoothness": 0.1},
    ],
    ids=str,
)
def test_other_settings_cluster_an_easy_graph(options):
    truth = np.arange(150) % 3
    model = RANMF(3, **options).fit(block_model(0.01 + 0.3 * np.roll(np.eye(3), 1, axis=1), truth))
    assert ami(truth, model) > 0.95
    assert model.history_[-1] <= model.history_[0]
