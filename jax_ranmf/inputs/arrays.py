"""Adjacency matrices, sparse or dense."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import modes
from jax_ranmf.inputs.network import Edges, name_array
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.vocabulary import is_total, loosely, text_of
from jax_ranmf.limits import check_size
from jax_ranmf.wording import quoted


def from_matrix(data: Any, options: ReadOptions, kind: str = "matrix", first: int = 0) -> Edges:
    """The edges of a matrix without names, whose nodes are numbered from `first`."""
    matrix = data if sparse.issparse(data) else _dense(data)
    _check_real(matrix)
    has_wrong_shape = matrix.ndim == 2 and matrix.shape[0] != matrix.shape[1] and not options.two_mode
    if has_wrong_shape and not np.isfinite(matrix.sum()):  # scikit-learn's checks want NaN to be named
        raise InputError("The matrix holds NaN or inf, and is not square. Pass a finite adjacency matrix.")
    check_square(matrix.shape, options)
    rows, columns, weights = _entries(matrix, options)
    notes = [f"{kind}, rows → columns"]
    if not options.two_mode:
        return Edges(np.arange(first, first + matrix.shape[0]), rows, columns, weights, notes)
    nodes = np.concatenate([np.arange(size) for size in matrix.shape]) + first
    return Edges(nodes, rows, columns + matrix.shape[0], weights, notes, modes=_modes(matrix.shape))


def from_named_matrix(
    data: Any,
    row_names: Sequence[object],
    column_names: Sequence[object],
    options: ReadOptions,
    *axes: object,
) -> Edges:
    """The edges of a matrix of any shape, whose rows and columns are matched by name. `axes` are titles."""
    for names, axis in ((row_names, "rows"), (column_names, "columns")):
        for name, count in Counter(names).items():
            if text_of(name) == "":
                raise InputError(f"One of the matrix's {axis} has no name. Name it, or remove it.")
            if count > 1:
                raise InputError(
                    f"{count} {axis} of the matrix are called {quoted(name)}. Rename or merge them."
                )
    matrix = data if sparse.issparse(data) else _dense(data)
    rows, columns, weights = _entries(matrix, options)
    _check_totals(matrix, row_names, column_names)
    notes = [f"{len(row_names):,} × {len(column_names):,} matrix with names, rows → columns"]
    titles = tuple(map(text_of, axes)) if axes and None not in axes else None
    if options.two_mode:
        nodes, targets = name_array([*row_names, *column_names]), columns + len(row_names)
        return Edges(nodes, rows, targets, weights, notes, modes=_modes(matrix.shape), mode_names=titles)

    in_rows = set(row_names)
    as_text = {text_of(name): name for name in row_names}  # a header is text even where the index is not
    column_names = [name if name in in_rows else as_text.get(text_of(name), name) for name in column_names]
    in_columns = set(column_names)
    if titles:
        modes.require_choice(titles[0], titles[1], filter(in_rows.__contains__, column_names), options)
    unmatched = {loosely(str(name)): name for name in column_names if name not in in_rows}
    for name in row_names:
        if name not in in_columns and (key := loosely(str(name))) in unmatched:
            raise InputError(
                f"The row {name!a} and the column {unmatched[key]!a} have nearly the same name. "
                "Write them alike if they are one node, or else rename one."
            )
    index = {name: i for i, name in enumerate(dict.fromkeys([*row_names, *column_names]))}
    targets = np.array([index[name] for name in column_names], dtype=np.int32)[columns]
    return Edges(name_array(index), rows, targets, weights, notes)


def _modes(shape: tuple[int, int]) -> np.ndarray:
    return np.repeat(np.array([0, 1], np.int8), shape)


def _check_totals(matrix: Any, row_names: Sequence[object], column_names: Sequence[object]) -> None:
    """Refuse a first or last row or column that is called a total, or that is one under any name."""
    for edge in (-1, 0) if min(matrix.shape) > 1 else ():
        names, adds_up = (row_names[edge], column_names[edge]), []
        for lines in (matrix, matrix.T):
            line = np.ravel(lines.T @ (np.arange(lines.shape[0]) == edge % lines.shape[0]).astype(float))
            rest = np.ravel(lines.sum(axis=0, dtype=float)) - line
            adds_up.append(lines.shape[0] > 2 and line.any() and np.allclose(line, rest, rtol=1e-3, atol=0))
        for name, is_sum, size in zip(names, adds_up, matrix.shape, strict=True):
            paired = names[0] == names[1]
            called = is_total(name) and (is_sum or (edge and (paired or str(name).lower() != "all")))
            alone = is_sum and edge and size > 3 and (name in row_names) != (name in column_names)
            if called or ((alone or all(adds_up)) and not text_of(name).isdecimal()):
                raise InputError(f"The row or column {quoted(name)} holds totals. Remove the totals.")


def check_square(shape: tuple[int, ...], options: ReadOptions) -> None:
    """Refuse any shape but n × n, unless rows and columns are different kinds of node."""
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2D array, got a {len(shape)}D array of shape {shape}. "
            "Reshape your data into a square adjacency matrix."
        )
    if 0 in shape:
        noun = "feature" if shape[0] else "sample"
        raise InputError(
            f"The graph is empty: 0 {noun}(s) (shape={shape}) while a minimum of 1 is required. "
            "Pass a matrix with a row and a column for each node."
        )
    if shape[0] != shape[1] and not options.two_mode:
        raise InputError(
            f"An adjacency matrix without names must be square, but this one has {shape[0]:,} rows and "
            f"{shape[1]:,} columns. Check that it is whole, or name its rows and columns. If its rows are "
            "edges, pass them as a table with the columns source and target. If its rows and columns are "
            "different kinds of node, pass --two-mode / two_mode=True."
        )


def _check_real(matrix: Any) -> None:
    if matrix.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass real weights, such as the absolute values.")


def _dense(data: Any) -> np.ndarray:
    if np.ma.isMaskedArray(data):
        data = data.filled(0)
    try:
        array = np.asarray(data)
        if array.ndim == 0:
            raise InputError(
                f"Cannot read a network from {type(data).__name__}. Pass a square matrix, a networkx or "
                "igraph graph, a pandas, polars or Arrow table of edges, or the path of a file."
            )
        # Anything that SciPy cannot store (text, objects, half precision) is widened.
        return array if array.dtype.kind in "biuc" or array.dtype == np.float32 else np.asarray(array, float)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f"The matrix must hold numbers, in rows of one length ({error}). If its rows are edges, "
            "pass them as a table with the columns source and target."
        ) from error


def _entries(matrix: Any, options: ReadOptions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if options.source is not None or options.target is not None or options.weight not in (None, False):
        raise InputError("A matrix has no source, target or weight column. Leave those options out.")
    _check_real(matrix)
    check_size(max(matrix.shape), matrix.nnz if sparse.issparse(matrix) else int(np.count_nonzero(matrix)))
    if sparse.issparse(matrix):
        entries = matrix.tocoo(copy=False)
        return entries.row, entries.col, entries.data
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]
