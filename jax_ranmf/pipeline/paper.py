"""The paper's method with nothing added: the best of a sweep of its rules on the raw matrix."""

from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from jax_ranmf.core.graph import Graph, sparse_graph
from jax_ranmf.core.loop import Fit, Status
from jax_ranmf.core.starts import completed
from jax_ranmf.core.sweeps import best, sweep
from jax_ranmf.errors import InputError
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.partitions import agreement, count, matched, reweighted
from jax_ranmf.pipeline.programs import in_use
from jax_ranmf.pipeline.result import Clustering, Factors, Job
from jax_ranmf.pipeline.search import ALL_FAILED
from jax_ranmf.pipeline.warm import Earlier

SAFE = 1e6  # the largest weight may be this far from 1 before float32 needs the matrix rescaled


def fit(job: Job, earlier: Earlier | None) -> Clustering:
    k, counting = job.options.k, Counting.plain(job.adjacency)
    assert k is not None
    gamma = scaled_gamma(job, job.options.gamma)
    of_classes = None if job.classes is None else _class_clusters(job.classes, k, earlier)
    fits = runs(job, [gamma], earlier, of_classes)
    chosen, fits = jax.device_get(jax.tree.map(lambda x: x[0], (best(fits), fits)))
    if chosen.status == Status.NON_FINITE:
        raise InputError(ALL_FAILED)

    graph = counting.graph(job.adjacency, job.modes)
    allowed = _allowed(job, k, of_classes)
    every = [labels_of(W, graph.totals.size > 0, job, allowed) for W in (chosen.W, *fits.W)]
    scores = [float(graph.merged(labels, k).terms.score()) for labels in every]
    order = (
        np.arange(k)
        if earlier
        else np.argsort(-np.bincount(every[0] + 1, minlength=k + 1)[1:], kind="stable")
    )
    numbers, winner = np.argsort(order), np.arange(len(fits.loss)) == np.argmax(fits.loss == chosen.loss)
    words = {
        "structure": "flows",
        "reading": "raw",
        "start": "warm" if earlier else "random",
        "outcome": "fitted",
    }
    candidates = {name: np.full(len(winner), word, object) for name, word in words.items()} | {
        "k": np.full(len(winner), k),
        "score": np.array(scores[1:]),
        "loss": fits.loss.astype(np.float64),
        "agreement": np.array([agreement(labels, every[0]) for labels in every[1:]]),
        "chosen": winner,
    }
    history = chosen.history[: chosen.steps + 1].astype(np.float64)
    return Clustering(
        job,
        np.append(numbers, np.int64(-1))[every[0]],
        k,
        counting,
        factors=Factors(chosen.W, chosen.H, numbers, gamma, history),
        candidates=candidates,
        k_scores={k: scores[0]},
        score=scores[0],
        rivals=tuple(labels for labels, won in zip(every[1:], winner, strict=True) if not won),
        of_classes=None if of_classes is None else numbers[of_classes],
    )


def matrix_of(adjacency: sp.csr_array) -> sp.csr_array:
    """The raw matrix, in a unit that float32 can square."""
    return reweighted(adjacency, (adjacency.data / unit_of(adjacency)).astype(np.float32))


def unit_of(adjacency: sp.csr_array) -> float:
    largest = float(adjacency.data.max())
    return 1.0 if 1 / SAFE <= largest <= SAFE else largest


def scaled_gamma(job: Job, gamma: float) -> float:
    """Gamma in the matrix's unit. In place of NaN, the median norm of the columns that are not empty."""
    if not np.isnan(gamma):
        return float(np.clip(gamma / unit_of(job.adjacency), 1e-15, 1e15))
    squares = matrix_of(job.adjacency).power(2).sum(axis=0)
    return float(np.median(squares[squares > 0])) ** 0.5


def runs(job: Job, gammas: Any, earlier: Earlier | None = None, of_classes: np.ndarray | None = None) -> Fit:
    options, method = job.options, job.options.method
    assert options.k is not None
    start: Any = "random"
    if earlier is not None:
        labels = earlier.moved(earlier.clustering.labels)
        W = (labels[:, None] == np.arange(options.k)[None]) / np.float32(np.sqrt(len(labels)))

        def start(graph: Graph, k: int, key: jax.Array) -> tuple[jax.Array, jax.Array]:
            return completed(graph, jax.numpy.asarray(W), key)

    with in_use((*job.adjacency.shape, job.adjacency.nnz, options.k, id(start))):
        return sweep(
            sparse_graph(matrix_of(job.adjacency)),
            options.k,
            gammas,
            1 if earlier else options.restarts,
            jax.random.key(options.seed % 2**32),
            start=start,
            solver=method.solver,
            max_steps=method.max_steps,
            history=True,
            loss=method.loss,
            side=method.robust if method.robust != "none" else "receivers",
            allowed=_allowed(job, options.k, of_classes),
            smoothness=method.smoothness or None,
        )


def labels_of(W: np.ndarray, linked: np.ndarray, job: Job, allowed: np.ndarray | None = None) -> np.ndarray:
    """The largest entry of each row of W, and -1 for a node with neither an edge nor a pin."""
    labels = np.argmax(W if allowed is None else np.where(allowed, W, -1), axis=1)
    return np.where(linked | (job.classes is not None and job.classes >= 0), labels, -1)


def _class_clusters(classes: np.ndarray, k: int, earlier: Earlier | None) -> np.ndarray:
    """A different cluster for each pinned class: where it can, the earlier one that holds most of it."""
    clusters = (
        np.full(count(classes), -1)
        if earlier is None
        else matched(classes, earlier.moved(earlier.clustering.labels))
    )
    clusters[clusters >= k] = -1
    clusters[clusters < 0] = np.setdiff1d(np.arange(k), clusters)[: np.sum(clusters < 0)]
    return clusters


def _allowed(job: Job, k: int, of_classes: np.ndarray | None) -> np.ndarray | None:
    """Which clusters each node may have: that of its pin, or every other one for each of two modes."""
    clusters = np.arange(k)[None]
    if job.modes is not None:
        if job.classes is not None:
            raise InputError(
                "The paper's method takes no pins in a two-mode network. Use the default method."
            )
        return job.modes[:, None] == clusters % 2
    if job.classes is None or of_classes is None:
        return None
    return (job.classes < 0)[:, None] | (of_classes[job.classes, None] == clusters)
