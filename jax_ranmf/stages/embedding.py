"""Where the leading eigenvectors place the nodes, and the low-rank matrix that is factorised.

Flows show in the singular vectors of the degree-normalised matrix. Sparse communities do not, because two
members rarely share a neighbour. They show in where a short random walk leads. The matrix has both.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf import tuning
from jax_ranmf.core.algebra import matmul, safe_divide, safe_sqrt
from jax_ranmf.core.graph import Graph
from jax_ranmf.core.kmeans import unit_rows
from jax_ranmf.core.low_rank import LowRankGraph
from jax_ranmf.core.sparse import SIMD_WIDTH
from jax_ranmf.core.spectrum import leading
from jax_ranmf.stages.draws import uniform

SPARE = SIMD_WIDTH  # vectors beyond those in use, since the last ones of a block are rough


class Spectrum(NamedTuple):
    """The largest eigenvalues of a symmetric matrix, and its eigenvectors as columns."""

    values: Array
    vectors: Array
    turned: Array  # Nᵀ times the vectors. For flows these are the right singular vectors, times their values


class Embedding(NamedTuple):
    walk: Spectrum | None  # of N + Nᵀ. Without it, nodes are placed by their flows alone
    flows: Spectrum  # of N Nᵀ

    def for_clusters(self, width: int) -> "Embedding":
        """Without the vectors that up to `width` clusters do not use. The last ones stay, as the noise."""
        keep = np.r_[:width, -SPARE:0]
        flows = jax.tree.map(lambda x: x[..., keep], self.flows)
        return Embedding(jax.tree.map(lambda x: x[..., : 2 * width + SPARE], self.walk), flows)


def embed(graph: Graph, k: int, key: Array) -> Embedding:
    """Enough vectors of both kinds for up to `k` clusters. They carry no derivative."""
    guess = random_block(graph, k, key)
    return Embedding(spectrum(graph, guess, True), spectrum(graph, guess, False))


@jax.jit(static_argnames="k")
def random_block(graph: Graph, k: int, key: Array) -> Array:
    """A first guess at the vectors for `k` clusters."""
    return uniform(key, (graph.n, k + -k % SIMD_WIDTH + SPARE), graph.dtype) - 0.5


def spectrum(graph: Graph, guess: Array, walk: bool, rounds: int | None = None) -> Spectrum:
    """The walk's spectrum or that of the flows, by subspace iteration from `guess`.

    Each is of `N = (Dout + τ)^-½ A (Din + τ)^-½`. For flows τ is the mean degree. For the walk both
    degrees are a node's total, and τ is `WALK_TAU` of their mean.
    """
    return _spectrum(graph, guess, walk, tuning.SPECTRAL_ROUNDS if rounds is None else rounds)


@jax.jit
def _spectrum(graph: Graph, guess: Array, walk: ArrayLike, rounds: ArrayLike) -> Spectrum:
    graph, guess = lax.stop_gradient((graph, guess))
    graph, present = _normalised(graph, walk)

    def operator(x: Array) -> Array:  # one compiled program serves both
        turned = graph.T.dot(x)
        return graph.dot(jnp.where(walk, x, turned)) + jnp.where(walk, turned, 0)

    values, vectors = leading(operator, guess * present[:, None], -jnp.asarray(walk, graph.dtype), rounds)
    return Spectrum(values, vectors, graph.T.dot(vectors))


def largest_by_chance(graph: Graph) -> Array:
    """About the first value of the flows' spectrum, after that of the degrees, if the edges fell at random.

    Its root is the length of a row of N plus that of a column, where the longer ones count for more.
    """
    normalised, _ = _normalised(graph, False)
    squares = normalised.row_squares(), normalised.T.row_squares()
    row, column = (safe_sqrt(safe_divide(jnp.sum(side**2), side.sum())) for side in squares)
    return (row + column) ** 2


def _normalised(graph: Graph, walk: ArrayLike) -> tuple[Graph, Array]:
    """N, and which nodes have an edge."""
    sent, received = graph.row_sums(), graph.T.row_sums()
    present = sent + received > 0
    tau = safe_divide(sent.sum(), present.sum(dtype=sent.dtype)) * jnp.where(walk, 2 * tuning.WALK_TAU, 1)
    scales = (
        safe_divide(1.0, safe_sqrt(jnp.where(walk, sent + received, own) + tau)) for own in (sent, received)
    )
    return graph.scaled(*scales), present


def flow_points(flows: Spectrum, k: ArrayLike) -> tuple[Array, Array]:
    """Each node's direction in the first `k` singular pairs, as its halves for sending and receiving."""
    squares = flows.values[:-SPARE]
    # The last value is noise, so a pair counts by its lead on that.
    leads = (safe_sqrt(squares - flows.values[-1]) * (jnp.arange(len(squares)) < k))[None]
    left = flows.vectors[:, :-SPARE] * leads
    right = flows.turned[:, :-SPARE] * safe_divide(leads, safe_sqrt(squares)[None])
    scale = safe_divide(1.0, safe_sqrt(jnp.sum(left**2 + right**2, axis=1, keepdims=True)))
    return left * scale, right * scale


def directions(embedding: Embedding, k: ArrayLike, lean: ArrayLike) -> Array:
    """Z, which has a row of unit length for each node.

    A row joins the direction in which the walk leads from a node and its `flow_points`, with squared
    lengths c and 1 − c. The share c is the chance that two steps of the walk keep to a cluster: the squared
    mean of its eigenvalues 2 to k. `lean` multiplies the odds of flows, so 0 leaves only the walk.
    """
    halves = flow_points(embedding.flows, k)
    if embedding.walk is None:
        return jnp.hstack(halves)
    values, vectors, _ = embedding.walk
    order = jnp.arange(len(values))
    # The first vector only repeats the degrees, and must not drown weak communities.
    reach = jnp.where(order == 0, 1, jnp.clip(safe_divide(values, values[1]), 0, 1) ** tuning.WALK_STEPS)
    points = unit_rows(vectors * (reach * (order < 2 * k + 4))[None])
    used = (order > 0) & (order < k)
    kept = jnp.clip(safe_divide(jnp.sum(values * used), used.sum() * values[0]), 0.01, 0.99) ** 2
    share = kept / (kept + lean * (1 - kept))
    return unit_rows(
        jnp.hstack([safe_sqrt(share) * points, *(safe_sqrt(1 - share) * half for half in halves)])
    )


@jax.jit
def affinity(graph: Graph, embedding: Embedding, k: ArrayLike, lean: ArrayLike = 1.0) -> LowRankGraph:
    """The matrix `S + ½ S A S` for `k` clusters, where `S = Z Zᵀ` says how alike the `directions` Z are.

    The second term is the graph averaged over nodes that are alike, and keeps its direction. Both terms are
    first scaled to the same norm, and their sum so that a typical column has norm 1.
    """
    right = directions(embedding, k, lean)
    gram = matmul(right.T, right)
    alike, linked = (
        core
        * safe_divide(1.0, safe_sqrt(jnp.sum(matmul(gram, core, gram) * core)))  # each at Frobenius norm 1
        for core in (jnp.eye(len(gram), dtype=gram.dtype), matmul(right.T, graph.dot(right)))
    )
    left = matmul(right, alike + linked / 2)
    squares = LowRankGraph(right, left).row_squares()
    return LowRankGraph(
        left * safe_sqrt(safe_divide(jnp.sum(squares > 0, dtype=squares.dtype), squares.sum())), right
    )
