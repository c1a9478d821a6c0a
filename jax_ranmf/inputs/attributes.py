"""Join a table of node attributes to a network, by name."""

import os
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.files import table_file
from jax_ranmf.inputs.graphs import typed
from jax_ranmf.inputs.header import LIKELY, SURE
from jax_ranmf.inputs.modes import mode_of_nodes
from jax_ranmf.inputs.network import Network, add
from jax_ranmf.inputs.numbers import to_numbers
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.result_format import result_separator, unguard
from jax_ranmf.inputs.table import Table, equals
from jax_ranmf.inputs.table_files import read_table
from jax_ranmf.inputs.vocabulary import is_null, text_of
from jax_ranmf.wording import counted, listed, quoted

Cells = dict[str, list[Any]]
"""A table's columns, with None for an empty cell."""

INDEX = "index"  # the name of a column that has none
_AMBIGUOUS = -2  # in place of a row, for a name that several nodes have
_CODE = re.compile(r"\+|-?0\d|-?\d{16}|\d+( \d+)+$")  # telephone numbers, postcodes and long ids


def join_nodes(network: Network, table: Any, join_on: Hashable = None, encoding: str = "utf-8") -> Network:
    """The network with a table's columns as further attributes, and the counts of the join in its summary."""
    title = os.path.basename(table) if isinstance(table, str | os.PathLike) else "the table of nodes"
    key, rows, cells = match_rows(network, read_cells(table, network, encoding), join_on, title)
    places: dict[int, list[int]] = {}
    for place, row in enumerate(rows.tolist()):
        places.setdefault(row, []).append(place)
    unmatched = len(places.pop(-1, []))

    attributes = dict(network.attributes)
    for name, column in cells.items():
        values: list[Any] = [None] * len(network.nodes)
        for row, own in places.items():
            values[row] = column[own[0]] if len(own) == 1 else _together([column[place] for place in own])
        # A graph file is copied as it is, so the gaps in its own attributes cannot be filled.
        is_fixed = network.document is not None and name in network.document.attributes
        if name in attributes and (merged := _merged(attributes[name].tolist(), values, is_fixed)):
            attributes[name] = typed(merged)
        else:
            add(attributes, [(name, typed(values))])

    counts = {
        "row": (unmatched, "matching no node"),
        "node": (len(network.nodes) - len(places), "without a row"),
        "repeated name": (sum(len(own) > 1 for own in places.values()), "with every value kept"),
    }
    notes = "".join(f", {counted(count, noun)} {what}" for noun, (count, what) in counts.items() if count)
    joined = f"{counted(len(cells), 'attribute')} of {counted(len(places), 'node')}"
    summary = f"{network.summary}; {joined} from {title}, joined on {quoted(key)}{notes}"
    return replace(network, attributes=attributes, summary=summary)


def read_cells(table: Any, network: Network, encoding: str) -> Cells:
    """The columns of a file, a pandas, polars or Arrow table, or a dictionary of columns."""
    if isinstance(table, str | os.PathLike):
        return _file_cells(os.fsdecode(table), network, encoding)
    if hasattr(table, "iloc"):
        frame = table.to_frame() if table.ndim == 1 else table
        columns = [(name, column.tolist()) for name, column in frame.items()]
        if frame.index.name is None or frame.index.name not in frame.columns:
            columns.insert(0, (frame.index.name, frame.index.tolist()))
    elif isinstance(table, Mapping) and all(map(_is_column, table.values())):
        columns = [(name, list(column)) for name, column in table.items()]
    elif hasattr(table, "__arrow_c_stream__"):
        arrow = pa.table(table)
        columns = list(zip(arrow.column_names, (column.to_pylist() for column in arrow.columns), strict=True))
    else:
        columns = []
    if len({len(column) for _, column in columns}) != 1:
        raise InputError(
            "nodes= takes a path, a pandas, polars or Arrow table, or a dictionary of equally long columns."
        )
    return add({}, ((text_of(name) or INDEX, [*map(_plain, column)]) for name, column in columns))


