"""The result for each node, in whichever format the file's name asks for."""

from typing import Any

import numpy as np

from jax_ranmf.inputs.network import Network
from jax_ranmf.outputs.destination import FilePath, suffix_of
from jax_ranmf.outputs.graph_files import GRAPH_SUFFIXES, check_xml, write_graph
from jax_ranmf.outputs.level import level_of
from jax_ranmf.outputs.table_files import TABLE_SUFFIXES, check_distinct, write_table
from jax_ranmf.outputs.tables import node_columns, with_attributes


def write_result(model: Any, path: FilePath, memberships: bool = False, *, level: int | None = None) -> None:
    """Write the node table as .csv, .tsv, .json or .parquet, or with the edges as .graphml or .gexf."""
    view = level_of(model, level)
    check_network(view.network, path)
    columns = node_columns(view, memberships)
    if result_suffix(path) in GRAPH_SUFFIXES:
        write_graph(view.network, columns, path)
    else:
        write_table(with_attributes(columns, view.network.attributes), path)


def result_suffix(path: FilePath) -> str:
    return suffix_of(path, TABLE_SUFFIXES + GRAPH_SUFFIXES, "the result")


def check_network(network: Network, path: FilePath) -> None:
    """Refuse names and attributes that this file could not hold or tell apart."""
    if network.modes is None:
        check_names(network.nodes, path)
    else:
        for mode in (0, 1):
            check_names(network.nodes[network.modes == mode], path)
    if result_suffix(path) in GRAPH_SUFFIXES:
        titles = np.array([*network.attributes, *(network.mode_names or ())], object)
        for values in (titles, *network.attributes.values()):
            check_xml(values)


def check_names(names: np.ndarray, path: FilePath) -> None:
    """Refuse names that this file could not hold or tell apart."""
    suffix = result_suffix(path)
    if suffix != ".json":
        check_distinct(names)
    if suffix in GRAPH_SUFFIXES:
        check_xml(names)
