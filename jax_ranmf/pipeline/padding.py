"""Sizes rounded up, with isolated nodes, weightless edges and empty clusters, to share compiled programs."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from jax_ranmf.core.graph import SparseGraph, sparse_graph
from jax_ranmf.core.sparse import SIMD_WIDTH

FEWEST_NODES = 256
DOUBLING = 2**12  # nodes, past which so much padding would cost more than compiling
LARGE = 2**15  # nodes, past which running costs more than compiling, and a run must be able to add something
FEWEST_EDGES = 2**15
EDGES_PER_NODE = 16  # of room in a small graph: edges cost little beside the dense work on its nodes


class Room(NamedTuple):
    """The padded size of a graph, and of its first factorisation."""

    nodes: int
    edges: int
    width: int


def room_for(nodes: int, edges: int, width: int) -> Room:
    nodes = max(_round_up(nodes, DOUBLING, 2 * LARGE), FEWEST_NODES)
    least = max(EDGES_PER_NODE * min(nodes, DOUBLING), FEWEST_EDGES)
    return Room(nodes, max(_round_up(edges, 8 * LARGE, 32 * LARGE), least), width)


def padded_graph(matrix: sp.csr_array, room: Room) -> tuple[SparseGraph, float]:
    """The graph in float32, in a unit that float32 can hold, and the logarithm of that unit."""
    logs = np.log(matrix.data)
    log_unit = float(logs.mean())
    weights = np.exp(np.clip(logs - log_unit, -40, 40), dtype=np.float32)
    offsets = np.pad(matrix.indptr, (0, room.nodes - matrix.shape[0]), "edge")
    padded = sp.csr_array((weights, matrix.indices, offsets), shape=(room.nodes,) * 2)
    # No stage sets the weights edge by edge, so the permutations, a quarter of the graph, are not kept.
    unused: dict[str, Any] = {"to_backward": None, "to_forward": None}
    return replace(sparse_graph(padded, room.edges), **unused), log_unit


def padded_labels(labels: np.ndarray, n: int) -> np.ndarray:
    return np.pad(labels.astype(np.int32), (0, n - len(labels)), constant_values=-1)


def width_for(k: int) -> int:
    """The columns that hold `k` clusters."""
    return k + -k % SIMD_WIDTH


def _round_up(size: int, small: int, large: int) -> int:
    """The next of one size to each doubling up to `small`, of two up to `large`, and then of eight."""
    step = 1 << max((size - 1).bit_length() - (1 if size <= small else 2 if size <= large else 4), 0)
    return size + -size % step
