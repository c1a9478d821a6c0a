"""Predicted links: entries of `W H Wᵀ`, without forming it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import matmul
from jax_ranmf.core.arguments import is_traced
from jax_ranmf.core.batching import map_in_chunks
from jax_ranmf.core.graph import Graph, as_graph
from jax_ranmf.core.sparse import pair_dots
from jax_ranmf.errors import InputError

SCORES_AT_ONCE = 2**22
NODES_AT_ONCE = 64


class Links(NamedTuple):
    """Best first. Where a node runs out of candidates, the target is -1 and the score is -inf."""

    targets: Array
    scores: Array


def link_scores(W: ArrayLike, H: ArrayLike, sources: ArrayLike, targets: ArrayLike) -> Array:
    """The model's weight for each link `source → target`. The two arrays broadcast; W and H may be traced."""
    W, H = _factors(W, H)
    sources, targets = node_numbers(sources, len(W), "sources"), node_numbers(targets, len(W), "targets")
    try:
        sources, targets = jnp.broadcast_arrays(sources, targets)
    except ValueError:
        raise InputError(f"sources {sources.shape} and targets {targets.shape} do not pair up.") from None
    return _scores(W, H, sources, targets)


def top_links(W: ArrayLike, H: ArrayLike, nodes: ArrayLike, count: int = 10, *, known: Any = None) -> Links:
    """The `count` likeliest targets of each of `nodes`, other than itself and its edges in `known`.

    For the likeliest sources of links into the nodes, pass `H.T` and `known.T`.
    """
    W, H = _factors(W, H)
    nodes, n = node_numbers(nodes, len(W), "nodes"), len(W)
    if not isinstance(count, int | np.integer) or not 1 <= count <= n:
        raise InputError(f"count must be a whole number from 1 to {n}, the number of nodes; got {count!r}.")
    known = None if known is None else as_graph(known)
    if known is not None and known.n != n:
        raise InputError(f"known has {known.n} nodes, and W has {n}.")
    return _top(W, H, nodes, known, int(count))


def node_numbers(nodes: ArrayLike, n: int, name: str) -> Array:
    """`nodes` as indices. JAX would silently clip one that is out of range."""
    values: Any = jnp.asarray(nodes) if is_traced(nodes) else np.asarray(nodes)
    if values.size and values.dtype.kind not in "iu":
        raise InputError(f"{name} must be given by row number, from 0 to {n - 1}; got {values.dtype} values.")
    if not is_traced(values) and values.size and (outside := values[(values < 0) | (values >= n)]).size:
        raise InputError(f"{name} must be from 0 to {n - 1}; got {outside[0]}.")
    return jnp.asarray(values, jnp.int32)


def _factors(W: ArrayLike, H: ArrayLike) -> tuple[Array, Array]:
    W, H = jnp.asarray(W), jnp.asarray(H)
    if W.ndim != 2 or H.shape != (W.shape[1],) * 2:
        raise InputError(f"W must be (n, k) and H (k, k), from one run; got {W.shape} and {H.shape}.")
    dtype = jnp.result_type(W, H, float)
    return W.astype(dtype), H.astype(dtype)


@jax.jit
def _scores(W: Array, H: Array, sources: Array, targets: Array) -> Array:
    return pair_dots(matmul(W, H), W, sources.ravel(), targets.ravel()).reshape(sources.shape)


@jax.jit(static_argnames="count")
def _top(W: Array, H: Array, nodes: Array, known: Graph | None, count: int) -> Links:
    def one(node: Array) -> Links:
        taken = jnp.arange(len(W)) == node
        if known is not None:
            taken |= known.T @ taken.astype(known.dtype) > 0
        scores, targets = lax.top_k(jnp.where(taken, -jnp.inf, matmul(W[node], H, W.T)), count)
        return Links(jnp.where(jnp.isneginf(scores), -1, targets), scores)

    if nodes.size == 0:
        links = jax.vmap(lambda _: one(jnp.int32(0)))(nodes.ravel())
    else:
        links = map_in_chunks(one, nodes.ravel(), max(1, min(NODES_AT_ONCE, SCORES_AT_ONCE // len(W))))
    return jax.tree.map(lambda x: x.reshape(*nodes.shape, count), links)
