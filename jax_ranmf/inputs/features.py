"""A file of node features, as a matrix with a row for each node of a network."""

import os
from numbers import Real

import numpy as np
from scipy import sparse

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.attributes import Cells, match_rows, read_cells
from jax_ranmf.inputs.counts import are_counts
from jax_ranmf.inputs.files import matrix_file
from jax_ranmf.inputs.network import Edges, Network
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.wording import quoted


def read_features(path: str, network: Network, encoding: str = "utf-8") -> sparse.csr_array:
    """Read a matrix whose row numbers are the nodes' names, or a table of numbers with a column of names.

    A table with three columns and repeated names lists a node, a feature and a value in each row.
    An empty cell is a missing value, and so is every feature of a node that has no row.
    """
    title = os.path.basename(path)
    if matrix := matrix_file(path):
        return _from_matrix(matrix, network, title)
    cells = read_cells(path, network, encoding)
    first_column = next(iter(cells.values()))
    if len(cells) == 3 and len(set(first_column)) < len(first_column):
        return _from_listing(cells, network, title)
    return _from_columns(cells, network, title)


def _from_matrix(matrix: Edges, network: Network, title: str) -> sparse.csr_array:
    numbers = matrix.nodes[matrix.modes == 0].tolist()
    row_of = {str(number): row for row, number in enumerate(numbers)}
    if stray := [node for node in network.nodes.tolist() if text_of(node) not in row_of]:
        raise InputError(
            f"The rows of {title} belong to the nodes {numbers[0]} to {numbers[-1]}, and the network has "
            f"the node {quoted(stray[0])}. Give the features as a table with a column of names."
        )
    whole = sparse.csr_array((matrix.weights, (matrix.sources, matrix.targets)), (len(matrix.nodes),) * 2)
    return whole[[row_of[text_of(node)] for node in network.nodes.tolist()]][:, len(numbers) :]


def _from_listing(cells: Cells, network: Network, title: str) -> sparse.csr_array:
    """A feature that is not listed for a node is zero, unless nothing at all is listed for that node."""
    node, feature, value = cells
    _, rows, _ = match_rows(network, cells, node, title)
    known = rows >= 0
    features, columns = np.unique(list(map(text_of, cells[feature])), return_inverse=True)
    entries = _numbers(cells, value, title)[known], (rows[known], columns[known])
    matrix = sparse.csr_array(entries, shape=(len(network.nodes), len(features)))
    if are_counts(matrix):
        return matrix  # an empty row of counts is missing already, and NaN would make it dense
    values = matrix.toarray()
    values[~np.isin(np.arange(len(values)), rows)] = np.nan
    return sparse.csr_array(values)


def _from_columns(cells: Cells, network: Network, title: str) -> sparse.csr_array:
    _, rows, features = match_rows(network, cells, None, title)
    known = rows >= 0
    if len(set(rows[known])) < known.sum() or not features:
        raise InputError(f"{title} must have one row for each node, with its name and then its features.")
    values = np.full((len(network.nodes), len(features)), np.nan)
    values[rows[known]] = np.column_stack([_numbers(cells, name, title) for name in features])[known]
    return sparse.csr_array(values)


def _numbers(cells: Cells, name: str, title: str) -> np.ndarray:
    values = [np.nan if cell is None else cell for cell in cells[name]]
    if not all(isinstance(value, Real) for value in values):
        raise InputError(
            f"The column {quoted(name)} of {title} is not numbers. For categories and text, join the table "
            "with --nodes, and give --features the names of its columns."
        )
    return np.array(values, float)
