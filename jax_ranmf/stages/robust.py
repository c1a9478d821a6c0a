"""Robust weights for senders and receivers, which are applied before anything else is computed.

A node is odd if it is large and its neighbours have nothing in common. Size alone would also discount
the real hubs, which hold sparse clusters together.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf import tuning
from jax_ranmf.core.algebra import matmul, safe_divide, safe_sqrt
from jax_ranmf.core.graph import Graph
from jax_ranmf.core.losses import Loss, get_loss
from jax_ranmf.core.sparse import SIMD_WIDTH
from jax_ranmf.errors import choose
from jax_ranmf.stages.draws import FIXED_KEY
from jax_ranmf.stages.embedding import Spectrum, flow_points, random_block, spectrum
from jax_ranmf.stages.weights import pairs, read_weights

STANDARD_ERRORS = 3.0
REWEIGHTINGS = 4
ROUNDS = 3  # of subspace iteration
PAIRS = 8  # of singular vectors, in which neighbours are compared
SURELY_NONE = 1.75  # what the size of a node that surely shows no pattern is multiplied by
LEAST_ORDINARY = 0.1  # of its neighbours' weight
SIDES = {"both": (True, True), "receivers": (False, True), "senders": (True, False), "none": (False, False)}


class Sides(NamedTuple):
    """A number for each node as a sender, and one as a receiver."""

    senders: Array
    receivers: Array


def robust_weights(
    graph: Graph, gamma: ArrayLike | None = None, *, loss: str | Loss = "cauchy", robust: str = "both"
) -> Sides:
    """What to multiply each row and each column by: apply them with `graph.scaled(*weights)`.

    A node's weight is the slope of the loss at its unexplained size r, over the slope at a typical node's
    size, which is 1. For the Cauchy loss that is `(1 + γ²) / (r² + γ²)`, and at most 1.
    """
    return weigh(unexplained_sizes(graph)[0], gamma, loss, robust)


def unexplained_sizes(graph: Graph, k: int = SIMD_WIDTH) -> tuple[Sides, Spectrum]:
    """The squared norm of each row and column, over a typical one's, times how far it shows no pattern.

    They depend on no key and on no gamma. The singular vectors come second, enough for `k` clusters. They
    are of the graph with its largest nodes discounted, since spam would otherwise explain itself.
    """
    by_size, flows = _scout(graph, k)
    return unexplained(graph, by_size, flows), flows


def strong_is_clearer(graph: Graph, k: int = SIMD_WIDTH) -> Array:
    """Whether the strong reading of the weights shows more than the gentle one, or most pairs are edges."""
    return is_clearer(graph, *(_scout(read_weights(graph, strong), k)[1].values for strong in (False, True)))


@jax.jit
def is_clearer(graph: Graph, gentle: Array, strong: Array) -> Array:
    """`strong_is_clearer`, from the squared singular values under each reading."""

    def contrast(values: Array) -> Array:
        return safe_divide(values[1:4].mean(), values[4:].mean()) - 0.95  # a little above zero for noise

    pattern = graph.without_loops().map_weights(jnp.sign)
    sent, received = pattern.row_sums(), pattern.T.row_sums()
    return (contrast(strong) > tuning.CLEARER * contrast(gentle)) | (2 * sent.sum() > pairs(sent, received))


def _scout(graph: Graph, k: int) -> tuple[Sides, Spectrum]:
    first, by_size, guess = first_look(graph, k)
    return by_size, spectrum(first, guess, False, ROUNDS)


def weigh(sizes: Sides, gamma: ArrayLike | None, loss: str | Loss = "cauchy", robust: str = "both") -> Sides:
    """`robust_weights`, from the unexplained sizes."""
    return _slopes(
        sizes, tuning.GAMMA if gamma is None else gamma, get_loss(loss), choose(SIDES, robust, "robust")
    )


@jax.jit(static_argnums=(2, 3))
def _slopes(sizes: Sides, gamma: Array, loss: Loss, chosen: tuple[bool, bool]) -> Sides:
    slope = jax.grad(lambda r2: loss(r2, jnp.asarray(gamma, r2.dtype)).sum())

    def weights(size: Array) -> Array:
        return jnp.clip(slope(jnp.maximum(size, 1) ** 2) / slope(jnp.ones(1, size.dtype)), 1e-6, 1)

    return Sides(
        *(weights(size) if on else jnp.ones_like(size) for size, on in zip(sizes, chosen, strict=True))
    )


@jax.jit(static_argnames="k")
def first_look(graph: Graph, k: int) -> tuple[Any, Sides, Array]:
    """The graph with its nodes discounted by size alone, those weights, and a guess at its vectors."""
    by_size = weigh(Sides(_relative(graph.row_squares()), _relative(graph.T.row_squares())), None)
    return graph.scaled(*by_size), by_size, random_block(graph, k, FIXED_KEY)


@jax.jit
def unexplained(graph: Graph, first: Sides, flows: Spectrum) -> Sides:
    """`unexplained_sizes`, from the weights and the singular vectors of the `first_look`."""
    points = jnp.hstack([half[:, :PAIRS] for half in flow_points(flows, PAIRS)])

    plain = [
        _relative(side.row_squares()) * _patternless(*lax.stop_gradient((side, points, own, other)))
        for side, own, other in ((graph, *first), (graph.T, *first[::-1]))
    ]

    def again(_: Array, sizes: Sides) -> Sides:
        """Spam swells every node's size, so the typical size shrinks as the spam is discounted."""
        weights, swollen = weigh(sizes, None), []
        for side, size, other in zip((graph, graph.T), plain, weights[::-1], strict=True):
            kept = safe_divide(side @ other, side.row_sums())
            swollen.append(
                size * safe_divide(kept, safe_divide(kept.sum(), jnp.sum(kept > 0, dtype=kept.dtype)))
            )
        return Sides(*swollen)

    return lax.fori_loop(0, REWEIGHTINGS, again, Sides(*plain))


