"""The degree-corrected block model: what it counts of a graph, and how it corrects single labels."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial
from jax.typing import ArrayLike

from jax_ranmf import tuning
from jax_ranmf.core.algebra import matmul, row_argmax, safe_divide
from jax_ranmf.core.graph import Graph
from jax_ranmf.stages.draws import FIXED_KEY, uniform
from jax_ranmf.stages.robust import Sides
from jax_ranmf.stages.weights import pairs

PROBES = 16  # random vectors that measure the reciprocity
LEAST_NOISE = 0.01  # of a typical weight
DOUBT = 0.4  # the share of a starting label that is spread over all clusters, by their sizes
SETTLED = 1e-3  # the share of nodes that may still move in the last round
IMPOSSIBLE = -1e30


class Totals(NamedTuple):
    """Figures of each node that add up over a cluster. Weights are counted in units of their noise."""

    size: Any  # 1 for a node with an edge
    sent: Any
    received: Any
    sent_squares: Any  # the square of `sent`, for each node
    received_squares: Any
    loops: Any  # sent × received: the pair of a node with itself, which the model leaves out
    loop_squares: Any
    balance: Any  # (sent − received) / (sent + received), standardised like the next
    scale: Any  # ln(sent + received), less its mean and over √(its variance + `PROFILE_FLOOR`)


class Observed(NamedTuple):
    """A graph as the block model sees it."""

    graph: Graph  # with robust weights, in units of the noise
    nodes: Totals
    capacity: Any  # the weight of a typical edge, which fills its pair of nodes
    repeats: Any  # 1 + reciprocity: the two directions of a returned edge are one observation
    unit: Any  # what the weights were multiplied by, to be in units of the noise


class Polished(NamedTuple):
    labels: Array
    memberships: Array
    misfit: Array  # the variance of the nodes' edges over the clusters, relative to a block model's


@jax.jit
def observe(graph: Graph, weights: Sides) -> Observed:
    """Apply the robust weights, and measure the noise and the reciprocity around what degrees predict.

    The noise is the weight that is worth one edge: the entries' variance over their mean, as the larger of
    the ratio of the sums and the mean of the ratios. It is 1 in a sparse graph without weights.
    """
    plain_sent, plain_received = graph.row_sums(), graph.T.row_sums()
    plain, graph = graph, graph.scaled(*weights)
    sent, received, squared = graph.row_sums(), graph.T.row_sums(), graph.map_weights(jnp.square)
    total, loops = sent.sum(), sent * received
    chance = safe_divide(
        1.0, total - safe_divide(loops.sum(), total)
    )  # times the two degrees, it is a pair's mean
    pearson = (
        safe_divide(matmul(safe_divide(1.0, sent), squared @ safe_divide(1.0, received)), chance) - total
    )
    capacity = safe_divide(squared.row_sums().sum(), total)
    predicted = jnp.sum((chance * sent) ** 2) * jnp.sum(received**2) - jnp.sum((chance * loops) ** 2)
    noise = jnp.maximum(safe_divide(pearson, pairs(sent, received)), capacity - safe_divide(predicted, total))
    share = jnp.clip(safe_divide(noise, capacity), LEAST_NOISE, 1)  # more than one edge's worth is structure
    # The edge is a typical one before its discount, so that no edge counts more because others count less.
    capacity = safe_divide(matmul(weights[0], plain.map_weights(jnp.square) @ weights[1]), total)
    noise = share * capacity

    # Robust weights can part the two directions of an edge, and spam can hide them.
    reciprocity = jnp.maximum(_reciprocity(plain), _reciprocity(graph))

    degree = plain_sent + plain_received
    size = (degree > 0).astype(degree.dtype)

    def standardised(values: Array) -> Array:
        values = size * (values - safe_divide(values.sum(), size.sum()))
        return values * (safe_divide(jnp.sum(values**2), size.sum()) + tuning.PROFILE_FLOOR) ** -0.5

    unit = safe_divide(1.0, noise)
    sent, received, loops = sent * unit, received * unit, loops * unit**2
    profile = map(
        standardised, (safe_divide(plain_sent - plain_received, degree), jnp.log(degree + 1 - size))
    )
    nodes = Totals(size, sent, received, sent**2, received**2, loops, loops**2, *profile)
    return Observed(graph.map_weights(lambda w: w * unit), nodes, capacity * unit, 1 + reciprocity, unit)


@jax.jit(static_argnames="width")
def polish(
    observed: Observed,
    labels: Array,
    width: int,
    communities: ArrayLike = False,
    rounds: ArrayLike | None = None,
    further: Partial | None = None,
) -> Polished:
    """Correct `labels`, which are below `width`, by damped message passing. It opens no empty cluster.

    The further the graph is from a block model, the more a node keeps the label that it came with.
    `communities` ties the affinities to two values, one inside clusters and one between them.
    `rounds` can lower the most rounds from `POLISH_ROUNDS`.
    `further(memberships)` adds log-probabilities from something other than the edges.
    The memberships are differentiable in the graph's weights.
    """
    graph, nodes, repeats = observed.graph, observed.nodes, observed.repeats
    present, degree = nodes.size[:, None], nodes.sent + nodes.received
    anchors = jax.nn.one_hot(labels, width, dtype=graph.dtype) * present
    used, ones = anchors.any(axis=0), jnp.ones(width, graph.dtype)
    misfit = _misfit(observed, anchors)
    loyalty = jnp.where(communities, 0, tuning.LOYALTY * jnp.maximum(misfit - 1, 0)) * degree[:, None]
    profile = jnp.stack([nodes.balance, nodes.scale], axis=1)
    # A third of the judge's floor is enough here: polishing opens no cluster, so it cannot invent one.
    variances = (1 + 2 * safe_divide(jnp.sum(profile**2, axis=0), nodes.size.sum())) / 3
    known = jnp.hstack([nodes.sent[:, None], nodes.received[:, None], profile, present])

    def evidence(posterior: Array) -> tuple[Array, Array]:
        """The log-probability of each cluster for each node, and the information in an edge."""
        counts = matmul(posterior.T, graph.dot(posterior))
        sent, received, total = counts.sum(axis=1), counts.sum(axis=0), counts.sum() + 1e-9
        chance = jnp.outer(sent, received) / total
        inside = (jnp.trace(counts) + 0.5) / (jnp.trace(chance) + 0.5)
        between = (total - jnp.trace(counts) + 0.5) / (total - jnp.trace(chance) + 0.5)
        tied = jnp.where(jnp.eye(width, dtype=bool), inside, between)
        affinity = jnp.where(
            communities, tied, (counts + tuning.PRIOR_EDGES) / (chance + tuning.PRIOR_EDGES / tied)
        )
        logits = jnp.where(labels[:, None] == jnp.arange(width)[None], loyalty, 0)
        for side, rates in ((graph, affinity.T), (graph.T, affinity)):
            logits += side.dot(jnp.log(matmul(posterior, rates) + 1e-30))

        sums = matmul(known.T, posterior)
        means = safe_divide(sums[2:4], sums[4:])
        explained = safe_divide(jnp.sum(sums[2:4] * means, axis=1), sums[4].sum())
        precision = jnp.where(communities, 0, 1 / (variances - explained))
        slopes = precision[:, None] * means
        expected = jnp.stack([matmul(affinity, received), matmul(sent, affinity)]) / total / repeats
        prior = jnp.log(sums[4] + 1) - jnp.sum(slopes * means, axis=0) / 2
        logits = logits / repeats + matmul(known, jnp.vstack([-expected, slopes, prior[None]]))
        logits = logits if further is None else logits + further(posterior)
        return jnp.where(used[None], logits, IMPOSSIBLE), jnp.sum(counts * jnp.log(affinity)) / total

    Carry = tuple[Array, Array, Array, Array, Array]

    def one(carry: Carry) -> Carry:
        posterior, _, _, before, _ = carry
        logits, information = evidence(posterior)
        logits -= lax.stop_gradient(logits.max(axis=1, keepdims=True))
        after, odds = row_argmax(lax.stop_gradient(logits)), jnp.exp(logits)
        posterior = (posterior + odds * (present / matmul(odds, ones)[:, None])) / 2
        return posterior, logits, information, after, matmul(nodes.size, after != before)

    def unless_settled(carry: Carry, wanted: Array) -> tuple[Carry, None]:
        return lax.cond(
            wanted & (carry[4] > SETTLED * nodes.size.sum()), one, lambda carry: carry, carry
        ), None

    sizes = matmul(nodes.size, anchors)
    start = anchors + DOUBT * safe_divide(sizes, sizes.sum())[None] * present
    start = safe_divide(start, matmul(start, ones)[:, None])
    first = (
        start,
        jnp.where(anchors > 0, 0, IMPOSSIBLE * ones[None]),
        ones[0],
        jnp.maximum(labels, 0).astype(jnp.int32),
        ones[0] * jnp.inf,
    )
    wanted = jnp.arange(tuning.POLISH_ROUNDS) < (tuning.POLISH_ROUNDS if rounds is None else rounds)
    (_, logits, information, polished, _), _ = lax.scan(unless_settled, first, wanted)
    scale = softening(information * degree / repeats, matmul(used, ones), jnp)
    memberships = jax.nn.softmax(present * scale[:, None] * logits, axis=1)
    return Polished(jnp.where(nodes.size > 0, polished, -1), memberships, misfit)


def softening(information: Any, k: Any, xp: Any) -> Any:
    """What to multiply a node's log-probabilities by for its memberships, given the nats in its edges.

    The probability of a cluster nears 1 for any node with many edges, even one split 11 to 10. So the
    memberships count only as much of the evidence as it takes to single out one of `k` clusters.
    """
    enough = 1 + xp.log(xp.maximum(k, 1))
    return enough / xp.maximum(information, enough)


def _reciprocity(graph: Graph) -> Array:
    """The correlation of `A[i, j]` with `A[j, i]` around what degrees predict, from random probes."""
    sent, received = graph.row_sums(), graph.T.row_sums()
    loops, probes = sent * received, jnp.sign(uniform(FIXED_KEY, (graph.n, PROBES), graph.dtype) - 0.5)
    chance = safe_divide(1.0, sent.sum() - safe_divide(loops.sum(), sent.sum()))
    forward, backward = (
        side.dot(probes) - chance * (jnp.outer(own, matmul(other, probes)) - loops[:, None] * probes)
        for side, own, other in ((graph, sent, received), (graph.T, received, sent))
    )
    return jnp.clip(safe_divide(2 * jnp.sum(forward * backward), jnp.sum(forward**2 + backward**2)), 0, 1)


def _misfit(observed: Observed, members: Array) -> Array:
    """The spread of each node's edges over the clusters, relative to that of a multinomial draw."""
    graph, nodes = observed.graph, observed.nodes
    spread = chance = jnp.zeros((), graph.dtype)
    for side, degree in ((graph, nodes.sent), (graph.T, nodes.received)):
        by_node = side.dot(members)
        counts = matmul(members.T, by_node)
        shares = safe_divide(counts, counts.sum(axis=1, keepdims=True))
        gaps = (by_node - degree[:, None] * matmul(members, shares)) ** 2
        spread += matmul(safe_divide(1.0, degree), gaps).sum()
        chance += matmul(safe_divide(side.row_squares(), degree), members, shares * (1 - shares)).sum()
    return safe_divide(spread, chance) * jnp.maximum(observed.capacity, 1)
