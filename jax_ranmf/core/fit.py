"""One run from start to finish, and the paper's loss and step as plain functions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jax_ranmf.core import implicit, loop, unrolled
from jax_ranmf.core.arguments import checked_tol, is_traced, whole_number
from jax_ranmf.core.batching import batch_width, chunked_under_vmap
from jax_ranmf.core.loop import DEFAULT_STEPS, DEFAULT_TOL, Fit, State
from jax_ranmf.core.objective import make_point, problem_for
from jax_ranmf.core.problem import Problem
from jax_ranmf.core.solvers import multiplicative
from jax_ranmf.core.tangents import sparing_jvp
from jax_ranmf.errors import InputError


def cauchy_loss(graph: Any, W: ArrayLike, H: ArrayLike, gamma: ArrayLike, **objective: Any) -> Array:
    """`Σ ln(r² + γ²)` over the column norms r of `A − W H Wᵀ`. It takes `make_problem`'s options."""
    return _value(problem_for(graph, W, H, gamma, **objective), W, H)


def multiplicative_step(
    graph: Any, W: ArrayLike, H: ArrayLike, gamma: ArrayLike, **objective: Any
) -> tuple[Array, Array]:
    """One step of the paper's rules. It takes `make_problem`'s options."""
    return _multiplicative_step(problem_for(graph, W, H, gamma, **objective), W, H)


def factorize(
    graph: Any,
    W: ArrayLike,
    H: ArrayLike,
    gamma: ArrayLike,
    *,
    solver: Any = "accelerated",
    max_steps: int = DEFAULT_STEPS,
    tol: ArrayLike = DEFAULT_TOL,
    history: bool = False,
    **objective: Any,
) -> Fit:
    """Minimise the loss of `A ≈ W H Wᵀ` over non-negative factors, starting from W and H.

    The result is differentiable. With `tol=0` the derivative is that of the steps taken. Otherwise it is
    that of the solution, and NaN if the run did not come close to one: `check_derivative` says why.

    Args:
        solver: "accelerated", "multiplicative", "optax", an optax optimiser or a `Solver`.
        max_steps: the most steps to take.
        tol: stop when the relative KKT residual is below this, and W has stopped changing. Zero
            takes exactly `max_steps` steps.
        history: also return the loss after each step.
        objective: the options of `make_problem`.
    """
    for name, factor in (("W", W), ("H", H)):
        if _has_negatives(factor):
            raise InputError(f"The start {name} has negative entries; both factors must be non-negative.")
    max_steps, problem = whole_number(max_steps, "max_steps", 0), problem_for(graph, W, H, gamma, **objective)
    return solve(problem, W, H, checked_tol(tol), solver, max_steps, history)


def check_derivative(
    graph: Any,
    fit: Fit,
    gamma: ArrayLike,
    *,
    of: Callable[[Array, Array], Array] | None = None,
    **objective: Any,
) -> Array:
    """Which check, if any, makes the implicit derivative of `fit` NaN, as a `Derivative`.

    It takes the graph, gamma and options of the fit, works under `jit`, and costs about one gradient.
    The last check depends on `of(W, H)`, the number that is differentiated: by default the sum of W.
    """
    problem = problem_for(graph, fit.W, fit.H, gamma, **objective)
    slopes = jax.grad(of or (lambda W, H: W.sum()), (0, 1))(fit.W, fit.H)
    return _verdict(*jax.lax.stop_gradient((problem, fit, slopes)))


@jax.jit
def _verdict(problem: Problem, fit: Fit, slopes: tuple[Array, Array]) -> Array:
    return implicit.verdict(problem, fit, slopes, _refine)


def _has_negatives(factor: Any) -> bool:
    if is_traced(factor):
        return False
    # NumPy compiles nothing, but a factor that is spread over several hosts must be looked at in place.
    values = np.asarray(factor) if getattr(factor, "is_fully_addressable", True) else factor
    with jax.ensure_compile_time_eval():
        return bool((values < 0).any())


@jax.jit(static_argnames=("solver", "max_steps", "history"))
def solve(
    problem: Problem, W: Array, H: Array, tol: ArrayLike | None, solver: Any, max_steps: int, history: bool
) -> Fit:
    """`factorize` on a checked problem. With no `tol`, it takes every step."""
    return _solve(problem, jnp.asarray(W), jnp.asarray(H), tol, solver, max_steps, history)


@partial(jax.custom_jvp, nondiff_argnums=(4, 5, 6))
def _solve(
    problem: Problem, W: Array, H: Array, tol: Array | None, solver: Any, max_steps: int, history: bool
) -> Fit:
    def forward(problem: Problem, W: Array, H: Array, tol: Array | None) -> Fit:
        state, losses = _begin(problem, W, H, solver, max_steps, history)
        return _end(problem, *loop.advance(problem, state, max_steps, tol, losses))

    if not isinstance(solver, str) and is_traced(jax.make_jaxpr(forward)(problem, W, H, tol).consts):
        return forward(problem, W, H, tol)  # a custom batching rule cannot see a captured learning rate
    width = batch_width(problem.graph.n, max(1, len(H)), W.dtype.itemsize, fixed_steps=tol is None)
    return chunked_under_vmap(forward, width)(problem, W, H, tol)


@partial(_solve.defjvp, symbolic_zeros=True)
def _solve_jvp(solver: Any, max_steps: int, history: bool, primals: Any, tangents: Any) -> tuple[Fit, Fit]:
    """Unrolled for a fixed number of steps, and otherwise implicit."""
    problem, W, H, tol = primals

    def every_step(problem: Problem, W: Array, H: Array) -> Fit:
        state, losses = _begin(problem, W, H, solver, max_steps, history)
        fit = _end(problem, *unrolled.advance(problem, state, max_steps, losses))
        # Under `vmap` the primal gives every field a batch axis, so the constant count needs one too.
        return fit._replace(steps=fit.steps + 0 * fit.status)

    if tol is None:
        return sparing_jvp(every_step, primals[:3], tangents[:3])

    fit = solve(problem, W, H, tol, solver, max_steps, history)
    return fit, implicit.fit_tangent(problem, fit, tangents[0], tangents[1:3], _refine)


def _refine(problem: Problem, W: Array, H: Array, tol: Array) -> Fit:
    return solve(problem, W, H, tol, "accelerated", DEFAULT_STEPS, False)


def _begin(
    problem: Problem, W: Array, H: Array, solver: Any, max_steps: int, history: bool
) -> tuple[State, Array | None]:
    state = loop.init(problem, W, H, solver)
    if not history:
        return state, None
    return state, jnp.full(max_steps + 1, jnp.nan, state.residual.dtype).at[0].set(_value(problem, W, H))


def _end(problem: Problem, state: State, losses: Array | None) -> Fit:
    return loop.result(problem, state)._replace(history=losses)


@jax.jit
def _value(problem: Problem, W: Array, H: Array) -> Array:
    return problem.value(make_point(problem, W, H))


@jax.jit
def _multiplicative_step(problem: Problem, W: Array, H: Array) -> tuple[Array, Array]:
    point, _ = multiplicative.update(problem, make_point(problem, W, H))
    return point.W, point.H
