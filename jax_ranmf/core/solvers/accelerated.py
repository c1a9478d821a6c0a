"""The default solver: extrapolated coordinate descent on the reweighted loss.

A step costs the same two sparse products as a multiplicative one, because `Aᵀ W` is linear in W and
can be extrapolated with it. A step that would raise the loss is not taken.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jax_ranmf.core.algebra import matmul, nonnegative, safe_divide, safe_sqrt
from jax_ranmf.core.batching import unroll
from jax_ranmf.core.models import Model, ModelOfH, ModelOfW, diagonal_of
from jax_ranmf.core.penalty import OfOneFactor, curvature_along
from jax_ranmf.core.problem import PerView, Point, Problem
from jax_ranmf.core.solvers.base import Solver, fit_scale
from jax_ranmf.core.wide import inner

# W appears twice in the model, so the true curvature is up to twice that of the quadratic. Momentum
# is stable while a step is under 4/3 of the exact one: hence a damping of at least 2 / (4/3).
MIN_DAMPING = 1.5
MAX_DAMPING = 1e6
RELAXATION = 0.8  # of the damping, the stiffness and the softness, at each step
MAX_MOMENTUM = 0.99
BLURRED = 0.5  # the mean cosine between columns: 0.75 for uniform entries, and near 0 for clusters
H_UPDATES = 12
GROUP = 16


class Memory(NamedTuple):
    previous: Point
    residuals: PerView  # of the current point
    added: Array | float  # the current point's `added_terms`
    streak: Array  # steps taken since the last one that was refused or turned back
    damping: Array
    stiffness: tuple[Array, Array]  # a penalty's curvature beyond its models', in W and in H
    softness: Array  # of the node weights: 1 at a blurred start, and then falling


def init(problem: Problem, point: Point) -> tuple[Point, Memory]:
    point = fit_scale(problem, point)
    zero = jnp.zeros((), point.H.dtype)
    return point, Memory(
        previous=point,
        residuals=problem.residuals(point),
        added=zero + problem.added_terms(point),
        streak=zero,
        damping=zero + MIN_DAMPING,
        stiffness=(zero, zero),
        softness=_is_blurred(point.gram).astype(zero.dtype),
    )


def _is_blurred(gram: Array) -> Array:
    """Whether the columns of W are so alike, as random ones are, that they do not yet stand for clusters."""
    lengths = safe_sqrt(diagonal_of(gram))
    between = jnp.triu(jnp.outer(lengths, lengths), 1)
    return jnp.triu(gram, 1).sum() > BLURRED * between.sum()


def _softened(weights: Array, residuals: Array, softness: Array) -> Array:
    """Node weights moved toward their square roots, with the same weighted sum of the residuals.

    Before there are clusters, every hub is badly fitted. Discounting it then leads to a worse minimum.
    """
    roots = safe_sqrt(weights)
    scale = safe_divide(*matmul(jnp.stack([weights, roots]), residuals))
    return weights + softness * (scale * roots - weights)


def update(problem: Problem, point: Point, memory: Memory) -> tuple[Point, Memory]:
    momentum = jnp.where(memory.streak > 0, jnp.minimum(1 - 2 / (memory.streak + 4), MAX_MOMENTUM), 0)
    ahead = jax.tree.map(lambda now, before: now + momentum * (now - before), point, memory.previous)
    ahead = ahead._replace(H=jnp.maximum(ahead.H, 0), gram=inner(ahead.Wt, ahead.Wt))

    weights = problem.node_weights(memory.residuals)
    soft = jax.tree.map(partial(_softened, softness=memory.softness), weights, memory.residuals)
    new, stiffness = _descend(problem, ahead, soft, memory)
    residuals, added = problem.residuals(new), problem.added_terms(new)

    # A concave loss lies below its tangent, so this bounds its rise, without summing n logarithms.
    sums = jnp.stack([added - memory.added, jnp.abs(memory.added)])
    for d, before, after, squares in zip(weights, memory.residuals, residuals, problem.squares, strict=True):
        sums += matmul(jnp.stack([after - before, squares]), d)
    rise, size = sums
    taken = rise <= 16 * jnp.finfo(size.dtype).eps * size
    # An oscillation can be too small for the loss to show in this precision, but its steps turn back.
    turn = jnp.sum((new.Wt - point.Wt) * (point.Wt - memory.previous.Wt), axis=1)
    onward = jnp.sum(safe_divide(turn, diagonal_of(point.gram))) >= 0

    new, residuals, added = jax.tree.map(
        partial(jnp.where, taken), (new, residuals, added), (point, memory.residuals, memory.added)
    )
    # A refusal first drops the momentum. A second one in a row shortens the step.
    damping = memory.damping * jnp.where(taken, RELAXATION, jnp.where(memory.streak == 0, 3.0, 1.0))
    streak = jnp.where(taken & onward, memory.streak + 1, 0)
    damping = jnp.clip(damping, MIN_DAMPING, MAX_DAMPING)
    # The soft weights are given up if a plain step with them raises the loss.
    softness = jnp.where(taken | (memory.streak > 0), RELAXATION * memory.softness, 0)
    return new, Memory(point, residuals, added, streak, damping, stiffness, softness)


def _descend(
    problem: Problem, point: Point, weights: PerView, memory: Memory
) -> tuple[Point, tuple[Array, Array]]:
    """Lower W's model, and then H's."""
    penalty, problem = problem.penalty, problem.unpenalised
    Wt, H, (in_W, in_H) = point.Wt, point.H, memory.stiffness
    of_W = problem.model_of_W(point, weights)
    descend_W = partial(_descend_W, Wt=Wt, allowed=problem.allowed, damping=memory.damping)
    if penalty is None:
        Wt = descend_W(of_W)
    else:
        Wt = nonnegative(Wt)
        own, function = penalty.model_of_W(Wt, H), partial(penalty.inside, H=H)
        Wt, in_W = _penalised(descend_W, Wt, of_W, own, function, in_W)
    # Products of entries that fade away would be denormal, and those are many times slower.
    faded = jnp.finfo(Wt.dtype).tiny ** 0.4 * safe_sqrt(diagonal_of(point.gram))
    point = problem.at(jnp.where(Wt < faded[:, None], 0, Wt), H)
    of_H = problem.model_of_H(point, weights)
    if penalty is None:
        H = _descend_H(of_H, H)
    else:
        function = partial(penalty.inside, point.Wt)
        new, in_H = _penalised(
            partial(_descend_H, H=H), H, of_H, penalty.model_of_H(point.Wt, H), function, in_H
        )
        H = H + (new - H) * MIN_DAMPING / memory.damping
    return point._replace(H=H), (in_W, in_H)


def _penalised(
    descend: Callable[[Any], Array], x: Array, rest: Any, own: Model, penalty: OfOneFactor, stiffness: Array
) -> tuple[Array, Array]:
    """Descend on the `rest` of the objective and the penalty's `own` model, which may be too flat.

    Along the move, the penalty's true curvature is known. What the model lacks of it shortens this move, and
    stiffens the next ones.
    """
    model = rest.plus(own)
    diagonal = model.diagonal()
    ridge = stiffness * diagonal
    model = model._replace(
        pull=model.pull + ridge * x, ridge=ridge + (0 if model.ridge is None else model.ridge)
    )
    move = descend(model) - x
    lacking = curvature_along(penalty, x, move) - jnp.sum(move * own.push(move))
    lacking = safe_divide(lacking, jnp.sum(diagonal * move**2))
    length = (1 + stiffness) / (1 + jnp.maximum(stiffness, lacking))
    return x + length * move, jnp.maximum(RELAXATION * stiffness, lacking)


def _descend_W(model: ModelOfW, Wt: Array, allowed: Array | None, damping: Array) -> Array:
    """One sweep over the clusters. Many go in groups, so that each does not read the whole of W."""
    k = len(Wt)
    if k <= 2 * GROUP:
        return _sweep(model, Wt, allowed, damping)

    def group(number: Array, Wt: Array) -> Array:
        members = number * GROUP + jnp.arange(GROUP)
        outside = (jnp.arange(k) // GROUP != number)[None]

        def part(array: Array, axis: int = 0) -> Array:
            return jnp.take(array, members, axis, mode="fill", fill_value=0)

        pull, B, M, ridge, mask = jax.tree.map(part, (model.pull, model.B, model.M, model.ridge, allowed))
        terms = matmul(jnp.vstack([B, *M]) * outside, Wt).reshape(-1, *pull.shape)
        pull -= terms[0] + sum(d[None] * term for d, term in zip(model.d, terms[1:], strict=True))
        own = ModelOfW(pull, part(B, 1), model.d, tuple(part(m, 1) for m in M), ridge)
        return Wt.at[members].set(_sweep(own, part(Wt), mask, damping), mode="drop")

    return lax.fori_loop(0, -(-k // GROUP), group, Wt)


def _sweep(model: ModelOfW, Wt: Array, allowed: Array | None, damping: Array) -> Array:
    """A damped Newton step for each cluster in turn, for all nodes at once."""
    rows = jnp.stack([model.B, *model.M], axis=1)

    def cluster(j: Array, Wt: Array) -> Array:
        row = partial(lax.dynamic_index_in_dim, index=j, keepdims=False, allow_negative_indices=False)
        terms, own, w = matmul(row(rows), Wt), row(row(rows), axis=1), row(Wt)
        slope, curvature = terms[0] - row(model.pull), own[0]
        for view, d in enumerate(model.d, start=1):
            slope, curvature = slope + d * terms[view], curvature + d * own[view]
        if model.ridge is not None:
            slope, curvature = slope + row(model.ridge) * w, curvature + row(model.ridge)
        w = w - safe_divide(slope, damping * curvature)
        w = nonnegative(w, None if allowed is None else row(allowed))
        return lax.dynamic_update_index_in_dim(Wt, w, j, 0, allow_negative_indices=False)

    return lax.fori_loop(0, len(Wt), cluster, Wt, unroll=unroll())


def _descend_H(model: ModelOfH, H: Array) -> Array:
    """Accelerated projected gradient, with step lengths from a diagonal bound on the curvature."""
    scale = safe_sqrt(model.diagonal())
    rate = safe_divide(1.0, scale * model.push(safe_divide(1.0, scale)))

    def descend(pair: tuple[Array, Array], momentum: Array) -> tuple[tuple[Array, Array], None]:
        now, before = pair
        ahead = now + momentum * (now - before)
        return (nonnegative(ahead - rate * (model.push(ahead) - model.pull)), now), None

    count = np.arange(H_UPDATES).astype(H.dtype)
    return lax.scan(descend, (H, H), count / (count + 3), unroll=unroll())[0][0]


ACCELERATED = Solver(update, init)
