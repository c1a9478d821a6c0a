"""Join the clusters of a fine partition in pairs, the cheapest first, so that any k can be cut from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from jax_ranmf.pipeline.partitions import (
    between_clusters,
    cluster_sums,
    entry_rows,
    row_maxima,
    without_loops,
)
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.stages import judge
from jax_ranmf.stages.blocks import Totals

DENSE_K = 64  # up to here every pair of clusters is priced, and beyond it only those that share an edge

Cost = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Dendrogram:
    """Pairs of the `k` leaves, in the order in which their clusters join."""

    k: int
    pairs: np.ndarray
    costs: np.ndarray

    @property
    def fewest(self) -> int:
        return self.k - len(self.pairs)

    def cut(self, k: int) -> np.ndarray:
        """Each leaf's cluster, once there are `k` of them or as near as the pairs allow."""
        places, gaps = self._row
        return np.cumsum(gaps >= max(self.k - k, 0), dtype=np.int32)[places] - 1

    @cached_property
    def _row(self) -> tuple[np.ndarray, np.ndarray]:
        """The leaves' places in a row where each cluster is a run, and when each joins the one before."""
        runs, gaps = [[leaf] for leaf in range(self.k)], np.full(self.k, len(self.pairs) + self.k)
        for number, (first, second) in enumerate(self.pairs.tolist()):
            longer, shorter = sorted((runs[first], runs[second]), key=len, reverse=True)
            gaps[shorter[0]] = number
            longer += shorter
            for leaf in shorter:
                runs[leaf] = longer
        order = [leaf for first, run in enumerate(runs) if run[0] == first for leaf in run]
        return np.argsort(order), gaps[order]


