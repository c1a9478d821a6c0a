"""A degree-corrected block model that stays sparse, for any number of clusters.

Two clusters have an affinity of their own only if their edges stand out, and all others share one. So a
node's evidence for a cluster is a baseline plus a sparse term from its edges.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.partitions import compact, entry_rows, one_hot, row_maxima
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.pipeline.threads import joined, row_parts
from jax_ranmf.stages.blocks import softening

MOST_ROUNDS = 5
SETTLED = 0.005  # the share of nodes that may still move in the last round


@dataclass(frozen=True, eq=False)
class BlockModel:
    labels: np.ndarray  # of the known nodes; edges to one labelled -1 say nothing
    lifts: sp.csr_array  # k × k: ln(affinity / background)
    background: float
    baseline: np.ndarray  # 3 × k: the log-probability of each cluster per unit sent, received, and for a node
    information: float  # in a unit of weight, in nats
    repeats: float

    @classmethod
    def of(cls, quotient: Quotient, labels: np.ndarray) -> "BlockModel":
        """The model of the partition `labels`, whose clusters are the nodes of `quotient`."""
        totals, counts, k = quotient.totals, quotient.counts, quotient.k
        rows, columns, weights = entry_rows(counts), counts.indices, counts.data
        chance, total, background = np.maximum(quotient.expected(rows, columns), 1e-9), weights.sum(), 1.0
        for _ in range(3):
            # A cell stands out if it saves more than it takes to say which cell it is.
            affinity = (weights + 0.5 * background) / (chance + 0.5 * (rows != columns))
            lifts = np.log(np.maximum(affinity / background, 1))
            saving = weights * lifts - np.maximum(weights - background * chance, 0)
            own = (lifts > 0) & ((saving > np.log(k)) | (rows == columns))
            rest = np.maximum(total - np.array([weights[own].sum(), chance[own].sum()]), 0) + 0.5
            background = float(rest[0] / rest[1])
        rows, columns, weights, affinity = rows[own], columns[own], weights[own], affinity[own]
        lifts, excess = (
            np.log(np.maximum(affinity / background, 1)),
            quotient.chance * (affinity - background),
        )
        baseline = [
            -np.bincount(rows, excess * totals.received[columns], k) / quotient.repeats,
            -np.bincount(columns, excess * totals.sent[rows], k) / quotient.repeats,
            np.log(totals.size + 1e-3),
        ]
        information = float(weights @ lifts / max(total, 1e-9) + np.log(background))
        offsets = rows.searchsorted(np.arange(k + 1)).astype(np.int32)
        table = sp.csr_array((lifts, columns.astype(np.int32), offsets), shape=(k, k))
        return cls(labels, table, background, np.stack(baseline), information, quotient.repeats)

    def support(self, sent: sp.csr_array, received: sp.csr_array) -> sp.csr_array:
        """The sparse part of the evidence, for nodes with these rows of edges to and from the known nodes."""
        members, lifts = self._factors
        return sp.hstack([sent @ members, received @ members], format="csr") @ lifts

    @cached_property
    def _factors(self) -> tuple[sp.csr_array, sp.csr_array]:
        """Each known node's cluster, and what a unit of weight to or from a cluster says for each one."""
        lifts = self.lifts / self.repeats
        return one_hot(self.labels, lifts.shape[0]), sp.vstack([lifts.T.tocsr(), lifts], format="csr")

    def likeliest(self, graph: Quotient) -> np.ndarray:
        """The `best` cluster of each node of the `graph`."""
        sent, received = graph.counts, graph.reversed

        def part(rows: slice) -> list[np.ndarray]:
            return [self.best(self.support(sent[rows], received[rows]), graph.degrees[:, rows])]

        return joined(part, row_parts(graph.k, 2 * sent.nnz))[0]

    def best(self, support: sp.csr_array, degrees: np.ndarray) -> np.ndarray:
        """The likeliest cluster that has support for each node, or -1. `degrees` is 2 × nodes: out and in."""
        return row_maxima(support.indptr, support.indices, self.evidence(support, degrees))[0]

    def evidence(self, support: sp.csr_array, degrees: np.ndarray) -> np.ndarray:
        """The log-probability, up to a constant for each node, at each stored entry of `support`."""
        values, lengths = support.data + self.baseline[2][support.indices], np.diff(support.indptr)
        for degree, slope in zip(degrees, self.baseline, strict=False):
            values += np.repeat(degree, lengths) * slope[support.indices]
        return values

    def logits(
        self, support: sp.csr_array, degrees: np.ndarray, further: Any = 0, nats: Any = 0
    ) -> np.ndarray:
        """The dense evidence, softened for memberships, with `further` evidence that holds `nats` a node."""
        logits = degrees.T @ self.baseline[:2] + self.baseline[2] + support.toarray() + further
        information = self.information * degrees.sum(axis=0) / self.repeats + nats
        return logits * softening(information, logits.shape[1], np)[:, None]


def refine(graph: Quotient, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move single nodes to their likeliest clusters, and fit the model again, until they settle."""
    for _ in range(MOST_ROUNDS):
        quotient = graph.merged(labels)
        best = BlockModel.of(quotient, labels).likeliest(graph)
        moving = (best >= 0) & (best != labels) & (quotient.kinds[best] == graph.kinds)
        # A few wait each round, so that two neighbours do not trade places for ever.
        labels = compact(np.where(moving & (rng.random(len(labels)) < 0.9), best, labels))
        if moving.sum() <= SETTLED * len(labels):
            break
    return labels
