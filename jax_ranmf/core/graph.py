"""The graph pytree. Everything else reaches the matrix through its products and its norms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import matmul
from jax_ranmf.core.batching import require_device_memory
from jax_ranmf.core.sparse import Csr, look_up, pair_dots, product
from jax_ranmf.errors import InputError
from jax_ranmf.limits import check_size


class Graph(ABC):
    """A square non-negative matrix A, where `A[i, j]` is the weight of the edge i → j."""

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of nodes."""

    @property
    @abstractmethod
    def weights(self) -> Array:
        """One weight per stored edge, in row-major order. A dense graph stores every entry."""

    @property
    @abstractmethod
    def sources(self) -> Array:
        """The node that each stored edge leaves, in the order of `weights`."""

    @property
    @abstractmethod
    def targets(self) -> Array:
        """The node that each stored edge enters, in the order of `weights`."""

    @property
    @abstractmethod
    def T(self) -> "Graph":
        """The graph with every edge reversed."""

    @abstractmethod
    def with_weights(self, weights: ArrayLike) -> "Graph":
        """The same edges with other non-negative weights; differentiable in them."""

    @abstractmethod
    def map_weights(self, function: Callable[[Array], Array]) -> "Graph":
        """The same edges with an elementwise `function`, which keeps zero, applied to their weights."""

    @abstractmethod
    def dot(self, dense: Array) -> Array:
        """`A @ dense`, for `dense` of shape (n, columns)."""

    @abstractmethod
    def without(self, pairs: "SparseGraph") -> "Graph":
        """The same edges, with weight zero wherever `pairs` has a weight that is not zero."""

    @abstractmethod
    def without_loops(self) -> "Graph":
        """The same edges, with weight zero on those from a node to itself."""

    @abstractmethod
    def scaled(self, senders: Array, receivers: Array) -> "Graph":
        """`diag(senders) A diag(receivers)`."""

    @property
    def dtype(self) -> np.dtype:
        return self.weights.dtype

    def __matmul__(self, dense: ArrayLike) -> Array:
        dense = jnp.asarray(dense)
        if dense.ndim not in (1, 2) or dense.shape[0] != self.n:
            raise InputError(f"Cannot multiply a graph of {self.n} nodes by an array of shape {dense.shape}.")
        return self.dot(dense[:, None])[:, 0] if dense.ndim == 1 else self.dot(dense)

    def row_sums(self) -> Array:
        """The weight that leaves each node. Use `graph.T` for columns."""
        return self @ jnp.ones(self.n, self.dtype)

    def row_squares(self) -> Array:
        """The squared norm of each row. Use `graph.T` for columns."""
        return self.map_weights(jnp.square).row_sums()

    def _checked(self, weights: ArrayLike) -> Array:
        weights = require_nonnegative(weights, "The weights")
        if weights.shape != self.weights.shape:
            raise InputError(
                f"Expected {self.weights.size} weights, one per edge; got shape {weights.shape}."
            )
        return weights if jnp.issubdtype(weights.dtype, jnp.floating) else weights.astype(self.dtype)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class DenseGraph(Graph):
    matrix: Array

    @property
    def n(self) -> int:
        return self.matrix.shape[0]

    @property
    def weights(self) -> Array:
        return self.matrix.ravel()

    @property
    def sources(self) -> Array:
        return jnp.indices(self.matrix.shape, jnp.int32)[0].ravel()

    @property
    def targets(self) -> Array:
        return jnp.indices(self.matrix.shape, jnp.int32)[1].ravel()

    @property
    def T(self) -> "DenseGraph":
        return DenseGraph(self.matrix.T)

    def with_weights(self, weights: ArrayLike) -> "DenseGraph":
        return DenseGraph(self._checked(weights).reshape(self.matrix.shape))

    def map_weights(self, function: Callable[[Array], Array]) -> "DenseGraph":
        return DenseGraph(function(self.matrix))

    def dot(self, dense: Array) -> Array:
        return matmul(self.matrix, dense)

    def without(self, pairs: "SparseGraph") -> "DenseGraph":
        marks = jnp.zeros(self.matrix.shape, bool).at[pairs.sources, pairs.targets]
        return DenseGraph(jnp.where(marks.max(pairs.weights != 0), 0, self.matrix))

    def without_loops(self) -> "DenseGraph":
        return DenseGraph(jnp.where(jnp.eye(self.n, dtype=bool), 0, self.matrix))

    def scaled(self, senders: Array, receivers: Array) -> "DenseGraph":
        return DenseGraph(senders[:, None] * self.matrix * receivers[None])


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SparseGraph(Graph):
    """A and Aᵀ, each sorted by row, with the permutations between the two orders of the edges."""

    forward: Csr
    backward: Csr
    to_backward: Array
    to_forward: Array

    @property
    def n(self) -> int:
        return self.forward.offsets.size - 1

    @property
    def weights(self) -> Array:
        return self.forward.weights

    @property
    def sources(self) -> Array:
        return self.forward.rows

    @property
    def targets(self) -> Array:
        return self.forward.columns

    @property
    def T(self) -> "SparseGraph":
        return SparseGraph(self.backward, self.forward, self.to_forward, self.to_backward)

    def with_weights(self, weights: ArrayLike) -> "SparseGraph":
        return self._reweighted(self._checked(weights))

    def map_weights(self, function: Callable[[Array], Array]) -> "SparseGraph":
        return self.with_arrays(function(self.forward.weights), function(self.backward.weights))

    def dot(self, dense: Array) -> Array:
        return product(self.forward, self.backward, dense)

    def without(self, pairs: "SparseGraph") -> "SparseGraph":
        marked = look_up(pairs.forward, self.sources, self.targets) != 0
        return self._reweighted(jnp.where(marked, 0, self.weights))

    def sampled(self, left: Array, right: Array) -> "SparseGraph":
        """The same edges, each weight multiplied by its entry of `left @ right.T`."""
        return self._reweighted(self.weights * pair_dots(left, right, self.sources, self.targets))

    def without_loops(self, first: ArrayLike = 0) -> "SparseGraph":
        """`first` is the node of row 0, where the rows are a part of a larger graph's."""
        forward, backward = self.forward, self.backward
        return self.with_arrays(
            jnp.where(forward.rows + first == forward.columns, 0, forward.weights),
            jnp.where(backward.columns + first == backward.rows, 0, backward.weights),
        )

    def scaled(self, senders: Array, receivers: Array) -> "SparseGraph":
        forward, backward = self.forward, self.backward
        return self.with_arrays(
            forward.weights * senders[forward.rows] * receivers[forward.columns],
            backward.weights * senders[backward.columns] * receivers[backward.rows],
        )

    def _reweighted(self, weights: Array) -> "SparseGraph":
        return self.with_arrays(weights, weights.at[self.to_backward].get(unique_indices=True))

    @property
    def arrays(self) -> tuple[Array, Array]:
        """The weights in the order of A, and in that of Aᵀ."""
        return self.forward.weights, self.backward.weights

    def with_arrays(self, forward: Array, backward: Array) -> "SparseGraph":
        """The same edges with other `arrays`, unchecked."""
        return replace(
            self,
            forward=self.forward._replace(weights=forward),
            backward=self.backward._replace(weights=backward),
        )


