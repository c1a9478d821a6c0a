"""The label-free score of a partition: the nats that it saves in describing the graph.

    score = max(communities + flows, sizes) + balance − labels

One cluster scores zero. docs/method.md gives each term. The formulas take an array library, so that the
same ones serve a traced partition in JAX and a sparse table of thousands of clusters in NumPy.
"""

from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jax_ranmf.core.algebra import matmul
from jax_ranmf.stages.blocks import Observed, Totals

CONCENTRATIONS = 4.0 ** np.arange(-7, 2)  # of the Dirichlet priors that are tried, per edge
TINY = 1e-9


class Blocks(NamedTuple):
    """A partition as the judge sees it. Cells between clusters that hold no weight may be left out."""

    clusters: Totals
    inside: Any  # the weight inside each cluster
    rows: Any  # of each cell between two clusters
    columns: Any
    between: Any  # its weight
    capacity: Any
    repeats: Any


class Terms(NamedTuple):
    """The parts of a score, in nats."""

    communities: Any  # saved by how much weight each cluster keeps inside
    flows: Any  # saved by where the rest goes
    balance: Any  # saved by how much of their weight the clusters' nodes send
    sizes: Any  # saved by the sizes of the clusters' nodes
    direction: Any  # the same as `balance`, counted by edges. It would split any graph of uneven degrees
    labels: Any  # the cost of the partition
    entropy: Any  # of the clusters at the edges' ends: the most that the edges could save

    def score(self, structure: str = "auto", sizes: bool = True) -> Any:
        """`structure` keeps only its own saving. With `sizes`, degrees alone can be structure."""
        if structure == "communities":
            return self.communities - self.labels
        edges = self.flows + (sizes * self.direction if structure == "flows" else self.communities)
        return edges + sizes * (self.sizes > edges) * (self.sizes - edges) + self.balance - self.labels


@jax.jit(static_argnames=("width", "structure"))
def score_partition(observed: Observed, labels: Array, width: int, structure: str = "auto") -> Array:
    """The score of `labels`, which are below `width`. Higher is better."""
    members = jax.nn.one_hot(labels, width, dtype=observed.graph.dtype)
    counts = matmul(members.T, observed.graph.dot(members))
    rows, columns = np.nonzero(~np.eye(width, dtype=bool))
    clusters = Totals(*matmul(jnp.stack(observed.nodes), members))
    blocks = Blocks(
        clusters, counts.diagonal(), rows, columns, counts[rows, columns], observed.capacity, observed.repeats
    )
    return terms(blocks, jnp).score(structure)


def terms(blocks: Blocks, xp: ModuleType = np) -> Terms:
    clusters, inside, rows, columns, between, capacity, repeats = blocks
    whole = Totals(*(xp.sum(column) for column in clusters))
    total, kept, pairs = whole.sent, xp.sum(inside), xp.maximum(own_pairs(whole), TINY)
    own = xp.maximum(own_pairs(clusters), 0) / pairs  # the share of the weight that degrees put in each cell
    others, share = clusters.sent[rows] * clusters.received[columns] / pairs, xp.sum(own)

    split = _xlog(kept, total * share, xp) + _xlog(xp.sum(between), total * (1 - share), xp)
    among = _uneven(inside / repeats, own / xp.maximum(share, TINY), xp) * repeats
    across = _uneven(between, others / xp.maximum(1 - share, TINY), xp)
    dense = xp.sum(crowding(inside, total * own, clusters, capacity, xp))

    # What is kept inside is a community only where it is more than chance would keep.
    assortative = kept > total * share
    of_inside, of_rest = (split + among) / repeats, across / repeats
    balance, sizes = (_explained(sums, clusters.size, xp) for sums in (clusters.balance, clusters.scale))
    flows = of_rest + ~assortative * of_inside
    entropy = (
        -sum(xp.sum(_xlog(side, total, xp)) for side in (clusters.sent, clusters.received)) / 2 / repeats
    )
    communities = assortative * of_inside + dense / repeats
    even = (clusters.sent + clusters.received) / 2
    direction = sum(xp.sum(_xlog(side, even, xp)) for side in (clusters.sent, clusters.received))
    return Terms(communities, flows, balance, sizes, direction, _cost_of_labels(clusters.size, xp), entropy)


