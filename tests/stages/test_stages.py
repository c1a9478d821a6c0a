"""Each stage against dense NumPy or a planted truth."""

import math

import jax
import numpy as np
import pytest
import scipy.sparse as sp
import textbook
from numpy.testing import assert_allclose
from scipy.special import expit, gammaln
from sklearn.metrics import adjusted_rand_score as ari

import jax_ranmf as ranmf
from jax_ranmf.stages import judge
from jax_ranmf.stages.compose import factor_labels, make_method
from jax_ranmf.stages.draws import uniform

A, TRUTH = ranmf.planted_graph(240, 4, "mixed", degree=12, mixing=0.15)
N, KEY, ONES = len(TRUTH), jax.random.key(0), np.ones((2, len(TRUTH)), np.float32)
GRAPH = ranmf.as_graph(A)


def dense(graph):
    return np.asarray(graph @ np.eye(graph.n, dtype=np.float32))


def test_draws_are_even_and_padding_changes_none():
    numbers = np.asarray(uniform(KEY, (2000, 8), np.float32))
    assert_allclose(np.histogram(numbers, 10, (0, 1))[0], 1600, rtol=0.1)
    assert np.abs(np.corrcoef(numbers.T) - np.eye(8)).max() < 0.1
    np.testing.assert_array_equal(uniform(KEY, (50, 3), np.float32), numbers[:50, :3])
    assert (uniform(jax.random.key(1), (2000, 8), np.float32) != numbers).mean() > 0.99


def test_the_gentle_reading_follows_its_formula_in_any_unit():
    weights = np.random.default_rng(0).lognormal(0, 2, A.nnz)
    logs, pattern = np.log(weights), A.toarray()
    pairs = np.outer(pattern.any(axis=1), pattern.any(axis=0)) & ~np.eye(N, dtype=bool)
    expected = expit(0.25 * (logs - logs.mean()) / np.sqrt(logs.var() + 1 - A.nnz / pairs.sum()) - 3.5)
    for unit in (1, 1e-9):
        assert_allclose(ranmf.read_weights(GRAPH.with_weights(unit * weights)).weights, expected, rtol=1e-4)


def test_the_strong_reading_takes_out_the_nodes_sizes_and_the_loops():
    rng = np.random.default_rng(0)
    plain = rng.gamma(2, 1, (60, 60))
    sized = plain * np.outer(*rng.lognormal(0, 1, (2, 60)))
    first, second = (dense(ranmf.read_weights(ranmf.as_graph(each), True)) for each in (plain, sized))
    assert np.abs(first - second).mean() < 0.02 and not first.diagonal().any()


def test_robust_weights_discount_spam_by_gamma_and_spare_a_hub():
    spammed, truth = ranmf.planted_graph(N, 4, degree=8, mixing=0.1, spam=0.03)
    spammed, hub = spammed.tolil(), np.argmax(truth == 0)
    spammed[np.flatnonzero(truth == 0), hub] = 1
    graph = ranmf.read_weights(ranmf.as_graph(spammed.tocsr()))
    sharp, mild = (np.asarray(ranmf.robust_weights(graph, gamma).receivers) for gamma in (2.0, 20.0))
    assert sharp[truth < 0].mean() < 0.3 < 0.7 < mild[truth < 0].min()
    assert sharp[hub] == 1 and sharp[truth >= 0].mean() > 0.97
    assert_allclose(ranmf.robust_weights(graph, robust="senders").receivers, 1)


def test_the_embedding_has_the_leading_singular_values():
    matrix = A.toarray()
    tau = matrix.sum() / N
    normalised = matrix / np.sqrt(np.outer(matrix.sum(axis=1) + tau, matrix.sum(axis=0) + tau))
    values = ranmf.embed(GRAPH, 4, KEY).flows.values
    assert_allclose(np.sqrt(values[:4]), np.linalg.svd(normalised)[1][:4], rtol=1e-3)


