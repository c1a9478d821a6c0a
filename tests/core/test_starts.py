import jax
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_mutual_info_score as ami

from jax_ranmf import as_graph, factorize, planted_graph
from jax_ranmf.core.kmeans import draws_shape, kmeans
from jax_ranmf.core.spectrum import singular_vectors
from jax_ranmf.core.starts import STARTS

A, TRUTH = planted_graph(300, 3, "cycle", degree=30, mixing=0.1)
KEY = jax.random.key(0)


def test_singular_vectors_match_numpy():
    values, left, right = singular_vectors(as_graph(A), jax.random.normal(KEY, (A.shape[0], 8)), 8)
    assert_allclose(values[:3], np.linalg.svd(A.toarray())[1][:3], rtol=1e-4)
    assert_allclose((A @ right)[:, :3], (left * values[None])[:, :3], atol=1e-2)


def test_kmeans_finds_separate_groups_from_a_sample():
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(5, size=3000))
    points = (np.eye(5)[truth] + rng.normal(0, 0.05, (3000, 5))).astype(np.float32)
    assert ami(
        truth, kmeans(jax.numpy.asarray(points), 5, jax.random.uniform(KEY, draws_shape(len(points), 8)))
    ) == pytest.approx(1)


@pytest.mark.parametrize("name", STARTS)
def test_starts_are_positive_whatever_the_unit_and_the_rank(name):
    one_edge = sp.csr_array((np.arange(A.nnz) == 0, A.indices, A.indptr), dtype=float)
    for matrix in (A, A * 1e12, A * 1e-12, one_edge):
        W, H = STARTS[name](as_graph(matrix), 3, KEY)
        assert W.shape == (300, 3) and np.isfinite(W).all() and np.isfinite(H).all()
        assert W.min() > 0 and H.min() > 0


@pytest.mark.parametrize("name", ["nndsvd", "spectral"])
def test_informed_starts_lead_to_the_planted_clusters(name):
    fit = factorize(A, *STARTS[name](as_graph(A), 3, KEY), 10.0)
    assert ami(TRUTH, fit.W.argmax(axis=1)) > 0.8


@pytest.mark.parametrize(("structure", "inside"), [("communities", 0.8), ("cycle", 0.05)])
def test_planted_graphs_have_the_structure_asked_for(structure, inside):
    A, labels = planted_graph(4000, 4, structure, mixing=0.25)
    sources, targets = A.nonzero()
    assert np.mean(labels[sources] == labels[targets]) == pytest.approx(inside, abs=0.03)
