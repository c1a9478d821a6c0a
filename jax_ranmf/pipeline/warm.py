"""Warm starts: carry earlier labels over, tell whether to trust them, and keep the clusters' numbers."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline import block_model, levels
from jax_ranmf.pipeline.candidates import Factoriser
from jax_ranmf.pipeline.islands import Mainland
from jax_ranmf.pipeline.ladder import Ladder, Partition
from jax_ranmf.pipeline.outliers import edge_surprises
from jax_ranmf.pipeline.partitions import compact, count, entry_rows, matched, one_hot, reweighted
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.pipeline.result import Clustering
from jax_ranmf.pipeline.search import Search, from_run

MOST_DRIFT = 0.2  # the share of the edges that may change, over all warm starts in a row, without a search
MARGIN = 0.005  # by which a fresh result must outscore the carried one to replace it


class Earlier(NamedTuple):
    """An earlier result, and the row there of each node of the new network, or -1."""

    clustering: Clustering
    rows: np.ndarray

    def moved(self, labels: np.ndarray) -> np.ndarray:
        """Labels of the earlier nodes, on the new rows."""
        return np.where(self.rows >= 0, labels[self.rows], -1)


def carry(
    earlier: Earlier,
    adjacency: sp.csr_array,
    main: Mainland,
    factoriser: Factoriser,
    rng: np.random.Generator,
) -> tuple[Partition | None, float]:
    """The earlier labels polished on the new graph, and the drift: infinite where a search is due anyway."""
    graph, labels = factoriser.screened.graph, earlier.moved(earlier.clustering.labels)[main.rows]
    change, renewed = _change(earlier, adjacency)
    renewed = renewed[main.rows]
    start = np.where(renewed, -1, labels)  # a node with mostly new edges is placed by them
    if start.max() < 0:
        return None, np.inf
    start[start >= 0] = compact(start[start >= 0])
    if (k := count(start)) <= factoriser.width:
        carried = from_run(factoriser, factoriser.polished(start), max(k, count(graph.kinds)), "warm")
    else:
        placed = block_model.BlockModel.of(graph.merged(start), start).likeliest(graph)
        carried = Partition.of(
            graph, block_model.refine(graph, compact(np.where(start < 0, placed, start)), rng), "warm"
        )
    before, now = earlier.clustering.job.options, factoriser.options
    same = (before.paper, before.method.structure, before.method.robust) == (
        False,
        now.method.structure,
        now.method.robust,
    )
    fits = same and now.k in (None, before.k, carried.k) and not _stand_apart(graph, carried, renewed)
    return carried, earlier.clustering.drift + change if fits else np.inf


def alone(factoriser: Factoriser, carried: Partition | None) -> Search:
    """In place of a search, the carried partition."""
    assert carried is not None
    return Search(factoriser, [Ladder(carried, factoriser.options.method.structure)])


def holds(search: Search, carried: Partition, best: Partition, k: int) -> bool:
    """Whether the carried partition stays, beside the `best` one of a search at `k`."""
    if search.options.k is not None and not best.k <= carried.k <= k:
        return False
    score = search.k_score if search.options.k is None else search.score
    return score(carried) >= score(best) - MARGIN * abs(score(best)) * (carried.k == best.k)


def renumbered(
    labels: np.ndarray, of_classes: np.ndarray | None, earlier: Earlier, k: int | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Give a cluster the number of the earlier one that it overlaps most, and a new cluster a new number.

    The number of a cluster that has vanished stays empty, unless a given `k` leaves no other.
    """
    numbers, known = matched(labels, earlier.moved(earlier.clustering.labels)), earlier.clustering.k
    if k is not None:
        numbers[numbers >= k] = -1
    free = known + np.arange(len(numbers)) if k is None else np.setdiff1d(np.arange(k), numbers)
    numbers[numbers < 0] = free[: np.sum(numbers < 0)]
    return np.append(numbers, np.int64(-1))[labels], None if of_classes is None else numbers[of_classes]


def finer(labels: np.ndarray, earlier: Earlier | None) -> np.ndarray | None:
    """The earlier result's finer level, within the new labels."""
    if earlier is None or earlier.clustering.finer is None:
        return None
    return levels.nested(labels, earlier.moved(earlier.clustering.finer))


def _change(earlier: Earlier, adjacency: sp.csr_array) -> tuple[float, np.ndarray]:
    """The share of the weight that is new or gone, and the nodes with mostly new edges."""
    old = earlier.clustering.job.adjacency
    old, new = (reweighted(each, (roots := np.sqrt(each.data)) / roots.mean()) for each in (old, adjacency))
    total = max(old.nnz, new.nnz)
    if old.shape != new.shape or (earlier.rows != np.arange(len(earlier.rows))).any():
        rows = one_hot(earlier.rows, old.shape[0])
        old = sp.csr_array(rows @ old @ rows.T.tocsr()).sorted_indices()
    shared = new.minimum(old)
    kept, whole = (each.sum(axis=0) + each.sum(axis=1) for each in (shared, new))
    return float(1 - shared.sum() / total), 2 * kept < whole


def _stand_apart(graph: Quotient, carried: Partition, renewed: np.ndarray) -> bool:
    """Whether the renewed nodes may be a cluster of their own: they keep together, or they fit badly."""
    sources, targets, weights = entry_rows(graph.counts), graph.counts.indices, graph.counts.data
    among = weights[renewed[sources] & renewed[targets]].sum()
    chance = graph.totals.sent[renewed].sum() * graph.totals.received[renewed].sum() / weights.sum()
    if among > 1.5 * chance + 5 * np.sqrt(chance + 1):
        return True
    touched = renewed[sources] | renewed[targets]
    if renewed.sum() < len(renewed) / carried.k / 10 or touched.all():
        return bool(touched.all())
    surprises = edge_surprises(graph.counts, carried.quotient, carried.labels)
    theirs, others = (np.average(surprises[edges], weights=weights[edges]) for edges in (touched, ~touched))
    return bool(theirs > 0.8 * others)