def as_graph(A: Any) -> Graph:
    """The graph of a square, non-negative matrix: dense, sparse (SciPy, BCOO or BCSR) or a `Network`'s.

    Sparse input stays sparse, with repeated entries added up. Dense input may be traced, and so may the
    values of a BCOO or BCSR matrix. The weights are float32, or float64 where JAX has it enabled and `A`
    is not float32.
    """
    if isinstance(A, Graph):
        return A
    if sp.issparse(getattr(A, "adjacency", None)):
        A = A.adjacency
    if hasattr(A, "nse"):
        return _jax_sparse_graph(A)
    if not sp.issparse(A) and not isinstance(A, jax.core.Tracer):
        A = _dense_array(A)
    if A.ndim != 2 or A.shape[0] != A.shape[1] or A.shape[0] == 0:
        raise InputError(f"An adjacency matrix must be square and not empty; got shape {A.shape}.")
    if isinstance(A, jax.core.Tracer):
        return DenseGraph(jnp.asarray(A, _float_type(A.dtype)))
    if not sp.issparse(A):
        require_device_memory(A.size * _float_type(A.dtype).itemsize, f"A dense graph of {len(A):,} nodes")
        return DenseGraph(jax.device_put(_valid_weights(A)))
    check_size(A.shape[0], A.nnz)
    return sparse_graph(A)


