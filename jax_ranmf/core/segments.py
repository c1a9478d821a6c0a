"""Sums over consecutive segments of very unequal lengths, from gathers alone.

A scatter-add on a GPU queues the terms of a long segment at one address, and adds them in no fixed
order. Here the terms are cut into tiles of equal length. A segment adds up its *head*, the terms before
the next tile begins. Each tile adds up its *lead*, the terms of the segment that it begins in. The rest
of a segment is then a segment of leads: the same problem, shorter by the length of a tile.
"""

from collections.abc import Callable
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

Terms = Callable[[Array], Array]  # the rows of a matrix at given positions; it need not be stored

TILE = 8


def segment_sums(terms: Terms, ends: Array, starts: Array, stops: Array, stored: bool = False) -> Array:
    """Row i is the sum of the terms from `starts[i]` up to `stops[i]`, which is the end of a segment.

    `ends` has an entry for each term: the position after the last term of its segment.
    Unless the terms are `stored` already, no array holds more than a term for each tile or each segment.
    """

    def short_sums(starts: Array, stops: Array, most: int) -> Array:
        def term(place: ArrayLike) -> Array:
            inside = starts + place < stops
            return jnp.where(inside[:, None], terms(jnp.where(inside, starts + place, 0)), 0)

        places = np.arange(most, dtype=starts.dtype)
        return jax.vmap(term)(places).sum(axis=0) if stored else reduce(lax.add, map(term, places))

    if ends.size <= TILE:
        return short_sums(starts, stops, ends.size)
    heads = short_sums(starts, jnp.minimum(stops, TILE * _tiles_before(starts)), TILE - 1)
    firsts = jnp.arange(0, ends.size, TILE, dtype=ends.dtype)
    leads = by_rows(short_sums(firsts, jnp.minimum(ends[::TILE], firsts + TILE), TILE))
    ends, starts, stops = map(_tiles_before, (ends[::TILE], starts, stops))
    return heads + segment_sums(partial(take, leads), ends, starts, stops, stored=True)


def take(values: Array, positions: Array) -> Array:
    """`values[positions]`, for positions that are known to be in range."""
    return values.at[positions].get(mode="promise_in_bounds", wrap_negative_indices=False)


def by_rows(matrix: Array) -> Array:
    """The same matrix, stored row by row. XLA would fold a transpose into a gather and scatter its reads."""
    return lax.optimization_barrier(matrix.ravel()).reshape(matrix.shape)


def _tiles_before(positions: Array) -> Array:
    return lax.div(positions + (TILE - 1), jnp.asarray(TILE, positions.dtype))
