"""Restarts × gamma values as one compiled batch, on one device or spread over a mesh."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh
from jax.typing import ArrayLike

from jax_ranmf.core.arguments import checked_tol, whole_number
from jax_ranmf.core.fit import solve
from jax_ranmf.core.loop import DEFAULT_STEPS, DEFAULT_TOL, Fit, Status
from jax_ranmf.core.objective import make_problem, open_functions
from jax_ranmf.core.problem import Problem
from jax_ranmf.core.spreading import make_grid, spread
from jax_ranmf.core.starts import STARTS, Start
from jax_ranmf.errors import choose
from jax_ranmf.limits import check_clusters


def sweep(
    graph: Any,
    k: int,
    gammas: Sequence[float] | ArrayLike,
    restarts: int = 8,
    key: Array | None = None,
    *,
    start: str | Start = "random",
    solver: Any = "accelerated",
    max_steps: int = DEFAULT_STEPS,
    tol: ArrayLike = DEFAULT_TOL,
    history: bool = False,
    mesh: Mesh | None = None,
    **objective: Any,
) -> Fit:
    """Fit every gamma from the same `restarts` starts. Each field gains the axes (gamma, restart).

    `start` is "random", "nndsvd", "spectral" or a function `start(graph, k, key)` that returns W and H.
    With a `mesh`, each of its devices gets the whole graph and an equal share of the runs. Every process
    of the mesh must make the same call, and each gets all the results.
    The other options are those of `factorize`.
    """
    k, max_steps = whole_number(k, "k", 1), whole_number(max_steps, "max_steps", 0)
    problem = make_problem(graph, 1.0, **objective)
    grid = make_grid(gammas, restarts, key, problem.gamma.dtype)
    check_clusters(k, problem.graph.n)
    data = open_functions(problem, k, problem.gamma.dtype), checked_tol(tol)
    start = start if callable(start) else choose(STARTS, start, "start")
    return spread(_fits, data, (k, start, solver, max_steps, history), grid, problem.graph, k, mesh)


def best(fits: Fit) -> Fit:
    """The restart of lowest loss for each gamma. Losses under different gammas are not comparable."""
    winner = jnp.argmin(jnp.where(fits.status == Status.NON_FINITE, jnp.inf, fits.loss), axis=1)
    return jax.tree.map(lambda x: x[jnp.arange(len(winner)), winner], fits)


def _fits(
    gammas: Array, keys: Array, data: tuple[Problem, Array | None], k: int, start: Start, *settings: Any
) -> Fit:
    problem, tol = data
    graph = jax.lax.stop_gradient(problem.graph)
    W, H = jax.lax.map(lambda key: start(graph, k, key), keys)
    return jax.vmap(lambda gamma, W, H: solve(replace(problem, gamma=gamma), W, H, tol, *settings))(
        gammas, W, H
    )
