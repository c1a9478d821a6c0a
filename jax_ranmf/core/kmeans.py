"""k-means on directions, which turns an embedding into a start."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import matmul, row_argmax, safe_divide, safe_sqrt

SAMPLE = 1024  # points that place the centres, plus 32 for each centre
FEWEST_TRIES, MOST_TRIES = 3, 32
SEED_TRIALS = 6
LLOYD_STEPS = 12


def unit_rows(points: Array) -> Array:
    return points * safe_divide(1.0, safe_sqrt(jnp.sum(points**2, axis=1, keepdims=True)))


def draws_shape(n: int, width: int) -> tuple[int, int, int]:
    """Of the uniform random numbers that `kmeans` needs for `n` points and up to `width` centres.

    A try sees only a sample, so beside the rest of the work on a large graph, more tries cost nothing.
    """
    return min(FEWEST_TRIES + n // (SAMPLE + 32 * width) // 4, MOST_TRIES), width, SEED_TRIALS


def kmeans(points: Array, k: ArrayLike, draws: Array) -> Array:
    """Each row's nearest of `k` centres. Rows of zeros do not move the centres."""
    width = draws.shape[1]
    weights = jnp.any(points != 0, axis=1).astype(points.dtype)
    sample, size = points, SAMPLE + 32 * width
    if len(points) > size:
        chosen = _draw(weights, (jnp.arange(size, dtype=points.dtype) + 0.5) / size)
        sample, weights = points[chosen], weights[chosen]

    def attempt(number: Array, best: tuple[Array, Array]) -> tuple[Array, Array]:
        def lloyd(_: Array, centres: Array) -> Array:
            return lloyd_step(sample, weights, nearest(sample, centres, k), centres)

        centres = _seeds(sample, weights, k, draws[number])
        centres = lax.fori_loop(0, LLOYD_STEPS, lloyd, centres)
        spread = jnp.sum(weights * _distances(sample, centres, k).min(axis=1))
        return jnp.minimum(spread, best[0]), jnp.where(spread < best[0], centres, best[1])

    nothing = jnp.full((), jnp.inf, points.dtype), jnp.zeros((width, points.shape[1]), points.dtype)
    return nearest(points, lax.fori_loop(0, len(draws), attempt, nothing)[1], k)


def nearest(points: Array, centres: Array, k: ArrayLike) -> Array:
    """Each row's nearest of the first `k` centres."""
    return row_argmax(-_distances(points, centres, k))


def lloyd_step(points: Array, weights: Array, labels: Array, centres: Array) -> Array:
    """The mean of each cluster. An empty one keeps its centre."""
    members = (labels[None] == jnp.arange(len(centres))[:, None]) * weights[None]
    sizes = members.sum(axis=1, keepdims=True)
    return jnp.where(sizes > 0, safe_divide(matmul(members, points), sizes), centres)


def _seeds(points: Array, weights: Array, k: ArrayLike, uniform: Array) -> Array:
    """Greedy k-means++: each centre is the best of a few points drawn far from the earlier ones."""
    squares = jnp.sum(points**2, axis=1)

    def add(number: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        centres, gaps = carry
        trials = _draw(weights * gaps, uniform[number])
        distances = squares[trials, None] + squares[None] - 2 * matmul(points[trials], points.T)
        distances = jnp.clip(distances, 0, gaps[None])
        winner = jnp.argmin(matmul(distances, weights))
        return centres.at[number].set(points[trials[winner]]), distances[winner]

    centres = jnp.zeros((len(uniform), points.shape[1]), points.dtype)
    return lax.fori_loop(0, k, add, (centres, jnp.full_like(squares, 4 * squares.max())))[0]


def _draw(weights: Array, uniform: Array) -> Array:
    totals = jnp.cumsum(weights)
    method = "compare_all" if len(uniform) <= SEED_TRIALS else "scan"
    places = jnp.searchsorted(totals, uniform * totals[-1], side="right", method=method)
    return jnp.minimum(places, len(weights) - 1)


def _distances(points: Array, centres: Array, k: ArrayLike) -> Array:
    """Squared distances, less each point's own squared length."""
    squares = jnp.where(jnp.arange(len(centres)) < k, jnp.sum(centres**2, axis=1), jnp.inf)
    return squares[None] - 2 * matmul(points, centres.T)
