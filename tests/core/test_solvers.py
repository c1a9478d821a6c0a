import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import reference
from numpy.testing import assert_allclose
from reference import case

import jax_ranmf as ranmf
from jax_ranmf import Status, as_graph, factorize, sweep
from jax_ranmf.core.batching import map_in_chunks

SOLVERS = ["accelerated", "multiplicative", "optax"]
A, W, H = case(0, empty=True)


def awkward(seed, k):
    """Twelve nodes, with empty rows and columns, self-loops and weights of many sizes."""
    rng = np.random.default_rng(seed)
    A = (rng.random((12, 12)) < rng.uniform(0.1, 0.9)) * rng.lognormal(0, 2, (12, 12)) + np.diag(
        rng.random(12)
    )
    A[rng.integers(12, size=2)] = A[:, rng.integers(12, size=2)] = 0
    return A, rng.random((12, k)), rng.random((k, k)), rng.lognormal()


@pytest.mark.parametrize("k", [1, 3, 12])
@pytest.mark.parametrize("solver", SOLVERS)
def test_factors_stay_finite_and_non_negative_and_the_loss_falls(solver, k, x64):
    for seed in range(15):
        fit = factorize(*awkward(seed, k), solver=solver, max_steps=150, tol=0, history=True)
        assert fit.steps == 150
        chex.assert_tree_all_finite(fit)
        assert fit.W.min() >= 0 and fit.H.min() >= 0
        assert fit.loss < fit.history[0]
        if solver != "optax":
            assert np.diff(fit.history).max() <= 1e-9


@pytest.mark.parametrize("solver", SOLVERS)
def test_solvers_reach_the_kkt_conditions(solver, x64):
    tol = 4e-4 if solver == "multiplicative" else 1e-4  # the rules only creep toward the zeros
    fit = factorize(A, W, H, 2.0, solver=solver, max_steps=20_000, tol=tol)
    assert fit.status == Status.CONVERGED
    factors = np.array(fit.W), np.array(fit.H)
    assert_allclose(np.linalg.norm(fit.W, axis=0), 1)
    assert_allclose(fit.loss, reference.loss(A.toarray(), *factors, 2.0))
    for x, slope in zip(factors, reference.gradient(A.toarray(), *factors, 2.0), strict=True):
        assert np.abs(np.minimum(x, slope)).max() < 100 * tol


@pytest.mark.parametrize("optimiser", [optax.adam(0.02), optax.sgd(0.5, 0.9), optax.lbfgs()])
def test_any_optax_optimiser_gets_most_of_the_drop(optimiser):
    start = ranmf.random_start(as_graph(A), 3, jax.random.key(0))
    rules = factorize(A, *start, 2.0, solver="multiplicative", history=True)
    fit = factorize(A, *start, 2.0, solver=optimiser)
    assert rules.history[0] - fit.loss > 0.9 * (rules.history[0] - rules.loss)


