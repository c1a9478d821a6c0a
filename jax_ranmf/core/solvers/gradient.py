"""Any optax optimiser as a solver.

The optimiser's parameters are the square roots of W and H, relative to their typical entries at the
start. Squaring keeps the factors non-negative with no constraint, lets a hub's row grow far beyond the
rest, and makes a learning rate a relative step, so that one value suits every graph.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jax_ranmf.core.algebra import nonnegative, safe_divide, safe_sqrt
from jax_ranmf.core.problem import Point, Problem
from jax_ranmf.core.solvers.base import Solver, fit_scale

Pair = tuple[Array, ...]  # for Wt and for H

# How far a unit step moves each factor. Runs settle in worse minima if H lags, or at large k if it races.
PACE_OF_W, PACE_OF_H = 2.0, 5.0
HEADROOM = 10  # for the curvature to grow during a run, before plain gradient steps diverge
SMALLEST_START = 1e-4  # of the typical entry: a parameter at zero would have no gradient


class Memory(NamedTuple):
    params: Pair
    optimiser: optax.OptState
    sizes: Pair
    curvatures: Pair  # in the parameters, at the start


def default_optimiser() -> optax.GradientTransformation:
    """Adam with a large epsilon, so that its steps shrink with the gradient and it settles."""
    return optax.adam(0.04, eps=3e-4, eps_root=1e-16)  # without eps_root, its derivative is NaN at zero


def from_optax(optimiser: optax.GradientTransformation) -> Solver:
    transform = optax.with_extra_args_support(optimiser)

    def at(problem: Problem, params: Pair, sizes: Pair) -> Point:
        Wt, H = (size * param**2 for param, size in zip(params, sizes, strict=True))
        return problem.at(nonnegative(Wt, problem.allowed), H)

    def init(problem: Problem, point: Point) -> tuple[Point, Memory]:
        point = fit_scale(problem, point)
        of_W, of_H = problem.models(point)

        def parametrise(x: Array, diagonal: Array, pace: float) -> tuple[Array, Array, Array]:
            typical = safe_sqrt(jnp.mean(x**2))
            size = pace**2 * typical
            param = safe_sqrt(safe_divide(jnp.maximum(x, SMALLEST_START * typical), size))
            return param, size, HEADROOM * 8 * size * jnp.max(diagonal * x)

        params, sizes, curvatures = zip(
            parametrise(point.Wt, of_W.diagonal(), PACE_OF_W),
            parametrise(point.H, of_H.push(jnp.ones_like(point.H)), PACE_OF_H),
            strict=True,
        )
        return at(problem, params, sizes), Memory(params, transform.init(params), sizes, curvatures)

    def update(problem: Problem, point: Point, memory: Memory) -> tuple[Point, Memory]:
        params, state, sizes, curvatures = memory
        of_W, of_H = problem.gradient(point)
        of_W = of_W if problem.allowed is None else jnp.where(problem.allowed, of_W, 0)
        grads = jax.tree.map(lambda slope, param, size: 2 * param * size * slope, (of_W, of_H), params, sizes)
        updates, state = transform.update(
            jax.tree.map(safe_divide, grads, curvatures),
            state,
            params,
            # For line searches. Optimisers that do not ask for these do not pay for them.
            value=problem.value(point),
            grad=grads,
            value_fn=lambda params: problem.value(at(problem, params, sizes)),
        )
        params = optax.apply_updates(params, updates)
        return at(problem, params, sizes), memory._replace(params=params, optimiser=state)

    return Solver(update, init)
