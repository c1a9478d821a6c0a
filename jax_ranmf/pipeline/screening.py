"""The first stages on one padded graph: read its weights, discount its odd nodes, and see what stands out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.sparse as sp

from jax_ranmf.core.batching import require_device_memory
from jax_ranmf.core.graph import Graph
from jax_ranmf.core.losses import Loss
from jax_ranmf.errors import InputError
from jax_ranmf.limits import require_memory
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.options import Options
from jax_ranmf.pipeline.padding import Room, padded_graph
from jax_ranmf.pipeline.partitions import count, one_hot, reweighted
from jax_ranmf.pipeline.programs import compiled, side_by_side
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.stages import robust
from jax_ranmf.stages.blocks import Observed, observe
from jax_ranmf.stages.embedding import Spectrum, largest_by_chance, spectrum
from jax_ranmf.stages.weights import Reading, read

STANDS_OUT = 1.25  # a squared singular value, over the last one that was computed
BYTES_PER_EDGE, BYTES_PER_ENTRY = 90, 70


@dataclass(frozen=True, eq=False)
class Screened:
    """A graph with its robust weights, on the device and on the host."""

    observed: Observed
    graph: Quotient
    counting: Counting
    rough: Spectrum  # the singular vectors that the robust weights came from
    noise: float  # the largest squared singular value that chance would give
    room: Room

    @cached_property
    def standing_out(self) -> int:
        """How many singular values are well above the last one. The first only repeats the degrees."""
        values = np.asarray(self.rough.values)
        return max(int(np.sum(values > STANDS_OUT * values[-1])), 1)

    @property
    def shows_few_clusters(self) -> bool:
        """Whether some singular values stand out, and the last is one that a random graph would have too."""
        return self.standing_out > 1 and np.asarray(self.rough.values)[-1] < self.noise

    def is_explained_by(self, labels: np.ndarray) -> bool:
        """Whether there is a cluster for each singular value above chance, and the clusters hold most of
        every mixture of the singular vectors that stand out."""
        if count(labels) < np.sum(np.asarray(self.rough.values) > self.noise):
            return False
        if self.standing_out == 1:
            return True
        vectors, sent = np.asarray(self.rough.vectors)[: len(labels)], self.graph.totals.sent
        # A vector that is even within a cluster still varies with degree, in this shape.
        shape = sent / np.sqrt(sent + sent.mean())
        sums = (reweighted(one_hot(labels), shape.astype(vectors.dtype)).T @ vectors)[:, : self.standing_out]
        held = sums.T @ (sums / np.maximum(np.bincount(labels, shape**2), 1e-9)[:, None])
        return bool(np.linalg.eigvalsh(held)[0] > 1 / 2)


class _Look(NamedTuple):
    """A graph under one reading of its weights."""

    reading: Reading
    scales: Any
    by_size: robust.Sides
    noise: Any
    weights: tuple[Any, Any]
    discounted: tuple[Any, Any]  # the weights, with the nodes discounted `by_size`
    guess: Any  # at the singular vectors


def screen(matrix: sp.csr_array, kinds: np.ndarray, options: Options, room: Room) -> Screened:
    """Read the weights of a matrix without self-loops, and discount its odd nodes."""
    method, nodes = options.method, len(kinds)
    require_memory(BYTES_PER_EDGE * matrix.nnz, f"Clustering {matrix.nnz:,} edges")
    require_device_memory(BYTES_PER_ENTRY * nodes * room.width, f"Clustering {nodes:,} nodes")
    graph, log_unit = padded_graph(matrix, room)
    varied = np.ptp(matrix.data) > 1e-5 * matrix.data.max()
    readings = (False, True) if varied else (False,)
    looks = [compiled(_first_look, 2)(graph, strong, room.width) for strong in readings]
    graph = graph.with_arrays(*looks[0].weights)  # this frees the raw weights

    def scout(look: _Look) -> Spectrum:
        return compiled(spectrum)(graph.with_arrays(*look.discounted), look.guess, False, robust.ROUNDS)

    spectra = side_by_side(scout, looks, room.nodes * room.width)
    strong = bool(varied and compiled(robust.is_clearer)(graph, *(each.values for each in spectra)))
    graph, rough = graph.with_arrays(*looks[strong].weights), spectra[strong]
    reading, scales, by_size, noise = looks[strong][:4]
    del looks, spectra
    arrays, observed, weights = compiled(_weighed, 4, 5)(
        graph, by_size, rough, np.float32(options.gamma), method.loss, method.robust
    )
    observed = observed._replace(graph=graph.with_arrays(*arrays))

    counts = np.asarray(observed.graph.weights)[: matrix.nnz]
    if not np.isfinite(counts).all():
        raise InputError("The loss has a slope that is NaN or zero. It must rise with the squared residual.")
    table = np.array(jax.device_get(observed.nodes), np.float64).T[:nodes]
    power, offset, capacity, repeats, unit = map(float, (*reading, *observed[2:]))
    scales, weights = (np.array(jax.device_get(each))[:, :nodes] for each in (scales, weights))
    counting = Counting(
        power, offset, unit, capacity, repeats, strong, scales * np.exp([[-log_unit], [0.0]]), weights
    )
    host = Quotient(reweighted(matrix, counts.astype(np.float64)), table, kinds, capacity, repeats)
    return Screened(observed, host, counting, rough, float(noise), room)


# These two return a graph's weights alone, because a compiled program copies whatever it passes through.


def _first_look(graph: Any, strong: Any, width: int) -> _Look:
    graph, reading, scales = read(graph, strong)
    first, by_size, guess = robust.first_look(graph, width)
    return _Look(reading, scales, by_size, largest_by_chance(first), graph.arrays, first.arrays, guess)


def _weighed(
    graph: Graph, by_size: robust.Sides, rough: Spectrum, gamma: Any, loss: Loss, sides: str
) -> tuple[Any, ...]:
    weights = robust.weigh(robust.unexplained(graph, by_size, rough), gamma, loss, sides)
    observed: Any = observe(graph, weights)
    return observed.graph.arrays, observed._replace(graph=None), weights
