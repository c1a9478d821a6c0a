"""Node features on the host: their directions, whether they go with the links, and each cluster's model."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jax_ranmf import tuning
from jax_ranmf.pipeline.partitions import one_hot
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.stages.features import Points, discriminant, saving

SHUFFLES = 24
TESTED = 16  # the leading directions that the test of association sees
SIGNIFICANT = 5.0  # standard deviations


class Features(NamedTuple):
    """Features in their principal directions, the largest first. What is missing stands at the mean, zero."""

    values: np.ndarray
    known: np.ndarray  # the share of each node's features that is not missing
    noise: np.ndarray  # the variance of each direction that no partition gets credit for
    words: bool  # whether they are counts, of which only a row's direction matters

    def rank_for(self, k: int) -> int:
        """The directions for `k` clusters. Those of counts fade slowly into noise, so a few are taken."""
        return min(self.values.shape[1], tuning.DIRECTIONS * k) if self.words else self.values.shape[1]

    def points(self, rank: int, other: "Features | None" = None) -> Points:
        """The first `rank` directions of these nodes, or of `other` nodes in the same terms."""
        own, other = self._cut(rank), self if other is None else other
        total = max(self.known.sum(), 1)
        centre = own.sum(axis=0) / total
        variances = np.sum((own - self.known[:, None] * centre) ** 2, axis=0) / total
        values = (own if other is self else other._cut(rank)) - other.known[:, None] * centre
        return Points(values, other.known, (variances + self.noise[:rank]) * (variances > 1e-9))

    def _cut(self, rank: int) -> np.ndarray:
        values = self.values[:, :rank].astype(np.float64)
        return unit_rows(values) if self.words else values


class Trust(NamedTuple):
    """The weights, from 0 to 1, of the two savings in the judge's score. One of them is 1."""

    links: float
    features: float
    rank: int  # the directions in use


class FeatureModel(NamedTuple):
    """The Gaussians of a partition's clusters."""

    points: Points  # of the network's own nodes
    slopes: np.ndarray
    offsets: np.ndarray
    prior: np.ndarray  # the logarithms of the clusters' sizes
    information: float  # in a node's features, in nats

    @classmethod
    def of(cls, features: Features, rank: int, labels: np.ndarray, k: int) -> "FeatureModel":
        clusters = summed(points := features.points(rank), labels, k)
        prior = np.log(np.bincount(labels + 1, minlength=k + 1)[1:] + 1e-3)
        information = max(saving(clusters, np), 0) / max(clusters.known.sum(), 1)
        slopes, offsets = discriminant(clusters, np)
        return cls(points, slopes, offsets, prior, information)

    def evidence(self, points: Points) -> np.ndarray:
        return points.values @ self.slopes.T + points.known[:, None] * self.offsets


def summed(points: Points, labels: np.ndarray, k: int | None = None) -> Points:
    members = one_hot(labels, k).T
    return Points(members @ points.values, members @ points.known, points.variances)


def rows_of(points: Points, rows: np.ndarray) -> Points:
    return Points(points.values[rows], points.known[rows], points.variances)


def unit_rows(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-12)


def associated(points: Points, graph: Quotient, labels: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether features and links have anything to do with each other, by shuffling the features' rows.

    One statistic is how far the features at an edge's two ends go together, beyond what degrees predict.
    The other is how far they differ between the clusters `labels`, which came from the links alone.
    """
    sent, received, total = graph.totals.sent, graph.totals.received, graph.totals.sent.sum()
    members = one_hot(labels).T.tocsr()
    sizes = np.maximum(members @ points.known, 1)[:, None]
    rows = np.flatnonzero(points.known)
    own = (points.values / np.sqrt(np.maximum(points.variances, 1e-20)))[rows]

    def statistics(order: np.ndarray) -> tuple[float, float]:
        values = np.zeros(points.values.shape)
        values[rows] = own[order]
        left, right = (values[:, :TESTED] / np.sqrt(degree + 1)[:, None] for degree in (sent, received))
        together = left.T @ (graph.counts @ right) - np.outer(sent @ left, received @ right) / total
        return np.sum(together**2), np.sum((members @ values) ** 2 / sizes)

    # Their roots are nearer to normal than the sums of squares are.
    chance = np.sqrt([statistics(rng.permutation(len(rows))) for _ in range(SHUFFLES)])
    lead = np.sqrt(statistics(np.arange(len(rows)))) - chance.mean(axis=0)
    return bool(np.any(lead > SIGNIFICANT * chance.std(axis=0) + 1e-9))


def modularity(quotient: Quotient) -> tuple[float, float]:
    """The share of the weight that clusters keep inside beyond what degrees predict, and its noise."""
    sent, received = quotient.totals.sent, quotient.totals.received
    chance, total = quotient.chance * sent @ received, max(sent.sum(), 1e-9)
    return (quotient.inside.sum() - chance) / total, np.sqrt(quotient.repeats * chance) / total


def keep_together(quotient: Quotient) -> bool:
    """Whether clusters that came from the features alone are, beyond doubt, somewhat like communities."""
    share, noise = modularity(quotient)
    return bool(share - SIGNIFICANT * noise > tuning.AGREEMENT)


def smoothed(values: np.ndarray, counts: sp.csr_array) -> np.ndarray:
    """Each row averaged over where a short walk from its node leads."""
    links = counts + counts.T + sp.eye_array(len(values))
    walk = sp.diags_array(1 / links.sum(axis=1)) @ links
    for _ in range(tuning.WALK_STEPS):
        values = walk @ values
    return values
