"""Separate components: the large ones are searched, and a small one gets a cluster of its own or none."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from jax_ranmf.pipeline.partitions import compact, count, intersection, without_loops
from jax_ranmf.pipeline.quotient import Quotient

Score = Callable[[int], float]


class Mainland(NamedTuple):
    """The large components of a network, without self-loops."""

    rows: np.ndarray  # its nodes' rows in the whole network
    matrix: sp.csr_array
    kinds: np.ndarray  # nodes of different kinds may not share a cluster
    islands: np.ndarray  # for each node of the whole network, its small component of two or more nodes, or -1

    def spread(self, values: np.ndarray, fill: float) -> np.ndarray:
        """Values for its nodes, on the rows of the whole network."""
        whole = np.full((len(self.islands), *values.shape[1:]), fill, values.dtype)
        whole[self.rows] = values
        return whole


def mainland(adjacency: sp.csr_array, modes: np.ndarray | None, k: int | None) -> Mainland:
    """A component is small beside the root of the largest one, or if k is given, beside half a cluster."""
    matrix = without_loops(adjacency)
    _, component = connected_components(matrix, connection="weak")
    size = np.bincount(component)[component]
    least = size.max() ** 0.5 if k is None else min(np.sum(size > 1) / k / 2, size.max() / 4)
    large = (size > 1) & (size >= least)
    rows, small = np.flatnonzero(large), (size > 1) & ~large
    if len(rows) < len(size):
        matrix = matrix[rows][:, rows]
    sides = np.zeros(len(rows), np.int32) if modes is None else compact(modes[rows].astype(np.int32))
    kinds = intersection(component[rows], sides)
    islands = np.full(len(size), -1, np.int32)
    if small.any() and modes is None:  # in a two-mode network an island cannot be one cluster
        islands[small] = compact(component[small])
    return Mainland(rows, matrix, kinds if k is None or count(kinds) <= k else sides, islands)


def everything(adjacency: sp.csr_array, modes: np.ndarray | None) -> Mainland:
    """The whole network, for a search in which features can place any node."""
    n = adjacency.shape[0]
    kinds = np.zeros(n, np.int32) if modes is None else modes.astype(np.int32)
    return Mainland(np.arange(n), without_loops(adjacency), kinds, np.full(n, -1, np.int32))


def with_cycles(islands: np.ndarray, adjacency: sp.csr_array) -> np.ndarray:
    """The islands that are groups in their own right: more than a tree, which any stray edges make."""
    rows = np.flatnonzero(islands >= 0)
    links = without_loops(adjacency[rows][:, rows])
    ends = np.bincount(islands[rows], np.diff((links + links.T).indptr))
    return np.flatnonzero(ends >= 2 * np.bincount(islands[rows]))


def worth_a_cluster(
    whole: Quotient, k: int, fewest: int, best: int, rough: Score, careful: Score
) -> np.ndarray:
    """The islands that save more with one of the `k` clusters than the mainland does.

    The first cluster of `whole` is the mainland, and the others are the islands. The mainland needs `fewest`
    clusters and would choose `best`. Its `rough` score for each number of clusters proposes some islands.
    That score can miss a weak structure, so the `careful` one then compares them with no island at all.
    """
    gains = (whole.worth(whole.inside, whole.table, 1.0) + whole.inside / whole.repeats)[1:]
    order = np.argsort(-gains, kind="stable")[: k - fewest]
    saved = np.append(0, np.cumsum(gains[order]))
    tried = np.unique(
        np.clip([*np.linspace(0, len(order), 9), k - best, np.sum(gains > 0)], 0, len(order)).astype(int)
    )
    taken = max(tried.tolist(), key=lambda taken: saved[taken] + rough(k - taken))
    return order[: taken if taken and saved[taken] + careful(k - taken) > careful(k) else 0]
