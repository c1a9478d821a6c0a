"""Clusters from the bottom up, in time and memory that grow with the edges alone.

Nodes move to the neighbouring cluster that raises the modularity most, and the clusters become the nodes of
the next level, as in the Louvain method. Modularity merges small clusters in the end, so each branch of the
levels is cut where the judge likes it best.
"""

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.partitions import (
    between_clusters,
    cluster_sums,
    compact,
    count,
    intersection,
    row_maxima,
    without_loops,
)
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.pipeline.threads import joined, row_parts

GROUPS = 4  # of nodes that move at once
MOST_SWEEPS = 8
MOST_BISECTIONS, BISECTION_STEPS = 4, 16
SETTLED = 0.02  # the share of nodes that may still move in the last sweep


def coarsen(graph: Quotient, rng: np.random.Generator) -> list[np.ndarray]:
    """Partitions into communities: the best cut of the levels, and then each level from the finest."""
    steps, quotients = _louvain(graph.counts + graph.reversed, rng), [graph]
    for step in steps:
        quotients.append(quotients[-1].merged(step))
    levels = _composed(steps)
    background = min(quotient.background for quotient in quotients)
    # A cluster stays whole if it is worth more than the best cut of its parts.
    best, labels, used = quotients[1].worth(quotients[1].inside, quotients[1].table, background), levels[0], 0
    for step, level, below, quotient in zip(
        steps[1:], levels[1:], quotients[1:], quotients[2:], strict=False
    ):
        whole, parts = quotient.worth(quotient.inside, quotient.table, background), np.bincount(step, best)
        used += below.k
        best, labels = np.maximum(whole, parts), np.where((whole >= parts)[level], used + level, labels)
    return [compact(labels), *levels]


def coarsen_flows(graph: Quotient, rng: np.random.Generator) -> np.ndarray:
    """The top level of a graph that has each node twice, as a sender and as a receiver.

    A community there is a flow. Nodes share a cluster if they send into the same flow and receive from one.
    """
    links = sp.block_array([[None, graph.counts], [graph.reversed, None]], format="csr")
    idle = np.diff(links.indptr) == 0
    return intersection(*np.where(idle, -1, _composed(_louvain(links, rng))[-1]).reshape(2, -1))


def bisected(graph: Quotient, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cut each cluster in two by the slowest mode of a walk inside it, wherever its halves are worth more."""
    whole, active = graph.merged(labels), np.ones(count(labels), bool)
    edges, background = graph.counts.tocoo(), whole.background
    for _ in range(MOST_BISECTIONS):
        inside = (labels[edges.row] == labels[edges.col]) & active[labels[edges.row]]
        edges = sp.coo_array((edges.data[inside], (edges.row[inside], edges.col[inside])), edges.shape)
        links = sp.csr_array(edges, dtype=np.float32)
        turned, degrees = links.T, links.sum(axis=0) + links.sum(axis=1) + np.float32(1e-20)
        mode, volumes = rng.standard_normal(len(labels), np.float32), np.bincount(labels, degrees)
        places = labels.astype(np.intp)
        for _ in range(BISECTION_STEPS):
            mode = (links @ mode + turned @ mode) / degrees + mode / 3
            mode -= (np.bincount(places, degrees * mode) / volumes).astype(np.float32)[places]
        halves = 2 * labels + (mode > 0)
        kept = np.bincount(
            halves[edges.row], edges.data * (halves[edges.row] == halves[edges.col]), 2 * len(active)
        )
        table = cluster_sums(graph.table, halves, len(kept))
        apart = graph.worth(kept, table, background).reshape(-1, 2).sum(axis=1)
        together = graph.worth(
            np.bincount(labels[edges.row], edges.data, len(active)), table[::2] + table[1::2], background
        )
        # The logarithm is the cost of one more cluster's size and affinity.
        split = active & (apart > together + np.log(len(labels)))
        if not split.any():
            break
        labels = np.where(
            split[labels] & (mode > 0), (np.cumsum(split) + len(split) - 1)[labels], labels
        ).astype(np.int32)
        active = np.append(split, np.ones(split.sum(), bool))
    return labels


def _composed(steps: list[np.ndarray]) -> list[np.ndarray]:
    levels = steps[:1]
    for step in steps[1:]:
        levels.append(step[levels[-1]])
    return levels


def _louvain(links: sp.csr_array, rng: np.random.Generator) -> list[np.ndarray]:
    """For each level, the new cluster of each cluster of the level below."""
    links = sp.csr_array(links, dtype=np.float32)
    volumes = links.sum(axis=1, dtype=np.float64)
    steps: list[np.ndarray] = []
    while True:
        labels = _move_nodes(links, volumes, rng)
        if steps and count(labels) == len(labels):
            return steps
        steps.append(labels)
        links, volumes = between_clusters(links, labels), np.bincount(labels, volumes)
        links = without_loops(links)


def _move_nodes(links: sp.csr_array, volumes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Labels from sweeps of moves. `links` is symmetric and has no diagonal."""
    n, shares = len(volumes), (volumes / volumes.sum()).astype(np.float32)
    labels, volumes = np.arange(n, dtype=np.int32), volumes.astype(np.float32)
    ones, offsets = np.ones(n, np.float32), np.arange(n + 1, dtype=np.int32)
    members = sp.csr_array((ones, labels, offsets), shape=(n, n))
    labels = members.indices  # moves change the matrix too

    def choices(part: tuple[np.ndarray, sp.csr_array]) -> tuple[np.ndarray, np.ndarray]:
        """The best cluster among each node's neighbours, and what the node gains there."""
        rows, gains = part[0], part[1] @ members
        lengths = np.diff(gains.indptr)
        values = gains.data - np.repeat(volumes[rows], lengths) * held.take(gains.indices)
        at_home = np.flatnonzero(gains.indices == np.repeat(labels[rows], lengths))
        homes = rows[np.searchsorted(gains.indptr, at_home, "right") - 1]
        values[at_home] += 1.001 * volumes[homes] * shares[homes]  # a node does not repel itself
        return row_maxima(gains.indptr, gains.indices, values)

    groups = [
        (rows, [(rows[part], links[rows[part]]) for part in row_parts(len(rows), links.nnz // GROUPS)])
        for rows in map(np.sort, np.array_split(rng.permutation(n), min(GROUPS, n)))
    ]
    for _ in range(MOST_SWEEPS):
        moved = 0
        for rows, parts in groups:
            held, own = np.bincount(labels, shares, n).astype(np.float32), labels[rows]
            best, gain = joined(choices, parts)
            moving = (best != own) & (gain > 0)
            # Of two clusters whose nodes would trade places at once, only the higher gives its nodes up.
            wishes = np.full(n, -1, np.int32)
            wishes[own[moving]] = best[moving]
            moving &= (wishes[best] != own) | (best < own)
            labels[rows[moving]] = best[moving]
            moved += int(moving.sum())
        if moved <= SETTLED * n:
            break
    return compact(labels)
