"""How pins speak for other nodes: by nearness, role, cluster, degree, a block model, and features."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import softmax

from jax_ranmf.pipeline.block_model import BlockModel
from jax_ranmf.pipeline.features import summed
from jax_ranmf.pipeline.partitions import edge_counts, entry_rows, one_hot, reweighted, row_maxima
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.stages.features import Points, discriminant

FAR, NEAR = 0.9, 0.5  # the chance that a walk goes on
STEPS, ROLE_STEPS, BLOCK_ROUNDS = 20, 4, 2
DENSE_CLASSES, DENSE_ENTRIES = 64, 2**23  # past both, a node keeps only the classes with `LEAST_SHARE`
LEAST_SHARE = 1 / 16


@dataclass(frozen=True, eq=False)
class Voters:
    graph: Quotient
    labels: np.ndarray
    fine: np.ndarray
    known: int  # classes
    points: Points | None

    def votes(self, classes: np.ndarray) -> dict[str, sp.csr_array]:
        """Each voter's nodes × classes: the logarithm of a class's share over a floor, which stands for 0."""
        pins = one_hot(classes, self.known).astype(np.float32)
        # Each class has the same say in all but the clusters, so that a large one does not swamp the rest.
        even = pins @ sp.diags_array(1 / np.maximum(pins.sum(axis=0), 1))
        even = even.toarray() if self._dense else even
        far = near = step = even
        for power in range(1, STEPS + 1):
            step = self._pruned(self._walk @ step)
            far, near = self._pruned(far + FAR**power * step), self._pruned(near + NEAR**power * step)
        roles, (forth, back) = even, self._flows
        for _ in range(ROLE_STEPS):
            alike = forth @ self._pruned(back @ roles) + back @ self._pruned(forth @ roles)
            roles = self._pruned(even + FAR / 2 * alike)
        cells, kernel = self._degrees
        shares = {"far": _shares(far), "near": _shares(near), "roles": _shares(roles)}
        for name, members in (("cluster", one_hot(self.labels)), ("finer", one_hot(self.fine))):
            shares[name] = members @ self._pruned(_shares(members.T @ pins, 0.5))
        shares["degrees"] = cells @ self._pruned(_shares(kernel @ (cells.T @ even)))
        if self._dense:
            shares["blocks"] = self._block_shares(shares["cluster"], classes)
        if self.points is not None and self._dense:
            slopes, offsets = discriminant(summed(self.points, classes, self.known), np)
            odds = softmax(self.points.values @ slopes.T + self.points.known[:, None] * offsets, axis=1)
            shares["features"] = sp.csr_array(odds * (self.points.known > 0)[:, None])
        floor = 0.1 / np.sqrt(self.known)
        return {name: reweighted(each, np.log1p(each.data / floor) / 2) for name, each in shares.items()}

    def reached(self, classes: np.ndarray) -> np.ndarray:
        """The nodes with a pin in their component or their cluster, or with features."""
        pinned, components = classes >= 0, connected_components(self.graph.counts, connection="weak")[1]
        reached = np.isin(components, components[pinned])
        reached |= (self.labels >= 0) & np.isin(self.labels, self.labels[pinned])
        return reached if self.points is None else reached | (self.points.known > 0)

    def _block_shares(self, start: sp.csr_array, classes: np.ndarray) -> sp.csr_array:
        """Memberships in a block model of the classes, which starts from the largest shares of `start`."""
        graph, labels = self.graph, row_maxima(start.indptr, start.indices, start.data)[0]
        for _ in range(BLOCK_ROUNDS):
            labels = np.where(classes >= 0, classes, labels)
            model = BlockModel.of(graph.merged(labels, self.known), labels)
            support = model.support(graph.counts, graph.reversed)
            labels = model.best(support, graph.degrees)
        return sp.csr_array(softmax(model.logits(support, graph.degrees), axis=1) * (labels >= 0)[:, None])

    @property
    def _dense(self) -> bool:
        return self.known <= DENSE_CLASSES or self.graph.k * self.known <= DENSE_ENTRIES

    def _pruned(self, scores: Any) -> Any:
        if self._dense:
            return scores
        scores.data[scores.data < LEAST_SHARE * scores.sum(axis=1)[entry_rows(scores)]] = 0
        scores.eliminate_zeros()
        return scores

    @cached_property
    def _walk(self) -> sp.csr_array:
        links = self.graph.counts + self.graph.counts.T
        scale = sp.diags_array(np.maximum(links.sum(axis=1), 1e-30) ** -0.5)
        return sp.csr_array(scale @ links @ scale, dtype=np.float32)

    @cached_property
    def _flows(self) -> tuple[sp.csr_array, sp.csr_array]:
        """The normalised matrix and its transpose. A step of each leads to a node with like neighbours."""
        left, right = (sp.diags_array((each + each.mean() / 2) ** -0.5) for each in self.graph.degrees)
        forth = sp.csr_array(left @ self.graph.counts @ right, dtype=np.float32)
        return forth, forth.T.tocsr()

    @cached_property
    def _degrees(self) -> tuple[sp.csr_array, sp.csr_array]:
        """The nodes' cells on a grid of their two degrees, and how alike two cells are."""
        logs = np.log1p(edge_counts(self.graph.counts)).T
        places, cells = np.unique(
            np.round(4 * logs / (logs.std(axis=0) + 0.1)) / 4, axis=0, return_inverse=True
        )
        kernel = np.exp(-2 * cdist(places, places, "sqeuclidean"))
        return one_hot(cells.ravel()), sp.csr_array(kernel * (kernel > 1e-6))


def _shares(scores: Any, doubt: float = 1e-30) -> sp.csr_array:
    scores = sp.csr_array(scores)
    return reweighted(scores, scores.data / (scores.sum(axis=1) + doubt)[entry_rows(scores)])
