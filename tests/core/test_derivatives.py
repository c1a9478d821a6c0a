"""Derivatives through the fit, against central finite differences."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import case

import jax_ranmf as ranmf
from jax_ranmf import Derivative, InputError, Status, as_graph, factorize
from jax_ranmf.core import implicit

pytestmark = pytest.mark.usefixtures("quick_compiles")

A, W, H = case(0, empty=True)  # with empty columns and an isolated node
RNG = np.random.default_rng(1)
PROBE, TILT = RNG.normal(size=A.shape), RNG.normal(size=A.nnz)
HERE = np.zeros(3)


def summary(fit):
    """A function of the model, one of the factors themselves, and the loss."""
    of_factors = jnp.sum(PROBE[:, :3] * fit.W) + jnp.sum(PROBE[:3, :3] * fit.H) / 10
    return jnp.stack([jnp.sum(PROBE.copy() * (fit.W @ fit.H @ fit.W.T)), of_factors, fit.loss])


def fitted(t, **options):
    """The fit after a move of `t` in gamma, in the edge weights and in the start."""
    graph = as_graph(A)
    # Copies, because JAX remembers an array's precision by its identity, and these tests use both.
    graph = graph.with_weights(graph.weights * (1 + t[1] * TILT.copy()))
    return factorize(graph, W.copy() + t[2] * W**2, H.copy(), 2 + t[0], **options)


def differences(function, at=HERE, step=1e-5):
    slopes = [(function(at + step * e) - function(at - step * e)) / (2 * step) for e in np.eye(len(at))]
    return np.stack(slopes, axis=-1)


@pytest.fixture(scope="module")
def exact():
    with jax.enable_x64():
        return differences(lambda t: summary(fitted(t, tol=1e-11)))


def test_implicit_is_right_or_nan_at_every_tol_under_jit_and_vmap(exact, x64):
    tols = jnp.array([1e-10, 1e-4, 1e-3, 1e-2, 0.3])
    slopes = jax.jit(jax.vmap(lambda tol: jax.jacrev(lambda t: summary(fitted(t, tol=tol)))(HERE)))(tols)
    assert_allclose(slopes[0], exact, rtol=1e-5, atol=1e-7)
    assert_allclose(slopes[1], exact, rtol=1e-2, atol=1e-7)
    assert np.isnan(slopes[-1]).all()  # in the start too
    assert (np.isnan(slopes) | np.isclose(slopes, exact, rtol=1e-2, atol=1e-7)).all()


def test_plain_grad_in_float32_with_default_options(exact):
    value, slope = jax.value_and_grad(lambda t: summary(fitted(t)).sum())(jnp.zeros(3))
    assert slope.dtype == np.float32
    assert_allclose(slope, exact.sum(axis=0), rtol=1e-2, atol=1e-6)
    assert_allclose(value, summary(fitted(HERE)).sum(), rtol=1e-6)


def test_forward_mode_for_a_dense_matrix_and_a_creeping_solver(x64):
    dense, tilt = A.toarray(), A.toarray() * PROBE
    start = factorize(dense, W, H, 2.0, tol=1e-2)

    def of(t, **options):
        return factorize(dense + t[0] * tilt, start.W + 1e-3, start.H + 1e-3, 2.0, **options)

    @jax.jit
    def tangent(tol):
        def creeping(t):
            fit = of(t, solver="multiplicative", max_steps=20_000, tol=tol, history=True)
            return summary(fit), fit.history

        return jax.jvp(creeping, (np.zeros(1),), (np.ones(1),))[1]

    slopes, of_history = tangent(3e-5)  # the loss barely moves here, so its slope needs a close fit
    assert_allclose(slopes, differences(lambda t: summary(of(t, tol=1e-11)), np.zeros(1))[:, 0], rtol=1e-2)
    assert np.isnan(of_history).all()
    assert np.isnan(tangent(1e-2)[0]).all()


def test_every_option_of_the_objective_at_once(x64):
    allowed = np.ones(W.shape, bool)
    allowed[5:11] = np.eye(3, dtype=bool)[np.arange(5, 11) % 3]
    options = {
        "loss": lambda r2, gamma: r2 / (r2 + 4 * gamma**2),
        "side": "both",
        "held_out": sp.csr_array(PROBE > 1.2),
        "allowed": allowed,
        "tol": 1e-11,
    }

    def function(t):
        return summary(fitted(t * np.array([1, 1, 0]), smoothness=0.02 + t[2], **options))

    assert_allclose(jax.jit(jax.jacrev(function))(HERE), differences(function, step=1e-6), rtol=1e-4)


def test_a_solution_with_k_squared_null_directions(x64):
    """Every entry of W and H is positive, so any small mixing of the clusters gives the same model."""
    dense = W @ (H + np.eye(3)) @ W.T + 0.01 * PROBE

    def function(t):
        fit = factorize(dense + t[1] * PROBE.T, W, H + np.eye(3), 0.1 + t[0], tol=1e-11, max_steps=20_000)
        return summary(fit)[::2], fit

    slopes, fit = jax.jit(jax.jacrev(function, has_aux=True))(np.zeros(2))
    assert fit.W.min() > 0 and fit.H.min() > 0
    assert_allclose(slopes, differences(lambda t: function(t)[0], np.zeros(2)), rtol=1e-3)


def test_a_failed_run_of_a_sweep_spoils_only_its_own_derivative(x64):
    def start(graph, k, key):
        return W.copy(), H.copy()

    def losses(gammas):
        return ranmf.sweep(A, 3, gammas, 1, start=start, tol=1e-9).loss[:, 0]

    slopes = jax.jit(jax.grad(lambda gammas, weights: jnp.sum(weights * losses(gammas))))
    gammas, fit = jnp.array([2.0, jnp.nan]), fitted(HERE, tol=1e-9)
    r2 = np.sum((A.toarray() - fit.W @ fit.H @ fit.W.T) ** 2, axis=0)
    assert_allclose(slopes(gammas, jnp.array([1.0, 0.0]))[0], np.sum(4 / (r2 + 4)), rtol=1e-7)
    assert np.isnan(slopes(gammas, jnp.ones(2))[1])


def test_a_run_out_of_steps_gives_nan_for_the_loss():
    def loss(t):
        fit = fitted(t, max_steps=3)
        return fit.loss, fit.status

    slope, status = jax.jit(jax.grad(loss, has_aux=True))(jnp.zeros(3))
    assert status == Status.OUT_OF_STEPS
    assert np.isnan(slope).all()


def test_check_derivative_names_the_check_that_fails():
    cliques, start = np.kron(np.diag([1.0, 1.2]), np.ones((20, 20))), np.repeat([1, 1e-8], 20)[:, None]
    for first, steps, expected in (
        (start, 1000, Derivative.SOUND),
        (start, 5, Derivative.PLATEAU),
        (start + 1, 5, Derivative.UNFINISHED),
    ):
        fit = factorize(cliques, first, np.eye(1), 100.0, max_steps=steps)
        assert ranmf.check_derivative(cliques, fit, 100.0) == expected


def test_an_unfinished_linear_solve_gives_nan(monkeypatch):
    monkeypatch.setattr(implicit, "MAX_LINEAR_STEPS", 2)
    fit = fitted(HERE)
    problem, x = ranmf.make_problem(A, 2.0), (fit.W.T, fit.H)
    move = jax.jit(lambda: implicit._newton(problem, x, (PROBE[:3] * x[0], 0 * x[1]), jnp.float32(0), 1e-5))()
    assert np.isnan(move[0]).all()
    found = jax.jit(
        lambda: implicit.verdict(problem, fit, (fit.W**2, fit.H), lambda *_: fit._replace(residual=0.0))
    )()
    assert found == Derivative.SINGULAR


@pytest.mark.parametrize(("solver", "steps"), [("accelerated", 11), ("multiplicative", 400), ("optax", 9)])
def test_unrolled_matches_the_steps_taken(solver, steps, x64):
    allowed = np.arange(W.size).reshape(W.shape) != 20

    def function(t):
        fit = fitted(t, solver=solver, max_steps=steps, tol=0, history=True, allowed=allowed)
        return jnp.append(summary(fit), fit.history[5])

    expected = differences(function, step=1e-6)
    assert np.abs(expected[:, 2]).min() > 1e-7  # the start matters
    assert_allclose(jax.jit(jax.jacrev(function))(HERE), expected, rtol=1e-3, atol=1e-7)
    if solver == "multiplicative":
        assert_allclose(jax.jit(jax.jacfwd(function))(HERE), expected, rtol=1e-3, atol=1e-7)


def test_unrolled_is_finite_when_entries_underflow_in_float32():
    slope = jax.grad(lambda t: summary(fitted(t, solver="multiplicative", max_steps=1600, tol=0)).sum())
    assert np.isfinite(jax.jit(slope)(jnp.zeros(3))).all()


@pytest.mark.parametrize("tol", [0, 1e-4])
def test_the_backward_pass_holds_nothing_large(tol):
    """No array is n × n or edges × k, and at most √steps states are kept."""
    n, k, steps = 3000, 8, 400
    graph = as_graph(ranmf.planted_graph(n, k, degree=200)[0])

    def total(weights):
        start = jnp.ones((n, k)), jnp.eye(k)
        return factorize(graph.with_weights(weights), *start, 1.0, tol=tol, max_steps=steps).W.sum()

    def sizes(jaxpr):
        for equation in jaxpr.eqns:
            yield from (math.prod(getattr(out.aval, "shape", ())) for out in equation.outvars)
            for inner in jax.tree.leaves(list(equation.params.values())):
                if hasattr(inner, "eqns"):
                    yield from sizes(inner)

    largest = max(sizes(jax.make_jaxpr(jax.grad(total))(graph.weights)))
    assert graph.weights.size <= largest < 2 * max(graph.weights.size, math.isqrt(steps) * n * k)


def test_explain_node_predicts_the_effect_of_weakening_edges(x64):
    graph, fit = as_graph(A), fitted(HERE, tol=1e-10)
    node = int(np.sort(fit.W, axis=1)[:, -2].argmax())  # in two clusters, so its margin is a gap in W
    why = ranmf.explain_node(graph, fit.W, fit.H, 2.0, node)

    def gap(t):
        row = fitted(t, tol=1e-11).W[node]
        return row[why.cluster] - row[why.rival]

    assert why.cluster == fit.W[node].argmax()
    assert_allclose(why.margin, gap(HERE), rtol=1e-6)
    assert_allclose(why.support @ TILT[why.edges], differences(gap)[1], rtol=1e-4)
    assert node in (why.sources[0], why.targets[0])
    assert_allclose(A[why.sources, why.targets], graph.weights[why.edges])
    for bad, cause in ((2, "no cluster"), (40, "from 0 to 39"), ([1, 3], "one node")):
        with pytest.raises(InputError, match=cause):
            ranmf.explain_node(graph, fit.W, fit.H, 2.0, bad)
    with pytest.raises(InputError, match="not close to a solution"):
        ranmf.explain_node(graph, W, H, 2.0, node)
