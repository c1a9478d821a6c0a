"""The one loop that runs every solver: `init`, then `step` or `run`, then `result`."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import safe_sqrt, unit_scale
from jax_ranmf.core.arguments import checked_tol, is_traced, whole_number
from jax_ranmf.core.batching import repeat
from jax_ranmf.core.objective import make_point
from jax_ranmf.core.problem import Point, Problem
from jax_ranmf.core.solvers import get_solver

DEFAULT_STEPS = 1000
DEFAULT_TOL = 1e-4
CHANGE_PER_TOL = 3
CHECK_EVERY = 5  # a check costs a gradient


class Status(IntEnum):
    CONVERGED = 0
    OUT_OF_STEPS = 1
    NON_FINITE = 2


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class State:
    """A run in progress. `status`, `residual` and `change` are those of the last check, which `run` makes."""

    point: Point
    memory: Any
    steps: Array
    status: Array
    residual: Array
    change: Array  # how much W has moved since the check before, or a row of it wants to grow
    solver: Any = field(metadata={"static": True})


class Fit(NamedTuple):
    """The result of a run. The columns of W have unit length."""

    W: Array
    H: Array
    loss: Array
    steps: Array
    status: Array  # a `Status`
    residual: Array  # the relative KKT residual, which `tol` bounds
    history: Array | None = None  # the loss at the start and after each step, then NaN


@jax.jit(static_argnames="solver")
def init(problem: Problem, W: ArrayLike, H: ArrayLike, solver: Any = "accelerated") -> State:
    """The state of a run that starts from W and H."""
    point, memory = get_solver(solver).init(problem, make_point(problem, W, H))
    unknown = jnp.full((), jnp.inf, point.H.dtype)
    return State(point, memory, jnp.int32(0), jnp.int32(Status.OUT_OF_STEPS), unknown, unknown, solver)


@jax.jit
def step(problem: Problem, state: State) -> State:
    """One update, with no check."""
    point, memory = get_solver(state.solver).update(problem, state.point, state.memory)
    return replace(state, point=point, memory=memory, steps=state.steps + 1)


def check(problem: Problem, state: State, tol: ArrayLike | None = None, before: Point | None = None) -> State:
    """The state with its status brought up to date. `before` is the point of the last check.

    A small KKT residual is not enough. It is small on a plateau too, where W slides along a flat valley, or
    where rows that are too faint to count in it grow geometrically and will take over a cluster.
    """
    residual, change = problem.unrest(state.point)
    if tol is None or before is None:
        tol, change = 0, jnp.full_like(change, jnp.inf)
    else:
        now, then = (unit_scale(point.Wt, point.H)[0] for point in (state.point, before))
        change = jnp.maximum(change, safe_sqrt(jnp.sum((now - then) ** 2) / len(now)))
    finite = jnp.isfinite(residual + problem.value(state.point))
    status = jnp.where(_settled(residual, change, tol), Status.CONVERGED, Status.OUT_OF_STEPS)
    status = jnp.where(finite, status, Status.NON_FINITE).astype(jnp.int32)
    return replace(state, status=status, residual=residual, change=change)


def run(problem: Problem, state: State, steps: int, tol: ArrayLike = DEFAULT_TOL) -> State:
    """Take up to `steps` more steps. A run that has converged to `tol`, or failed, takes none."""
    steps = steps if is_traced(steps) else whole_number(steps, "The number of steps", 0)
    return advance(problem, state, steps, checked_tol(tol), None)[0]


@jax.jit
def result(problem: Problem, state: State) -> Fit:
    """The factors in their documented scale, and the loss."""
    Wt, H = unit_scale(state.point.Wt, state.point.H)
    return Fit(Wt.T, H, problem.value(state.point), state.steps, state.status, state.residual)


@jax.jit
def advance(
    problem: Problem, state: State, steps: ArrayLike, tol: ArrayLike | None, history: Array | None
) -> tuple[State, Array | None]:
    """`run`, recording the loss in `history` if there is one. With no `tol`, it takes every step."""
    Carry = tuple[State, Array | None]
    end = state.steps + jnp.asarray(steps, jnp.int32)

    def one(_: Array, carry: Carry) -> Carry:
        state, history = step(problem, carry[0]), carry[1]
        return state, None if history is None else history.at[state.steps].set(problem.value(state.point))

    if tol is None:
        state, history = lax.fori_loop(0, steps, one, (state, history))
        return check(problem, state), history

    def unfinished(carry: Carry) -> Array:
        state = carry[0]
        going = (state.steps < end) & ~_settled(state.residual, state.change, tol)
        return (state.status != Status.NON_FINITE) & (going | jnp.isinf(state.residual))

    def to_next_check(carry: Carry) -> Carry:
        before = carry[0]
        count = jnp.minimum(CHECK_EVERY - before.steps % CHECK_EVERY, end - before.steps)
        state, history = repeat(one, carry, count, CHECK_EVERY)
        return check(problem, state, tol, before.point), history

    return lax.while_loop(unfinished, to_next_check, (state, history))


def _settled(residual: Array, change: Array, tol: ArrayLike) -> Array:
    return (residual < tol) & (change < CHANGE_PER_TOL * jnp.maximum(tol, DEFAULT_TOL))
