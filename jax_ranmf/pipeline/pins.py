"""Pinned labels: each class gets one cluster, and other nodes follow the pins that they are near or like."""

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax

from jax_ranmf import tuning
from jax_ranmf.errors import InputError
from jax_ranmf.pipeline.features import modularity
from jax_ranmf.pipeline.partitions import by_size, count, entry_rows, homes, row_maxima
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.pipeline.voters import Voters
from jax_ranmf.stages.features import Points

FOLDS = 10
ENOUGH = 400  # held-out pins, to learn a few weights from
FEW = 0.25  # of the pins that its size would bring, below which a cluster is not theirs


def follow(
    graph: Quotient,
    labels: np.ndarray,
    fine: np.ndarray,
    classes: np.ndarray,
    k: int | None,
    rng: np.random.Generator,
    points: Points | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """New labels, and the cluster of each class. `labels` and `fine` were found without the pins."""
    pinned, known = classes >= 0, count(classes)
    kinds = np.zeros(known, graph.kinds.dtype)
    kinds[classes[pinned]] = graph.kinds[pinned]
    if (kinds[classes[pinned]] != graph.kinds[pinned]).any():
        raise InputError(
            "A pinned label is on nodes of both modes, and no cluster mixes them. Give each its own."
        )
    voters = Voters(graph, labels, fine, known, points)
    votes = voters.votes(classes)
    # Before the pins say otherwise, links spread a class only if the clusters are communities.
    near = float(modularity(graph.merged(labels))[0] > tuning.MODULARITY)
    usual = np.array([tuning.PIN_VOTERS[name] * (near if name in ("far", "near") else 1) for name in votes])
    *weights, of_sizes = _weights(voters, classes, kinds, np.append(usual, 0), rng)

    scores = sp.csr_array(
        sum((weight + 1e-6) * vote for weight, vote in zip(weights, votes.values(), strict=True))
    )
    values = scores.data + of_sizes * np.log(np.bincount(classes[pinned]))[scores.indices]
    allowed = graph.kinds[entry_rows(scores)] == kinds[scores.indices]
    best, score = row_maxima(scores.indptr, scores.indices, np.where(allowed, values, -np.inf))
    found = np.where(np.isfinite(score) & voters.reached(classes), best, -1)

    unnamed = _unnamed(labels, classes, found < 0, None if k is None else k - known)
    found = by_size(np.where(pinned, classes, np.where(np.isin(labels, unnamed), known + labels, found)))
    if (found[graph.totals.size > 0] < 0).all():
        raise InputError(
            "No pinned node has an edge, and their labels take all the clusters. Raise -k / n_clusters=."
        )
    of_classes = np.empty(known, int)
    of_classes[classes[pinned]] = found[pinned]
    return found, of_classes


def _weights(
    voters: Voters, classes: np.ndarray, kinds: np.ndarray, usual: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The weight of each voter, and of the classes' sizes, that best predicts held-out pins.

    It is a multinomial logistic regression, drawn to the `usual` weights by a prior of variance 1.
    """
    pins = rng.permutation(np.flatnonzero(classes >= 0))
    sizes = np.bincount(classes[pins])
    pins = pins[sizes[classes[pins]] > 1]  # a class's only pin cannot be predicted
    if len(sizes) < 2 or not len(pins):
        return usual
    # Each fold takes its share of every class.
    pins = pins[np.argsort(classes[pins], kind="stable")]
    folds = [pins[first::FOLDS] for first in range(min(FOLDS, len(pins), -(-ENOUGH * FOLDS // len(pins))))]
    held, tables = [], []
    for fold in folds:
        rest, rows = classes.copy(), rng.permutation(fold)[:ENOUGH]
        rest[fold] = -1
        held.append(classes[rows])
        votes = [vote[rows].toarray() for vote in voters.votes(rest).values()]
        tables.append([*votes, np.tile(np.log(sizes, dtype=np.float32), (len(rows), 1))])
    truth, table = np.concatenate(held), np.concatenate(tables, axis=1)
    barred, rows = np.where(kinds[truth, None] == kinds, 0, -np.inf), np.arange(len(truth))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, pull = log_softmax(np.tensordot(weights, table, 1) + barred, axis=1), weights - usual
        slope = np.tensordot(table, np.exp(logs), 2) - table[:, rows, truth].sum(axis=1)
        return pull @ pull / 2 - logs[rows, truth].sum(), slope + pull

    from scipy.optimize import minimize  # slow to import, and only pins need it

    return minimize(loss, usual, jac=True, bounds=[(0, None)] * (len(usual) - 1) + [(None, None)]).x


def _unnamed(labels: np.ndarray, classes: np.ndarray, unreached: np.ndarray, room: int | None) -> np.ndarray:
    """The clusters that stay as they are: the home of no class, and with few pins or none.

    Where there is not `room` for all, those that no pin reaches come first, and then the larger ones.
    """
    sizes, pins, lost = (np.bincount(labels + 1, each)[1:] for each in (None, classes >= 0, unreached))
    free = np.setdiff1d(
        np.flatnonzero(pins <= FEW * sizes * pins.sum() / sizes.sum()), homes(classes, labels)
    )
    return free[np.lexsort((-sizes[free], -lost[free]))][:room]