def own_pairs(totals: Totals) -> Any:
    """The sum of `sent × received` over the pairs of two different members."""
    return totals.sent * totals.received - totals.loops


def crowding(inside: Any, chance: Any, totals: Totals, capacity: Any, xp: ModuleType) -> Any:
    """What a cluster's weight beyond `chance` saves over a Poisson count, as a pair holds at most one edge.

    Unequal degrees leave less room. The excess is missing elsewhere, at the whole graph's density.
    """
    squares = xp.maximum(totals.sent_squares * totals.received_squares - totals.loop_squares, TINY)
    room = xp.maximum(capacity * own_pairs(totals) * (own_pairs(totals) / squares), TINY)

    def saving(weight: Any) -> Any:
        return weight + xp.maximum(room - weight, 0) * xp.log1p(-xp.clip(weight / room, 0, 1 - 1e-6))

    # In a dense graph the noise is lower, so an edge counts several units. That much is saved already.
    units, excess = xp.maximum(capacity, 1), inside - chance
    elsewhere, already = excess * xp.log(units), (units - 1) * (_xlog(inside, chance, xp) - excess)
    return (excess > 0) * xp.maximum(saving(inside) - saving(chance) - elsewhere - already, 0) / units


def _uneven(counts: Any, shares: Any, xp: ModuleType) -> Any:
    """What is saved by letting `counts` stray from their `shares`: a Dirichlet-multinomial's log odds.

    A cell with at most one edge adds nothing, so only the others need the gamma function.
    """
    total = xp.maximum(xp.sum(counts), 1)
    if xp is np:
        counts, shares = counts[counts > 1], shares[counts > 1]
    priors = total * xp.asarray(CONCENTRATIONS, total.dtype)
    cells = _rising(priors[:, None] * xp.maximum(shares, TINY)[None], xp.maximum(counts, 1)[None], xp)
    return xp.maximum(xp.max(xp.sum(cells, axis=1) - _rising(priors, total, xp)), 0)


def _rising(start: Any, count: Any, xp: ModuleType) -> Any:
    """`Σ ln(1 + i / start)` for i below `count`, by Stirling's series, in a form that float32 survives."""
    after, rest = start + 1, count - 1
    correction = (1 / (after + rest) - 1 / after) / 12
    return (after + rest - 0.5) * xp.log1p(rest / after) + rest * (xp.log1p(1 / start) - 1) + correction


def log_factorial(count: Any, xp: ModuleType) -> Any:
    return _rising(1.0, xp.maximum(count, 1), xp)


def _explained(sums: Any, sizes: Any, xp: ModuleType) -> Any:
    """What a mean for each cluster saves on a standardised figure of the nodes, taken as Gaussian."""
    nodes = xp.maximum(xp.sum(sizes), 1)
    return -nodes / 2 * xp.log1p(-xp.sum(sums**2 / xp.maximum(sizes, 1)) / nodes)


def _cost_of_labels(sizes: Any, xp: ModuleType) -> Any:
    """The logarithm of the ways to choose the sizes and then the members. The clusters have no order."""
    n, k = xp.sum(sizes), xp.sum(xp.minimum(sizes, 1))
    members = log_factorial(n, xp) - xp.sum(log_factorial(sizes, xp)) - log_factorial(k, xp)
    return members + log_factorial(n - 1, xp) - log_factorial(k - 1, xp) - log_factorial(n - k, xp)


def _xlog(count: Any, expected: Any, xp: ModuleType) -> Any:
    return count * xp.log(xp.maximum(count, TINY) / xp.maximum(expected, TINY))
