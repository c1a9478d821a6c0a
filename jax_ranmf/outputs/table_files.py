"""Columns as CSV, TSV, JSON or Parquet, by the ending of the file's name."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.result_format import guard
from jax_ranmf.outputs.destination import FilePath, suffix_of, writing
from jax_ranmf.outputs.tables import Columns
from jax_ranmf.wording import listed

TABLE_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".json", ".parquet")

_CELLS_AT_ONCE = 2**18
# Semicolons too: where they separate fields, a spreadsheet would start a new cell at one, formula and all.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^[ #%]| $')


def write_table(table: Any, path: FilePath) -> None:
    """Write a DataFrame or a dictionary of columns as .csv, .tsv, .json or .parquet. "-" is standard output.

    In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    suffix = suffix_of(path, TABLE_SUFFIXES, "a table")
    if hasattr(table, "reset_index") and any(table.index.names):
        table = table.reset_index()
    columns = {str(name): np.asarray(column) for name, column in table.items()}
    with writing(path) as stream:
        if suffix == ".parquet":
            _write_parquet(columns, stream)
        elif suffix == ".json":
            _write_json(columns, stream)
        else:
            _write_delimited(columns, stream, "\t" if suffix == ".tsv" else ",")


def check_distinct(nodes: np.ndarray) -> None:
    """Refuse names, such as 1 and "1", that a file could not tell apart."""
    if nodes.dtype == object and set(map(type, nodes)) - {str}:
        text, count = Counter(map(str, nodes)).most_common(1)[0]
        if count > 1:
            same = listed([node for node in nodes if str(node) == text])
            raise InputError(f"The nodes {same} are the same as text. Rename one, or write JSON.")


def rows_as_text(
    columns: Columns, encode: Callable[[Any], str], missing: str
) -> Iterator[Iterator[tuple[str, ...]]]:
    """Blocks of rows. `encode` spells what is not a number, and `missing` stands for None, NaN and inf."""
    block = max(_CELLS_AT_ONCE // len(columns), 1)
    for start in range(0, max(map(len, columns.values())), block):
        parts = (column[start : start + block] for column in columns.values())
        yield zip(*(cells_as_text(part, encode, missing) for part in parts), strict=True)


def cells_as_text(column: np.ndarray, encode: Callable[[Any], str], missing: str) -> list[str]:
    values = column.tolist()
    if column.dtype.kind in "iu":
        return list(map(str, values))
    if column.dtype.kind == "b":
        return ["true" if value else "false" for value in values]
    if column.dtype.kind != "f":
        return [missing if value is None or value != value else encode(value) for value in values]
    if np.all((np.abs(column) < 1e6) & (column == np.trunc(column))):  # integers are far quicker to spell
        return list(map(str, column.astype(int).tolist()))
    cells = list(map(f"%.{np.finfo(column.dtype).precision}g".__mod__, values))
    for row in np.flatnonzero(~np.isfinite(column)):
        cells[row] = missing
    return cells


def _write_delimited(columns: Columns, stream: BinaryIO, separator: str) -> None:
    stream.write((separator.join(map(_field, columns)) + "\n").encode())
    for rows in rows_as_text(columns, _field, ""):
        stream.write(("\n".join(map(separator.join, rows)) + "\n").encode())


def _field(value: Any) -> str:
    if type(value) is str and value.isalnum():
        return value
    text = guard("; ".join(map(str, value)) if isinstance(value, list) else str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_json(columns: Columns, stream: BinaryIO) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
    record = "\n{" + ", ".join(encode(name).replace("%", "%%") + ": %s" for name in columns) + "}"
    stream.write(b"[")
    for block, rows in enumerate(rows_as_text(columns, encode, "null")):
        stream.write((("," if block else "") + ",".join(map(record.__mod__, rows))).encode())
    stream.write(b"\n]\n")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def _write_parquet(columns: Columns, stream: BinaryIO) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def arrow(column: np.ndarray) -> pa.Array:
        if column.dtype != object:
            return pa.array(column)
        values = [None if value != value else value for value in column]
        kinds = {type(item) for value in values for item in (value if type(value) is list else [value])}
        if len(kinds - {type(None)}) <= 1 and tuple not in kinds:
            try:
                return pa.array(values)
            except (pa.ArrowException, OverflowError):
                pass  # a type that Parquet lacks
        return pa.array(map(_as_text, values))

    parquet.write_table(pa.table({name: arrow(column) for name, column in columns.items()}), stream)


def _as_text(value: Any) -> Any:
    return list(map(str, value)) if type(value) is list else None if value is None else str(value)
