"""Cutting a matrix into ranges of nodes, and loading each range onto its device."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp
from jax.sharding import Mesh
from numpy.typing import ArrayLike

from jax_ranmf.core.graph import SparseGraph, sparse_graph
from jax_ranmf.core.meshes import assemble, flat_mesh, for_local_places, require_same, share
from jax_ranmf.core.sharded import Layout, ShardedGraph
from jax_ranmf.errors import InputError
from jax_ranmf.limits import check_size

ReadRows = Callable[[int, int], Any]


def balanced_boundaries(out_degrees: ArrayLike, parts: int) -> np.ndarray:
    """Cut the nodes into `parts` ranges, so that the range with the most out-edges has as few as possible.

    `out_degrees` counts each node's out-edges. Range i is from `result[i]` up to `result[i + 1]`.
    """
    degrees = np.asarray(out_degrees)
    if degrees.ndim != 1 or degrees.size == 0 or degrees.dtype.kind not in "iu" or (degrees < 0).any():
        raise InputError("out_degrees must be a flat array of whole numbers: the count of each node's edges.")
    if not isinstance(parts, int | np.integer) or parts < 1:
        raise InputError(f"The number of parts must be a positive whole number; got {parts!r}.")
    before = np.concatenate([[0], np.cumsum(degrees, dtype=np.int64)])

    def fill(capacity: int) -> list[int]:
        cuts = [0]
        for _ in range(parts):
            cuts.append(int(np.searchsorted(before, before[cuts[-1]] + capacity, side="right")) - 1)
        return cuts

    low, high = 0, int(before[-1])
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if fill(middle)[-1] == degrees.size else (middle + 1, high)
    return np.array(fill(low))


def shard_graph(A: Any | ReadRows, mesh: Mesh, boundaries: ArrayLike | None = None) -> ShardedGraph:
    """A graph whose nodes are split over the devices of `mesh`. Every process of the mesh must call it.

    Args:
        A: a whole SciPy sparse matrix, or a function `read(start, stop)` that returns `A[start:stop]` as
            one. A process calls the function only for the ranges of its own devices.
        mesh: the devices, in the order of `mesh.devices.flat`.
        boundaries: the ranges of the devices, the same in every process, as `balanced_boundaries` gives
            them. A function needs them; for a matrix they are computed by default.
    """
    mesh = flat_mesh(mesh)
    if callable(A):
        if boundaries is None:
            raise InputError(
                "Reading a graph in parts needs boundaries. `balanced_boundaries` computes them."
            )
        return _load(A, Layout(mesh, _checked(boundaries, mesh.size)))
    if not sp.issparse(A) or A.ndim != 2 or A.shape[0] != A.shape[1] or A.shape[0] == 0:
        raise InputError(
            "shard_graph needs a square SciPy sparse matrix that is not empty, or a function that reads "
            f"rows of one; got {_describe(A)}."
        )
    matrix = A if A.format == "csr" else _as_rows(A)
    if boundaries is None:
        boundaries = balanced_boundaries(np.diff(matrix.indptr), mesh.size)
    layout = Layout(mesh, _checked(boundaries, mesh.size))
    if layout.n != matrix.shape[0]:
        raise InputError(f"The boundaries end at {layout.n:,}, and the graph has {matrix.shape[0]:,} nodes.")
    return _load(lambda start, stop: matrix[start:stop], layout)


def _load(read: ReadRows, layout: Layout) -> ShardedGraph:
    mesh = layout.mesh
    require_same(mesh, layout.boundaries, "boundaries")
    matrices = for_local_places(mesh, lambda place: _read_part(read, layout, place))
    edges, narrow = share(mesh, {place: (m.nnz, m.dtype == np.float32) for place, m in matrices.items()}).T

    def build(place: int) -> SparseGraph:
        matrix = matrices.pop(place).astype(np.float32 if narrow.all() else np.float64, copy=False)
        with jax.default_device(mesh.devices[place]):
            return sparse_graph(matrix, capacity=max(1, int(edges.max())))

    return ShardedGraph(assemble(mesh, for_local_places(mesh, build)), layout, tuple(edges.tolist()))


def _read_part(read: ReadRows, layout: Layout, place: int) -> sp.csr_array:
    """One device's rows in the padded shape of a part."""
    start, stop = layout.boundaries[place : place + 2]
    check_size(layout.n, 0)
    rows = read(start, stop) if start < stop else sp.csr_array((0, layout.n), dtype=np.float32)
    if not sp.issparse(rows) or rows.shape != (stop - start, layout.n):
        raise InputError(
            f"Rows {start:,} to {stop:,} must come as a SciPy sparse matrix of shape "
            f"{(stop - start, layout.n)}; got {_describe(rows)}."
        )
    check_size(layout.n, rows.nnz)
    part = _as_rows(rows)
    part.resize(layout.part_shape)
    return part


def _as_rows(matrix: Any) -> sp.csr_array:
    """A copy in floating point, sorted by row, with repeated edges added up."""
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"An adjacency matrix must hold real numbers; got {matrix.dtype}.")
    rows = sp.csr_array(matrix.astype(np.float32 if matrix.dtype == np.float32 else np.float64))
    rows.sum_duplicates()
    return rows


def _checked(boundaries: ArrayLike, parts: int) -> tuple[int, ...]:
    cuts = np.asarray(boundaries)
    whole = cuts.shape == (parts + 1,) and cuts.dtype.kind in "iu"
    if not whole or cuts[0] != 0 or cuts[-1] == 0 or (cuts[1:] < cuts[:-1]).any():
        raise InputError(
            f"For {parts} devices, boundaries must be {parts + 1} whole numbers that rise from 0 to the "
            f"number of nodes; got {cuts}."
        )
    return tuple(cuts.tolist())


def _describe(value: Any) -> str:
    details = f" of {value.dtype} with shape {value.shape}" if hasattr(value, "dtype") else ""
    return type(value).__name__ + details
