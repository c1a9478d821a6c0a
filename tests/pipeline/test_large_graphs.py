"""A large graph stops searching as soon as it can. It must not stop before it has the answer."""

import numpy as np
import pytest
import scipy.sparse as sp
import textbook as tb
from sklearn.metrics import normalized_mutual_info_score as nmi

from jax_ranmf import RANMF, planted_graph
from jax_ranmf.pipeline.padding import LARGE

N = 36_000  # one size, so that the graphs share their programs


def blocks(sizes, rates, mixing):
    """Ten edges for each node. They follow the rows of `rates`, but for a share that goes anywhere."""
    rng, labels, sizes = np.random.default_rng(0), tb.groups(sizes), np.array(sizes)
    sources = rng.choice(np.flatnonzero(rates.any(axis=1)[labels]), 10 * N)
    sums = rates.cumsum(axis=1)[labels[sources]]
    clusters = np.sum(sums < rng.random((len(sums), 1)) * sums[:, -1:], axis=1)
    targets = (sizes.cumsum() - sizes)[clusters] + rng.integers(sizes[clusters])
    targets = np.where(rng.random(len(targets)) < mixing, rng.integers(N, size=len(targets)), targets)
    return sp.csr_array(tb.from_edges(sources, targets, N), dtype=float), labels


CASES = {
    "weak communities": (lambda: planted_graph(N, 16, degree=10, mixing=0.65), 0.8),
    "a weak cycle": (lambda: planted_graph(N, 5, "cycle", 10, 0.6), 0.7),
    "a giant beside small groups": (lambda: blocks([N - 320] + [40] * 8, np.eye(9), 0.03), 0.98),
    "senders and receivers": (lambda: blocks([4500] * 6 + [1500] * 6, np.eye(12, k=6), 0.1), 0.98),
    "nested communities": (
        lambda: blocks([1800] * 20, 10 * np.eye(20) + np.kron(np.eye(2), np.ones((10, 10))), 0.1),
        0.95,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_search_goes_on_until_it_has_the_clusters(name):
    draw, least = CASES[name]
    A, truth = draw()
    model = RANMF().fit(A)
    assert N > LARGE
    assert model.n_clusters_ == truth.max() + 1
    assert nmi(truth, model.labels_) > least


def test_a_long_noisy_cycle_is_not_merged_into_arcs():
    A, truth = planted_graph(N, 100, "cycle", 10, 0.2)
    assert nmi(truth, RANMF().fit_predict(A)) > 0.98
