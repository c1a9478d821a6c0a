"""Operations on arrays of shape (k, n), in whichever order in memory is faster.

Cluster by cluster fills a CPU's vectors for any k, but the sparse product needs node by node. Once the
arrays outgrow the cache, the transposes cost more than that gains, if a node's entries fill whole vectors.
The barriers keep XLA from folding a transpose into a product, which would then leave the fast kernel.
"""

from collections.abc import Callable
from functools import reduce

import jax.numpy as jnp
from jax import Array, lax

from jax_ranmf.core.algebra import matmul
from jax_ranmf.core.batching import on_cpu
from jax_ranmf.core.sparse import SIMD_WIDTH

UNCACHED_ENTRIES = 2**20


def by_node(k: int, entries: int) -> bool:
    return entries >= UNCACHED_ENTRIES and k % SIMD_WIDTH == 0 and on_cpu()


def mix(small: Array, wide: Array) -> Array:
    """`small @ wide`."""
    if by_node(len(wide), wide.size):
        return lax.optimization_barrier(matmul(_node_rows(wide), small.T)).T
    return matmul(lax.optimization_barrier(small), wide)


def inner(left: Array, right: Array) -> Array:
    """`left @ right.T`."""
    if by_node(len(left), left.size):
        return jnp.einsum("ni,nj->ij", _node_rows(left), _node_rows(right), precision=lax.Precision.HIGHEST)
    return matmul(left, right.T)


def entrywise(function: Callable[..., Array], *wide: Array) -> Array:
    """An entrywise `function` of the arrays."""
    if by_node(len(wide[0]), wide[0].size):
        return lax.optimization_barrier(function(*(each.T for each in wide))).T
    return function(*wide)


def sum_rows(wide: Array) -> Array:
    """`wide.sum(0)`. XLA's CPU reduction over a leading axis is up to 50 times slower."""
    ones = jnp.ones(len(wide), wide.dtype)
    if by_node(len(wide), wide.size):
        return matmul(_node_rows(wide), ones)
    return matmul(ones, wide) if len(wide) > 32 else reduce(lax.add, list(wide))


def _node_rows(wide: Array) -> Array:
    return lax.optimization_barrier(wide.T)
