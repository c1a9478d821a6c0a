"""A user's own term in the objective, and the arrays that a user's functions capture."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
from jax.tree_util import Partial
from numpy.testing import assert_allclose
from reference import case

from jax_ranmf import Status, cauchy_loss, factorize, sweep
from jax_ranmf.core.objective import problem_for

pytestmark = pytest.mark.usefixtures("x64", "quick_compiles")

A, W, H = case(0, empty=True)
RNG = np.random.default_rng(3)
X, PROBE = np.eye(3)[np.arange(40) % 3] @ RNG.random((3, 5)) + RNG.random((40, 5)), RNG.normal(size=W.shape)


def terms(strengths, W, H, xp=jnp):
    """Overlap of the clusters, sparsity, the size of H, and node features that W leaves unexplained."""
    unexplained = X - W @ xp.linalg.solve(W.T @ W + 1e-6 * xp.eye(3), W.T @ X)
    each = xp.sum((W.T @ W - xp.eye(3)) ** 2), xp.abs(W).sum(), xp.sum(H**2), xp.sum(unexplained**2)
    return strengths @ xp.stack(each)


def dense_objective(strengths, factors):
    W, H = factors[3:], factors[:3]
    norms = np.linalg.norm(W, axis=0)
    return reference.loss(A.toarray(), W, H, 2.0) + terms(
        strengths, W / norms, H * np.outer(norms, norms), np
    )


@pytest.mark.parametrize("solver", ["accelerated", "multiplicative", "optax"])
def test_every_solver_reaches_a_stationary_point_of_the_whole_objective(solver):
    for strengths in (*np.diag([10, 0.3, 0.01, 1]), np.array([1, 0.1, 0.01, 0.3])):
        options = {"solver": solver, "max_steps": 20_000, "tol": 1e-6 if solver == "accelerated" else 1e-3}
        fit = factorize(A, W, H, 2.0, penalty=Partial(terms, strengths), history=True, **options)
        assert fit.status == Status.CONVERGED or solver == "multiplicative"
        x = np.vstack([fit.H, fit.W])
        assert_allclose(fit.loss, dense_objective(strengths, x))
        steps = 1e-7 * np.eye(x.size).reshape(-1, *x.shape)
        slope = np.array([(dense_objective(strengths, x + step) - fit.loss) / 1e-7 for step in steps])
        # The rules come back only slowly from an entry that has shrunk to nothing.
        error = x.ravel() * slope if solver == "multiplicative" else np.minimum(x.ravel(), slope)
        assert np.abs(error).max() < max(200 * options["tol"], 1e-3)
        if solver != "optax":
            assert np.diff(fit.history[: int(fit.steps) + 1]).max() < 1e-9


def test_a_features_term_of_any_weight_takes_few_steps():
    for strength in (3, 1e4):
        penalty = Partial(terms, np.array([0, 0, 0, strength]))
        fit = factorize(A, W, H, 2.0, penalty=penalty, history=True, max_steps=20_000, tol=1e-6)
        assert fit.history[30] - fit.loss < 0.01 * (fit.history[0] - fit.loss)


@pytest.mark.parametrize("options", [{"tol": 1e-11}, {"tol": 0, "max_steps": 4}])
def test_derivatives_reach_what_the_penalty_and_the_loss_capture(options):
    def function(t):
        def penalty(W, H):
            return t[0] * jnp.sum((W - X[:, :3] / 8) ** 2) + 1e-3 * jnp.sum(H**2)

        fit = factorize(A, W, H, 2.0, penalty=penalty, loss=lambda r2, g: jnp.log(r2 + t[1] * g), **options)
        return jnp.stack([jnp.sum(PROBE * fit.W), fit.loss])

    at, steps = np.array([3.0, 2.0]), 1e-5 * np.eye(2)
    above, below = jax.vmap(function)(np.vstack([at + steps, at - steps])).reshape(2, 2, 2)
    assert_allclose(jax.jit(jax.jacrev(function))(at), (above - below).T / 2e-5, rtol=1e-4)


def test_a_sweep_takes_a_penalty_with_infinite_slopes_at_zero():
    def penalty(W, H):
        return 0.1 * jnp.linalg.norm(W, axis=1).sum() + 0.01 * jnp.sqrt(W).sum()

    fits = sweep(A, 3, [2.0], 2, penalty=penalty)
    assert (fits.status == Status.CONVERGED).all()
    factors = fits.W[0, 1], fits.H[0, 1]
    assert_allclose(fits.loss[0, 1], reference.loss(A.toarray(), *factors, 2.0) + penalty(*factors))


def test_functions_share_a_program_just_when_they_do_the_same():
    def program(penalty):
        return jax.tree.structure(problem_for(A, W, H, 2.0, penalty=penalty))

    def toward(target, power=2):
        return lambda W, H: jnp.sum(jax.lax.map(jnp.sin, W - target) ** power)

    def scaled(strength, penalty):
        return lambda W, H: strength * penalty(W, H)

    def clipped(W, H):
        return jax.nn.relu(W - 0.1).sum()

    assert program(toward(W)) == program(toward(PROBE)) != program(toward(W, 4))
    assert program(clipped) == program(clipped)
    power = 2

    def rebound(W, H):
        return jnp.sum(W**power)

    first, power = program(rebound), 3
    assert program(rebound) != first
    plain, unit = cauchy_loss(A, W, H, 2.0), W / np.linalg.norm(W, axis=0)
    for target, strength in ((W, 1.0), (PROBE, 1.0), (PROBE, 1 + 1e-7)):
        for wrap in (lambda f: f, jax.jit):
            value = cauchy_loss(A, W, H, 2.0, penalty=scaled(strength, wrap(toward(target))))
            assert_allclose(value - plain, strength * np.sum(np.sin(unit - target) ** 2), rtol=1e-10)
