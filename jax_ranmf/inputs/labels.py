"""A table that gives nodes their labels: known classes, or a result of this package."""

from collections.abc import Sequence
from typing import Any

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.header import LIKELY, SURE, has_header
from jax_ranmf.inputs.network import Edges, find_attribute
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.result_format import result_separator, unguard
from jax_ranmf.inputs.table import Table
from jax_ranmf.inputs.table_files import read_table
from jax_ranmf.wording import listed, quoted


def parse_labels(
    data: Any,
    kind: str,
    node: str | int | None,
    label: str | int | None,
    mode: str | None,
    options: ReadOptions,
) -> dict[str, str]:
    """Each labelled node's name with its label, in the order of the rows."""
    wanted = {
        str(name).casefold() for name in (node, label) if name is not None and not str(name).isdecimal()
    }

    def recognise(row: Sequence[str]) -> int:
        if wanted and wanted <= {cell.casefold() for cell in row}:
            return SURE
        nodes = vocabulary.find(row, vocabulary.NODE_NAMES)
        labels = vocabulary.find(row, vocabulary.LABEL_NAMES)
        if nodes and labels:
            return SURE
        return LIKELY if nodes or labels else 0

    table = read_table(data, kind, options, recognise)
    if table.long_row:
        raise InputError(table.long_row)
    if len(table.columns) < 2:
        raise InputError("Labels need two columns, the node and its label. Check the file and its separator.")
    if table.names is None and options.header is None and has_header(table, recognise, [1]):
        table = table.with_header()
    columns = _columns(table, node, label)
    names, values = (list(map(vocabulary.text_of, table.columns[i].to_pylist())) for i in columns)
    if kind == "text" and result_separator(data):
        names, values = list(map(unguard, names)), list(map(unguard, values))

    kinds = _modes(table, columns)
    if kinds and mode not in (None, *kinds):
        raise InputError(f"There is no mode {quoted(mode)}. Choose from {listed(sorted(set(kinds)))}.")
    labels: dict[str, str] = {}
    kind_of: dict[str, str] = {}
    for row, (name, value) in enumerate(zip(names, values, strict=True)):
        if value == vocabulary.NO_STORED_VALUE:
            raise InputError(f"The label at {table.place(row)} is {vocabulary.NO_VALUES[value]}.")
        if not value or value in vocabulary.NO_VALUES or (kinds and mode not in (None, kinds[row])):
            continue
        if kinds and kind_of.setdefault(name, kinds[row]) != kinds[row]:
            raise InputError(
                f"The name {quoted(name)} belongs to a node of each mode. Choose from "
                f"{listed(sorted(set(kinds)))} with --mode / mode=."
            )
        if not name or name in vocabulary.NO_VALUES:
            raise InputError(f"The label at {table.place(row)} has no node. Fill it in, or remove the row.")
        if labels.setdefault(name, value) != value:
            raise InputError(
                f"The node {quoted(name)} has the label {quoted(labels[name])}, and {quoted(value)} too at "
                f"{table.place(row)}. Keep one of them."
            )
    if not labels:
        raise InputError("The table has no labelled nodes. Check that it was saved whole.")
    return labels


def graph_labels(graph: Edges, label: str | int | None) -> dict[str, str]:
    """The labels that an attribute of a graph file gives. In a result, that is `cluster`."""
    attribute = find_attribute(graph.attributes, "cluster" if label is None else str(label))
    values = map(vocabulary.text_of, attribute.tolist())
    return {node: value for node, value in zip(graph.nodes, values, strict=True) if value}


def _modes(table: Table, used: tuple[int, int]) -> list[str]:
    """Each row's mode, from the column `mode` of a two-mode result. It is empty for any other table."""
    for i, name in enumerate(table.names or []):
        if name == "mode" and i not in used:
            return [unguard(vocabulary.text_of(cell)) for cell in table.columns[i].to_pylist()]
    return []


def _columns(table: Table, node: str | int | None, label: str | int | None) -> tuple[int, int]:
    """The positions of the nodes and the labels: as given, by their usual names, or by what is left."""
    names = table.names or []
    nodes = vocabulary.find(names, vocabulary.NODE_NAMES) if node is None else [table.position(node, "node")]
    labels = (
        vocabulary.find(names, vocabulary.LABEL_NAMES) if label is None else [table.position(label, "label")]
    )
    used = [i for i, cells in enumerate(table.sample) if (names[i] if names else any(cells))]
    used = [i for i in used if len(used) < 3 or not names or names[i] != "mode"]
    nodes = nodes[:1] or [i for i in used if i not in labels[:1]][:1]
    labels = [i for i in labels if i not in nodes][:1] or [i for i in used if i not in nodes]
    if len(nodes) != 1 or len(labels) != 1:
        present = f"among {listed(names)}" if names else "by their positions from 1"
        raise InputError(
            f"Cannot tell which columns hold the node and its label. Choose them {present}, "
            "with --node and --label (node= and label= in Python)."
        )
    return nodes[0], labels[0]
