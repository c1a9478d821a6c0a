"""How a fit counted the weights of its network. With the labels, it gives the block model again."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.partitions import entry_rows, reweighted, without_loops
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.stages.weights import Reading


class Counting(NamedTuple):
    """An edge i → j of weight w counts `unit × logistic(power × ln v + offset) × robust[0,i] × robust[1,j]`.

    Here `v = w × scales[0, i] × scales[1, j]`.
    """

    power: float
    offset: float
    unit: float
    capacity: float  # the count of a typical edge
    repeats: float  # 1 + reciprocity
    strong: bool  # whether each node has scales of its own
    scales: np.ndarray  # 2 × n: for each node as a sender and as a receiver
    robust: np.ndarray  # 2 × n

    @classmethod
    def plain(cls, adjacency: sp.csr_array) -> "Counting":
        """For labels that came from elsewhere: no robust weights, and a typical edge that counts 1."""
        logs, ones = np.log(adjacency.data), np.ones((2, adjacency.shape[0]), np.float32)
        power, scale = float((logs.var() + 1) ** -0.5), np.exp(-logs.mean())
        values, pattern = Reading(power, 0)(adjacency.data * scale, np), without_loops(adjacency).astype(bool)
        repeats = 1 + pattern.multiply(pattern.T).nnz / max(pattern.nnz, 1)
        return cls(
            power,
            0.0,
            float(values.sum() / (values @ values)),
            1.0,
            repeats,
            False,
            ones * [[scale], [1]],
            ones,
        )

    def spread(self, rows: np.ndarray, n: int) -> "Counting":
        """From some `rows` to a whole network. The other nodes are taken as typical."""
        scales, robust = (
            np.repeat(np.median(self.scales, axis=1, keepdims=True), n, 1),
            np.ones((2, n), np.float32),
        )
        scales[:, rows], robust[:, rows] = self.scales, self.robust
        return self._replace(scales=scales, robust=robust)

    def counts(self, edges: sp.csr_array, side: int, nodes: np.ndarray) -> sp.csr_array:
        """Of rows of edges out, or with `side` 1 of edges in. `nodes` are whose they are, or -1 if new."""
        rows, others, new = entry_rows(edges), edges.indices, nodes < 0
        values, own = edges.data * self.scales[1 - side][others], self.scales[side][nodes]
        if self.strong and new.any():
            means = np.bincount(rows, np.log(values), len(nodes)) / np.maximum(np.diff(edges.indptr), 1)
            own = np.where(new, np.exp(-means), own)
        values = values * own[rows]
        read = Reading(self.power, self.offset)(
            values[:1] if edges.nnz and np.ptp(values) == 0 else values, np
        )
        robust = np.where(new, 1, self.robust[side][nodes])[rows] * self.robust[1 - side][others]
        return reweighted(edges, self.unit * read * robust)

    def graph(self, adjacency: sp.csr_array, kinds: np.ndarray | None) -> Quotient:
        """The whole network as the block model sees it, but for the nodes' profiles."""
        counts = self.counts(without_loops(adjacency), 0, np.arange(adjacency.shape[0]))
        sent, received = counts.sum(axis=1), counts.sum(axis=0)
        loops, none = sent * received, np.zeros(len(sent))
        table = np.stack(
            [sent + received > 0, sent, received, sent**2, received**2, loops, loops**2, none, none], 1
        )
        return Quotient(
            counts,
            table,
            np.zeros(len(sent), np.int8) if kinds is None else kinds,
            self.capacity,
            self.repeats,
        )