def test_a_low_rank_graph_acts_as_its_dense_matrix():
    left, right, scales = np.random.default_rng(0).random((3, 30, 2), np.float32)
    graph, matrix = ranmf.LowRankGraph(left, right), left @ right.T
    assert_allclose(dense(graph.T), matrix.T, rtol=1e-5)
    assert_allclose(graph.weights, matrix.ravel(), rtol=1e-5)
    assert_allclose(graph.row_squares(), np.sum(matrix**2, axis=1), rtol=1e-5)
    assert_allclose(dense(graph.scaled(*scales.T)), matrix * np.outer(*scales.T), rtol=1e-5)


def test_the_matrix_keeps_direction_and_the_factorisation_mends_a_poor_start():
    matrix = ranmf.affinity(GRAPH, ranmf.embed(GRAPH, 4, KEY), 4)
    entries, members = dense(matrix), np.eye(4)[TRUTH]
    assert np.mean(np.sum(entries**2, axis=0)) == pytest.approx(1, rel=1e-3)
    blocks = members.T @ entries @ members
    assert all(blocks[c, (c + 1) % 4] > blocks[(c + 1) % 4, c] for c in range(4))
    assert ari(TRUTH, ranmf.kmeans_labels(matrix, 4, KEY)) > 0.9

    start = np.where(np.arange(N) % 2, TRUTH, np.random.default_rng(0).integers(4, size=N))
    W, H = ranmf.label_start(matrix, start, 4)
    fit, labels = factor_labels(matrix, GRAPH, start, 4, np.float32(2), 4, make_method())
    assert ari(TRUTH, ranmf.read_out(W, H)) < 0.6 < 0.9 < ari(TRUTH, labels)
    scale = np.float32([1, 10, 0.1, 3])
    rescaled = ranmf.read_out(fit.W * scale[None], fit.H / np.outer(scale, scale))
    assert ari(ranmf.read_out(fit.W, fit.H), rescaled) == 1


def test_the_noise_is_one_edge_and_a_returned_edge_counts_once():
    observed, returned = (ranmf.observe(ranmf.as_graph(3.0 * (x > 0)), ONES) for x in (A, A + A.T))
    assert 3 * observed.unit == pytest.approx(1, abs=0.15)
    assert observed.repeats < 1.15 and returned.repeats == pytest.approx(2)


def test_polishing_corrects_labels_and_opens_no_cluster():
    start = np.where(np.arange(N) % 5, TRUTH, (TRUTH + 1) % 4)
    polished = ranmf.polish(ranmf.observe(GRAPH, ONES), start, 6)
    assert ari(TRUTH, polished.labels) > 0.93 and not polished.memberships[:, 4:].any()
    np.testing.assert_array_equal(polished.labels, polished.memberships.argmax(axis=1))


def test_the_judge_prefers_the_truth_and_gives_one_cluster_zero():
    observed, rng = ranmf.observe(GRAPH, ONES), np.random.default_rng(0)
    rivals = (
        0 * TRUTH,
        TRUTH // 2,
        TRUTH + 4 * (TRUTH == 0) * rng.integers(2, size=N),
        rng.integers(4, size=N),
    )
    truth, one, merged, split, noise = (ranmf.score_partition(observed, x, 6) for x in (TRUTH, *rivals))
    assert truth > max(merged, split) and noise < 0 and one == pytest.approx(0, abs=0.05)


def test_the_judge_sees_twenty_triangles():
    triangles, labels = textbook.cliques(None, [3] * 20)
    observed = ranmf.observe(ranmf.as_graph(sp.csr_array(triangles)), np.ones((2, 60), np.float32))
    apart, paired = (ranmf.score_partition(observed, each, 20) for each in (labels, labels // 2))
    assert apart > max(paired, 50)


def test_the_judges_series_against_the_gamma_function():
    start, count = np.meshgrid(10.0 ** np.arange(-4, 7), [1, 2, 2.5, 40, 1e5])
    exact = gammaln(start + count) - gammaln(start) - count * np.log(start)
    assert_allclose(judge._rising(start, count, np), exact, atol=5e-3, rtol=1e-6)
    ways = math.comb(8, 2) * math.factorial(9) / (2 * 6 * 24) / 6
    assert judge._cost_of_labels(np.array([2.0, 3, 4, 0]), np) == pytest.approx(math.log(ways), abs=0.01)
