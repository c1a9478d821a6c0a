"""From a user's arguments to a checked `Problem` and a point on it."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from jax.typing import ArrayLike

from jax_ranmf.core.arguments import check_gammas, require_number
from jax_ranmf.core.closures import as_pytree, opened
from jax_ranmf.core.graph import Graph, SparseGraph, as_graph, sparse_graph
from jax_ranmf.core.losses import LOSSES, Loss, get_loss
from jax_ranmf.core.penalty import Penalty, PenaltyFunction
from jax_ranmf.core.problem import Point, Problem
from jax_ranmf.core.regulariser import make_regulariser
from jax_ranmf.errors import InputError, choose

SIDES = {"receivers": (False,), "senders": (True,), "both": (False, True)}


def make_problem(
    graph: Any,
    gamma: ArrayLike,
    *,
    loss: str | Loss = "cauchy",
    side: str = "receivers",
    held_out: Any = None,
    allowed: ArrayLike | None = None,
    smoothness: ArrayLike | None = None,
    similarity: Any = None,
    penalty: PenaltyFunction | None = None,
) -> Problem:
    """The objective on a graph. `factorize` and `sweep` take the same options.

    Args:
        graph: a `Graph`, or a matrix for `as_graph`.
        gamma: the residual norm above which a node counts as odd. It must be positive.
        loss: "cauchy", "gaussian", "l21", or a function `loss(r2, gamma)` of the squared residuals.
        side: whose residuals are summed: "receivers" (columns, as in the paper), "senders" or "both".
        held_out: a sparse matrix or graph whose stored entries are left out of the loss.
        allowed: an (n, k) boolean array. W is held at zero where it is false.
        smoothness: λ of the graph regulariser `λ tr(Wᵀ (Deg − S) W)`, taken at unit columns of W.
        similarity: the regulariser's S: "links" (`A + Aᵀ`, the default), "cosine" (of the nodes'
            out-edges and of their in-edges, never formed) or a graph G for `G + Gᵀ`.
        penalty: a function `penalty(W, H)` to add to the loss. It is taken at unit columns of W.
    """
    graph = as_graph(graph)
    require_number(gamma, "gamma", "`sweep` or `jax.vmap`")
    check_gammas(gamma)
    if held_out is not None:
        held_out = as_graph(held_out) if isinstance(held_out, Graph) else sparse_graph(sp.csr_array(held_out))
        if not isinstance(held_out, SparseGraph) or held_out.n != graph.n:
            raise InputError(f"held_out must be a sparse matrix of {graph.n} nodes, like the graph.")
        held_out = held_out.map_weights(lambda w: (w != 0).astype(graph.dtype))
        graph = graph.without(held_out)
    if smoothness is None and similarity is not None:
        raise InputError("similarity has no effect without smoothness.")
    if penalty is not None and not callable(penalty):
        raise InputError(f"penalty must be a function of W and H that returns a number; got {penalty!r}.")
    flips = choose(SIDES, side, "side")
    return Problem(
        graph=graph,
        gamma=jnp.asarray(gamma, graph.dtype),
        squares=_column_squares(graph, flips),
        held_out=held_out,
        allowed=None if allowed is None else jnp.asarray(allowed, bool).T,
        regulariser=None if smoothness is None else make_regulariser(graph, smoothness, similarity),
        loss=as_pytree(get_loss(loss)),
        flips=flips,
        penalty=None if penalty is None else Penalty(as_pytree(penalty)),
    )


def problem_for(graph: Any, W: ArrayLike, H: ArrayLike, gamma: ArrayLike, **objective: Any) -> Problem:
    """`make_problem`, opened for factors like these."""
    problem = make_problem(graph, gamma, **objective)
    if problem.penalty is None and problem.loss.func in LOSSES.values():
        return problem
    W, H = _checked_factors(problem, W, H)
    return open_functions(problem, len(H), H.dtype)


def open_functions(problem: Problem, k: int, dtype: np.dtype) -> Problem:
    """The problem with the arrays that its loss and its penalty capture among its own leaves."""
    n, array = problem.graph.n, partial(jax.ShapeDtypeStruct, dtype=dtype)
    if problem.loss.func not in LOSSES.values():
        problem = replace(problem, loss=opened(problem.loss, "loss", (n,), array((n,)), array(())))
    if problem.penalty is not None:
        function = opened(problem.penalty.function, "penalty", (), array((n, k)), array((k, k)))
        problem = replace(problem, penalty=Penalty(function))
    return problem


def make_point(problem: Problem, W: ArrayLike, H: ArrayLike) -> Point:
    """The point for factors in the user's layout, with their shapes checked."""
    W, H = _checked_factors(problem, W, H)
    Wt = W.T
    if problem.allowed is not None:
        if problem.allowed.shape != Wt.shape:
            raise InputError(f"allowed must have the shape of W, {W.shape}; got {problem.allowed.T.shape}.")
        Wt = jnp.where(problem.allowed, Wt, 0)
    return problem.at(Wt, H)


def _checked_factors(problem: Problem, W: ArrayLike, H: ArrayLike) -> tuple[Array, Array]:
    W, H, n = jnp.asarray(W), jnp.asarray(H), problem.graph.n
    if W.ndim != 2 or W.shape[0] != n or W.shape[1] == 0 or H.shape != (W.shape[1],) * 2:
        raise InputError(f"W must be (n, k) and H (k, k), with n = {n}; got {W.shape} and {H.shape}.")
    dtype = jnp.result_type(W, H, problem.gamma)
    return W.astype(dtype), H.astype(dtype)


@jax.jit(static_argnums=1)
def _column_squares(graph: Graph, flips: tuple[bool, ...]) -> tuple[Array, ...]:
    return tuple((graph if flipped else graph.T).row_squares() for flipped in flips)
