"""pandas, polars and Arrow tables."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import arrays
from jax_ranmf.inputs.header import SURE, edge_header
from jax_ranmf.inputs.layout import from_table
from jax_ranmf.inputs.network import Edges
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import Table
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.limits import require_memory

_NO_NAME = re.compile(r"__index_level_\d+__|Unnamed: \d+")  # what pandas calls an index without one


def from_frame(frame: Any, library: str, options: ReadOptions) -> Edges:
    """An edge table or a matrix, whose names keep their types."""
    try:
        if library == "pandas":
            return _from_pandas(frame, options)
        arrow = frame.lazy().collect().to_arrow() if library == "polars" else pa.table(frame)
        table = arrow_table(with_index(arrow), f"{library} table")
        return from_table(replace(table, keeps_types=True), options)
    except pa.ArrowException as error:
        raise InputError(
            f"A column of the table has a type that cannot be read ({error}). Make it text or numbers."
        ) from error


def _from_pandas(frame: Any, options: ReadOptions) -> Edges:
    import pandas as pd

    if frame.ndim == 1:  # counts or sums grouped by source and target, or each source's target
        frame = frame.to_frame("weight") if frame.index.nlevels > 1 else frame.to_frame()
    if frame.columns.nlevels == 2 and frame.columns.get_level_values(0).nunique() == 1:
        frame = frame.droplevel(0, axis=1)  # the name of a pivot's values
    if _is_adjacency(frame, options):
        rows, labels = frame.index.tolist(), frame.columns.tolist()
        if rows == labels == list(range(len(rows))) and frame.index.name is None:
            return arrays.from_matrix(_cells(frame), options, "pandas matrix")
        return arrays.from_named_matrix(
            _cells(frame), rows, labels, options, frame.index.name, frame.columns.name
        )

    # A label such as 0 means the column so labelled, not a position.
    given = {"source": options.source, "target": options.target, "weight": options.weight}
    as_text: dict[str, Any] = {k: str(v) for k, v in given.items() if v is not None and v is not False}
    index = frame.index
    may_name_nodes = index.dtype.kind not in "iu" and not any(map(str.isdecimal, as_text.values()))
    levels = [
        (name, index.get_level_values(i).to_series())
        for i, name in enumerate(index.names)
        if name not in frame.columns and (name is not None or index.nlevels > 1 or may_name_nodes)
    ]
    names, columns, keys = [], [], {}
    for i, (name, series) in enumerate([*levels, *frame.items()]):
        if isinstance(series.dtype, pd.CategoricalDtype | pd.SparseDtype) or series.dtype == object:
            series = series.astype(object).infer_objects()
        is_plain = isinstance(series.dtype, pd.ArrowDtype) or series.dtype.kind in "biufmM"
        if not is_plain and pd.api.types.infer_dtype(series) != "string":
            keys[i] = series.to_numpy()
            series = series.map(text_of, na_action="ignore").astype(object)
        names.append(_NO_NAME.sub("", text_of(name)))
        columns.append(_plain(pa.array(series, from_pandas=True)))
    table = Table(
        columns, names, ["pandas table"], lambda row: f"index {index[row]}", keeps_types=True, keys=keys
    )
    if names == [str(i) for i in range(len(names))] and not as_text:
        table = replace(table, names=None)
    return from_table(table.without_blank_rows(), replace(options, header=bool(table.names), **as_text))


def _is_adjacency(frame: Any, options: ReadOptions) -> bool:
    """Whether the index and the columns name nodes. What is left is judged as a file's table would be."""
    if options.layout == "edges" or options.source is not None or options.target is not None:
        return False
    if frame.index.nlevels > 1 and frame.columns.nlevels == 1:
        return False
    rows, labels = ({*map(text_of, axis[:100_000].tolist())} for axis in (frame.index, frame.columns))
    numeric = all(dtype.kind in "biufc" for dtype in frame.dtypes)
    numbered = labels == {*map(str, range(frame.shape[1]))}
    if len(frame) == frame.shape[1] and rows == labels:
        return numeric or not numbered
    if not numeric or edge_header(options)([text_of(frame.index.name), *labels]) == SURE:
        return False
    if options.layout == "matrix" or frame.columns.name is not None:  # a pivot or a crosstab
        return True
    may_count_rows = frame.index.dtype.kind in "iu" and frame.index.name is None
    if may_count_rows and (numbered or len(frame) > 2 * len(labels) or not all(map(str.isdecimal, labels))):
        return False
    return 2 * len(rows & labels) > min(len(rows), len(labels))


def _cells(frame: Any) -> Any:
    """A frame's numbers. A missing one is no edge, as an empty cell in a file is."""
    if all(getattr(dtype, "fill_value", None) == 0 for dtype in frame.dtypes) and frame.size:
        cells = frame.sparse.to_coo()
        cells.data = np.where(cells.data != cells.data, 0, cells.data)
        return cells
    require_memory(16 * frame.size, "The matrix")
    return np.where(frame.isna().to_numpy(bool), 0, frame.to_numpy())


def with_index(table: pa.Table) -> pa.Table:
    """Put the index that pandas has stored first. It keeps a range of numbers only in its metadata."""
    for level in reversed((table.schema.pandas_metadata or {}).get("index_columns", [])):
        if isinstance(level, str) and level in table.column_names:
            table = table.drop_columns(level).add_column(0, level, table[level])
        elif isinstance(level, dict) and level["name"] not in table.column_names:
            numbers = range(level["start"], level["stop"], level["step"])
            names_rows = numbers != range(len(table)) and len(table) <= table.num_columns  # of a matrix
            if len(numbers) == len(table) and (level["name"] is not None or names_rows):
                values = np.arange(numbers.start, numbers.stop, numbers.step)
                table = table.add_column(0, text_of(level["name"]), pa.array(values))
            elif level["name"] is not None:
                raise InputError(
                    f"The index {level['name']!r} was not stored with these rows. Save the frame again, "
                    "after reset_index()."
                )
    return table.replace_schema_metadata()


def arrow_table(table: pa.Table, kind: str) -> Table:
    """An Arrow table as a `Table`."""
    names = [_NO_NAME.sub("", name) for name in table.column_names]
    return Table(list(map(_plain, table.columns)), names, [kind]).without_blank_rows()


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.ChunkedArray:
    """Give all of Arrow's ways to store text one type, and unpack categories."""
    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    if pa.types.is_dictionary(column.type):
        parts = [_plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        column = pa.chunked_array([chunk for part in parts for chunk in part.chunks] or [[]])
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    return column.cast(pa.float32()) if column.type == pa.float16() else column
