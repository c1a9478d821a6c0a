import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental.sparse import BCOO, BCSR
from jax.test_util import check_grads
from numpy.testing import assert_allclose
from reference import case

from jax_ranmf import InputError, as_graph, as_network
from jax_ranmf.core.graph import sparse_graph
from jax_ranmf.core.sparse import look_up

A, X, _ = case(0, empty=True)


@pytest.mark.parametrize(
    "form",
    [
        *(sp.csr_array, sp.coo_matrix, sp.csc_array, sp.lil_array, sp.csr_array.toarray),
        *(BCOO.from_scipy_sparse, BCSR.from_scipy_sparse, as_network),
    ],
)
def test_products_and_norms_match_numpy(form):
    graph, dense = as_graph(form(A)), A.toarray()
    assert graph.dtype == np.float32
    assert_allclose(graph @ X, dense @ X, rtol=1e-5)
    assert_allclose(graph.T @ X[:, 0], dense.T @ X[:, 0], rtol=1e-5)
    assert_allclose(graph.T.row_squares(), (dense**2).sum(0), rtol=1e-5)
    assert_allclose(dense[graph.sources, graph.targets], graph.weights, rtol=1e-6)
    assert_allclose(dense[graph.T.targets, graph.T.sources], graph.T.weights, rtol=1e-6)


def test_a_bcoo_matrix_may_have_repeats_padding_and_traced_values():
    places = np.array([[1, 0], [0, 1], [2, 2], [1, 0]])

    def weights(values):
        return as_graph(BCOO((values, stored), shape=(2, 2))).weights

    stored, values = jnp.asarray(places), jnp.array([1.0, 2.0, 9.0, 4.0])
    assert weights(values).tolist() == jax.jit(weights)(values).tolist() == [2, 5]
    assert jax.grad(lambda values: weights(values)[1])(values).tolist() == [1, 0, 0, 1]
    with pytest.raises(InputError, match="must not be traced"):
        jax.jit(as_graph)(BCOO((values, stored), shape=(2, 2)))


@pytest.mark.parametrize(("value", "cause"), [(-1.0, "are negative"), (np.nan, "NaN"), (np.inf, "infinite")])
def test_bad_new_weights_are_refused_even_inside_jit(value, cause):
    for graph in (as_graph(A), as_graph(A.toarray())):
        with pytest.raises(InputError, match=cause):
            jax.jit(lambda graph: graph.with_weights(np.full(graph.weights.shape, value)))(graph)


def test_weights_are_row_major_and_the_input_is_untouched():
    matrix = sp.csr_array(([1.0, 2.0, 3.0, 4.0], [1, 0, 1, 0], [0, 3, 4]), shape=(2, 2))
    graph = as_graph(matrix)
    assert graph.weights.tolist() == [2, 4, 4]
    assert matrix.indices.tolist() == [1, 0, 1, 0]
    other = graph.with_weights(jnp.array([1.0, 2.0, 3.0]))
    assert (other.T @ np.eye(2)).tolist() == [[1, 3], [2, 0]]
    assert (other.T.with_weights(jnp.array([5.0, 6.0, 7.0])).T @ np.eye(2)).tolist() == [[5, 7], [6, 0]]


def test_repeated_small_integers_add_up_without_overflow():
    matrix = sp.coo_array((np.array([200, 200], np.uint8), ([0, 0], [1, 1])), shape=(2, 2))
    assert as_graph(matrix).weights.tolist() == [400]


def test_padding_does_not_change_the_product():
    assert_allclose(sparse_graph(A, capacity=A.nnz + 37).T @ X, A.T @ X, rtol=1e-5)


def test_a_graph_with_no_edges():
    assert not (as_graph(sp.csr_array((40, 40))) @ X).any()


def test_look_up_finds_every_entry():
    rows, columns = np.indices(A.shape).reshape(2, -1)
    assert_allclose(look_up(as_graph(A).forward, rows, columns), A.toarray().ravel(), rtol=1e-6)


def test_derivatives_to_second_order_in_both_modes(x64):
    graph = as_graph(A)
    check_grads(
        lambda w, X: graph.T @ jnp.sin(graph.with_weights(w) @ X), (graph.weights, jnp.asarray(X)), order=2
    )


def test_batches_of_columns_and_of_weights():
    graph, scales = as_graph(A), jnp.arange(1.0, 4.0)
    expected = np.stack([s * (A @ X) for s in (1, 2, 3)])
    assert_allclose(jax.vmap(lambda s: graph @ (s * X))(scales), expected, rtol=1e-5)
    assert_allclose(
        jax.vmap(lambda s: graph.with_weights(s * graph.weights) @ X)(scales), expected, rtol=1e-5
    )


def test_vmap_of_grad_stays_on_the_cpu_kernel():
    slope = jax.vmap(jax.grad(lambda X, graph: jnp.sum((graph @ X) ** 2)), (0, None))
    text = (
        jax.jit(slope).trace(jnp.ones((5, 40, 3)), as_graph(A)).lower(lowering_platforms=("cpu",)).as_text()
    )
    assert "csr_sparse_dense" in text
    assert "scatter" not in text


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones((2, 3)), "square"),
        (np.ones((0, 0)), "empty"),
        (-np.eye(2), "negative"),
        (sp.csr_array(np.diag([1, np.nan])), "NaN"),
        (np.eye(2) * 1e60, "too large"),
        (np.eye(2) * 1j, "real"),
        ([[1, 2], [3]], "same length"),
        ("edges.csv", "got str.*as_network"),
    ],
)
def test_bad_matrices_are_refused(matrix, cause):
    with pytest.raises(InputError, match=cause):
        as_graph(matrix)
