"""Outliers, confidence, agreement and warm starts, on planted graphs."""

import numpy as np
import pytest
import scipy.sparse as sp
import textbook as tb
from sklearn.metrics import adjusted_mutual_info_score as ami
from sklearn.metrics import roc_auc_score

from jax_ranmf import RANMF, planted_graph

N = 900


@pytest.mark.parametrize("structure", ["communities", "cycle"])
def test_rewired_senders_head_the_list_with_their_reason(structure):
    A, truth = planted_graph(N, 5, structure, degree=14, mixing=0.05)
    assert RANMF().fit(A).outliers_.sum() <= 2
    rng, edges = np.random.default_rng(0), A.tocoo()
    odd = rng.choice(np.flatnonzero(A.sum(axis=1) >= 20), 8, replace=False)
    moved = np.isin(edges.row, odd)
    edges.col[moved] = rng.choice(edges.col, moved.sum())
    model = RANMF().fit(edges.tocsr() > 0)
    assert roc_auc_score(np.isin(np.arange(N), odd), model.outlier_scores_) > 0.99
    assert model.outliers_[odd].sum() >= 6 and model.outliers_.sum() <= 10

    reasons = model.outlier_reasons(odd)
    assert set(reasons["role"]) == {"sender"}
    # Rewired nodes can form a small cluster, which sends everywhere and so has no usual target.
    settled = np.bincount(model.labels_)[model.labels_[odd]] > len(odd)
    usual = model.flows_.argmax(axis=1)[model.labels_[odd][settled]]
    assert all(reasons["toward"]) and settled.any()
    assert all(home not in toward for home, toward in zip(usual, reasons["toward"][settled], strict=True))
    top = model.surprising_edges(30)
    step = structure == "cycle"
    assert len(top["source"]) == 30 and (np.diff(top["surprise"]) <= 0).all()
    assert np.mean(truth[top["target"]] != (truth[top["source"]] + step) % 5) > 0.95


def test_two_way_spam_is_found_and_a_stray_edge_is_not():
    A, truth = tb.two_way_spam(np.random.default_rng(0), 4, 200, 40)
    A = sp.block_diag([A, [[0]]], "lil", float)
    A[-1, [0, 300]] = 1
    for k in (4, "auto"):
        scores = RANMF(k).fit(A.tocsr()).outlier_scores_
        assert roc_auc_score(truth < 0, scores[:-1]) > 0.97
        assert np.sum(scores > scores[-1]) >= 30


def test_confidence_predicts_who_stays_and_resampling_agrees():
    A, _ = planted_graph(N, 4, degree=4, mixing=0.35)
    model = RANMF(4).fit(A)
    found = model.stability(6)
    assert model.confidence_.mean() == pytest.approx(found.nodes.mean(), abs=0.05)
    assert np.corrcoef(model.confidence_, found.nodes)[0, 1] > 0.6
    assert found.k.tolist() == [4] * 6 and ((found.clusters > 0.6) & (found.clusters < 1)).all()


def test_agreement_and_strength_are_low_without_structure():
    clear, vague = (RANMF(6).fit(planted_graph(N, 6, mixing=mixing)[0]) for mixing in (0.1, 1))
    assert clear.agreement_ > 0.95 and clear.strength_ > 0.5
    assert vague.agreement_ < 0.5 and vague.strength_ < 0.05


def changed(A, truth, moved, labels, seed=1):
    """The graph with the edges of the `moved` nodes drawn again for their new `labels`."""
    truth = np.where(moved, labels, truth)
    fresh = tb.drawn(0.002 + 0.04 * np.eye(truth.max() + 1), truth, np.random.default_rng(seed)).toarray()
    return sp.csr_array(np.where(moved[:, None] | moved, fresh, A.toarray())), truth


@pytest.fixture(scope="module")
def earlier():
    truth = np.arange(N) % 4
    A = tb.drawn(0.002 + 0.04 * np.eye(4), truth, np.random.default_rng(0))
    return A, truth, RANMF().fit(A)


@pytest.mark.parametrize("share", [0.03, 0.3, 0.8])
def test_a_warm_start_is_as_good_as_a_fresh_fit_however_much_has_changed(earlier, share):
    (A, truth, before), rng = earlier, np.random.default_rng(0)
    moved = rng.random(N) < share
    A, truth = changed(A, truth, moved, rng.integers(4, size=N))
    model = RANMF().fit(A, warm_start=before)
    assert ami(truth, model.labels_) > ami(truth, RANMF().fit(A).labels_) - 0.02
    np.testing.assert_array_equal(model.previous_labels_, before.labels_)
    assert np.mean(model.labels_[~moved] == before.labels_[~moved]) > 0.97
    assert (set(model.candidates_["start"]) == {"warm"}) == (share < 0.1)


def test_clusters_appear_and_vanish_and_the_others_keep_their_numbers(earlier):
    A, truth, before = earlier
    nodes = np.arange(N)
    grown, labels = changed(A, truth, nodes < 180, 4)
    model = RANMF().fit(grown, warm_start=before)
    assert model.n_clusters_ == 5 and ami(labels, model.labels_) > 0.95
    assert np.mean(model.labels_[180:] == before.labels_[180:]) > 0.97

    gone = before.labels_ == 1
    model = RANMF().fit(A * ~gone * ~gone[:, None], warm_start=before)
    assert set(model.labels_) == {-1, 0, 2, 3} and model.memberships_.shape == (N, 4)
