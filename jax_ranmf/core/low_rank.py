"""A matrix held as the product of two thin ones."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import matmul
from jax_ranmf.core.graph import DenseGraph, Graph, SparseGraph


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class LowRankGraph(Graph):
    """`left @ right.T`. Like any truncated expansion, it may have entries a little below zero.

    Products, norms and scaling never form it. The methods that need single entries do.
    """

    left: Array
    right: Array

    @property
    def n(self) -> int:
        return self.left.shape[0]

    @property
    def dtype(self) -> np.dtype:
        return self.left.dtype

    @property
    def T(self) -> "LowRankGraph":
        return LowRankGraph(self.right, self.left)

    def dot(self, dense: Array) -> Array:
        # The solvers hold `dense` transposed, and in this order XLA's fast CPU kernel takes the product.
        return matmul(self.left, lax.optimization_barrier(matmul(dense.T, self.right)).T)

    def row_squares(self) -> Array:
        squares = jnp.sum(matmul(self.left, matmul(self.right.T, self.right)) * self.left, axis=1)
        return jnp.maximum(squares, 0)

    def scaled(self, senders: Array, receivers: Array) -> "LowRankGraph":
        return LowRankGraph(senders[:, None] * self.left, receivers[:, None] * self.right)

    def dense(self) -> DenseGraph:
        """The same matrix with all its n × n entries formed."""
        return DenseGraph(matmul(self.left, self.right.T))

    @property
    def weights(self) -> Array:
        return self.dense().weights

    @property
    def sources(self) -> Array:
        return self.dense().sources

    @property
    def targets(self) -> Array:
        return self.dense().targets

    def with_weights(self, weights: ArrayLike) -> DenseGraph:
        return self.dense().with_weights(weights)

    def map_weights(self, function: Callable[[Array], Array]) -> DenseGraph:
        return self.dense().map_weights(function)

    def without(self, pairs: SparseGraph) -> DenseGraph:
        return self.dense().without(pairs)

    def without_loops(self) -> DenseGraph:
        return self.dense().without_loops()
