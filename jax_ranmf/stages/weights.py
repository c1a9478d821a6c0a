"""Weights on a common scale, whatever their unit and however heavy their tail."""

from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jax_ranmf import tuning
from jax_ranmf.core.algebra import safe_divide
from jax_ranmf.core.graph import Graph

SMALLEST_VARIANCE = 1e-6  # below it, differences between weights may be rounding


class Reading(NamedTuple):
    """A weight w is read as `logistic(power × ln w + offset)`."""

    power: Any
    offset: Any

    def __call__(self, weights: Any, xp: ModuleType) -> Any:
        return (weights > 0) * xp.exp(-xp.logaddexp(0, -self.power * _logs(weights, xp) - self.offset))


def read_weights(graph: Graph, strong: ArrayLike = False) -> Graph:
    """The graph without self-loops, and with each weight w replaced by `logistic(p ln(w / g) − KNEE)`.

    g is the geometric mean of the weights, and `p = s / √(variance of ln(w / g) + share of pairs with no
    edge)`. That draws a heavy tail in, and spreads out weights that are close together in a complete graph.
    The gentle reading has s = ¼, which leaves the pattern of edges in charge. The `strong` one has s = 4, and
    its g has a factor for the sender and one for the receiver, so that their sizes are no structure.
    """
    return read(graph, strong)[0]


@jax.jit
def read(graph: Graph, strong: ArrayLike) -> tuple[Graph, Reading, Array]:
    """`read_weights`, with the reading and the 2 × n factors `1 / g` that it was applied after."""
    graph = graph.without_loops()
    pattern, logs = (
        graph.map_weights(f) for f in (lambda w: (w > 0).astype(w.dtype), lambda w: _logs(w, jnp))
    )
    sent, received, sums = pattern.row_sums(), pattern.T.row_sums(), logs.row_sums()
    senders = jnp.where(strong, safe_divide(sums, sent), safe_divide(sums.sum(), sent.sum()))
    receivers = jnp.where(strong, safe_divide(logs.T.row_sums() - pattern.T @ senders, received), 0)
    scales = jnp.exp(-jnp.stack([senders, receivers]))
    graph = graph.scaled(*scales)
    variance = safe_divide(graph.map_weights(lambda w: _logs(w, jnp)).row_squares().sum(), sent.sum())
    empty = jnp.maximum(1 - safe_divide(sent.sum(), pairs(sent, received)), SMALLEST_VARIANCE)
    reading = Reading(jnp.where(strong, *tuning.SPREADS[::-1]) * (variance + empty) ** -0.5, -tuning.KNEE)
    return graph.map_weights(lambda w: reading(w, jnp)), reading, scales


def pairs(sent: Array, received: Array) -> Array:
    """How many pairs there are of a node that sends and another that receives."""
    return jnp.sum(sent > 0, dtype=sent.dtype) * jnp.sum(received > 0) - jnp.sum((sent > 0) & (received > 0))


def _logs(weights: Any, xp: ModuleType) -> Any:
    return xp.log(xp.where(weights > 0, weights, 1))
