"""The caller's node features, checked and put in the order of the nodes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from jax_ranmf.errors import InputError
from jax_ranmf.estimator import feature_codes, names
from jax_ranmf.estimator.feature_codes import Codes, Table
from jax_ranmf.inputs.network import Network, name_array
from jax_ranmf.inputs.vocabulary import is_null
from jax_ranmf.pipeline.features import Features
from jax_ranmf.wording import listed, quoted


def learn(network: Network, given: Any) -> tuple[Codes | None, Features | None]:
    """The codes that reduce the features given to `fit`, and the reduced features."""
    if given is None:
        return None, None
    return feature_codes.learn(_table(network, given, np.arange(len(network.nodes))), _are_names(given))


def of_placed(
    codes: Codes | None,
    own: Features | None,
    network: Network,
    given: Any,
    rows: np.ndarray,
    known: np.ndarray,
) -> Features | None:
    """The features of these `rows` of a new network. `known` is each one's row in `own`, or -1."""
    if codes is None or own is None:
        if given is not None:
            raise InputError("The model was fitted without features, so it cannot place nodes by them.")
        return None
    columns = [*(codes.names or []), *codes.others]
    if given is None and codes.from_attributes and network.attributes.keys() >= set(columns):
        given = columns
    if given is None or not codes.parts:
        is_old = known >= 0
        return own._replace(values=own.values[known] * is_old[:, None], known=own.known[known] * is_old)
    return feature_codes.encode(codes, _table(network, given, rows, codes))


def _are_names(given: Any) -> bool:
    if isinstance(given, list | tuple):
        return all(isinstance(name, str) for name in given)
    return isinstance(given, str)


def _table(network: Network, given: Any, rows: np.ndarray, codes: Codes | None = None) -> Table:
    """The `rows` of the features. With `codes`, columns are read as they were in the fit."""
    if _are_names(given):
        given = _attributes(network, [given] if isinstance(given, str) else given)
    elif hasattr(given, "to_frame"):
        given = given.to_frame()
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        return _from_columns(network, given, rows, codes)
    if codes is not None and codes.others:
        raise InputError("The model was fitted with columns of categories or text. Give a frame of the same.")
    return Table(_finite(_matrix(given, len(network.nodes))[rows], network, rows), {})


def _from_columns(network: Network, given: Any, rows: np.ndarray, codes: Codes | None) -> Table:
    """A pandas frame is matched by its index. Any other table has a row for each node, in their order."""
    keys = list(given if isinstance(given, Mapping) else getattr(given, "column_names", given.columns))
    if len(set(map(str, keys))) < len(keys):
        raise InputError(f"Two columns of the features have the same name, among {listed(keys)}.")
    columns = {str(key): _column(given[key], key) for key in keys}
    if hasattr(given, "index"):
        places = _by_name(network, given.index, rows, exact=codes is None)
    else:
        places = rows
        for cells in columns.values():
            _check_rows(len(cells), len(network.nodes))
    numeric = [name for name, cells in columns.items() if cells.dtype != object]
    others = [name for name in columns if name not in numeric]
    if codes is not None and codes.names is not None:
        numeric, others = codes.names, codes.others
        if lacking := [name for name in numeric + others if name not in columns]:
            raise InputError(f"The features lack {listed(lacking)}, which the model was fitted with.")
        if texts := [name for name in numeric if columns[name].dtype == object]:
            raise InputError(
                f"The model was fitted with numbers in {listed(texts)}, and these are not numbers."
            )
    numbers = np.array([columns[name][places] for name in numeric]).reshape(len(numeric), len(rows)).T
    objects = {name: _with_none(columns[name][places]) for name in others}
    return Table(_finite(numbers, network, rows), objects, numeric)


