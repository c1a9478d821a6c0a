"""Small operations on labels."""

import numpy as np
import scipy.sparse as sp

FEW_CELLS = 2**14  # a table this small is quicker dense than sparse, however empty


def compact(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from 0 with no gaps. -1 becomes a cluster like any other."""
    if labels.max() > 8 * len(labels):
        return np.unique(labels, return_inverse=True)[1].astype(np.int32)
    return (np.cumsum(np.bincount(labels + 1) > 0, dtype=np.int32) - 1)[labels + 1]


def count(labels: np.ndarray) -> int:
    """The number of clusters of compact labels."""
    return int(labels.max()) + 1


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The partition in which nodes are together only if they are in both."""
    return compact((first.astype(np.int64) + 1) * (count(second) + 1) + second + 1)


def one_hot(labels: np.ndarray, k: int | None = None) -> sp.csr_array:
    """Nodes × clusters, with an empty row for -1."""
    known = labels >= 0
    offsets = np.append(np.int32(0), np.cumsum(known, dtype=np.int32))
    shape = len(labels), count(labels) if k is None else k
    return sp.csr_array(
        (np.ones(offsets[-1]), labels[known].astype(np.int32, copy=False), offsets), shape=shape
    )


def overlaps(first: np.ndarray, second: np.ndarray) -> sp.csr_array:
    """How many nodes each cluster of `first` shares with each of `second`."""
    return sp.csr_array(one_hot(first).T @ one_hot(second))


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index, from 0 for chance or worse to 1 for the same partition."""
    sizes = (np.bincount(labels + 1).astype(float) for labels in (intersection(first, second), first, second))
    both, one, other = (np.sum(x * (x - 1)) for x in sizes)
    chance = one * other / max(len(first) * (len(first) - 1), 1)
    room = (one + other) / 2 - chance
    return float(np.clip((both - chance) / room, 0, 1)) if room > 0 else 1.0


def row_maxima(offsets: np.ndarray, columns: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and the value of the largest stored entry of each row, or -1 and -inf for an empty row."""
    lengths = np.diff(offsets)
    filled = np.flatnonzero(lengths)
    best, largest = np.full(len(lengths), -1, np.int32), np.full(len(lengths), -np.inf, values.dtype)
    if filled.size:
        largest[filled] = np.maximum.reduceat(values, offsets[filled])
        places = np.flatnonzero(values == np.repeat(largest, lengths))
        best[filled] = columns[places[np.searchsorted(places, offsets[filled])]]
    return best, largest


def entry_rows(matrix: sp.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def entries(matrix: sp.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows, columns]`."""
    if matrix.shape[0] * matrix.shape[1] <= max(8 * len(rows), FEW_CELLS):
        return matrix.toarray()[rows, columns]
    return matrix.sorted_indices()[rows, columns] if len(rows) else np.zeros(0)


def without_loops(matrix: sp.csr_array) -> sp.csr_array:
    if not (loops := matrix.diagonal()).any():
        return matrix
    places = np.arange(len(loops) + 1, dtype=np.int32)
    return matrix - sp.csr_array((loops, places[:-1], places), shape=matrix.shape)


def reweighted(matrix: sp.csr_array, weights: np.ndarray) -> sp.csr_array:
    return sp.csr_array((weights, matrix.indices, matrix.indptr), shape=matrix.shape)


def homes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each cluster of `first`, the cluster of `second` that it overlaps most, or -1."""
    shared = overlaps(first, second)
    return row_maxima(shared.indptr, shared.indices, shared.data)[0]


def edge_counts(matrix: sp.csr_array) -> np.ndarray:
    """2 × n: the stored entries of each row, and of each column."""
    return np.stack([np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[0])])


def cluster_sums(table: np.ndarray, labels: np.ndarray, k: int | None = None) -> np.ndarray:
    """The sum of each cluster's rows of `table`."""
    places, size = labels.astype(np.intp) + 1, 1 + (count(labels) if k is None else k)
    return np.array([np.bincount(places, column, size)[1:] for column in table.T]).T


def between_clusters(matrix: sp.csr_array, labels: np.ndarray, k: int | None = None) -> sp.csr_array:
    """The total weight from each cluster to each. Nodes labelled -1 are left out."""
    k = count(labels) if k is None else k
    if k * k > max(2 * matrix.nnz, FEW_CELLS):
        members = one_hot(labels, k).astype(matrix.dtype)
        if labels.min() < 0:
            return sp.csr_array(members.T.tocsr() @ (matrix @ members))
        by_cluster = sp.csr_array((matrix.data, labels[matrix.indices], matrix.indptr), shape=members.shape)
        return members.T.tocsr() @ by_cluster
    places = labels.astype(np.int32) + 1
    cells = np.repeat(places * np.intp(k + 1), np.diff(matrix.indptr))
    cells += places.take(matrix.indices)
    sums = np.bincount(cells, matrix.data, (k + 1) ** 2).reshape(k + 1, -1)[1:, 1:].ravel()
    filled = np.flatnonzero(sums != 0).astype(np.int32)
    offsets = filled.searchsorted(k * np.arange(k + 1)).astype(np.int32)
    return sp.csr_array((sums[filled].astype(matrix.dtype), filled % max(k, 1), offsets), shape=(k, k))


def by_size(labels: np.ndarray) -> np.ndarray:
    """The same partition with its clusters numbered from the largest. -1 stays -1."""
    sizes = np.bincount(labels + 1)[1:]
    return np.append(np.argsort(np.argsort(-sizes, kind="stable")), -1)[labels]


def matched(labels: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """For each cluster of `labels`, another one of `earlier` or -1, pairing the largest overlaps first."""
    shared, partners, taken = overlaps(labels, earlier).tocoo(), np.full(count(labels), -1), set()
    order = np.argsort(-shared.data, kind="stable")
    for cluster, other in zip(shared.row[order].tolist(), shared.col[order].tolist(), strict=True):
        if partners[cluster] < 0 and other not in taken:
            partners[cluster] = other
            taken.add(other)
    return partners
