"""The accelerators' sparse products against SciPy, on whatever device runs the tests."""

from functools import partial

import jax
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from jax_ranmf.core.graph import sparse_graph
from jax_ranmf.core.sparse import chunked_product

ROWS, COLUMNS, CAPACITY = 30, 700, 2501

KERNELS = {
    "one chunk": partial(chunked_product, entries=2**20),
    "many chunks": partial(chunked_product, entries=64, lanes=128),
}


def with_degrees(degrees, rng):
    columns = [np.sort(rng.choice(COLUMNS, degree, replace=False)) for degree in degrees]
    parts = rng.uniform(0.5, 2, sum(degrees)), np.concatenate(columns), np.append(0, np.cumsum(degrees))
    return sp.csr_array(parts, shape=(ROWS, COLUMNS), dtype=np.float32)


def matrices(rng):
    """Rows that are empty, longer than a chunk, and on either side of every boundary between tiles."""
    for degree in (0, 1, 7, 8, 9, 63, 64, 65):
        yield with_degrees([degree] * ROWS, rng)
    yield with_degrees([COLUMNS] + [0] * (ROWS - 2) + [COLUMNS], rng)
    yield with_degrees([COLUMNS] * 3 + [0] * (ROWS - 4) + [CAPACITY - 3 * COLUMNS], rng)
    for _ in range(100):
        degrees = np.minimum(rng.pareto(0.6, ROWS) * 3, COLUMNS).astype(int)
        yield with_degrees(np.where(np.cumsum(degrees) <= CAPACITY, degrees, 0), rng)


@pytest.mark.parametrize("width", [1, 5])
@pytest.mark.parametrize("name", KERNELS)
def test_products_with_padded_rectangular_matrices(name, width):
    rng, kernel = np.random.default_rng(0), jax.jit(KERNELS[name])
    for A in matrices(rng):
        graph = sparse_graph(A, CAPACITY)
        for part, matrix in ((graph, A), (graph.T, A.T)):
            X = rng.normal(size=(matrix.shape[1], width)).astype(np.float32)
            assert_allclose(kernel(X, *part.forward, *part.backward), matrix @ X.astype(float), atol=2e-4)


@pytest.mark.parametrize("name", KERNELS)
def test_a_nan_reaches_only_the_rows_with_an_edge_to_it(name):
    A = sp.csr_array(np.triu(np.ones((9, 9), np.float32)))
    graph, X = sparse_graph(A, capacity=99), np.ones((9, 2), np.float32)
    X[0] = np.nan  # which is where the padding points
    assert_allclose(jax.jit(KERNELS[name])(X, *graph.forward, *graph.backward), A @ X)


@pytest.mark.parametrize("edges", [0, 1, 3])
@pytest.mark.parametrize("name", KERNELS)
def test_products_with_few_edges(name, edges):
    A = sp.csr_array(np.diag(np.arange(3) < edges).astype(np.float32))
    graph, X = sparse_graph(A), np.arange(6, dtype=np.float32).reshape(3, 2)
    assert_allclose(jax.jit(KERNELS[name])(X, *graph.forward, *graph.backward), A @ X)
