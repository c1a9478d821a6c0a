import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import case

from jax_ranmf import InputError, link_scores, top_links

A, W, H = case(0, empty=True)
MODEL, NODES = W @ H @ W.T, np.arange(40)


def test_scores_are_entries_of_the_model():
    assert_allclose(link_scores(W, H, NODES[:, None], NODES), MODEL, rtol=1e-5)
    assert_allclose(link_scores(W, H, 3, 7), MODEL[3, 7], rtol=1e-5)
    assert link_scores(W, H, [], []).shape == (0,)
    slope = jax.grad(lambda H: link_scores(W, H, 3, 7))(H)
    assert_allclose(slope, np.outer(W[3], W[7]), rtol=1e-5)


@pytest.mark.parametrize("known", [None, A, A.toarray()])
def test_top_links_are_the_best_new_ones(known):
    scores = np.where(np.eye(40) + (0 if known is None else A.toarray()) > 0, -np.inf, MODEL)
    links = top_links(W, H, NODES, 5, known=known)
    assert (links.targets == np.argsort(-scores, axis=1)[:, :5]).all()
    assert_allclose(links.scores, -np.sort(-scores, axis=1)[:, :5], rtol=1e-5)


def test_a_node_can_run_out_of_candidates():
    links = top_links(W, H, 7, 40, known=A)
    candidates = set(np.flatnonzero(A.toarray()[7] == 0)) - {7}
    assert set(links.targets[: len(candidates)].tolist()) == candidates
    assert (links.targets[len(candidates) :] == -1).all()
    assert top_links(W, H, [], 3).targets.shape == (0, 3)


def test_top_links_of_every_node_need_no_square_matrix():
    n = 100_000
    program = jax.jit(lambda W, nodes: top_links(W, H, nodes)).lower(np.ones((n, 3)), np.arange(n)).compile()
    assert program.memory_analysis().temp_size_in_bytes < 4 * n * n / 100


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: link_scores(W, H, [0, 40], [1, 1]), "from 0 to 39; got 40"),
        (lambda: link_scores(W, H, [0], [-1]), "got -1"),
        (lambda: link_scores(W, H, ["ana"], [1]), "row number"),
        (lambda: link_scores(W, H, [0, 1], [1, 2, 3]), "pair up"),
        (lambda: link_scores(W[None], H, 0, 1), "one run"),
        (lambda: top_links(W, H, 0, 41), "count"),
        (lambda: top_links(W, H, 0, known=np.eye(3)), "known has 3 nodes"),
    ],
)
def test_bad_arguments_are_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
