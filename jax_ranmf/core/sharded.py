"""A graph split over a mesh, for when it is too large for one device.

Each device holds the out-edges of one range of nodes, and the ranges have about equal numbers of edges.
The factors are split differently, into *blocks* of equal numbers of nodes, and the compiler spreads the
dense work to match. Only the product knows of both splits:

    A X     gather all of X, multiply by the local rows, send the results to the blocks they belong to
    Aᵀ X    fetch the blocks of X that the local rows cover, multiply, add up over the devices
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from math import gcd
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding
from jax.typing import ArrayLike

from jax_ranmf.core.graph import Graph, SparseGraph, require_nonnegative
from jax_ranmf.core.meshes import AXIS, SPLIT, WHOLE, require_automatic
from jax_ranmf.errors import InputError


@dataclass(frozen=True)
class Layout:
    """Device d of `mesh` holds the out-edges of the nodes from `boundaries[d]` up to `boundaries[d + 1]`."""

    mesh: Mesh
    boundaries: tuple[int, ...]

    @property
    def n(self) -> int:
        return self.boundaries[-1]

    @property
    def block(self) -> int:
        """Rows of a factor per device."""
        return -(-self.n // self.mesh.size)

    @property
    def part_shape(self) -> tuple[int, int]:
        """The shape of each device's matrix, padded with empty rows and columns."""
        return max(stop - start for start, stop in pairwise(self.boundaries)), self.mesh.size * self.block

    @cached_property
    def routes(self) -> dict[int, list[tuple[int, int]]]:
        """The pairs (device, block that its nodes overlap), grouped by their distance round the mesh."""
        routes: dict[int, list[tuple[int, int]]] = {}
        for device, (start, stop) in enumerate(pairwise(self.boundaries)):
            for block in range(start // self.block, -(-stop // self.block)) if start < stop else ():
                routes.setdefault((block - device) % self.mesh.size, []).append((device, block))
        return routes

    def to_blocks(self, rows: Array) -> Array:
        """On one device: its block of an array, given the rows of its own nodes."""
        padded = jnp.pad(rows, ((self.block, self.block), (0, 0)))
        total = jnp.zeros((self.block, rows.shape[1]), rows.dtype)
        for distance, pairs in self.routes.items():
            piece = lax.dynamic_slice_in_dim(padded, self._offset(distance), self.block)
            total += lax.ppermute(piece, AXIS, pairs) if distance else piece
        return total

    def from_blocks(self, block: Array) -> Array:
        """On one device: the rows of its own nodes, given its block. The transpose of `to_blocks`."""
        padded = jnp.zeros((self.part_shape[0] + 2 * self.block, block.shape[1]), block.dtype)
        for distance, pairs in self.routes.items():
            piece = lax.ppermute(block, AXIS, [pair[::-1] for pair in pairs]) if distance else block
            padded = lax.dynamic_update_slice_in_dim(padded, piece, self._offset(distance), 0)
        return padded[self.block : -self.block]

    def on_each_device(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """`function` of the local pieces of its arguments, which are split along their first axes."""
        return jax.shard_map(function, mesh=self.mesh, in_specs=SPLIT, out_specs=SPLIT, check_vma=False)

    def _offset(self, distance: int) -> Array:
        """Where the block at this distance starts, in a device's rows padded by a block at each end."""
        starts = (np.arange(self.mesh.size) + distance) % self.mesh.size * self.block
        offsets = np.clip(starts - self.boundaries[:-1], -self.block, self.part_shape[0]) + self.block
        return jnp.asarray(offsets, jnp.int32)[lax.axis_index(AXIS)]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class ShardedGraph(Graph):
    """The devices' parts, as one `SparseGraph` with their arrays end to end. `shard_graph` makes one."""

    parts: SparseGraph
    layout: Layout = field(metadata={"static": True})
    edges: tuple[int, ...] = field(metadata={"static": True})  # per device; the rest of a part is padding
    reversed: bool = field(default=False, metadata={"static": True})

    @property
    def n(self) -> int:
        return self.layout.n

    @property
    def dtype(self) -> np.dtype:
        return self.parts.dtype

    @property
    @jax.jit
    def weights(self) -> Array:
        return self._joined(self.parts.weights)

    @property
    @jax.jit
    def sources(self) -> Array:
        firsts = jnp.asarray(self.layout.boundaries[:-1], jnp.int32)
        return self._joined(self.parts.sources.reshape(len(firsts), -1) + firsts[:, None])

    @property
    @jax.jit
    def targets(self) -> Array:
        return self._joined(self.parts.targets)

    @property
    def T(self) -> "ShardedGraph":
        return replace(self, reversed=not self.reversed)

    def with_weights(self, weights: ArrayLike) -> "ShardedGraph":
        return self._with_weights(require_nonnegative(weights, "The weights"))

    def map_weights(self, function: Callable[[Array], Array]) -> "ShardedGraph":
        require_automatic()
        return replace(self, parts=self.parts.map_weights(function))

    @jax.jit
    def dot(self, dense: Array) -> Array:
        require_automatic(dense)
        layout = self.layout

        def forward(part: SparseGraph, block: Array) -> Array:
            return layout.to_blocks(part.dot(lax.all_gather(block, AXIS, tiled=True)))

        def backward(part: SparseGraph, block: Array) -> Array:
            return lax.psum_scatter(part.T.dot(layout.from_blocks(block)), AXIS, tiled=True)

        out = layout.on_each_device(backward if self.reversed else forward)(self.parts, self._blocks(dense))
        return self._split(out[: self.n])

    def without(self, pairs: SparseGraph) -> NoReturn:
        raise InputError("held_out does not work on a graph that is split over a mesh. Use `as_graph`.")

    @jax.jit
    def without_loops(self) -> "ShardedGraph":
        def local(part: SparseGraph) -> SparseGraph:
            return part.without_loops(jnp.asarray(self.layout.boundaries, jnp.int32)[lax.axis_index(AXIS)])

        return replace(self, parts=self.layout.on_each_device(local)(self.parts))

    @jax.jit
    def scaled(self, senders: Array, receivers: Array) -> "ShardedGraph":
        layout, sides = self.layout, (receivers, senders) if self.reversed else (senders, receivers)

        def local(part: SparseGraph, block: Array) -> SparseGraph:
            return part.scaled(layout.from_blocks(block)[:, 0], lax.all_gather(block[:, 1], AXIS, tiled=True))

        blocks = self._blocks(jnp.stack(sides, axis=1))
        return replace(self, parts=layout.on_each_device(local)(self.parts, blocks))

    def _blocks(self, dense: Array) -> Array:
        return jnp.pad(self._split(dense), ((0, self.layout.part_shape[1] - self.n), (0, 0)))

    @jax.jit
    def _with_weights(self, weights: Array) -> "ShardedGraph":
        capacity = self.parts.weights.size // len(self.edges)
        pieces = jnp.split(self._checked(weights), np.cumsum(self.edges)[:-1])
        padded = jnp.concatenate([jnp.pad(piece, (0, capacity - piece.size)) for piece in pieces])
        return replace(self, parts=self.layout.on_each_device(SparseGraph.with_weights)(self.parts, padded))

    def _split(self, dense: Array) -> Array:
        # With a common factor, the compiler would split by that alone, which JAX cannot name on a flat mesh.
        awkward = gcd(self.n, self.layout.mesh.size) not in (1, self.layout.mesh.size)
        return lax.with_sharding_constraint(
            dense, NamedSharding(self.layout.mesh, WHOLE if awkward else SPLIT)
        )

    def _joined(self, values: Array) -> Array:
        """A value for each edge of the parts, in row-major order and without their padding."""
        if self.reversed:
            raise InputError(
                "The transpose of a split graph has no row-major order of weights. "
                "Read or set the weights first, and then take `.T`."
            )
        padded = values.reshape(len(self.edges), -1)
        return jnp.concatenate([padded[device, :count] for device, count in enumerate(self.edges)])
