"""How badly each edge, and each node's edges, fit the clusters."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import gammainccinv

from jax_ranmf.pipeline.memberships import in_company
from jax_ranmf.pipeline.partitions import (
    edge_counts,
    entries,
    entry_rows,
    intersection,
    reweighted,
    without_loops,
)
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.pipeline.result import Clustering

FEW = 2.0  # the edges at which a node's mean surprise counts half
FALSE_ALARM = 0.05  # the chance of marking any node of a graph that follows the model


class Outliers(NamedTuple):
    scores: np.ndarray
    marked: np.ndarray  # which nodes stand out beyond chance
    sends: np.ndarray  # whether a node is odder as a sender than as a receiver
    edges: sp.csr_array  # the surprise of each edge between two nodes


def edge_surprises(edges: sp.csr_array, quotient: Quotient, labels: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the weight between each edge's clusters, over what degrees alone predict.

    The edge itself is left out of that weight, and a cell with little to go by takes the background's.
    """
    rows, columns = labels[entry_rows(edges)], labels[edges.indices]
    chance, known = quotient.expected(rows, columns), (rows >= 0) & (columns >= 0)
    others = np.maximum(entries(quotient.counts, rows, columns) - quotient.repeats * edges.data, 0)
    return known * np.log((np.maximum(chance, 0) + 1) / (others + min(quotient.background, 1)))


def return_surprises(edges: sp.csr_array, labels: np.ndarray) -> np.ndarray:
    """The same for whether each edge is returned, given how many between its two clusters are."""
    pattern, sources, targets = reweighted(edges, np.ones(edges.nnz)), entry_rows(edges), edges.indices
    returned = (pattern + pattern.multiply(pattern.T)).data > 1
    sent, received = edge_counts(edges)
    chance = -np.expm1(-sent[targets] * (received[sources] / edges.nnz))
    cells = intersection(labels[sources], labels[targets])
    # The share of the returns that chance does not explain, with the edge itself left out.
    beyond, room = (np.bincount(cells, each)[cells] - each for each in (returned - chance, 1 - chance))
    overall = np.sum(returned - chance) / (np.sum(1 - chance) + 1)
    share = np.clip((beyond + 5 * overall) / (room + 5), 0, 0.95)
    return -np.where(returned, np.log1p(share * (1 - chance) / np.maximum(chance, 1e-12)), np.log1p(-share))


def find(clustering: Clustering) -> Outliers:
    """A node's score is its edges' mean surprise less the usual one, shrunk by its standard error."""
    # A cluster of one node fits that node's edges whatever they are, so it cannot vouch for them.
    labels, graph, robust = in_company(clustering), clustering.graph, clustering.counting.robust
    edges, n, present = graph.counts, len(labels), (labels >= 0) & (graph.totals.size > 0)
    ends = entry_rows(edges), edges.indices
    surprises = edge_surprises(edges, graph.merged(labels, clustering.k), labels)
    if clustering.finer is not None:
        moved = labels != clustering.labels
        finer = edge_surprises(edges, graph.merged(clustering.finer), clustering.finer)
        surprises = np.where(moved[ends[0]] | moved[ends[1]], surprises, (surprises + finer) / 2)
    surprises += return_surprises(edges, labels)
    if clustering.counting.strong:  # the clusters were found in the weights, so a weight can be odd too
        scales, raw = clustering.counting.scales, without_loops(clustering.job.adjacency).data
        logs = np.log(raw * scales[0][ends[0]] * scales[1][ends[1]])
        surprises += (logs**2 / np.mean(logs**2 + 1e-12) - 1) / 2
    weights = edges.data * (present[ends[0]] | present[ends[1]])
    typical = np.average(surprises, weights=weights)
    excess = surprises - typical
    variance, third = (np.average(excess**power, weights=weights) for power in (2, 3))
    deviation = np.sqrt(variance) + 1e-6

    # A node's own robust weight must not hide its edges, and an edge to spam says little of the other end.
    sums = np.zeros((3, 3, n))  # of excess, weight and squared weight; as a sender, as a receiver and as both
    for side, nodes in enumerate(ends):
        own = weights / robust[side][nodes]
        sums[:, side] = [np.bincount(nodes, values, n) for values in (own * excess, own, own**2)]
    sums[:, 2] = sums[:, 0] + sums[:, 1]
    means = sums[0] / np.maximum(sums[1], 1e-30) / deviation
    # Each node's number of independent edges.
    counts = sums[1] ** 2 / np.maximum(sums[2], 1e-60) / np.array([[1], [1], [graph.repeats]])
    # Large nodes often link across clusters as a matter of course. Spam must not set that trend.
    plain = present & (robust.min(axis=0) > 0.5)
    size = np.log1p(counts[2]) - np.log1p(counts[2][present]).mean()
    trend = max(np.sum((size * means[2])[plain]) / (np.sum(size[plain] ** 2) + 1), 0) * np.maximum(size, 0)
    scores = np.where(present, (means[2] - plain * trend) * counts[2] / (counts[2] + FEW), 0)
    strengths = np.where(counts > 0, means * np.sqrt(counts), -np.inf)
    mean, count = (each[strengths.argmax(axis=0), np.arange(n)] for each in (means, counts))

    # Against its own cluster, since some clusters' edges tell less than others'.
    sizes = np.maximum(np.bincount(labels + 1, counts[2]), 1e-9)
    usual = (np.bincount(labels + 1, counts[2] * means[2]) / sizes)[labels + 1]
    spread = max(
        np.median((means[2] - usual)[present] ** 2 / 0.455 - 1 / np.maximum(counts[2][present], 1e-9)), 0
    )
    # The tail of a mean of few edges is far from Gaussian, so each limit is a gamma distribution's.
    errors, chance = 1 / np.sqrt(np.maximum(count, 1)), FALSE_ALARM / 3 / present.sum()
    sizes = 2.0 ** np.arange(24)
    shapes = 4 * sizes / max(third / deviation**3, 0.01) ** 2
    limits = np.interp(
        np.log(np.maximum(count, 1)), np.log(sizes), (gammainccinv(shapes, chance) - shapes) / np.sqrt(shapes)
    )
    apart = mean - usual > limits * np.sqrt(errors**2 + spread)
    # Odd nodes can become a cluster of their own: a small one whose edges tell next to nothing.
    blank = (usual * deviation > -0.6 * typical) & (np.bincount(labels + 1)[labels + 1] < present.sum() / 5)
    spam = (blank | (robust.min(axis=0) < 0.5)) & (mean > limits * errors)
    return Outliers(
        scores, present & (apart | spam), strengths[0] >= strengths[1], reweighted(edges, surprises)
    )