def _attributes(network: Network, wanted: list[str]) -> dict[str, np.ndarray]:
    if not wanted:
        raise InputError("features is an empty list. Name some node attributes, or leave it out.")
    if unknown := [name for name in wanted if name not in network.attributes]:
        present = f"Theirs are {listed(list(network.attributes))}" if network.attributes else "They have none"
        raise InputError(
            f"The nodes have no attribute {quoted(unknown[0])}, which is in features. {present}."
        )
    return {name: network.attributes[name] for name in wanted}


def _matrix(given: Any, n: int) -> Any:
    try:
        if np.iscomplexobj(given):
            raise TypeError("they are complex")
        dense = not sp.issparse(given)
        matrix = np.ma.filled(np.ma.asarray(given, np.float64), np.nan) if dense else given.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A matrix of features must hold real numbers ({error}). Give categories or text as a frame."
        ) from None
    if matrix.ndim not in (1, 2):
        raise InputError(f"features must be a matrix with a row for each node; got the shape {matrix.shape}.")
    _check_rows(matrix.shape[0], n)
    matrix = matrix.reshape(n, 1) if matrix.ndim == 1 else matrix
    return matrix if dense else sp.csr_array(matrix)


def _check_rows(rows: int, n: int) -> None:
    if rows != n:
        raise InputError(
            f"The features have {rows:,} rows, and the network has {n:,} nodes. Give a row for each node "
            "in the order of `as_network(X).nodes`, or a frame indexed by name."
        )


def _by_name(network: Network, index: Any, rows: np.ndarray, exact: bool) -> np.ndarray:
    """The place in `index` of each of `rows`. If `exact`, it may name nothing but the network's nodes."""
    labels = names.as_names(index)
    find = names.require if exact else names.locate
    nodes = find(network.nodes, labels, "the index of the features", network)
    uses = np.bincount(nodes + 1, minlength=len(network.nodes) + 1)[1:][rows]
    if (uses != 1).any():
        name, number = network.nodes[rows[uses != 1]].tolist()[0], uses[uses != 1][0]
        advice = "Keep one" if number else "For missing values, add an empty row, as `reindex` does"
        raise InputError(
            f"The features have {number or 'no'} rows for the node {quoted(name)} "
            f"({np.sum(uses != 1):,} such nodes in all). {advice}."
        )
    places = np.empty(len(network.nodes) + 1, np.int64)
    places[nodes] = np.arange(len(nodes))
    return places[rows]


def _column(column: Any, key: Any) -> np.ndarray:
    """Floats if it holds only numbers or only times, and otherwise objects."""
    if isinstance(column, str) or not hasattr(column, "__len__"):
        raise InputError(f"The features' {quoted(key)} must be a column, with a value for each node.")
    cells = np.asarray(column) if hasattr(column, "__array__") else name_array(column)
    if cells.dtype.kind in "Mm":
        return np.where(np.isnat(cells), np.nan, cells.astype(np.int64))
    is_category = str(getattr(column, "dtype", "")) == "category"
    if not is_category and cells.dtype.kind in "biuf" and cells.ndim == 1:
        return cells.astype(np.float64)
    if hasattr(column, "isna"):
        cells = cells.astype(object)
        cells[np.asarray(column.isna())] = None
    cells = _with_none(cells)
    if not is_category and all(cell is None or isinstance(cell, Real) for cell in cells):
        return cells.astype(np.float64)
    return cells


def _with_none(cells: np.ndarray) -> np.ndarray:
    """The cells as objects, with None for every kind of missing value."""
    return name_array([None if is_null(cell) else cell for cell in cells.tolist()])


def _finite(matrix: Any, network: Network, rows: np.ndarray) -> Any:
    if np.isinf(matrix.data if sp.issparse(matrix) else matrix).any():
        cells = sp.coo_array(matrix)
        name = network.nodes[rows[cells.row[np.isinf(cells.data)]]].tolist()[0]
        raise InputError(
            f"A feature of the node {quoted(name)} is infinite. Give a number, or NaN if it is missing."
        )
    return matrix
