"""The factors and the matrix behind a result, formed only when they are asked for."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
import scipy.sparse as sp

from jax_ranmf.core.graph import Graph, as_graph
from jax_ranmf.core.low_rank import LowRankGraph
from jax_ranmf.limits import require_memory
from jax_ranmf.pipeline import islands, paper
from jax_ranmf.pipeline.candidates import Factoriser, loss_of_nothing
from jax_ranmf.pipeline.joint_search import JointSearch
from jax_ranmf.pipeline.padding import padded_labels, width_for
from jax_ranmf.pipeline.partitions import entries, entry_rows, one_hot, reweighted
from jax_ranmf.pipeline.programs import in_use
from jax_ranmf.pipeline.result import Clustering, Factors
from jax_ranmf.pipeline.screening import screen


class _OneHot(NamedTuple):
    """The factorisation of a sparse matrix in which each node has one cluster. H has a closed form there."""

    matrix: sp.csr_array
    W: sp.csr_array
    H: sp.csr_array


def factorised(clustering: Clustering) -> Clustering:
    """With its last run made: the chosen matrix, factorised from the final labels."""
    job, trust, options = clustering.job, clustering.trust, clustering.job.options
    if clustering.last_run is None or job.room is None:
        return clustering
    features = job.features if trust is not None and trust.features else None
    main = (
        islands.mainland(job.adjacency, job.modes, options.k)
        if features is None
        else islands.everything(job.adjacency, job.modes)
    )
    (lean, width), labels = clustering.last_run, clustering.labels[main.rows]
    clusters = np.unique(labels[labels >= 0])
    if (k := len(clusters)) > width:
        return clustering
    with jax.enable_x64(False), in_use(job.room):
        factoriser = Factoriser(screen(main.matrix, main.kinds, options, job.room), width, options)
        penalty = None
        if features is not None and trust is not None:
            points, columns = features.points(trust.rank), width_for(features.values.shape[1])
            penalty = JointSearch(factoriser, points, trust, columns).penalty
        matrix = factoriser.matrix(factoriser.embedding([lean]), k, np.float32(lean))
        start = padded_labels(np.where(labels < 0, -1, clusters.searchsorted(labels)), matrix.n)
        run, matrix = jax.device_get((factoriser.fit(matrix, k, start, penalty)[0], matrix))
        padding = (matrix.n - len(clustering.labels)) * loss_of_nothing(options.method.loss, options.gamma)
    history, used = run.history[: run.steps + 1].astype(np.float64) - padding, matrix.right.any(axis=0)
    parts = run.W[:, :k], matrix.left[:, used], matrix.right[:, used]
    W, left, right = (main.spread(part[: len(labels)], 0) for part in parts)
    return replace(
        clustering, factors=Factors(W, run.H[:k, :k], clusters, options.gamma, history, left, right)
    )


def matrix(clustering: Clustering) -> Graph:
    factors = clustering.factors
    if factors is None:
        return as_graph(_one_hot(clustering).matrix.astype(np.float32))
    if factors.left is not None:
        return LowRankGraph(*jax.device_put((factors.left, factors.right)))
    if clustering.job.options.paper:
        return as_graph(paper.matrix_of(clustering.job.adjacency))
    raise AttributeError("This model was saved without the matrix that it factorised. Fit it again.")


def dense_W(clustering: Clustering) -> np.ndarray:
    n, k, factors = len(clustering.labels), clustering.k, clustering.factors
    require_memory(4 * n * k, f"W for {n:,} nodes and {k:,} clusters")
    if factors is None:
        return _one_hot(clustering).W.astype(np.float32).toarray()
    W = np.zeros((n, k), factors.W.dtype)
    W[:, factors.clusters] = factors.W
    return W


def dense_H(clustering: Clustering) -> np.ndarray:
    k, factors = clustering.k, clustering.factors
    require_memory(4 * k * k, f"H for {k:,} clusters")
    if factors is None:
        return _one_hot(clustering).H.astype(np.float32).toarray()
    H = np.zeros((k, k), factors.H.dtype)
    H[np.ix_(factors.clusters, factors.clusters)] = factors.H
    return H


def history(clustering: Clustering) -> np.ndarray:
    """The loss at the start and after each step. One-hot factors take no step."""
    if clustering.factors is not None:
        return clustering.factors.history
    (A, W, H), labels, options = _one_hot(clustering), clustering.labels, clustering.job.options
    rows, w = entry_rows(A), W.sum(axis=1)
    fitted = w[rows] * entries(H, labels[rows], labels[A.indices]) * w[A.indices]
    squares = (
        np.bincount(A.indices, A.data * (A.data - 2 * fitted), len(w)) + w**2 * H.power(2).sum(axis=0)[labels]
    )
    losses = options.method.loss(np.maximum(squares, 0), np.float32(options.gamma))  # type: ignore[arg-type]
    return np.asarray(losses).sum(dtype=np.float64, keepdims=True)


def _one_hot(clustering: Clustering) -> _OneHot:
    """Of the robust graph, normalised by its degrees and so that a typical column has norm 1."""
    counts, totals, labels = clustering.graph.counts, clustering.graph.totals, clustering.labels
    tau = totals.sent.sum() / totals.size.sum()
    values = counts.data / np.sqrt(
        (totals.sent + tau)[entry_rows(counts)] * (totals.received + tau)[counts.indices]
    )
    A = reweighted(counts, values * np.sqrt(np.count_nonzero(totals.received) / (values @ values)))
    lengths = A.sum(axis=0) + A.sum(axis=1)
    lengths /= np.sqrt(np.maximum(np.bincount(labels + 1, lengths**2), 1e-300))[labels + 1]
    W = sp.csr_array(sp.diags_array(lengths) @ one_hot(labels, clustering.k))
    return _OneHot(A, W, sp.csr_array(W.T @ A @ W))