def match_rows(
    network: Network, cells: Cells, join_on: Hashable, title: str
) -> tuple[str, np.ndarray, Cells]:
    """The column that names the nodes, the node of each row or -1, and the columns that describe the nodes.

    If no cell is a node's name, the nodes' labels are tried.
    """
    candidates = list(cells) if join_on is None else [_column(cells, str(join_on), title)]
    counts_rows = INDEX in cells and cells[INDEX] == list(range(len(cells[INDEX])))
    candidates.sort(key=lambda name: counts_rows and name == INDEX)
    texts = {name: list(map(text_of, cells[name])) for name in candidates}
    for names in (network.nodes, network.shown_names()):
        known = list(map(text_of, names.tolist()))
        present = set(known)
        matches = {name: len(present.intersection(column)) for name, column in texts.items()}
        if any(matches.values()):
            key = _key(matches, network.mode_names or (), title)
            rows = _rows(network, known, key, texts[key], cells, title)
            rest = {name: column for name, column in cells.items() if name != key}
            if counts_rows:
                rest.pop(INDEX, None)
            if _holds_modes(network, rest):
                del rest["mode"]
            return key, rows, rest
    first = next((name for name in candidates if name != INDEX), INDEX)
    raise InputError(
        f"No row of {title} names a node. The network has {listed(network.nodes[:4].tolist(), 3)}, "
        f"and {quoted(first)} holds {listed(cells[first][:3])}. Spell the names the same way in both."
    )


def _is_column(values: Any) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | Mapping)


def _column(cells: Cells, wanted: str, title: str) -> str:
    names = list(cells)
    if wanted.isdecimal() and wanted not in cells and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    if wanted not in cells:
        raise InputError(
            f"{title} has no column {quoted(wanted)}. Give --join-on / join_on= {listed(names)}."
        )
    return wanted


def _key(matches: dict[str, int], mode_names: Sequence[str], title: str) -> str:
    """The column that is called as names are, or else the first, unless another matches far more nodes."""
    names = list(matches)
    sure = [name for name in names if name in ("node", *mode_names) and matches[name]]
    usual = [names[i] for i in vocabulary.find(names, vocabulary.NODE_NAMES)]
    best = max([*usual, *names], key=matches.__getitem__)
    likely = next(
        name for name in [*sure, *usual, *names] if name in sure or 2 * matches[name] > matches[best]
    )
    if likely not in sure and matches[best] > matches[likely] and not (best == INDEX and likely in usual):
        raise InputError(
            f"Either {quoted(likely)} or {quoted(best)} of {title} could name the nodes: they match "
            f"{matches[likely]:,} and {matches[best]:,}. Choose with --join-on / join_on=."
        )
    return likely


def _rows(
    network: Network, known: list[str], key: str, names: list[str], cells: Cells, title: str
) -> np.ndarray:
    """Each name's node. With two modes, the column `mode` or the key's own name says of which kind."""
    kinds: list[Any] = [None] * len(known)
    wanted: list[Any] = [None] * len(names)
    if (modes := mode_of_nodes(network)) is not None:
        if _holds_modes(network, cells):
            kinds, wanted = modes.tolist(), cells["mode"]
        elif key in (network.mode_names or ()):
            kinds, wanted = modes.tolist(), [key] * len(names)
    index: dict[tuple[Any, str], int] = {}
    for row, node in enumerate(zip(kinds, known, strict=True)):
        index[node] = _AMBIGUOUS if node in index else row
    rows = np.array([index.get(node, -1) for node in zip(wanted, names, strict=True)], np.int64)
    if (rows == _AMBIGUOUS).any():
        advice = "Give the nodes' own names."
        if network.mode_names:
            advice = f"Call that column, or fill a column `mode` with, one of {listed(network.mode_names)}."
        raise InputError(f"{quoted(names[rows.argmin()])} in {title} could be more than one node. {advice}")
    return rows


