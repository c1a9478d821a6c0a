"""Where a node's next link goes: a mixture of its cluster's flows and of short walks. It compiles nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.partitions import between_clusters, entries, entry_rows, reweighted, without_loops

HUB = 1024  # neighbours, past which a node says too little about each for a walk to pass through it
HELD_SHARE, MOST_HELD = 0.1, 2000  # of the edges, to learn the mixture from
ROUNDS = 50
WORK = 2**22  # entries at a time


@dataclass(frozen=True, eq=False)
class Flows:
    """A sender's weight shared out by its cluster's flows, and within each cluster by what nodes receive."""

    matrix: sp.csr_array
    clusters: np.ndarray  # from 0 for every node
    modes: np.ndarray | None

    def shares(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        own, spare, within, overall = self._parts
        first, second = self.clusters[sources], self.clusters[targets]
        shares = entries(own, first, second) * within[targets] + spare[first] * overall[targets]
        return shares if self.modes is None else shares * (self.modes[sources] != self.modes[targets])

    def rows(self, sources: np.ndarray) -> np.ndarray:
        """The `shares` of every target."""
        own, spare, within, overall = self._parts
        first = self.clusters[sources]
        shares = own[first].toarray()[:, self.clusters] * within + np.outer(spare[first], overall)
        return shares if self.modes is None else shares * (self.modes[sources, None] != self.modes)

    def to_known(self, known: sp.csr_array, sources: np.ndarray) -> np.ndarray:
        """Each source's shares, summed over the entries of its row of `known`."""
        rows = entry_rows(known)
        return np.bincount(rows, self.shares(sources[rows], known.indices), len(sources))

    @cached_property
    def _parts(self) -> tuple[sp.csr_array, np.ndarray, np.ndarray, np.ndarray]:
        """One more edge leaves each cluster, for anywhere, so that no link is impossible."""
        typical = self.matrix.data.mean() if self.matrix.nnz else 1.0
        flows = between_clusters(self.matrix, self.clusters).sorted_indices() / typical
        spare, received = 1 / (flows.sum(axis=1) + 1), self.matrix.sum(axis=0) / typical + 0.5
        sides = 0 * self.clusters if self.modes is None else self.modes
        within, overall = (received / np.bincount(each, received)[each] for each in (self.clusters, sides))
        return reweighted(flows, flows.data * spare[entry_rows(flows)]), spare, within, overall


