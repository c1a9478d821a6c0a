"""Graphs with known clusters, for demonstrations, tests and benchmarks."""

import numpy as np
import scipy.sparse as sp

from jax_ranmf.errors import InputError, choose
from jax_ranmf.limits import check_clusters, check_size

# The share of a cluster's unmixed edges that stays inside it. The rest goes to the next cluster.
_KEPT = {"communities": (1.0, 1.0), "cycle": (0.0, 0.0), "mixed": (0.35, 0.0)}  # even and odd clusters
_DEGREE_TAIL = 2.5  # Pareto shape of the expected degrees
_SPAM_FACTOR = 50  # a spam node's edges, over the mean degree


def planted_graph(
    n: int,
    k: int,
    structure: str = "communities",
    degree: float = 8,
    mixing: float = 0.25,
    spam: float = 0.0,
    seed: int = 0,
) -> tuple[sp.csr_array, np.ndarray]:
    """A degree-corrected block model with clusters of unequal size: its adjacency matrix and labels.

    Args:
        structure: where a cluster's edges go: "communities" (to itself), "cycle" (to the next cluster)
            or "mixed" (to the next, and for every other cluster partly to itself).
        degree: edges drawn per node. Repeats and self-loops are dropped.
        mixing: the share of edges that ignore the clusters.
        spam: the share of nodes that also receive many edges from anywhere. Their label is -1.
    """
    check_clusters(k, n)
    if not (0 <= mixing <= 1 and 0 <= spam <= 1 and degree > 0):
        raise InputError("mixing and spam must be from 0 to 1, and degree must be positive.")
    edges, odd, flood = round(n * degree), round(n * spam), round(min(_SPAM_FACTOR * degree, n / 4))
    check_size(n, edges + odd * flood)
    rng = np.random.default_rng(seed)
    shares = rng.uniform(1, 2.5, k)
    sizes = 1 + rng.multinomial(n - k, shares / shares.sum())
    ends = np.cumsum(sizes)

    def members(clusters: np.ndarray) -> np.ndarray:
        """A node of each cluster, drawn in proportion to a heavy-tailed popularity."""
        popularity = np.append(0, np.cumsum(np.minimum(1 + rng.pareto(_DEGREE_TAIL, n), 30)))
        low, high = popularity[ends - sizes][clusters], popularity[ends][clusters]
        return np.searchsorted(popularity, rng.uniform(low, high), side="right").clip(1, n) - 1

    senders = rng.choice(k, edges, p=sizes / n)
    leaves = rng.random(edges) >= np.array(choose(_KEPT, structure, "structure"))[senders % 2]
    receivers = np.where(rng.random(edges) < mixing, rng.choice(k, edges, p=sizes / n), senders + leaves) % k
    spammed = rng.choice(n, odd, replace=False)
    sources = np.append(members(senders), rng.integers(n, size=odd * flood))
    targets = np.append(members(receivers), np.repeat(spammed, flood))

    labels, place = np.repeat(np.arange(k), sizes), rng.permutation(n).astype(np.int32)
    labels[spammed] = -1
    keep = sources != targets
    A = sp.csr_array((np.ones(keep.sum()), (place[sources[keep]], place[targets[keep]])), shape=(n, n))
    A.data[:] = 1
    return A, labels[np.argsort(place)]
