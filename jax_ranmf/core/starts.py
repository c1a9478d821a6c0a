"""Starting factors. A start is any function `start(graph, k, key)` that returns W and H."""

from collections.abc import Callable
from functools import wraps

import jax
import jax.numpy as jnp
from jax import Array

from jax_ranmf.core.algebra import matmul, safe_divide, safe_sqrt
from jax_ranmf.core.arguments import whole_number
from jax_ranmf.core.graph import Graph
from jax_ranmf.core.kmeans import draws_shape, kmeans, unit_rows
from jax_ranmf.core.spectrum import singular_vectors

Start = Callable[[Graph, int, Array], tuple[Array, Array]]

FLOOR = 0.02  # of a typical entry, in place of zeros, which the multiplicative rules could never leave
SPARE_VECTORS = 4
SVD_ROUNDS = 6


def _checked(start: Start) -> Start:
    """`start` compiled, behind a check of k."""
    program = jax.jit(start, static_argnames="k")

    @wraps(start)
    def checked(graph: Graph, k: int, key: Array) -> tuple[Array, Array]:
        return program(graph, whole_number(k, "k", 1), key)

    return checked


@_checked
def random_start(graph: Graph, k: int, key: Array) -> tuple[Array, Array]:
    """Uniform entries, scaled so that the model has the graph's total weight."""
    entries = 1 - jax.random.uniform(key, (graph.n + k, k), graph.dtype)
    W, H = entries[k:], entries[:k]
    mass = W.sum(axis=0)
    return W, H * graph.row_sums().sum() / matmul(mass, H, mass)


@_checked
def nndsvd_start(graph: Graph, k: int, key: Array) -> tuple[Array, Array]:
    """The larger sign of each singular pair, as in NNDSVD, with the left and right vectors added."""
    left, right = _singular_pairs(graph, k, key)

    def part(sign: int) -> tuple[Array, Array]:
        u, v = jnp.maximum(sign * left.T, 0), jnp.maximum(sign * right.T, 0)
        return unit_rows(u) + unit_rows(v), jnp.sum(u**2, axis=1) * jnp.sum(v**2, axis=1)

    (positive, above), (negative, below) = part(1), part(-1)
    return completed(graph, jnp.where((above >= below)[:, None], positive, negative).T, key)


@_checked
def spectral_start(graph: Graph, k: int, key: Array) -> tuple[Array, Array]:
    """The clusters that k-means finds in the directions of the left and right singular vectors."""
    embedding = jnp.hstack(_singular_pairs(graph, k, key))
    labels = kmeans(unit_rows(embedding), k, jax.random.uniform(key, draws_shape(graph.n, k), graph.dtype))
    lengths = safe_sqrt(jnp.sum(embedding**2, axis=1, keepdims=True))
    return completed(graph, lengths * jax.nn.one_hot(labels, k, dtype=graph.dtype), key)


def flows_of(graph: Graph, W: Array) -> Array:
    """The H that fits best if the columns of W do not overlap."""
    sizes = jnp.sum(W**2, axis=0)
    return safe_divide(matmul(W.T, graph.dot(W)), jnp.outer(sizes, sizes))


def _singular_pairs(graph: Graph, k: int, key: Array) -> tuple[Array, Array]:
    ones = jnp.ones(graph.n, graph.dtype)  # the iteration takes fourth powers, which could overflow
    graph = graph.scaled(safe_divide(ones, graph.row_sums().max()), ones)
    guess = jax.random.uniform(key, (graph.n, k + SPARE_VECTORS), graph.dtype, -1)
    _, left, right = singular_vectors(graph, guess, SVD_ROUNDS)
    return left[:, :k], right[:, :k]


def completed(graph: Graph, W: Array, key: Array) -> tuple[Array, Array]:
    """W with its zeros lifted, and an H to go with it."""
    W = W + FLOOR * graph.n**-0.5 * (1 - jax.random.uniform(key, W.shape, W.dtype))
    H = flows_of(graph, W)
    return W, H + FLOOR * H.mean()


STARTS: dict[str, Start] = {"random": random_start, "nndsvd": nndsvd_start, "spectral": spectral_start}