def test_a_learning_rate_can_be_mapped():
    def loss(rate):
        return factorize(A, W, H, 2.0, solver=optax.sgd(rate), max_steps=5).loss

    still, moved = jax.vmap(loss)(jnp.array([0.0, 1.0]))
    assert moved < still


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_stopping_in_float32_ignores_the_unit(scale):
    fit, scaled = factorize(A, W, H, 2.0), factorize(A * scale, W, H * scale, 2.0 * scale)
    assert fit.status == scaled.status == Status.CONVERGED
    assert fit.W.dtype == fit.loss.dtype == np.float32
    assert_allclose(scaled.W, fit.W, atol=2e-3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_run_resumes_in_blocks(solver):
    problem = ranmf.make_problem(A, 2.0)
    state = ranmf.step(problem, ranmf.init(problem, W, H, solver))
    for steps in (6, 13):
        state = ranmf.run(problem, state, steps, tol=1e-9)
    fit, whole = ranmf.result(problem, state), factorize(A, W, H, 2.0, solver=solver, max_steps=20, tol=1e-9)
    assert (fit.steps, fit.status) == (20, Status.OUT_OF_STEPS)
    assert_allclose(fit.W, whole.W, atol=1e-4)


def test_a_run_does_not_stop_at_a_saddle():
    """The start fits the weaker of two cliques exactly, and has only a trace of the stronger one."""
    cliques, start = np.kron(np.diag([1.0, 1.2]), np.ones((20, 20))), np.repeat([1, 1e-8], 20)[:, None]
    assert factorize(cliques, start, np.eye(1), 100.0, max_steps=5).residual < 1e-6
    fit = factorize(cliques, start, np.eye(1), 100.0)
    assert fit.status == Status.CONVERGED
    assert_allclose(fit.W[:, 0], np.repeat([0, 20**-0.5], 20), atol=1e-4)


def test_a_finished_run_takes_no_more_steps():
    problem = ranmf.make_problem(A, 2.0)
    done = ranmf.run(problem, ranmf.init(problem, W, H), 1000)
    assert ranmf.run(problem, done, 1000).steps == done.steps < 1000
    assert ranmf.run(problem, done, 1000, tol=1e-6).steps > done.steps


@pytest.mark.parametrize("solver", SOLVERS)
def test_entries_that_are_not_allowed_stay_zero(solver):
    allowed = np.ones(W.shape, bool)
    allowed[5:11] = np.eye(3, dtype=bool)[np.arange(5, 11) % 3]
    start = W + 0.3 * np.eye(3)[np.arange(40) % 3]
    fit = factorize(A, start, H, 2.0, solver=solver, allowed=allowed)
    assert not fit.W[~allowed].any()
    assert (fit.W[5:].argmax(axis=1) == np.arange(5, 40) % 3).all()


@pytest.mark.parametrize("tol", [0, 1e-4])
def test_vmap_matches_a_loop_and_one_failure_spoils_nothing(tol):
    graph, starts = as_graph(A), np.stack([case(seed)[1] for seed in range(3)])
    starts[1, 0, 0] = np.nan
    fits = jax.vmap(lambda W: factorize(graph, W, H, 2.0, max_steps=60, tol=tol))(starts)
    assert fits.status[1] == Status.NON_FINITE
    for i in (0, 2):
        assert_allclose(fits.W[i], factorize(graph, starts[i], H, 2.0, max_steps=60, tol=tol).W, atol=1e-4)
    assert ranmf.best(jax.tree.map(lambda x: x[None], fits)).loss[0] == jnp.nanmin(fits.loss)


def test_sweep_matches_single_runs_and_compiles_once():
    traces = []

    def loss(r2, gamma):
        traces.append(None)
        return jnp.log(r2 + gamma**2)

    graph, key = as_graph(A), jax.random.key(3)
    sweep(graph.with_weights(2 * graph.weights), 3, [0.5, 1.0, 7.0], 3, jax.random.key(0), loss=loss)
    count = len(traces)
    fits = sweep(graph, 3, [1.0, 2.0, 3.0], 3, key, loss=loss)
    assert len(traces) == count
    chex.assert_shape([fits.loss, fits.W], [(3, 3), (3, 3, 40, 3)])
    single = factorize(graph, *ranmf.random_start(graph, 3, jax.random.split(key, 3)[2]), 2.0)
    assert_allclose(fits.W[1, 2], single.W, atol=1e-3)
    assert (ranmf.best(fits).loss == fits.loss.min(axis=1)).all()
    traced = jax.jit(lambda graph, gammas: sweep(graph, 3, gammas, 3, key).loss)
    assert_allclose(traced(graph, jnp.array([1.0, 2.0, 3.0])), fits.loss, rtol=1e-5)


@pytest.mark.parametrize("width", [1, 3, 7, 100])
def test_chunks_cover_the_batch(width):
    assert map_in_chunks(jnp.square, jnp.arange(7), width).tolist() == [i * i for i in range(7)]


@pytest.mark.parametrize("solver", ["multiplicative", "accelerated"])
def test_the_layout_of_large_factors_changes_no_result(solver, monkeypatch, x64):
    graph = ranmf.as_graph(ranmf.planted_graph(61, 3)[0])
    W, H = ranmf.random_start(graph, 8, jax.random.key(0))

    def losses(gammas):
        def loss(gamma):
            return ranmf.factorize(graph, W, H, gamma, solver=solver, max_steps=4, tol=0).loss

        return jax.vmap(jax.value_and_grad(loss) if solver == "multiplicative" else loss)(gammas)

    usual = losses(np.array([1.0, 2.0]))
    monkeypatch.setattr("jax_ranmf.core.wide.UNCACHED_ENTRIES", 1)
    jax.clear_caches()
    turned = losses(np.array([1.0, 2.0]))
    jax.clear_caches()
    np.testing.assert_allclose(turned, usual, rtol=1e-9)


def test_sweeping_clusters_in_groups_changes_no_result(monkeypatch, x64):
    graph = ranmf.as_graph(ranmf.planted_graph(61, 3)[0])
    W, H = ranmf.random_start(graph, 7, jax.random.key(0))
    options = {"max_steps": 4, "tol": 0, "side": "both", "smoothness": 0.1, "allowed": W > 0.1}
    whole = factorize(graph, W, H, 2.0, **options)
    monkeypatch.setattr("jax_ranmf.core.solvers.accelerated.GROUP", 3)
    jax.clear_caches()
    assert_allclose(factorize(graph, W, H, 2.0, **options).W, whole.W, atol=1e-9)
    jax.clear_caches()
