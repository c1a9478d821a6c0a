"""Number the nodes that two columns name, in order of first appearance."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.network import name_array
from jax_ranmf.inputs.table import Table, is_text, joined, numpy_of
from jax_ranmf.inputs.vocabulary import loosely, text_of
from jax_ranmf.limits import check_size
from jax_ranmf.wording import quoted


def number_nodes(
    table: Table, source: int, target: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The names, and each edge's source and target as positions among them."""
    check_size(0, len(table))
    ends = [_whole_numbers(table, source), _whole_numbers(table, target)]
    plain = all(is_text(column) or pa.types.is_integer(column.type) for column in ends)
    if plain and ends[0].type != ends[1].type and not table.keeps_types:
        ends = [column.cast(pa.string()) for column in ends]
    if table.keeps_types and table.columns[source].type == table.columns[target].type:
        ends = [table.columns[source], table.columns[target]]
        plain = not pa.types.is_nested(ends[0].type)
    if not plain or ends[0].type != ends[1].type or source in table.keys or target in table.keys:
        keys = [table.keys.get(i, column) for i, column in zip((source, target), ends, strict=True)]
        keys = [column.tolist() if isinstance(column, np.ndarray) else column.to_pylist() for column in keys]
        if not table.keeps_types:
            keys = [list(map(text_of, column)) for column in keys]
        for one, other in ((0, 1), (1, 0)):  # the text "7" in one column is the number 7 in the other
            if pa.types.is_integer(ends[one].type):
                known = {str(number): number for number in set(keys[one])}
                keys[other] = [known.get(key, key) if isinstance(key, str) else key for key in keys[other]]
        index: dict[object, int] = {}
        try:
            pairs = [index.setdefault(key, len(index)) for pair in zip(*keys, strict=True) for key in pair]
        except TypeError as error:
            raise InputError(f"A cell cannot name a node ({error}). Use text, numbers or tuples.") from error
        return name_array(index), np.array(pairs[0::2], np.int32), np.array(pairs[1::2], np.int32)

    cells = joined(ends)
    distinct, codes = None, _small_numbers(cells)
    if codes is None:
        encoded = cells.dictionary_encode().chunks
        distinct, codes = encoded[-1].dictionary, np.concatenate([numpy_of(part.indices) for part in encoded])
    order, sources, targets = _by_first_appearance(codes)
    if distinct is None or pa.types.is_integer(cells.type):
        numbers = order if distinct is None else numpy_of(distinct)[order]
        as_text = is_text(cells) or not table.keeps_types
        return name_array([*map(str, numbers.tolist())]) if as_text else numbers, sources, targets

    names = name_array(distinct.to_pylist())[order]
    if is_text(cells) and len(set(map(loosely, names))) < len(names):
        seen: dict[object, str] = {}
        twin = next(name for name in names if seen.setdefault(loosely(name), name) != name)
        notes.append(f"names are exact, so {quoted(seen[loosely(twin)])} and {quoted(twin)} are two nodes")
    return names, sources, targets


def _whole_numbers(table: Table, position: int) -> pa.ChunkedArray:
    """A column of names, as int64 if it holds whole numbers of any type."""
    column = table.columns[position]
    if position in table.nested or (pa.types.is_nested(column.type) and not table.keeps_types):
        raise InputError(
            f"There are lists or records in {table.label(position)}. Give each edge its own row."
        )
    if pa.types.is_floating(column.type):
        numbers = numpy_of(column)
        if (rounded := np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1)).any():
            raise InputError(
                f"The id at {table.place(int(rounded.argmax()))} ({table.label(position)}) is too large for "
                "a float, and may have lost digits. Store the ids as integers or text."
            )
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column


def _small_numbers(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The names as integers, if that loses nothing and they can index an array, which beats hashing them."""
    if is_text(cells):
        if not pc.all(pc.ascii_is_decimal(cells)).as_py():
            return None
        zero_first = cells.filter(pc.starts_with(cells, "0"))
        if (pc.max(pc.binary_length(zero_first)).as_py() or 1) > 1:
            return None
    elif not pa.types.is_integer(cells.type):
        return None
    try:
        numbers = numpy_of(cells.cast(pa.int32()))
    except pa.ArrowInvalid:
        return None
    return numbers if numbers.min() >= 0 and numbers.max() < 2 * len(numbers) else None


def _by_first_appearance(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Renumber codes, given as all sources and then all targets, as they appear row by row."""
    sides = np.split(codes, 2)
    never = len(codes)
    first = np.full(int(codes.max()) + 1, never, dtype=np.uint32)
    for offset, side in enumerate(sides):
        np.minimum.at(first, side, np.arange(offset, never, 2, dtype=np.uint32))
    used = np.flatnonzero(first < never)
    order = used[np.argsort(first[used])]
    position = np.empty(len(first), dtype=np.int32)
    position[order] = np.arange(len(order))
    return order, position[sides[0]], position[sides[1]]
