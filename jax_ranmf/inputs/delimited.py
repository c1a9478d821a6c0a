"""Delimited text as a table. The first rows show where it starts, and pyarrow reads the rest."""

import csv
import io
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.dialect import Dialect, clean, open_quote
from jax_ranmf.inputs.header import Recogniser, common_width, find_start
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import SAMPLE_ROWS, Table
from jax_ranmf.inputs.vocabulary import is_number
from jax_ranmf.limits import require_memory
from jax_ranmf.wording import counted


def read_delimited(
    data: bytes, options: ReadOptions, recognise: Recogniser, exact: str | None = None
) -> Table:
    """Read UTF-8 text with "\\n" line ends.

    `exact` is the separator of a text that is known to have no comments and no padding.
    """
    require_memory(4 * len(data), "Reading the table")
    ends_abruptly = not data.endswith(b"\n")
    if ends_abruptly:
        data += b"\n"
    dialect, comments = Dialect(exact or ","), ""
    notes: list[str] = []
    if not exact:
        data, dialect, comments, notes = clean(data, options, recognise)

    head = list(islice(dialect.records(data), SAMPLE_ROWS + comments.count("\n")))
    rows = [cells for _, cells in head]
    if not any(map(any, rows)):
        raise InputError("The file is empty: it has no rows. Check that it was saved whole.")
    start, is_header = find_start(rows, recognise, options.header)
    if skipped := sum(map(any, rows[:start])):
        notes.append(f"{counted(skipped, 'line')} above the table skipped")
    first, body = rows[start], [row for row in rows[start + 1 :] if any(row)]
    body_line = head[start + 1][0] if start + 1 < len(head) else None
    if body_line and _lacks_corner(first, body):
        offset = _offset(data, head[start][0])
        data, first = data[:offset] + dialect.separator.encode() + data[offset:], ["", *first]

    def place(row: int) -> str:
        lines = (line for line, cells in dialect.records(data) if cells and line >= head[start][0])
        return f"line {next(islice(lines, row, None))}"

    width = len(first) if is_header else max(len(first), common_width(body))
    table = _columns(data, head[start][0], width, dialect, ends_abruptly, notes)
    columns = table.columns[:width]
    if any((column[-1].as_py()).endswith("\n") for column in columns) and not data.endswith(b'"\n'):
        raise open_quote(place(len(columns[0]) - 1))
    table = replace(
        table, place=place, separator=dialect.separator, comments=comments, ends_abruptly=ends_abruptly
    )
    table = table.without_blank_rows()
    return table.with_header() if is_header and options.header else table


def _lacks_corner(first: list[str], body: list[list[str]]) -> bool:
    """Whether the header has no cell above the row names, as R and aligned printouts write it."""
    if not body or Counter(map(len, body)).keys() != {len(first) + 1} or not any(row[-1] for row in body):
        return False
    names = [row[0] for row in body]
    numbered = any(names == [str(i + base) for i in range(len(names))] for base in (0, 1))
    distinct = len(set(names)) == len(names) > 1
    return (numbered and not any(map(is_number, first))) or (distinct and set(names) <= set(first))


def _offset(data: bytes, line: int) -> int:
    return sum(map(len, islice(io.BytesIO(data), line - 1)))


def _columns(
    data: bytes, first_line: int, width: int, dialect: Dialect, ends_abruptly: bool, notes: list[str]
) -> Table:
    """The cells from a line on."""
    with suppress(pa.ArrowInvalid):
        text = pa.py_buffer(data)[_offset(data, first_line) :]
        return Table(_read_even(text, width, dialect, b'"' in data), None, notes)

    # pyarrow takes only rows of one width, so even them out.
    even, short_row, long_row, last_line, remarks = io.StringIO(), None, None, data.count(b"\n"), 0
    writer = csv.writer(even)
    for line, cells in dialect.records(data):
        if line < first_line or not any(cells):
            writer.writerows([[""] * (width + 1)] if cells and line >= first_line else [])
            continue
        if cells[-1].endswith("\n") and not data.endswith(b'"\n'):
            raise open_quote(f"line {line}")
        extra = " | ".join(filter(None, cells[width:]))
        count = f"There are {len(cells)} fields at line {line}, where the table has {width}."
        if extra.startswith("#" if dialect.separator == " " else "# "):
            extra, remarks = "", remarks + 1
        if extra and not long_row:
            long_row = f"{count} Correct that line, with quotes around any name that holds the separator."
        if len(cells) < width and not short_row:
            if ends_abruptly and line == last_line:
                raise InputError(f"{count} The file seems cut off: save it again, or end that line.")
            short_row = f"line {line}"
        writer.writerow([*cells[:width], *[""] * (width - len(cells)), extra])
    notes += [f"{counted(remarks, 'comment')} after the fields"] * bool(remarks)
    columns = _read_even(pa.py_buffer(even.getvalue().encode()), width + 1, Dialect(","), True)
    return Table(columns[: width + bool(long_row)], None, notes, short_row=short_row, long_row=long_row)


def _read_even(text: pa.Buffer, width: int, dialect: Dialect, has_quotes: bool) -> list[pa.ChunkedArray]:
    names = [str(i) for i in range(width)]
    return arrow_csv.read_csv(
        text,
        arrow_csv.ReadOptions(column_names=names, block_size=2**23),
        arrow_csv.ParseOptions(
            delimiter=dialect.separator, quote_char=dialect.quotes and '"', newlines_in_values=has_quotes
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    ).columns
