"""What refits say of a result: each node's confidence, the agreement between seeds, and full resampling."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from jax_ranmf.core.batching import cores, in_threads
from jax_ranmf.pipeline import joint, memberships
from jax_ranmf.pipeline.partitions import (
    agreement,
    count,
    entry_rows,
    homes,
    overlaps,
    reweighted,
    row_maxima,
)
from jax_ranmf.pipeline.result import Clustering, Job
from jax_ranmf.pipeline.threads import joined, row_parts

DROPPED = 0.2  # the share of the edges that a resample lacks
MOST_REFITS = 12
LARGEST = 2**20  # edges, with eight for each node. A larger graph is not resampled unasked
CLEAR = 0.9  # the mean of the margins' chances
PRIOR_REFITS = 3.0  # what a node's margin is worth beside the refits


class Stability(NamedTuple):
    """From fits of resampled graphs."""

    nodes: np.ndarray  # the share of them in which each node stays with its cluster
    clusters: np.ndarray  # each cluster's mean Jaccard index with its best match
    k: np.ndarray  # the number of clusters that each one found


def confidence(
    clustering: Clustering, margins: np.ndarray, reseeded: Callable[[], list[np.ndarray]]
) -> np.ndarray:
    """The chance that each node stays with its cluster in a fit, at the same k, that lacks some edges.

    A node's margin says whether it would leave by itself, and refits whether its whole group would.
    """
    labels, job = clustering.labels, clustering.job
    alone = margins.copy()
    if job.features is not None and clustering.trust is not None:
        rows = np.flatnonzero((job.features.known > 0) & ((alone == 0) | (clustering.trust.features > 0)))
        alone[rows] = memberships.own_shares(clustering, rows)
    if clustering.k == 1:
        return alone
    others = _refits(job, _affordable(job), len(np.unique(labels[labels >= 0])), DROPPED)
    stays = [_stays(labels, other) for other in others or reseeded() or [labels]]
    votes = np.mean(stays, axis=0)
    # The prior is the margin's chance, scaled so that it is right on average within each cluster.
    scale = np.bincount(labels + 1, votes) / np.maximum(
        np.bincount(labels + 1, alone if others else None), 1e-9
    )
    prior = alone * np.minimum(scale, 1)[labels + 1]
    chance = (len(stays) * votes * (1 if others else alone) + PRIOR_REFITS * prior) / (
        len(stays) + PRIOR_REFITS
    )
    return np.where(job.classes is not None and job.classes >= 0, 1, chance * (labels >= 0))


def margin_confidence(clustering: Clustering) -> np.ndarray:
    """The chance that a node's lead over its next best cluster outlasts the loss of some of its edges."""
    graph, model, labels = clustering.graph, clustering.block_model, clustering.labels
    sent, received, degrees = graph.counts, graph.reversed, graph.degrees

    def part(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Each node's support for its own cluster, and the evidence for the best other one."""
        support = model.support(sent[rows], received[rows])
        nodes, evidence = entry_rows(support), model.evidence(support, degrees[:, rows])
        at_home = np.flatnonzero(support.indices == labels[rows][nodes])
        evidence[at_home] = -np.inf
        own = np.bincount(nodes[at_home], support.data[at_home], support.shape[0])
        return own, row_maxima(support.indptr, support.indices, evidence)[1]

    own, rival = joined(part, row_parts(graph.k, 2 * sent.nnz))
    baseline = np.sum(degrees * model.baseline[:2, labels], axis=0) + model.baseline[2, labels]
    rival = np.maximum(rival, baseline)  # a cluster with no support is about as likely as its own would be
    edges = np.diff(sent.indptr) + np.diff(received.indptr)
    # Each edge adds about the same to one of the two clusters, and is lost by itself.
    step = (
        model.lifts.data.mean() * degrees.sum(axis=0) / np.maximum(edges, 1) / model.repeats
        if model.lifts.nnz
        else 0
    )
    spread = np.sqrt(DROPPED * (1 - DROPPED) * step * (own + rival - baseline) + 1)
    lead = ndtr((1 - DROPPED) * np.maximum(own + baseline - rival, 0) / spread) if clustering.k > 1 else 1
    return lead * (1 - DROPPED**edges) * (labels >= 0)


def reseeded(clustering: Clustering, margins: Callable[[], np.ndarray]) -> list[np.ndarray]:
    """The labels of whole fits with other seeds. For a large graph of clear clusters its rivals stand in."""
    job, number = clustering.job, min((_affordable(clustering.job) + 1) // 2, 4)
    if number == 0 and margins()[clustering.labels >= 0].mean() > CLEAR:
        return list(clustering.rivals)
    return _refits(job, max(number, 1), job.options.k, 0.0)


def mean_agreement(labels: np.ndarray, others: list[np.ndarray]) -> float:
    return float(np.mean([agreement(labels[labels >= 0], other[labels >= 0]) for other in others] or 1))


def resample(clustering: Clustering, resamples: int) -> Stability:
    labels, job = clustering.labels, clustering.job
    others, sizes = _refits(job, resamples, job.options.k, DROPPED), np.bincount(labels + 1)[1:]

    def jaccard(other: np.ndarray) -> np.ndarray:
        shared = overlaps(np.where(other < 0, -1, labels), other)
        shared.resize(clustering.k, shared.shape[1])
        union = sizes[entry_rows(shared)] + np.bincount(other + 1)[1:][shared.indices] - shared.data
        return np.maximum(row_maxima(shared.indptr, shared.indices, shared.data / union)[1], 0)

    nodes = np.mean([_stays(labels, other) for other in others], axis=0)
    found = np.array([len(np.unique(other[other >= 0])) for other in others])
    return Stability(nodes, np.mean([jaccard(other) for other in others], axis=0), found)


def _affordable(job: Job) -> int:
    """Refits for one score. A larger graph gets fewer, which together cost the root of its size."""
    return min(MOST_REFITS, math.isqrt(LARGEST // (job.adjacency.nnz + 8 * job.adjacency.shape[0])))


def _refits(job: Job, number: int, k: int | None, dropped: float) -> list[np.ndarray]:
    """The labels of fits with other seeds, each without a random share of the edges. They share programs."""
    if not number:
        return []
    if job.classes is not None and k is not None:
        k = max(k, count(job.classes))
    between = np.flatnonzero(entry_rows(job.adjacency) != job.adjacency.indices)

    def one(rng: np.random.Generator) -> np.ndarray:
        kept = rng.random(job.adjacency.nnz) >= dropped
        kept[rng.choice(between)] = True
        adjacency = reweighted(job.adjacency, job.adjacency.data * kept).copy()
        adjacency.eliminate_zeros()
        options = job.options._replace(k=k, seed=int(rng.integers(2**32)))
        return joint.fit(job._replace(adjacency=adjacency, options=options)).labels

    rngs = np.random.default_rng([job.options.seed, round(100 * dropped)]).spawn(number)
    return in_threads(one, rngs, cores() if job.adjacency.nnz < LARGEST else 1)


def _stays(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Which nodes are in a cluster of `other` that overlaps their own cluster most."""
    return (np.append(homes(other, labels), np.int64(-2))[other] == labels) & (labels >= 0)