def _holds_modes(network: Network, cells: Cells) -> bool:
    return "mode" in cells and all(cell in (network.mode_names or ()) for cell in cells["mode"])


def _file_cells(path: str, network: Network, encoding: str) -> Cells:
    nodes = set(map(text_of, network.nodes.tolist()))

    def recognise(row: Sequence[str]) -> int:
        is_usual = vocabulary.find(row, vocabulary.NODE_NAMES) or set(row) & set(network.mode_names or ())
        return 0 if not is_usual or len(row) < 2 else LIKELY if row[0] in nodes else SURE

    with table_file(path, ReadOptions(encoding=encoding), "Node attributes") as (data, kind, options):
        table = read_table(data, kind, options, recognise)
        if table.long_row:
            raise InputError(table.long_row)
        first = [cells[0] for cells in table.sample if cells]
        if table.names is None and (recognise(first) or not _is_data(first, table, nodes)):
            table = table.with_header()
        columns = [list(map(_plain, column.to_pylist())) for column in table.columns]
        if kind == "text" and result_separator(data):
            columns = [[cell and unguard(cell) for cell in column] for column in columns]
        if kind in ("text", "xlsx", "json"):
            columns = [_numbers(column, table.separator, nodes) for column in columns]
    names = table.names or [f"column_{i + 1}" for i in range(len(columns))]
    filled = (pair for pair in zip(names, columns, strict=True) if pair[0] or set(pair[1]) != {None})
    return add({}, ((name or INDEX, column) for name, column in filled))


def _is_data(first: list[str], table: Table, nodes: set[str]) -> bool:
    """Whether the first row starts with a name. pandas heads unnamed columns with 0, 1 and so on."""
    if first == [str(i) for i in range(len(first))]:
        return "0" in nodes and equals(table.columns[0], "0").sum() == 1
    return first[0] in nodes or vocabulary.is_number(first[0])


def _numbers(column: list[Any], separator: str | None, nodes: set[str]) -> list[Any]:
    """A column of text as numbers, if they are all numbers, stay distinct and still name the same nodes."""
    texts = sorted(set(column) - {None, *{"NA", "NaN", "nan"} - nodes})
    if not texts or not all(vocabulary.is_number(text) and not _CODE.match(text) for text in texts):
        return column
    with suppress(InputError):
        numbers = to_numbers(pa.chunked_array([texts]), str, None, separator).tolist()
        whole = all(text.lstrip("-").isdecimal() for text in texts)
        values = dict(zip(texts, map(int if whole else float, numbers), strict=True))
        names_stay = all(text_of(values[text]) == text for text in nodes.intersection(texts))
        if names_stay and len(set(numbers)) == len(texts):
            return list(map(values.get, column))
    return column


def _plain(value: Any) -> Any:
    """A cell as a Python value, or None if it is empty or marks a missing value."""
    if isinstance(value, str):
        return None if not value or value in vocabulary.NO_VALUES else value
    if is_null(value):
        return None
    return value.item() if isinstance(value, np.number | np.bool_) else value


def _together(values: list[Any]) -> Any:
    """The one value that a node's rows have, or all their values as text."""
    distinct = {text_of(value): value for value in values if value is not None}
    return "; ".join(distinct) if len(distinct) > 1 else next(iter(distinct.values()), None)


def _merged(old: list[Any], new: list[Any], is_fixed: bool) -> list[Any] | None:
    """Two attributes of one name as one, unless that would change a value, or fill a gap in a fixed one."""
    pairs = list(zip(old, new, strict=True))
    changed = (one for one, other in pairs if other is not None and text_of(one) != text_of(other))
    if any(is_fixed or not is_null(one) for one in changed):
        return None
    return [other if is_null(one) else one for one, other in pairs]
