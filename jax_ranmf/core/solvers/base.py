"""What a solver is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp

from jax_ranmf.core.algebra import safe_divide
from jax_ranmf.core.problem import Point, Problem


def _no_memory(problem: Problem, point: Point) -> tuple[Point, Any]:
    return point, ()


class Solver(NamedTuple):
    """An update rule for the shared loop.

    `update(problem, point, memory)` and `init(problem, point)` each return a point and the memory,
    which is any pytree that the solver carries from step to step.
    """

    update: Callable[[Problem, Point, Any], tuple[Point, Any]]
    init: Callable[[Problem, Point], tuple[Point, Any]] = _no_memory


def fit_scale(problem: Problem, point: Point) -> Point:
    """Multiply H by the number that lowers the reweighted loss most, so a start's size does not matter."""
    of_H = problem.unpenalised.model_of_H(point, problem.node_weights(problem.residuals(point)))
    scale = safe_divide(jnp.sum(point.H * of_H.pull), jnp.sum(point.H * of_H.push(point.H)))
    return point._replace(H=point.H * jnp.where(scale > 0, scale, 1))
