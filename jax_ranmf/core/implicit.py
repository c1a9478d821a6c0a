"""The derivative of a converged fit, from the conditions that hold at a solution.

The gradient of the objective is zero on the free entries, whatever the problem. So a change in the
problem moves those entries by the solution of one linear system in the Hessian, and the others stay at
zero. None of this depends on how the solution was found. Where it does not hold, the derivative is NaN.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.sparse.linalg import cg

from jax_ranmf.core.algebra import safe_divide, safe_sqrt, unit_scale
from jax_ranmf.core.loop import Fit
from jax_ranmf.core.problem import Problem
from jax_ranmf.core.tangents import moving, nan_unless, sparing_jvp

Factors = tuple[Array, Array]  # Wt and H
Refine = Callable[[Problem, Array, Array, Array], Fit]  # from W, H and a tol to a closer fit

MAX_RESIDUAL = 5e-4  # of a fit that has a derivative
MAX_REFINED_RESIDUAL = 1e-5
MAX_DRIFT = 0.02  # how far refining may move the factors, relative to their size
MAX_LINEAR_STEPS = 1000
MAX_LINEAR_RESIDUAL = 20  # times its goal


class Derivative(IntEnum):
    """Whether a fit has an implicit derivative, or else the first check that it fails."""

    SOUND = 0
    UNFINISHED = 1  # the fit's residual is above MAX_RESIDUAL
    PLATEAU = 2  # refining it moves the factors by more than MAX_DRIFT
    STALLED = 3  # refining it does not reach MAX_REFINED_RESIDUAL
    SINGULAR = 4  # the linear solve does not converge


class Goals(NamedTuple):
    kkt: float  # the residual to refine to
    linear: float  # the relative residual to solve to


SINGLE, DOUBLE = Goals(2e-6, 1e-4), Goals(1e-9, 1e-7)


def fit_tangent(problem: Problem, fit: Fit, problem_dot: Any, start_dot: Any, refine: Refine) -> Fit:
    """The tangent of `fit`, for these tangents of its problem and of its start."""
    near, (W, H) = fit.residual <= MAX_RESIDUAL, _finite_factors(fit)
    # A solution does not depend on its start. A run that stopped short does, so its NaN must reach there.
    of_start = sum(jnp.sum(dot, dtype=W.dtype) for dot in moving(start_dot).values())

    def change[T](function: Callable[[Problem], T]) -> T:
        return sparing_jvp(function, (problem,), problem_dot)[1]

    def vouched[T](valid: Array, tangent: T) -> T:
        return nan_unless(valid, jax.tree.map(lambda x: x + jnp.where(valid, 0, of_start), tangent))

    # The checkpoint moves this work to the backward pass, which drops it if only the loss is used.
    @jax.checkpoint
    def of_factors() -> Factors:
        x, found, newton = _solution(problem, fit, refine)
        move = newton(change(partial(_gradient, x=x)))
        return vouched(found == Derivative.SOUND, jax.jvp(unit_scale, x, move)[1])

    # The loss is stationary in the factors, so their movement does not change it.
    loss = change(lambda problem: problem.value(problem.at(W.T, H)))
    Wt_dot, H_dot = of_factors()
    history = None
    if fit.history is not None:  # the path to a solution has no implicit derivative
        history = vouched(jnp.asarray(False), jnp.broadcast_to(loss, fit.history.shape))
    whole: Any = np.zeros((), jax.dtypes.float0)
    return Fit(Wt_dot.T, H_dot, vouched(near, loss), whole, whole, jnp.zeros_like(fit.residual), history)


def verdict(problem: Problem, fit: Fit, slopes: tuple[Array, Array], refine: Refine) -> Array:
    """The `Derivative` of a function that has these slopes in the W and the H of `fit`."""
    x, found, newton = _solution(problem, fit, refine)
    solved = jnp.isfinite(newton(jax.vjp(unit_scale, *x)[1]((slopes[0].T, slopes[1])))[1]).all()
    return jnp.where((found == Derivative.SOUND) & ~solved, Derivative.SINGULAR, found).astype(jnp.int32)


def _solution(
    problem: Problem, fit: Fit, refine: Refine
) -> tuple[Factors, Array, Callable[[Factors], Factors]]:
    """The solution that `fit` is close to, the first check that it fails, and the Newton move there."""
    near, (W, H) = fit.residual <= MAX_RESIDUAL, _finite_factors(fit)
    goals = DOUBLE if W.dtype == jnp.float64 else SINGLE
    exact = refine(problem, W, H, jnp.where(near, goals.kkt, jnp.finfo(W.dtype).max))
    drift = jnp.maximum(_distance(exact.W, W), _distance(exact.H, H))
    found = jnp.where(exact.residual <= MAX_REFINED_RESIDUAL, Derivative.SOUND, Derivative.STALLED)
    found = jnp.where(near, jnp.where(drift <= MAX_DRIFT, found, Derivative.PLATEAU), Derivative.UNFINISHED)
    x = (exact.W.T, exact.H)
    damping = jnp.clip(lax.stop_gradient(exact.residual), goals.kkt, MAX_REFINED_RESIDUAL)
    return x, found, partial(_newton, problem, x, damping=damping, goal=goals.linear)


def _finite_factors(fit: Fit) -> list[Array]:
    return [jnp.where(jnp.isfinite(x), x, 0) for x in (fit.W, fit.H)]


def _gradient(problem: Problem, x: Factors) -> Factors:
    return problem.gradient(problem.at(*x))


def _newton(problem: Problem, x: Factors, slope: Factors, damping: Array, goal: float) -> Factors:
    """The move of the free entries that cancels `slope`, a small change in the gradient.

    The system is scaled to a unit diagonal. Its null directions leave `W H Wᵀ` as it is. Those that
    rescale a column of W are known, and are made stiff. The damping picks the shortest move along the rest.
    """
    gradient, hessian = jax.linearize(partial(_gradient, problem), x)
    curvatures = [2 * model.diagonal() for model in problem.models(problem.at(*x))]
    free = [c * entry > g for c, entry, g in zip(curvatures, x, gradient, strict=True)]
    if problem.allowed is not None:
        free[0] &= problem.allowed
    scales = [jnp.where(f, safe_divide(1.0, safe_sqrt(c)), 0) for f, c in zip(free, curvatures, strict=True)]
    of_W, of_H = lax.stop_gradient(scales)

    def scaled(y: Factors) -> Factors:
        return of_W * y[0], of_H * y[1]

    in_W, in_H = lax.stop_gradient(
        [safe_divide(entry, scale) for entry, scale in zip(x, scales, strict=True)]
    )
    lengths = jnp.sum(in_W**2, axis=1) + jnp.sum(in_H**2 + in_H.T**2, axis=1)

    def rescaling(y: Factors) -> Factors:
        through_H = in_H * y[1]
        amounts = safe_divide(
            jnp.sum(in_W * y[0], axis=1) - jnp.sum(through_H + through_H.T, axis=1), lengths
        )
        return amounts[:, None] * in_W, -(amounts[:, None] + amounts[None]) * in_H

    def apply(y: Factors) -> Factors:
        return jax.tree.map(lambda a, b, c: a + b + damping * c, scaled(hessian(scaled(y))), rescaling(y), y)

    def solve(apply: Callable[[Factors], Factors], target: Factors) -> Factors:
        size = jnp.maximum(*(jnp.abs(part).max() for part in target))  # so that no square underflows
        target = jax.tree.map(lambda part: part / jnp.where(size == 0, 1, size), target)
        y, _ = cg(apply, target, tol=goal, maxiter=MAX_LINEAR_STEPS)
        solved = _distance(apply(y), target) <= MAX_LINEAR_RESIDUAL * goal
        return jax.tree.map(lambda part: jnp.where(size == 0, 0, jnp.where(solved, size * part, jnp.nan)), y)

    return scaled(lax.custom_linear_solve(apply, scaled((-slope[0], -slope[1])), solve, symmetric=True))


def _distance[T](value: T, reference: T) -> Array:
    """The length of `value − reference`, relative to the length of `reference`."""
    pairs = list(zip(jax.tree.leaves(value), jax.tree.leaves(reference), strict=True))
    gap, size = sum(jnp.sum((a - b) ** 2) for a, b in pairs), sum(jnp.sum(b**2) for _, b in pairs)
    return jnp.sqrt(lax.stop_gradient(jnp.where(gap == 0, 0, gap / size)))