def dendrogram(quotient: Quotient, structure: str, sizes: bool) -> Dendrogram:
    """The merges that lose the least score, down to one cluster of each kind."""
    pairs, costs, leaves = [], [], np.arange(quotient.k)
    if quotient.k > DENSE_K:
        tree = community_tree(quotient)
        labels = tree.cut(DENSE_K)
        pairs, costs = list(tree.pairs[: quotient.k - DENSE_K]), list(tree.costs[: quotient.k - DENSE_K])
        leaves, quotient = _representatives(labels), quotient.merged(labels)
    if quotient.k > DENSE_K:  # what is left shares no edge, so the smallest of each kind go together
        order = np.lexsort((quotient.totals.size, quotient.kinds))
        neighbours = np.stack([order[:-1], order[1:]], axis=1)[np.diff(quotient.kinds[order]) == 0]
        chain = list(leaves[neighbours[np.argsort(_ruler(len(neighbours)), kind="stable")]])
        return _tree(len(labels), pairs + chain, costs + [np.inf] * len(chain))
    total = quotient.k + len(pairs)
    counts, table, kinds = quotient.counts.toarray(), quotient.table.copy(), quotient.kinds
    while len(leaves) > 1:
        prices = pair_costs(quotient, counts, table, structure, sizes)
        prices[(kinds[:, None] != kinds) | np.eye(len(kinds), dtype=bool)] = np.inf
        kept = np.ones(len(leaves), bool)
        for _ in range(1 + len(leaves) // 12):
            first, second = divmod(int(prices.argmin()), len(leaves))
            if np.isfinite(prices[first, second]):
                pairs.append(leaves[[first, second]])
                costs.append(prices[first, second])
                for array in (counts, counts.T, table):
                    array[first] += array[second]
                # Only pairs that nothing nearer competes for join in the same round.
                rivals = (prices.argmin(axis=1)[:, None] == [first, second]).any(axis=1)
                kept[second], prices[rivals], prices[:, rivals] = False, np.inf, np.inf
                prices[[first, second]] = prices[:, [first, second]] = np.inf
        if kept.all():
            break
        counts, table, kinds, leaves = counts[kept][:, kept], table[kept], kinds[kept], leaves[kept]
    return _tree(total, pairs, costs)


def community_tree(quotient: Quotient, highest: float = np.inf) -> Dendrogram:
    """The merges of linked clusters that lose the least of their worth as communities."""
    background = quotient.background

    def cost(table: np.ndarray, first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> np.ndarray:
        worth, both = quotient.worth(table[:, 0], table[:, 1:], background), table[first] + table[second]
        return worth[first] + worth[second] - quotient.worth(both[:, 0] + shared, both[:, 1:], background)

    rows, columns, weights = quotient.cells
    alike = quotient.kinds[rows] == quotient.kinds[columns]
    links = sp.csr_array((weights[alike], (rows[alike], columns[alike])), shape=quotient.counts.shape)
    return linked_tree(links + links.T, np.column_stack([quotient.inside, quotient.table]), cost, highest)


def linked_tree(links: sp.csr_array, table: np.ndarray, cost: Cost, highest: float = np.inf) -> Dendrogram:
    """Merge along symmetric `links` in rounds, while that costs less than `highest`.

    Each cluster names the neighbour with the most weight for its size. Pairs that name each other merge, and
    so does the cheapest tenth of the rest. `table` has a row for each cluster, and the rows add up. Its first
    column is the weight inside. `cost(table, first, second, shared)` prices some pairs.
    """
    total, leaves, heights = len(table), np.arange(len(table)), np.full(len(table), -np.inf)
    pairs, costs = [], []
    while links.nnz:
        volumes = links.sum(axis=1) + 2 * table[:, 0]
        # One edge is taken off, or the smallest neighbours would win by chance.
        closeness = (links.data - np.minimum(links.data / 2, 1)) / volumes[links.indices]
        nearest, _ = row_maxima(links.indptr, links.indices, closeness)
        named = np.flatnonzero(links.indices == np.repeat(nearest, np.diff(links.indptr)))
        first, second = entry_rows(links)[named], links.indices[named]
        prices, mutual = cost(table, first, second, links.data[named]), nearest[second] == first
        chosen = np.flatnonzero((prices < highest) & (mutual | (prices <= np.quantile(prices, 0.1))))
        forest = sp.csr_array(
            (1 + np.argsort(np.argsort(prices[chosen])), (first[chosen], second[chosen])), links.shape
        )
        edges = sp.coo_array(sp.csgraph.minimum_spanning_tree(forest))
        if edges.nnz == 0:
            break
        chosen = chosen[np.argsort(prices[chosen])][edges.data.astype(int) - 1]
        first, second = first[chosen], second[chosen]
        prices = np.maximum(prices[chosen], np.maximum(heights[first], heights[second]))
        pairs += list(np.stack([leaves[first], leaves[second]], axis=1))
        costs += list(prices)

        labels = _joined(len(table), first, second)
        kept = _representatives(labels)
        links, table, leaves, heights = (
            between_clusters(links, labels),
            cluster_sums(table, labels),
            leaves[kept],
            heights[kept],
        )
        np.maximum.at(heights, labels[first], prices)
        table[:, 0] += links.diagonal() / 2
        links = without_loops(links)
    order = np.argsort(costs, kind="stable")
    return _tree(total, [pairs[i] for i in order], [costs[i] for i in order])


def pair_costs(
    quotient: Quotient, counts: np.ndarray, table: np.ndarray, structure: str, sizes: bool
) -> np.ndarray:
    """The score that joining each pair loses, but for the cost of the model's parameters."""
    totals, inside, shared = Totals(*table.T), counts.diagonal(), counts + counts.T
    both = Totals(*(column[:, None] + column for column in totals))
    together = inside[:, None] + inside + shared

    def lost(apart: np.ndarray, joined: np.ndarray) -> np.ndarray:
        return apart[:, None] + apart - joined

    labels = lost(judge.log_factorial(totals.size, np), judge.log_factorial(both.size, np))
    crowding = lost(
        *(
            judge.crowding(e, quotient.chance * judge.own_pairs(of), of, quotient.capacity, np)
            for e, of in ((inside, totals), (together, both))
        )
    )
    total, own = counts.sum(), quotient.chance * judge.own_pairs(totals)

    def split(kept: np.ndarray, expected: np.ndarray) -> np.ndarray:
        rest = _xlogx(total - kept) - (total - kept) * np.log(np.maximum(total - expected, judge.TINY))
        return (kept > expected) * (_xlogx(kept) - kept * np.log(np.maximum(expected, judge.TINY)) + rest)

    if structure != "auto":
        expected = own.sum() - lost(own, quotient.chance * judge.own_pairs(both))
        communities = split(inside.sum(), own.sum()) - split(inside.sum() + shared, expected)
        if structure == "communities":
            return (communities + crowding) / quotient.repeats + labels

    def pooled(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _xlogx(first) + _xlogx(second) - _xlogx(first + second)

    cells = sum(
        lost(_xlogx(side).sum(axis=1), _xlogx(side[:, None] + side).sum(axis=2))
        for side in (counts, counts.T)
    )
    # The pair's own four cells become one, and the sums above have pooled them by rows and again by columns.
    column, turned = inside[:, None], counts.T
    cells += pooled(column + counts, turned + inside) - pooled(column, turned) - pooled(counts, inside)
    # Where direction counts, degrees explain only how many ends a cluster has, and not which.
    sides = (
        [totals.sent + totals.received] if structure == "flows" and sizes else [totals.sent, totals.received]
    )
    cells -= sum(pooled(side[:, None], side) for side in sides)

    def profile(apart: np.ndarray, joined: np.ndarray) -> np.ndarray:
        rest = totals.size.sum() - np.sum(apart**2 / totals.size)
        return totals.size.sum() / 2 * np.log1p(lost(apart**2 / totals.size, joined**2 / both.size) / rest)

    profiles = profile(totals.balance, both.balance) + sizes * profile(totals.scale, both.scale)
    edges = cells + crowding if structure == "auto" else cells - communities
    return edges / quotient.repeats + profiles + labels


def _xlogx(values: np.ndarray) -> np.ndarray:
    return values * np.log(np.maximum(values, judge.TINY))


def _tree(k: int, pairs: list[np.ndarray], costs: list[float]) -> Dendrogram:
    return Dendrogram(k, np.array(pairs, np.int32).reshape(-1, 2), np.array(costs))


def _joined(k: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return connected_components(sp.csr_array((np.ones(len(first)), (first, second)), shape=(k, k)), False)[1]


def _representatives(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_index=True)[1]


def _ruler(length: int) -> np.ndarray:
    """1, 2, 1, 4, 1, 2, 1, 8, …: merging a row of clusters in this order keeps their sizes even."""
    places = np.arange(1, length + 1)
    return places & -places
