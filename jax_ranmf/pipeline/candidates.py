"""The later stages on one padded graph: its matrices, and batches of candidates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from jax_ranmf import tuning
from jax_ranmf.core.batching import on_cpu
from jax_ranmf.core.graph import Graph
from jax_ranmf.core.loop import Fit
from jax_ranmf.core.losses import Loss
from jax_ranmf.core.low_rank import LowRankGraph
from jax_ranmf.pipeline.options import Options
from jax_ranmf.pipeline.padding import DOUBLING, padded_labels, width_for
from jax_ranmf.pipeline.programs import compiled, side_by_side
from jax_ranmf.pipeline.screening import Screened
from jax_ranmf.stages.blocks import Observed, polish
from jax_ranmf.stages.compose import factor_labels
from jax_ranmf.stages.embedding import (
    SPARE,
    Embedding,
    Spectrum,
    affinity,
    directions,
    random_block,
    spectrum,
)
from jax_ranmf.stages.factors import kmeans_labels

LANES, ACCELERATED_ENTRIES = 4, 2**27  # the runs of a batch on an accelerator, and the entries of their W


class Run(NamedTuple):
    labels: Any
    misfit: Any  # of the labels before they were polished
    loss: Any = np.float32(np.nan)
    status: Any = np.int32(0)


@dataclass(frozen=True, eq=False)
class Factoriser:
    """Candidates of up to `width` clusters. A method that returns runs makes them as one batch."""

    screened: Screened
    width: int
    options: Options

    @property
    def observed(self) -> Observed:
        return self.screened.observed

    @cached_property
    def flows(self) -> Spectrum:
        rough = self.screened.rough.vectors
        return self._spectrum(False, rough if rough.shape[1] == self.width + SPARE else None)

    @cached_property
    def walk(self) -> Spectrum:
        return self._spectrum(True, None)

    def embedding(self, leans: Sequence[float]) -> Embedding:
        """An infinite lean gives the walk no weight, and then it is not computed."""
        return Embedding(None if np.isinf(leans).all() else self.walk, self.flows)

    def matrix(self, embedding: Embedding, k: int, lean: Any) -> LowRankGraph:
        return compiled(_matrix, 4)(self.observed.graph, embedding, k, lean, self._columns(k))

    def fit(
        self, matrix: LowRankGraph, k: int, start: Any, penalty: Callable[..., Any] | None = None
    ) -> tuple[Fit, Any]:
        """The factorisation from the labels `start`, and the labels that it gives."""
        gamma, method = np.float32(self.options.gamma), self.options.method
        return compiled(factor_labels, 5, 6)(
            matrix, self.observed.graph, start, k, gamma, self._columns(k), method, penalty
        )

    def started(
        self, embedding: Embedding, k: int, leans: Sequence[float], keys: np.ndarray, rounds: int
    ) -> list[Run]:
        """Polish the labels of k-means."""
        return self._batch(
            lambda lean, key: self._polished(self._kmeans(embedding, k, lean, key), rounds),
            np.array(leans, np.float32),
            keys,
        )

    def fitted(self, k: int, leans: Sequence[float], keys: np.ndarray) -> list[Run]:
        """Factorise from k-means, read the labels out and polish them."""
        embedding = self.embedding(leans)

        def one(lean: Any, key: Any) -> Run:
            fit, labels = self.fit(self.matrix(embedding, k, lean), k, self._kmeans(embedding, k, lean, key))
            return self._polished(labels, tuning.POLISH_ROUNDS)._replace(loss=fit.loss, status=fit.status)

        return self._batch(one, np.array(leans, np.float32), keys)

    def polished(self, start: np.ndarray, rounds: int | None = None) -> Run:
        """Only polish the labels `start`."""
        labels = padded_labels(start, self.observed.graph.n)
        return self._unpadded(self._polished(labels, tuning.POLISH_ROUNDS if rounds is None else rounds))

    def _columns(self, k: int) -> int:
        """Of a factorisation. On a small graph every k shares one program, since compiling costs more."""
        return self.width if self.observed.graph.n <= DOUBLING else width_for(k)

    def _spectrum(self, walk: bool, rough: Any) -> Spectrum:
        graph, rounds = self.observed.graph, tuning.SPECTRAL_ROUNDS // (1 if rough is None else 2)
        if rough is None:
            key = draw_keys(np.random.default_rng(self.options.seed), 1)[0]
            rough = compiled(random_block, 1)(graph, self.width, key)
        return compiled(spectrum)(graph, rough, walk, rounds)

    def _kmeans(self, embedding: Embedding, k: int, lean: Any, key: Any) -> Any:
        return compiled(_start, 4)(embedding, k, lean, key, self.width)

    def _polished(self, labels: Any, rounds: int) -> Run:
        communities = self.options.method.structure == "communities"
        return Run(*compiled(_polish, 2)(self.observed, labels, self.width, communities, rounds))

    def _unpadded(self, run: Run) -> Run:
        run = jax.device_get(run)
        return run._replace(labels=run.labels[: self.screened.graph.k])

    def _batch(self, function: Callable[..., Run], *arguments: np.ndarray) -> list[Run]:
        """One `vmap` on an accelerator. On a CPU a batch gains nothing, so each core takes a run."""
        size, entries = len(arguments[0]), self.observed.graph.n * self.width
        if on_cpu():
            runs = side_by_side(lambda i: function(*(each[i] for each in arguments)), range(size), entries)
        else:
            lanes, runs = max(1, min(LANES, ACCELERATED_ENTRIES // entries)), []
            for first in range(0, size, lanes):  # batches of one size, so that they share their programs
                places = np.arange(first, first + lanes) % size
                batch = jax.device_get(jax.vmap(function)(*(each[places] for each in arguments)))
                runs += [Run(*fields) for fields in zip(*batch, strict=True)]
        return [self._unpadded(run) for run in runs[:size]]


def _matrix(graph: Graph, embedding: Embedding, k: Any, lean: Any, width: int) -> LowRankGraph:
    return affinity(graph, embedding.for_clusters(width), k, lean)


def _start(embedding: Embedding, k: Any, lean: Any, key: Any, width: int) -> jax.Array:
    points = directions(embedding, k, lean)
    return kmeans_labels(LowRankGraph(points, points), width, key, k)


def _polish(observed: Observed, labels: Any, width: int, communities: Any, rounds: Any) -> tuple[Any, Any]:
    """Leaving the memberships out spares the program their work."""
    polished = polish(observed, labels, width, communities, rounds)
    return polished.labels, polished.misfit


def loss_of_nothing(loss: Loss, gamma: float) -> float:
    """What a node without edges, such as one of the padding, adds to the loss."""
    return float(_loss_of_nothing(loss, np.float32(gamma)))


@jax.jit(static_argnums=0)
def _loss_of_nothing(loss: Loss, gamma: jax.Array) -> jax.Array:
    return loss(jax.numpy.zeros(1, gamma.dtype), gamma)[0]


def draw_keys(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.integers(2**32, size=(count, 2), dtype=np.uint32)
