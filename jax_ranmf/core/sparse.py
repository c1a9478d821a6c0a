"""The sparse-by-dense product, as a JAX primitive with its own batching, derivatives and lowerings.

JAX's own sparse product leaves its fast CPU kernel under `vmap` and in the backward pass, for a
scatter with an edges × columns temporary. This one takes the matrix and its transpose together, so
every transformation of it is again the same product.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from jax_ranmf.core.segments import TILE, by_rows, segment_sums, take

SIMD_WIDTH = 8  # the CPU kernel is several times slower on rows that do not fill its vectors


class Csr(NamedTuple):
    """Edges sorted by row. Entries past `offsets[-1]` are padding and have weight zero."""

    weights: Array
    rows: Array
    columns: Array
    offsets: Array


def product(matrix: Csr, transpose: Csr, dense: Array) -> Array:
    """`matrix @ dense` for a 2-D `dense`. `transpose` must hold the same edges, reversed."""
    dtype = jnp.result_type(matrix.weights, dense)
    matrix, transpose = (m._replace(weights=m.weights.astype(dtype)) for m in (matrix, transpose))
    return _product_p.bind(dense.astype(dtype), *matrix, *transpose)


def pair_dots(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """`(left @ right.T)[rows, columns]`, a chunk of pairs at a time."""
    left, right = jnp.asarray(left), jnp.asarray(right)

    @jax.checkpoint
    def dots(pairs: tuple[Array, Array]) -> Array:
        return jnp.sum(left[pairs[0]] * right[pairs[1]], axis=1)

    size = _chunk_size(rows.size, len(left), left.shape[1], entries=2**17)
    return lax.map(dots, (_chunks(rows, size, 0), _chunks(columns, size, 0))).ravel()[: rows.size]


@jax.jit
def look_up(matrix: Csr, rows: Array, columns: Array) -> Array:
    """`matrix[rows, columns]`, by bisection within each row."""
    if matrix.weights.size == 0:
        return jnp.zeros(rows.shape, matrix.weights.dtype)

    def halve(_: Array, bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = bounds
        middle = low + (high - low) // 2
        right = (middle < high) & (matrix.columns[middle] < columns)
        return jnp.where(right, middle + 1, low), jnp.where(right, high, middle)

    end = matrix.offsets[rows + 1]
    place, _ = lax.fori_loop(0, matrix.offsets.size.bit_length(), halve, (matrix.offsets[rows], end))
    return jnp.where((place < end) & (matrix.columns[place] == columns), matrix.weights[place], 0)


def _chunk_size(edges: int, nodes: int, width: int, entries: int) -> int:
    """Edges per chunk: a temporary is at most a factor or `entries` large, and never edges × width."""
    return max(1, min(-(-edges // 4), max(nodes, entries // width)))


def _chunks(values: Array, size: int, fill: int) -> Array:
    return jnp.pad(values, (0, -values.size % size), constant_values=fill).reshape(-1, size)


def _split(operands: Sequence[Any]) -> tuple[Csr, Csr]:
    return Csr(*operands[:4]), Csr(*operands[4:])


def _cpu_product(dense: Array, *operands: Array) -> Array:
    from jax.experimental.sparse import BCSR

    matrix, _ = _split(operands)
    nodes, width = matrix.offsets.size - 1, dense.shape[1]
    if matrix.weights.size == 0:
        return jnp.zeros((nodes, width), dense.dtype)
    if width == 1:  # the kernel would fetch a whole vector for each edge
        terms = matrix.weights * take(dense[:, 0], matrix.columns)
        return jax.ops.segment_sum(terms, matrix.rows, nodes, mode="promise_in_bounds")[:, None]
    kernel = BCSR((matrix.weights, matrix.columns, matrix.offsets), shape=(nodes, dense.shape[0]))
    padding = -width % SIMD_WIDTH
    return (kernel @ jnp.pad(dense, ((0, 0), (0, padding))))[:, :width]


def chunked_product(dense: Array, *operands: Array, entries: int, lanes: int = 1) -> Array:
    """The product from gathers alone, on a device that stores a row in multiples of `lanes` entries.

    A temporary is about as large as two factors or as `entries`, whichever is more.
    """
    matrix, _ = _split(operands)
    edges, nodes, width = matrix.weights.size, matrix.offsets.size - 1, dense.shape[1]
    total, dense = jnp.zeros((nodes, width), dense.dtype), by_rows(dense)
    if edges == 0 or total.size == 0:
        return total
    chunks = -(-edges // (TILE * max(2 * nodes, entries // (width + -width % lanes))))
    size = -(-edges // chunks)

    def add(number: Any, total: Array) -> Array:
        first = jnp.asarray(number * size, matrix.offsets.dtype)
        offsets = jnp.clip(matrix.offsets - first, 0, size)
        rows = take(matrix.rows, jnp.minimum(first + jnp.arange(size, dtype=first.dtype), edges - 1))

        def terms(positions: Array) -> Array:
            weights, columns = (take(each, first + positions) for each in (matrix.weights, matrix.columns))
            return weights[:, None] * take(dense, columns)

        return total + segment_sums(terms, take(offsets, rows + 1), offsets[:-1], offsets[1:])

    return by_rows(add(0, total) if chunks == 1 else lax.fori_loop(0, chunks, add, total))


def _abstract(dense: Any, *operands: Any) -> Any:
    return dense.update(shape=(_split(operands)[0].offsets.size - 1, dense.shape[1]), weak_type=False)


def _jvp(primals: Sequence[Array], tangents: Sequence[Any]) -> tuple[Array, Any]:
    dense, (matrix, transpose) = primals[0], _split(primals[1:])
    d_dense, (d_matrix, d_transpose) = tangents[0], _split(tangents[1:])
    out = _product_p.bind(*primals)
    terms = []
    if not isinstance(d_dense, ad.Zero):
        terms.append(product(matrix, transpose, d_dense))
    if not isinstance(d_matrix.weights, ad.Zero):
        reverse = transpose._replace(weights=ad.instantiate_zeros(d_transpose.weights))
        terms.append(product(matrix._replace(weights=d_matrix.weights), reverse, dense))
    return out, sum(terms[1:], terms[0]) if terms else jnp.zeros_like(out)


def _transpose(cotangent: Any, dense: Any, *operands: Any) -> list[Array | None]:
    matrix, transpose = _split(operands)
    results: list[Array | None] = [None] * (1 + len(operands))
    if isinstance(cotangent, ad.Zero):
        return results
    if ad.is_undefined_primal(dense):
        results[0] = product(transpose, matrix, cotangent)
    else:  # the transpose's weights are a copy, so the matrix's own take the whole derivative
        results[1] = pair_dots(cotangent, dense, matrix.rows, matrix.columns)
    return results


def _batch(_: Any, args: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int | None]:
    if all(axis is None for axis in axes):
        return _product_p.bind(*args), None
    if all(axis is None for axis in axes[1:]):  # one matrix: fold the batch into the columns
        dense = jnp.moveaxis(args[0], axes[0] or 0, 1)
        out = _product_p.bind(dense.reshape(dense.shape[0], -1), *args[1:])
        return out.reshape(-1, *dense.shape[1:]), 1

    def one(mapped: dict[int, Array]) -> Array:
        return _product_p.bind(*(mapped.get(i, arg) for i, arg in enumerate(args)))

    mapped = {i: jnp.moveaxis(args[i], axis, 0) for i, axis in enumerate(axes) if axis is not None}
    return lax.map(one, mapped), 0


_product_p = Primitive("ranmf_sparse_product")
_product_p.def_impl(jax.jit(_product_p.bind))
_product_p.def_abstract_eval(_abstract)
ad.primitive_jvps[_product_p] = _jvp
ad.primitive_transposes[_product_p] = _transpose
batching.fancy_primitive_batchers[_product_p] = _batch

_lower = partial(mlir.lower_fun, multiple_results=False)
mlir.register_lowering(_product_p, _lower(_cpu_product), platform="cpu")
# A TPU pads rows to 128 lanes and has little fast memory. A GPU wants few, large kernel launches.
mlir.register_lowering(_product_p, _lower(partial(chunked_product, entries=2**20, lanes=128)), platform="tpu")
mlir.register_lowering(_product_p, _lower(partial(chunked_product, entries=2**23)))
