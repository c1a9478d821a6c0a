"""A partition with its quotient, and the coarser partitions that merging its clusters gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from jax_ranmf.pipeline import merging
from jax_ranmf.pipeline.partitions import intersection
from jax_ranmf.pipeline.quotient import Quotient


@dataclass(frozen=True, eq=False)
class Partition:
    labels: np.ndarray  # compact
    quotient: Quotient
    start: str  # where it came from
    outcome: str = "merged"  # the last stage that it went through
    lean: float = np.nan  # of the matrix that was factorised
    loss: float = np.nan
    handicap: float = 0.0  # in nats

    @classmethod
    def of(cls, graph: Quotient, labels: np.ndarray, start: str) -> "Partition":
        """`labels`, split wherever they join nodes of different kinds."""
        labels = intersection(labels, graph.kinds)
        return cls(labels, graph.merged(labels), start)

    @property
    def k(self) -> int:
        return self.quotient.k


@dataclass(frozen=True, eq=False)
class Ladder:
    fine: Partition
    structure: str
    sizes: bool = False  # whether the sizes of nodes count as structure
    cuts: dict[int, Partition] = field(default_factory=dict)  # those that were asked for so far

    @cached_property
    def tree(self) -> merging.Dendrogram:
        return merging.dendrogram(self.fine.quotient, self.structure, self.sizes)

    def cut(self, k: int) -> Partition:
        """The partition with `k` clusters, or as near to that as it can have."""
        if k >= self.fine.k:
            return self.fine
        if (k := max(k, self.tree.fewest)) not in self.cuts:
            names = self.tree.cut(k)
            self.cuts[k] = replace(
                self.fine, labels=names[self.fine.labels], quotient=self.fine.quotient.merged(names)
            )
        return self.cuts[k]

    def best(self, score: Callable[[Partition], float]) -> Partition:
        """The cut of the highest score: down from the finest while that pays, and then in shrinking steps."""
        k = self.fine.k
        while k > 1 and score(self.cut(k // 2)) >= score(self.cut(k)):
            k //= 2
        step = k // 3 + 1 if k <= merging.DENSE_K else 0
        while step:
            near = max((k, max(k - step, 1), min(k + step, self.fine.k)), key=lambda k: score(self.cut(k)))
            k, step = near, step if near != k and step == 1 else step // 2
        return max(self.cut(1), self.cut(k), key=score) if k <= merging.DENSE_K else self.cut(k)