def _relative(sizes: Array) -> Array:
    """Over the geometric mean of those that are not zero."""
    present = sizes > 0
    mean = safe_divide(jnp.log(jnp.where(present, sizes, 1)).sum(), present.sum(dtype=sizes.dtype))
    return jnp.minimum(sizes * jnp.exp(-mean), 1e6)


def _patternless(graph: Graph, points: Array, own: Array, other: Array) -> Array:
    """How far each sender's size counts against it.

    Not at all if its targets are surely more alike than two nodes at random, or rely on it for much of their
    weight, and less if it has too few of them to tell. Spam may pick its targets evenly, by popularity or
    among ordinary nodes, so the lowest of these comparisons counts.
    """
    lengths, squared = jnp.sum(points**2, axis=1), graph.map_weights(jnp.square)
    popularity = graph.T @ own
    chances = jnp.stack([lengths, other * popularity, lengths / jnp.maximum(_relative(popularity), 1) ** 2])
    chances = safe_divide(chances, chances.sum(axis=1, keepdims=True))
    centres = matmul(chances, points)
    offsets = jnp.sum(centres**2, axis=1)[None]
    distances = lengths[:, None] - 2 * matmul(points, centres.T) + offsets

    total, summed = (graph @ other)[:, None], graph.dot(other[:, None] * points)
    selves = squared.dot(other[:, None] ** 2 * jnp.hstack([distances, jnp.ones_like(total)]))
    pairs = total**2 - selves[:, -1:]
    together = jnp.sum(summed**2, axis=1, keepdims=True) - 2 * total * matmul(summed, centres.T)
    several = pairs > 1e-3 * total**2
    alike = jnp.where(several, safe_divide(together + total**2 * offsets - selves[:, :-1], pairs), 0).min(
        axis=1
    )

    covariance = matmul(points.T, chances[1][:, None] * points) - jnp.outer(centres[1], centres[1])
    error = safe_sqrt(2 * jnp.sum(covariance**2)) * safe_divide(selves[:, -1], total[:, 0] ** 2)
    shares = own * (total * several)[:, 0]
    least = tuning.COHERENCE * safe_divide(jnp.sum(shares * alike), shares.sum())
    surely, perhaps = (
        safe_divide(jnp.maximum(alike + sign * STANDARD_ERRORS * error, 0), least) for sign in (-1, 1)
    )
    reliance = safe_divide(squared @ safe_divide(1.0, graph.T.row_sums()), graph.row_sums()) / tuning.RELIANCE
    # Spam is only ever an addition. Targets that get next to nothing from ordinary senders have nothing else.
    ordinary = safe_divide(graph.T @ (own > 0.5).astype(own.dtype), graph.T.row_sums())
    addition = jnp.minimum(safe_divide(graph @ (other * ordinary), total[:, 0]) / LEAST_ORDINARY, 1) ** 2
    doubt = (1 + (perhaps / 2.5) ** 3) / SURELY_NONE
    return (1 - jnp.minimum(jnp.maximum(surely, reliance**2), 1)) * addition / doubt
