"""Coarser and finer partitions around the chosen one, each nested in the one above."""

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.merging import linked_tree
from jax_ranmf.pipeline.partitions import (
    between_clusters,
    by_size,
    count,
    entry_rows,
    homes,
    intersection,
    reweighted,
    without_loops,
)
from jax_ranmf.pipeline.quotient import Quotient

CONTRAST = 2.0  # how many times more a coarse cluster's parts must link to each other than to the rest
SPACING = 1.5  # the least ratio between the numbers of clusters of two levels
JUMPS = 12  # the cuts of the dendrogram that are tried


def coarser(quotient: Quotient) -> list[np.ndarray]:
    """Groupings of the clusters, from the coarsest. Each must save more than it takes to describe.

    Communities are grouped by the edges between them, and other clusters by the neighbours that they share.
    """
    links, k = _similarity(quotient), quotient.k
    volumes = links.sum(axis=1)
    if k < 4 or not without_loops(links).nnz:
        return []

    def cost(table: np.ndarray, first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> np.ndarray:
        return np.log(table[first, 1] * table[second, 1] / shared)

    tree = linked_tree(without_loops(links), np.column_stack([links.diagonal() / 2, volumes]), cost)
    jumps = np.diff(tree.costs, append=np.inf)
    cuts = {int(size): tree.cut(size) for size in (k, *(k - 1 - np.argsort(-jumps)[:JUMPS]))}
    # The weight inside the groups of each cut, and what chance would put there. Each edge has two ends.
    kept = {
        size: np.array(
            [between_clusters(links, cut).trace(), np.sum(np.bincount(cut, volumes) ** 2) / volumes.sum()]
        )
        / 2
        for size, cut in cuts.items()
    }
    kept[1], chosen = np.full(2, volumes.sum() / 2), [1, k]

    def saving(size: int) -> float:
        above, below = (
            max(each for each in chosen if each <= size),
            min(each for each in chosen if each >= size),
        )
        near, far = (
            np.maximum(kept[size] - kept[below], 0) + 0.5,
            np.maximum(kept[above] - kept[size], 0) + 0.5,
        )
        if min(size / above, below / size) < SPACING or near[0] / near[1] < CONTRAST * far[0] / far[1]:
            return 0.0
        gain = sum(
            sign * e * np.log(e / chance) for sign, (e, chance) in ((1, near), (1, far), (-1, near + far))
        )
        return float(gain / quotient.repeats - below * np.log(size / above))

    while saving(best := max(cuts, key=saving)) > 0:
        chosen.append(best)
    return [cuts[size] for size in sorted(chosen)[1:-1]]


def nested(labels: np.ndarray, fine: np.ndarray) -> np.ndarray | None:
    """`labels` split as `fine` splits them, or None if that adds few clusters.

    Where a cluster of `fine` spills into a second one of `labels`, those nodes join its largest part.
    """
    at_home = (fine >= 0) & (labels >= 0) & (homes(fine, labels)[fine] == labels)
    parts = homes(np.where(at_home, labels, -1), np.where(at_home, fine, -1))
    largest = np.pad(parts, (0, count(labels) + 1 - len(parts)), constant_values=-1)
    finer = by_size(np.where(labels < 0, -1, intersection(labels, np.where(at_home, fine, largest[labels]))))
    return finer if count(finer) >= SPACING * count(labels) else None


def _similarity(quotient: Quotient) -> sp.csr_array:
    counts, totals = quotient.counts, quotient.totals
    if quotient.structure == "communities":
        links = sp.csr_array(counts + counts.T)
    else:
        by_target, by_source = (
            sp.diags_array(1 / np.maximum(side, 1e-9)) for side in (totals.received, totals.sent)
        )
        links = sp.csr_array(counts @ by_target @ counts.T + counts.T @ by_source @ counts)
    links = reweighted(
        links, links.data * (quotient.kinds[entry_rows(links)] == quotient.kinds[links.indices])
    )
    links.eliminate_zeros()
    return links