def sparse_graph(A: Any, capacity: int = 0) -> SparseGraph:
    """The graph of a SciPy matrix. With `capacity`, padded to that many edges to share compiled code."""
    matrix = sp.csr_array(A.astype(_float_type(A.dtype), copy=False) if A.dtype.kind in "biu" else A)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    weights, edges = _valid_weights(matrix.data), matrix.nnz
    positions = np.arange(max(edges, capacity), dtype=np.int32)
    require_device_memory(2 * positions.size * (weights.itemsize + 12), f"A graph of {edges:,} edges")
    reverse = sp.csr_array((positions[:edges], matrix.indices, matrix.indptr), shape=matrix.shape).T.tocsr()
    to_backward = np.concatenate([reverse.data, positions[edges:]])
    to_forward = np.empty_like(positions)
    to_forward[to_backward] = positions

    def csr(pattern: sp.csr_array, values: np.ndarray) -> Csr:
        padding, n = (0, positions.size - edges), pattern.shape[0]
        rows = np.repeat(np.arange(n, dtype=np.int32), np.diff(pattern.indptr))
        parts = (
            np.pad(values, padding),
            np.pad(rows, padding, constant_values=n - 1),
            np.pad(pattern.indices.astype(np.int32, copy=False), padding),
            pattern.indptr.astype(np.int32),
        )
        return Csr(*jax.device_put(parts))

    return SparseGraph(
        csr(matrix, weights), csr(reverse, weights[reverse.data]), *jax.device_put((to_backward, to_forward))
    )


def require_nonnegative(values: ArrayLike, name: str) -> Array:
    """`values` as an array. Unless they are traced, they must be finite and not negative."""
    with jax.ensure_compile_time_eval():  # in place: the array may be spread over several hosts
        values = jnp.asarray(values)
        if isinstance(values, jax.core.Tracer):
            return values
        seen = np.asarray(values) if values.is_fully_addressable else values  # NumPy compiles nothing
        if not ((seen >= 0) & (seen < np.inf)).all():
            fault = "negative" if (seen < 0).any() else "NaN or infinite"
            raise InputError(f"{name} must be finite and non-negative, but some entries are {fault}.")
    return values


def _dense_array(A: Any) -> np.ndarray:
    if not hasattr(A, "__array__") and not isinstance(A, list | tuple):
        raise InputError(
            f"as_graph needs a sparse or dense matrix; got {type(A).__name__}. "
            "For a file, a table of edges or another library's graph, use `as_graph(as_network(data))`."
        )
    try:
        return np.asarray(A)
    except ValueError as error:
        raise InputError("The rows of an adjacency matrix must all have the same length.") from error


def _jax_sparse_graph(A: Any) -> Graph:
    """The graph of a BCOO or BCSR matrix, whose entries past the edge of its shape are padding."""
    if not hasattr(A, "indices") or A.ndim != 2 or A.data.ndim != 1:
        raise InputError(f"A JAX sparse matrix must be BCOO or BCSR, with two sparse axes; got {A!r}.")
    if isinstance(A.indices, jax.core.Tracer):
        raise InputError(
            "The places of a sparse matrix's entries must not be traced. Call `as_graph` outside `jit` or "
            "`vmap`, pass the graph in, and change its weights with `graph.with_weights`."
        )
    with jax.ensure_compile_time_eval():
        places = np.asarray((A.to_bcoo() if hasattr(A, "indptr") else A).indices, np.int64)
    real = np.flatnonzero((places < A.shape).all(axis=1))
    traced = isinstance(A.data, jax.core.Tracer)
    values = np.ones(real.size, A.dtype) if traced else np.asarray(A.data)[real]
    graph = as_graph(sp.coo_array((values.astype(_float_type(A.dtype)), places[real].T), shape=A.shape))
    if not traced:
        return graph
    edges = np.unique(places[real] @ (A.shape[1], 1), return_inverse=True)[1]
    return graph.with_weights(jnp.zeros_like(graph.weights).at[edges].add(A.data[real].astype(graph.dtype)))


def _float_type(dtype: np.dtype) -> np.dtype:
    if np.dtype(dtype).kind not in "biufV":  # bfloat16 is of kind V
        raise InputError(f"An adjacency matrix must hold real numbers; got {dtype}.")
    narrow = jnp.issubdtype(dtype, jnp.floating) and np.dtype(dtype).itemsize <= 4
    return jax.dtypes.canonicalize_dtype(np.float32 if narrow else np.float64)


def _valid_weights(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = values.astype(_float_type(values.dtype))
    if not np.isfinite(values).all():
        raise InputError(f"The matrix has weights that are NaN, infinite or too large for {values.dtype}.")
    if (values < 0).any():
        raise InputError("The matrix has negative weights; the factorisation needs non-negative ones.")
    return values
