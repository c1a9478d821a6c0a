"""The graph whose nodes are a partition's clusters. It holds all that the judge needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.partitions import between_clusters, cluster_sums, entries, entry_rows
from jax_ranmf.stages import judge
from jax_ranmf.stages.blocks import Totals

MINOR = 0.15  # the share of the structure below which one of its two kinds goes unmentioned


@dataclass(frozen=True, eq=False)
class Quotient:
    """The observed graph itself is the quotient in which each node is alone."""

    counts: sp.csr_array  # the weight from each cluster to each, in units of the noise
    table: np.ndarray  # a row for each cluster, with the fields of `Totals` as columns
    kinds: np.ndarray  # clusters of different kinds, such as the two modes, may not merge
    capacity: float
    repeats: float

    @property
    def k(self) -> int:
        return len(self.table)

    @cached_property
    def totals(self) -> Totals:
        return Totals(*self.table.T)

    def merged(self, labels: np.ndarray, k: int | None = None) -> Self:
        """The quotient by `labels` of these clusters, which leaves out those labelled -1."""
        table = cluster_sums(self.table, labels, k)
        kinds = np.zeros(len(table) + 1, self.kinds.dtype)
        kinds[labels] = self.kinds
        counts = between_clusters(self.counts, labels, k)
        return type(self)(counts, table, kinds[:-1], self.capacity, self.repeats)

    def expected(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The weight that degrees alone predict in these cells."""
        sent, received, loops = self.totals.sent, self.totals.received, self.totals.loops
        return self.chance * (sent[rows] * received[columns] - (rows == columns) * loops[rows])

    @cached_property
    def reversed(self) -> sp.csr_array:
        """The transpose of `counts`, which has a row for what each cluster receives."""
        return self.counts.T.tocsr()

    @property
    def degrees(self) -> np.ndarray:
        """2 × k: the weight sent, and the weight received."""
        return self.table.T[1:3]

    @property
    def structure(self) -> str:
        """What the weight beyond chance shows: "communities", "flows", "both" or "none".

        Chance goes by total degrees here, so that layers count as flows. A cell between two communities is a
        flow only for what it has over the reverse cell, or over the affinity inside them.
        """
        volumes, (rows, columns, weights) = self.totals.sent + self.totals.received, self.cells
        scale = 1 / max(2 * volumes.sum(), judge.TINY)
        own, chance = np.maximum(scale * volumes**2, judge.TINY), scale * volumes[rows] * volumes[columns]
        back = entries(self.counts, columns, rows)
        usual = np.maximum(
            chance, np.minimum(back, chance * np.minimum(*(self.inside / own)[np.stack([rows, columns])]))
        )
        kept, sent = (
            np.maximum(e - usual - 3 * np.sqrt(e), 0).sum()
            for e, usual in ((self.inside, own), (weights, usual))
        )
        if self.k == 1 or kept + sent == 0:
            return "none" if self.k == 1 else "communities" if self.inside.sum() > own.sum() else "flows"
        return (
            "both" if min(kept, sent) > MINOR * (kept + sent) else "communities" if kept > sent else "flows"
        )

    @property
    def one_way(self) -> float:
        """The share of the weight by which cells between clusters surely exceed their reverse cells."""
        rows, columns, weights = self.cells
        back = entries(self.counts, columns, rows)
        return float(
            np.maximum(weights - back - 3 * np.sqrt(weights + back), 0).sum() / self.totals.sent.sum()
        )

    @cached_property
    def inside(self) -> np.ndarray:
        return self.counts.diagonal()

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and weights of the cells between clusters."""
        rows, columns = entry_rows(self.counts), self.counts.indices
        apart = rows != columns
        return rows[apart], columns[apart], self.counts.data[apart]

    @cached_property
    def terms(self) -> judge.Terms:
        return judge.terms(judge.Blocks(self.totals, self.inside, *self.cells, self.capacity, self.repeats))

    @cached_property
    def chance(self) -> float:
        """Times what one node sends and another receives, it is the weight that degrees alone predict."""
        whole = Totals(*self.table.sum(axis=0))
        return float(whole.sent / max(judge.own_pairs(whole), judge.TINY))

    @property
    def background(self) -> float:
        """The weight between clusters, over what degrees alone predict."""
        total = self.totals.sent.sum()
        expected = total - self.chance * judge.own_pairs(self.totals).sum()
        return float((max(total - self.inside.sum(), 0) + 0.5) / (max(expected, 0) + 0.5))

    def worth(self, inside: np.ndarray, table: np.ndarray, background: float) -> np.ndarray:
        """What each of some clusters adds to the score as a community, against a `background` affinity.

        This is the judge's score cut into one term for each cluster, so that clusters compare one by one.
        """
        totals = Totals(*table.T)
        expected = np.maximum(background * self.chance * judge.own_pairs(totals), judge.TINY)
        gain = inside * np.log(np.maximum(inside / expected, 1)) - np.maximum(inside - expected, 0)
        gain += judge.crowding(inside, expected, totals, self.capacity, np)
        labels = judge.log_factorial(totals.size, np) - totals.size * np.log(self.totals.size.sum())
        return gain / self.repeats + labels
