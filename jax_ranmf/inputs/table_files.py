"""Files that hold a table. Whatever type they store names in, the names come back as text."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from jax_ranmf.errors import InputError, import_extra
from jax_ranmf.inputs import json_files
from jax_ranmf.inputs.delimited import read_delimited
from jax_ranmf.inputs.frames import arrow_table, with_index
from jax_ranmf.inputs.graphs import weight_attribute
from jax_ranmf.inputs.header import SURE, Recogniser, edge_header
from jax_ranmf.inputs.layout import from_table
from jax_ranmf.inputs.network import Edges
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.result_format import result_separator
from jax_ranmf.inputs.table import Table
from jax_ranmf.inputs.vocabulary import NO_STORED_VALUE, text_of
from jax_ranmf.limits import check_size, require_memory

_NETWORKX_EDGES = re.compile(rb"(?:\s*+#.*\n)*+\s*+.*?([^\w\n])\{(?:'[^'\n]*': .*)?\} *$", re.MULTILINE)
_NETWORKX_VALUE = rb"': (?:np\.\w+\()?'?([^,'})]*)"


def read_table(data: Any, kind: str, options: ReadOptions, recognise: Recogniser) -> Table:
    """Read one of the table formats."""
    if kind == "text":
        return read_delimited(data, options, recognise, exact=result_separator(data))
    if kind == "xlsx":
        return _workbook(data, options, recognise)
    if kind == "json":
        return json_files.as_table(json_files.parse(data))
    if kind == "feather":
        reader = pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream
        return arrow_table(with_index(reader(data).read_all()), "Feather")
    return arrow_table(
        _folder(data) if isinstance(data, Path) else _parquet(pa.BufferReader(data)), "Parquet"
    )


def read_edges(data: Any, kind: str, options: ReadOptions) -> Edges:
    """The edges of a table in any of those formats."""
    if kind == "text" and (found := _NETWORKX_EDGES.match(data[: 2**16])):
        return _networkx_edges(data, found[1].decode(), options)
    return from_table(read_table(data, kind, options, edge_header(options)), options)


def _networkx_edges(data: bytes, separator: str, options: ReadOptions) -> Edges:
    """Lines such as `a b {'count': 2}`, whose attributes follow the rules for graphs."""
    data = re.sub(rb"(?<=': )\{[^{}\n]*\}", b"nested", data)
    examples = {}
    for name in dict.fromkeys(re.findall(rb"(?:\{|, )'([^'\n]*)': ", data)):
        value = re.search(b"'" + re.escape(name) + _NETWORKX_VALUE, data)
        examples[name.decode()] = [value and value[1].decode()]
    notes = ["networkx edge list"]
    name = weight_attribute(examples, options, notes)
    weight = re.compile(b"'" + re.escape((name or "\0").encode()) + _NETWORKX_VALUE)
    data = re.sub(rb"(?m)\{(?:'.*)?\} *$", lambda record: [*weight.findall(record[0]), b"1"][0], data)
    options = replace(options, source=1, target=2, weight=3, header=False, separator=separator)
    table = read_delimited(data, options, edge_header(options))
    if len(table.columns) != 3 or table.short_row or table.long_row:
        raise InputError(
            "Some lines do not have two names before their attributes, as happens when names hold spaces. "
            "Write the file again with delimiter='\\t', or as GraphML."
        )
    return replace(from_table(table, options), notes=notes + table.notes)


def _parquet(source: Any) -> pa.Table:
    from pyarrow import parquet

    with parquet.ParquetFile(source, pre_buffer=False) as file:
        rows, width = file.metadata.num_rows, file.metadata.num_columns
        check_size(0, rows)
        require_memory(16 * rows * width, f"A table of {rows:,} rows and {width:,} columns")
        return with_index(file.read())


def _folder(folder: Path) -> pa.Table:
    """The Parquet files in a folder as one table. A subfolder such as `year=2024` gives a column of text."""
    if (folder / "_delta_log").exists():
        raise InputError("This is a Delta table, whose files include deleted rows. Export it as Parquet.")
    tables = []
    for file in sorted(folder.rglob("*")):
        steps = file.relative_to(folder).parts
        if file.is_dir() or any(step[0] in "._" and "=" not in step for step in steps):
            continue
        with file.open("rb") as stream:
            if stream.read(4) != b"PAR1":
                raise InputError(f"This is a folder, and {file.name} in it is not Parquet. Pass one file.")
        table = _parquet(file)
        for name, _, value in (map(unquote, step.partition("=")) for step in steps[:-1] if "=" in step):
            if name not in table.column_names:
                cell = pa.scalar(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pa.string())
                table = table.append_column(name, pa.repeat(cell, len(table)))
        tables.append(table)
    if not tables:
        raise InputError("This is a folder with no Parquet files. Pass a file.")
    return pa.concat_tables(tables, promote_options="permissive")


def _workbook(data: bytes, options: ReadOptions, recognise: Recogniser) -> Table:
    """Write a sheet out as CSV, so that its titles and header are found as in any text table."""
    openpyxl = import_extra("openpyxl", "excel", "Reading an Excel workbook")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [archive.read(name) for name in archive.namelist() if re.search("work(sheets/|book)", name)]
    has_formulas = any(re.search(rb"[<:]f[ >/]", part) for part in parts)
    never_calculated = any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)
    books = [
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=stored)
        for stored in (True, False)[: 1 + has_formulas]
    ]

    def text(cell: Any, formula: Any = None) -> str:
        missing = (cell.value is None and cell.data_type == "n") or (never_calculated and cell.value == 0)
        if formula is not None and formula.data_type == "f" and missing:  # XlsxWriter stores 0 for any
            return NO_STORED_VALUE
        return text_of(cell.value).strip(" ")

    def rows(title: str) -> Iterator[list[str]]:
        for book in books:
            book[title].reset_dimensions()  # the stated ones are often wrong
        for versions in zip(*(book[title].rows for book in books), strict=True):
            cells = list(map(text, *versions))
            while cells and not cells[-1]:
                cells.pop()
            yield cells

    heads = {sheet.title: list(islice(rows(sheet.title), 100)) for sheet in books[0].worksheets}
    filled = [title for title, head in heads.items() if any(head)]
    tables = [title for title in filled if max(map(len, heads[title])) > 1]
    headed = [title for title in tables if SURE in map(recognise, heads[title][:30])]
    title = options.choose(filled, "sheet with data", headed or tables)

    lines, width = io.StringIO(), max(map(len, heads[title]))
    padded = (cells + [""] * (width - len(cells)) for cells in rows(title))
    csv.writer(lines, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(padded)
    table = read_delimited(lines.getvalue().encode(), options, recognise, exact=",")
    return replace(
        table,
        notes=[f"sheet {title!r}", *table.notes],
        place=lambda row: table.place(row).replace("line", "row"),
    )
