"""Each node's share in each cluster, for the network's own nodes and for new ones. It compiles nothing."""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from jax_ranmf.limits import require_memory
from jax_ranmf.pipeline.features import Features, rows_of
from jax_ranmf.pipeline.result import Clustering, Factors
from jax_ranmf.stages.blocks import IMPOSSIBLE
from jax_ranmf.stages.features import Points

LEAD = 0.01  # the least log-odds of a node's own cluster over any other
SWEEPS = 100
CHUNK = 2**22  # entries of nodes × clusters


def of_fitted(clustering: Clustering) -> np.ndarray:
    """n × k. A node's own cluster has its largest share, and a pin has all of it."""
    labels, k, classes = clustering.labels, clustering.k, clustering.job.classes
    require_memory(32 * len(labels) * k, f"A table of {len(labels):,} nodes' memberships in {k:,} clusters")
    rows = np.flatnonzero(labels >= 0)
    logits = _fitted_logits(clustering, rows)
    logits[np.arange(len(rows)), labels[rows]] += _shortfall(logits, labels[rows])
    shares = np.full((len(labels), k), 1 / k)
    shares[rows] = softmax(logits, axis=1)
    if classes is not None:
        shares[classes >= 0] = labels[classes >= 0, None] == np.arange(k)
    return shares


def of_placed(
    clustering: Clustering,
    edges: list[sp.csr_array],
    known: np.ndarray,
    modes: np.ndarray | None,
    features: Features | None = None,
) -> np.ndarray:
    """For nodes with these raw edges to, and from, the network's. `known` is each one's own row, or -1.

    A known node keeps the lead that its cluster had in the fit, so the same edges give the same cluster.
    """
    require_memory(
        32 * len(known) * clustering.k, f"Placing {len(known):,} nodes in {clustering.k:,} clusters"
    )
    old = np.flatnonzero((known >= 0) & (clustering.labels[known] >= 0))
    if clustering.job.options.paper and clustering.factors is not None:
        logits = _log_rows(_best_rows(clustering.factors, *edges), clustering)
    else:
        sent, received = (clustering.counting.counts(each, side, known) for side, each in enumerate(edges))
        own, trust = clustering.job.features, clustering.trust
        points = None if own is None or trust is None else own.points(trust.rank, features)
        logits = _block_logits(clustering, sent, received, points)
    logits = _within_modes(logits, clustering, modes)
    labels = clustering.labels[known[old]]
    logits[old, labels] += _shortfall(_fitted_logits(clustering, known[old]), labels)
    return softmax(logits, axis=1)


def likeliest(clustering: Clustering, rows: np.ndarray) -> np.ndarray:
    """The likeliest cluster of each of the network's `rows`, with no table of nodes × clusters."""
    return np.concatenate(
        [_fitted_logits(clustering, part).argmax(axis=1) for part in _chunks(clustering, rows)]
    )


def in_company(clustering: Clustering) -> np.ndarray:
    """The labels, with each node that is alone in its cluster moved to its likeliest cluster of several."""
    labels, sizes = clustering.labels.copy(), clustering.quotient.totals.size
    for part in _chunks(clustering, np.flatnonzero((labels >= 0) & (sizes[labels] == 1))):
        if len(part):
            logits = np.where(sizes > 1, _fitted_logits(clustering, part), IMPOSSIBLE)
            labels[part] = np.where(logits.max(axis=1) > IMPOSSIBLE, logits.argmax(axis=1), labels[part])
    return labels


def own_shares(clustering: Clustering, rows: np.ndarray) -> np.ndarray:
    """The share of each of `rows` in its own cluster, likewise."""
    return np.concatenate(
        [
            softmax(_fitted_logits(clustering, part), axis=1)[np.arange(len(part)), clustering.labels[part]]
            for part in _chunks(clustering, rows)
        ]
    )


def _chunks(clustering: Clustering, rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) * clustering.k // CHUNK)


def _fitted_logits(clustering: Clustering, rows: np.ndarray) -> np.ndarray:
    modes, graph = clustering.job.modes, clustering.graph
    if clustering.job.options.paper and clustering.factors is not None:
        logits = _log_rows(clustering.factors.W[rows], clustering)
    else:
        points = None if clustering.trust is None else rows_of(clustering.feature_model.points, rows)
        logits = _block_logits(clustering, graph.counts[rows], graph.reversed[rows], points)
    return _within_modes(logits, clustering, None if modes is None else modes[rows])


def _block_logits(
    clustering: Clustering, sent: sp.csr_array, received: sp.csr_array, points: Points | None
) -> np.ndarray:
    model, trust = clustering.block_model, clustering.trust
    support, degrees = model.support(sent, received), np.stack([sent.sum(axis=1), received.sum(axis=1)])
    if points is None or trust is None:
        logits = model.logits(support, degrees)
    else:  # each source counts as in the fit, and in full for a node that has no other
        gaussians, linked = clustering.feature_model, (trust.links > 0) | (points.known == 0)
        weights = np.where(np.diff(support.indptr) > 0, trust.features, 1)
        further = weights[:, None] * gaussians.evidence(points) + gaussians.prior - model.baseline[2]
        nats = weights * points.known * gaussians.information
        logits = model.logits(support * linked[:, None], degrees * linked, further, nats)
    return np.where(
        np.bincount(clustering.labels + 1, minlength=clustering.k + 1)[1:] > 0, logits, IMPOSSIBLE
    )


def _within_modes(logits: np.ndarray, clustering: Clustering, modes: np.ndarray | None) -> np.ndarray:
    return (
        logits if modes is None else np.where(modes[:, None] == clustering.quotient.kinds, logits, IMPOSSIBLE)
    )


def _shortfall(logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """What each node's own cluster lacks to lead."""
    others, rows = logits.copy(), np.arange(len(labels))
    others[rows, labels] = -np.inf
    return np.maximum(others.max(axis=1, initial=-np.inf) + LEAD - logits[rows, labels], 0)


def _log_rows(W: np.ndarray, clustering: Clustering) -> np.ndarray:
    assert clustering.factors is not None
    return np.log(W.astype(np.float64) + 1e-30)[:, np.argsort(clustering.factors.clusters)]


def _best_rows(factors: Factors, sent: sp.csr_array, received: sp.csr_array) -> np.ndarray:
    """The rows of W that fit these edges best while the rest is held still, by coordinate descent."""
    W, H = factors.W.astype(np.float64), factors.H.astype(np.float64)
    gram, pull = W.T @ W, H @ (sent @ W).T + H.T @ (received @ W).T
    hessian, rows = H @ gram @ H.T + H.T @ gram @ H, np.zeros(pull.shape)
    for _ in range(SWEEPS):
        before = rows.copy()
        for j in np.flatnonzero(hessian.diagonal() > 0):
            rows[j] = np.maximum(rows[j] + (pull[j] - hessian[j] @ rows) / hessian[j, j], 0)
        if np.abs(rows - before).sum() <= 1e-4 * rows.sum():
            break
    return rows.T / np.maximum(rows.sum(axis=0), 1e-300)[:, None]
