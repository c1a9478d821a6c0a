"""The paper's multiplicative rules."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ranmf.core.algebra import safe_divide, safe_sqrt, unit_scale
from jax_ranmf.core.models import Model, diagonal_of
from jax_ranmf.core.penalty import OfOneFactor, curvature_along
from jax_ranmf.core.problem import Point, Problem
from jax_ranmf.core.solvers.base import Solver
from jax_ranmf.core.wide import entrywise


def update(problem: Problem, point: Point, memory: tuple[()] = ()) -> tuple[Point, tuple[()]]:
    """Update W, then H with the new W and the same D."""
    weights = problem.node_weights(problem.residuals(point))
    penalty, problem = problem.penalty, problem.unpenalised
    size = safe_sqrt(diagonal_of(point.gram).max())

    def rule_of_W(Wt: Array, pull: Array, push: Array) -> Array:
        return _multiplied(Wt, safe_sqrt(safe_sqrt(_factor(pull, push))), size)

    def rule_of_H(H: Array, pull: Array, push: Array) -> Array:
        return _multiplied(H, _factor(pull, push), H.max())

    in_W = None if penalty is None else partial(penalty.inside, H=point.H)
    Wt = _applied(partial(entrywise, rule_of_W), point.Wt, problem.model_of_W(point, weights), in_W)
    # A penalty can stretch a column at every step, at no cost, until it overflows.
    point = problem.at(Wt, point.H) if penalty is None else problem.at(*unit_scale(Wt, point.H))
    in_H = None if penalty is None else partial(penalty.inside, point.Wt)
    H = _applied(rule_of_H, point.H, problem.model_of_H(point, weights), in_H)
    return point._replace(H=H), memory


def _applied(rule: Callable[..., Array], x: Array, model: Model, penalty: OfOneFactor | None) -> Array:
    """A factor after its rule.

    A penalty's slope joins the side of the ratio that its sign calls for. That alone is no descent, so the
    move stops at the lowest point of a parabola with the penalty's own curvature.
    """
    pull, push = model.pull, model.push(x)
    if penalty is None:
        return rule(x, pull, push)
    slope = jax.grad(penalty)(x) / 2
    pull, push = pull + jnp.maximum(-slope, 0), push + jnp.maximum(slope, 0)
    move = rule(x, pull, push) - x
    curvature = jnp.sum(move * model.push(move)) + jnp.maximum(curvature_along(penalty, x, move), 0)
    return x + jnp.clip(safe_divide(jnp.sum(move * (pull - push)), curvature), 0, 1) * move


def _multiplied(x: Array, factor: Array, size: Array) -> Array:
    """`x * factor`, but stopping far below `size`: an entry could not come back from an underflow."""
    floor = lax.stop_gradient(size) * jnp.finfo(x.dtype).tiny ** 0.3
    return jnp.where(x * factor < floor, jnp.minimum(x, floor), x * factor)


def _factor(pull: Array, push: Array) -> Array:
    """`pull / push`, or zero for an entry with no part in the model. It cannot overflow."""
    limits = jnp.finfo(push.dtype)
    idle = push <= jnp.maximum(limits.tiny**0.5 * pull, limits.tiny)
    return jnp.where(idle | (pull < 0), 0, pull / jnp.where(idle, 1, push))


MULTIPLICATIVE = Solver(update)
