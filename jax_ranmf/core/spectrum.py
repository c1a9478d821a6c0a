"""Leading eigenvectors and singular vectors, from products alone."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import matmul, safe_divide, safe_sqrt
from jax_ranmf.core.graph import Graph

MAX_DEGREE = 8
# Of the first and of the second vector over the last, in one round: their squares must fit in a Gram matrix.
# In a dense graph the first is far ahead, but then it converges at once and the others hold little of it.
MAX_GAINS = 1e4, 1e2


def leading(
    operator: Callable[[Array], Array], block: Array, floor: ArrayLike, rounds: ArrayLike
) -> tuple[Array, Array]:
    """The largest eigenvalues of a symmetric operator with none below `floor`, and their vectors.

    This is subspace iteration from `block`, with a Chebyshev filter that damps all that lies below the
    block's smallest Ritz value. The last few vectors are rough, so ask for more than are needed.
    """

    Carry = tuple[Array, Array, Array]  # the values, their vectors, and the operator applied to those

    def refine(count: Array, carry: Carry) -> Carry:
        values, block, image = carry
        radius = jnp.maximum(values[-1] - floor, (values[0] - floor) / MAX_GAINS[0]) / 2
        scale, centre = safe_divide(1.0, radius), floor + radius
        growths = jnp.arccosh(jnp.maximum((values[:2] - centre) * scale, 1.001))
        # Early Ritz values understate the largest eigenvalue, so the degree starts low.
        degree = jnp.min(jnp.arccosh(jnp.array(MAX_GAINS, values.dtype)) // growths)
        degree = jnp.clip(degree, 1, MAX_DEGREE).astype(jnp.int32)

        def recur(_: Array, pair: tuple[Array, Array]) -> tuple[Array, Array]:
            now, before = pair
            return 2 * scale * (operator(now) - centre * now) - before, now

        first = jnp.where(count == 0, block, scale * (image - centre * block))
        block, _ = lax.fori_loop(1, jnp.minimum(degree, 2 * count), recur, (first, block))
        image = operator(block)
        gram = matmul(block.T, block)
        units = safe_divide(1.0, safe_sqrt(jnp.diag(gram)))
        squares, axes = jnp.linalg.eigh(gram * jnp.outer(units, units))
        sound = squares > 8 * jnp.finfo(block.dtype).eps * squares[-1]
        whiten = axes * jnp.outer(units, jnp.where(sound, safe_divide(1.0, safe_sqrt(squares)), 0))
        reduced = matmul(whiten.T, matmul(block.T, image), whiten)
        values, axes = jnp.linalg.eigh(reduced + jnp.diag(jnp.where(sound, 0, floor)))
        turn = matmul(whiten, axes[:, ::-1])
        return values[::-1], matmul(block, turn), matmul(image, turn)

    return lax.fori_loop(0, rounds + 1, refine, (jnp.ones(block.shape[1], block.dtype), block, block))[:2]


def singular_vectors(graph: Graph, guess: Array, rounds: ArrayLike) -> tuple[Array, Array, Array]:
    """The largest singular values, then the left and the right vectors, from a `guess` at the right ones."""
    squares, left = leading(lambda x: graph.dot(graph.T.dot(x)), graph.dot(guess), 0.0, rounds)
    return safe_sqrt(squares), left, graph.T.dot(left) * safe_divide(1.0, safe_sqrt(squares))[None]