@dataclass(frozen=True, eq=False)
class LinkModel:
    """A source's expected weights add up to what it sends. Its own edges keep the flows' share of that."""

    matrix: sp.csr_array
    clusters: np.ndarray
    modes: np.ndarray | None
    mixture: np.ndarray  # the weight of the flows, and then of each walk

    @classmethod
    def of(cls, adjacency: sp.csr_array, labels: np.ndarray, modes: np.ndarray | None, seed: int) -> Self:
        """The mixture under which some hidden edges are likeliest. A link between modes has no direction."""
        matrix = adjacency if modes is None else sp.csr_array(adjacency.maximum(adjacency.T))
        clusters = np.where(labels < 0, labels.max() + 1 + (0 if modes is None else modes), labels)
        links = sp.coo_array(without_loops(matrix) if modes is None else sp.triu(matrix, 1))
        size = min(int(HELD_SHARE * links.nnz), MOST_HELD)
        held = np.random.default_rng(seed).choice(links.nnz, size, replace=False)
        ends = links.row[held], links.col[held]
        hidden = sp.csr_array((links.data[held], ends), shape=matrix.shape)
        rest = cls(matrix - (hidden if modes is None else hidden + hidden.T), clusters, modes, np.zeros(0))
        chances = rest._chances(*ends)[0]
        mixture = np.ones(len(chances))
        for _ in range(ROUNDS):
            credit = mixture[:, None] * chances
            mixture = 1 + np.sum(credit / np.maximum(credit.sum(axis=0), 1e-300), axis=1)
        return replace(rest, matrix=matrix, mixture=mixture / mixture.sum())

    def scores(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        chances, left = self._chances(sources, targets)
        distinct, places = np.unique(sources, return_inverse=True)
        new = self._spare(distinct)[places] * np.sum(self._weights(left) * chances, axis=0)
        old = self._sent[sources] * self._weighted.shares(sources, targets)
        return np.where(entries(self._known, sources, targets) > 0, old, new)

    def top(self, sources: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Sources × `count`: the best new targets, and their scores, which are 0 past the last one."""
        n = self.matrix.shape[0]
        targets, scores = np.zeros((len(sources), count), np.int64), np.zeros((len(sources), count))
        for part in _chunks(np.full(len(sources), 4 * n)):
            own = sources[part]
            heads, left = self._heads(own)
            weights = self._weights(left) * _inverse(left) * self._spare(own)
            rows = weights[0, :, None] * self._flows.rows(own)
            for weight, head, (*_, last) in zip(weights[1:], heads, self._walks, strict=True):
                rows += (sp.diags_array(weight) @ head @ last).toarray()
            rows[self._known[own].nonzero()] = 0
            best = np.argpartition(-rows, count - 1, axis=1)[:, :count]
            order = np.lexsort((best, -np.take_along_axis(rows, best, 1)))
            targets[part] = np.take_along_axis(best, order, 1)
            scores[part] = np.take_along_axis(rows, targets[part], 1)
        return targets, scores

    def _chances(self, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Parts × pairs: the chance of the target among the source's new links, and what `_heads` leaves."""
        chances, left = np.zeros((2, 1 + len(self._walks), len(sources)))
        order = np.argsort(sources, kind="stable")
        for part in _chunks(self._reach[sources[order]] + self._reach[targets[order]]):
            pairs = order[part]
            distinct, places = np.unique(sources[pairs], return_inverse=True)
            heads, own = self._heads(distinct)
            left[:, pairs], chances[0, pairs] = (
                own[:, places],
                self._flows.shares(sources[pairs], targets[pairs]),
            )
            for row, head, into in zip(chances[1:], heads, self._last_steps, strict=True):
                row[pairs] = head[places].multiply(into[targets[pairs]]).sum(axis=1)
        return chances * _inverse(left), left

    def _heads(self, sources: np.ndarray) -> tuple[list[sp.csr_array], np.ndarray]:
        """Where each walk stands before its last step, and each part's chance to end on a new target."""
        known = self._known[sources]
        heads, left = [], [1 - self._flows.to_known(known, sources)]
        for (first, middle, _), into, onward in zip(self._walks, self._last_steps, self._onward, strict=True):
            heads.append(head := first[sources] if middle is None else first[sources] @ middle)
            left.append(head @ onward - head.multiply(known @ into).sum(axis=1))
        return heads, np.where(np.array(left) > 1e-9, left, 0)

    def _weights(self, left: np.ndarray) -> np.ndarray:
        """The mixture, among the parts that reach a new target."""
        weights = self.mixture[:, None] * (left > 0)
        return weights * _inverse(weights.sum(axis=0))

    def _spare(self, sources: np.ndarray) -> np.ndarray:
        return self._sent[sources] * np.maximum(
            1 - self._weighted.to_known(self._known[sources], sources), 1e-9
        )

    @cached_property
    def _sent(self) -> np.ndarray:
        sent = self.matrix.sum(axis=1)
        return (sent + 0.05 * sent.mean()) / 1.05

    @cached_property
    def _pattern(self) -> sp.csr_array:
        return without_loops(self.matrix).sign()

    @cached_property
    def _known(self) -> sp.csr_array:
        return (self._pattern + sp.eye_array(len(self.clusters), format="csr")).sorted_indices()

    @cached_property
    def _flows(self) -> Flows:
        return Flows(self._pattern, self.clusters, self.modes)

    @cached_property
    def _weighted(self) -> Flows:
        return Flows(self.matrix, self.clusters, self.modes)

    @cached_property
    def _walks(self) -> list[tuple[sp.csr_array, sp.csr_array | None, sp.csr_array]]:
        """The steps of each: to a peer's target, back along an edge, and two and three steps either way."""
        edges = self._pattern
        forth, back, either = (_steps(each) for each in (edges, edges.T, (edges + edges.T).sign()))
        peers = forth, _past_hubs(back), _past_hubs(forth)
        if self.modes is not None:
            return [peers]
        stay, onward = sp.eye_array(edges.shape[0], format="csr"), _past_hubs(either)
        return [peers, (stay, None, back), (either, None, onward), (either, onward, onward)]

    @cached_property
    def _last_steps(self) -> list[sp.csr_array]:
        return [last.T.tocsr() for *_, last in self._walks]

    @cached_property
    def _onward(self) -> list[np.ndarray]:
        return [last.sum(axis=1) for *_, last in self._walks]

    @cached_property
    def _reach(self) -> np.ndarray:
        """A bound on the nodes within two steps of each."""
        links = self._known + self._known.T
        return np.minimum(links.sign() @ np.diff(links.indptr), len(self.clusters))


def _steps(edges: sp.sparray) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(_inverse(edges.sum(axis=1))) @ edges)


def _past_hubs(steps: sp.csr_array) -> sp.csr_array:
    return sp.csr_array(sp.diags_array(1.0 * (np.diff(steps.indptr) <= HUB)) @ steps)


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


def _chunks(work: np.ndarray) -> Iterator[np.ndarray]:
    """Runs of places with about `WORK` in each."""
    parts = np.split(np.arange(len(work)), 1 + np.flatnonzero(np.diff(np.cumsum(work) // WORK)))
    return (part for part in parts if len(part))
