"""Into the factorisation and out of it: a start from labels, and labels from the factors."""

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import matmul, row_argmax, safe_divide, safe_sqrt
from jax_ranmf.core.kmeans import draws_shape, kmeans
from jax_ranmf.core.low_rank import LowRankGraph
from jax_ranmf.core.starts import FLOOR, flows_of
from jax_ranmf.stages.draws import uniform

READ_STEPS = 4


@jax.jit(static_argnames="width")
def kmeans_labels(matrix: LowRankGraph, width: int, key: Array, k: ArrayLike | None = None) -> Array:
    """`width` clusters, or only `k`, by k-means on the nodes' rows of `matrix.right`."""
    points = matrix.right
    labels = kmeans(
        points, width if k is None else k, uniform(key, draws_shape(matrix.n, width), matrix.dtype)
    )
    return jnp.where(points.any(axis=1), labels, -1).astype(jnp.int32)


@jax.jit(static_argnames="width")
def label_start(
    matrix: LowRankGraph, labels: Array, width: int, k: ArrayLike | None = None
) -> tuple[Array, Array]:
    """W with a 1 for each label and its zeros lifted, and the H to go with it. Columns past `k` are zero."""
    used = jnp.arange(width) < (width if k is None else k)
    members = jax.nn.one_hot(labels, width, dtype=matrix.dtype)
    W = (members + FLOOR / used.sum(dtype=matrix.dtype)) * used[None] * (labels >= 0)[:, None]
    H = jnp.maximum(flows_of(matrix, W), 0)
    return W, H + FLOOR * H.mean() * jnp.outer(used, used)


@jax.jit
def read_out(W: Array, H: Array) -> Array:
    """Labels by k-means on the nodes' fitted edges, sent and received, from the largest entries of W.

    Unlike those entries alone, this does not depend on how the scale is shared between W and H.
    A row of zeros gets -1.
    """
    gram = matmul(W.T, W)
    metric = matmul(H, gram, H.T) + matmul(H.T, gram, H)  # the inner product of two nodes' fitted edges
    points = W * safe_divide(1.0, safe_sqrt(jnp.sum(matmul(W, metric) * W, axis=1, keepdims=True)))
    present, clusters = points.any(axis=1), jnp.arange(len(H))

    def step(_: Array, labels: Array) -> Array:
        members = ((clusters[:, None] == labels[None]) & present[None]).astype(W.dtype)
        sizes = members.sum(axis=1)
        centres = safe_divide(matmul(members, points), sizes[:, None])
        pulls = matmul(centres, metric)
        squares = jnp.where(sizes > 0, jnp.sum(pulls * centres, axis=1), jnp.inf)
        return row_argmax(2 * matmul(points, pulls.T) - squares[None])

    labels = lax.fori_loop(0, READ_STEPS, step, row_argmax(W * safe_sqrt(jnp.diag(metric))[None]))
    return jnp.where(present, labels, -1).astype(jnp.int32)
