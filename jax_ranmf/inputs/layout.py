"""Whether a table is an adjacency matrix or a list of edges, and reading it as a matrix."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import arrays, vocabulary
from jax_ranmf.inputs.edge_table import from_edge_table
from jax_ranmf.inputs.header import LIKELY, SURE, edge_header, has_header
from jax_ranmf.inputs.network import Doubt, Edges
from jax_ranmf.inputs.numbers import to_numbers
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import Table, is_blank, is_text, joined
from jax_ranmf.inputs.vocabulary import is_number, loosely, text_of
from jax_ranmf.limits import require_memory

_WIDEST_EDGE_LIST = 4  # without a header: source, target, weight and time


def from_table(table: Table, options: ReadOptions) -> Edges:
    """The edges that a table holds, in either layout."""
    table = _without_empty_margins(table)
    if len(table.columns) < 2:
        raise InputError(
            "The table has only one column, and edges need a source and a target. "
            "If another character separates the fields, give it with --separator / separator=."
        )
    undecided = table.names is None and options.header is None and is_text(table.columns[0])
    recognise = edge_header(options)
    names_columns = options.source is not None or options.target is not None or options.weight
    if options.layout == "matrix" or not (options.layout or names_columns or table.declares_edges):
        if (edges := _as_matrix(table, undecided, options)) is not None:
            return edges
        is_bare = not (table.names or table.short_row or table.long_row)
        if is_bare and len(table) == len(table.columns) > 2 and _all_numeric(table):
            doubt = Doubt(
                "a square table read as edges (for a matrix, pass --layout matrix / layout='matrix')"
            )
            table = replace(table, notes=[*table.notes, doubt])
    if undecided and has_header(table, recognise, _likely_ends(table, options)):
        table = table.with_header()
    return from_edge_table(table, options)


def _likely_ends(table: Table, options: ReadOptions) -> list[int]:
    given = [str(options.source), str(options.target)]
    if all(map(str.isdecimal, given)):
        return [table.position(given[0], "source"), table.position(given[1], "target")]
    sources, targets = vocabulary.end_columns([cells[0] for cells in table.sample])
    return sources[:1] + targets[:1] or [0, 1]


def _without_empty_margins(table: Table) -> Table:
    """Drop the nameless, empty columns that spreadsheets and trailing separators leave at either side."""

    def is_used(i: int) -> bool:
        has_name = bool(table.names and table.names[i])
        return has_name or any(table.sample[i]) or not is_blank(table.columns[i]).all()

    positions = range(len(table.columns))
    used = slice(next(filter(is_used, positions), 0), next(filter(is_used, reversed(positions)), 0) + 1)
    if len(positions[used]) == len(positions) or table.keys:
        return table
    return replace(table, columns=table.columns[used], names=table.names and table.names[used])


def _all_numeric(table: Table, first_column: int = 0) -> bool:
    """Whether nearly all of the first cells are numbers or empty. A stray cell is reported later."""
    columns = table.sample[first_column:]
    words = [sum(bool(cell) and not is_number(cell) for cell in set(cells[:30])) for cells in columns]
    return sum(words) <= (len(columns) > 3) + len(columns) // 10


def _as_matrix(table: Table, undecided: bool, options: ReadOptions) -> Edges | None:
    """Read a matrix with names on both sides, on one or on none. None if the table lists edges."""
    forced, width = options.layout == "matrix", len(table.columns)
    named = table.with_header() if undecided else table
    if named.names and len(named):
        rating = edge_header(options)(named.names)
        if _has_names_on_both_sides(named, undecided, forced, rating):
            return _read(named, options, row_names=True)
        if not forced and (table.short_row or table.long_row) and not _is_sparse(table):
            return None  # rows of differing lengths, and none of a matrix's zeros
        if not forced and (rating == SURE or (rating == LIKELY and (width < 4 or len(named) != width))):
            return None
        counted = any(named.names == [str(i + base) for i in range(width)] for base in (0, 1))
        counted = counted and (width > 3 or (width == 3 and any(map(_is_zero, named.sample[2]))))
        is_header = not undecided or not any(map(is_number, named.names)) or counted
        if is_header and len(named) == width and _all_numeric(named) and (forced or _looks_square(named)):
            return _read(named, options, row_names=False)
        if is_header and not counted and _all_numeric(named):
            table = named

    numeric = len(table) > 0 and _all_numeric(table) and _holds_no_names(table, 0)
    if table.names is None:
        if numeric and forced and options.two_mode:
            return _read(table, options, row_names=False)
        if numeric and len(table) == width and (forced or _looks_square(table)):
            numbering = [str(i) for i in range(width)]
            first_row = [cells[0] for cells in table.sample]
            if undecided and width > 3 and first_row == numbering == table.sample[0]:
                raise InputError(
                    "Cannot tell whether the first row and column number the nodes or hold weights. "
                    "Say so with --header / header=True, or --no-header / header=False."
                )
            return _read(table, options, row_names=False)
        if len(table) == width - 1 and (forced or width > 3) and not numeric and _all_numeric(table, 1):
            return _read(table, options, row_names=True)

    wide = width > _WIDEST_EDGE_LIST
    if forced or (numeric and (_has_no_nodes(table) or (wide and _is_sparse(table)))):
        raise _not_square(table)
    if (wide and (_holds_no_names(table, 0) or _holds_no_names(table, 1))) or _is_pivot(named):
        raise _ambiguous(table)
    return None


def _holds_no_names(table: Table, column: int) -> bool:
    """Whether a column is mostly numbers, or empty."""
    return table.is_numeric(column, 0.5) or not any(table.sample[column])


def _is_pivot(table: Table) -> bool:
    """Whether distinct names stand below a title and beside sparse numbers, as in a two-mode matrix."""
    labels, corner = table.sample[0], (table.names or ["0"])[0]
    fewest_columns = 3 if table.is_numeric(0) else 4
    if is_number(corner) or len(table.columns) < fewest_columns or table.is_anonymous:
        return False
    return len(set(labels)) == len(labels) > 1 and _all_numeric(table, 1) and _is_sparse(table, 1)


def _has_names_on_both_sides(table: Table, undecided: bool, forced: bool, rating: int) -> bool:
    """Whether the first column names the rows of a matrix, as the header names its columns."""
    (corner, *names), labels = table.names or [], table.sample[0]
    if len(set(labels)) < len(labels) - 1:
        return False
    shared = len({*map(loosely, labels)} & {*map(loosely, names)})
    most, numeric = min(len(labels), len(names)), _all_numeric(table, 1)
    if not corner:
        matched = 2 * shared > most if numeric else shared == len(labels) == len(names) > 1
    else:
        telling = len(names) > 2 or shared == len(labels) == 2
        matched = numeric and telling and 2 * shared > most and not (undecided and is_number(corner))
    # Numbered rows and columns are also how pandas saves edges without column names.
    if matched and not forced and table.is_anonymous and len(table) > len(names) <= _WIDEST_EDGE_LIST:
        raise _ambiguous(table)
    if matched or not numeric or (undecided and is_number(corner)):
        return matched
    if forced:  # unless it has the shape of a square with names on one side
        only_columns = table.is_numeric(0) and len(table) == len(names) + 1
        only_rows = undecided and is_number(names[0]) and len(table) == len(names) - 1
        return not corner or not (only_columns or only_rows)
    return not (corner or rating or table.is_numeric(0))


def _is_zero(cell: str) -> bool:
    return not cell.lower().partition("e")[0].strip("0.,-")


def _is_sparse(table: Table, first_column: int = 0) -> bool:
    cells = [cell for column in table.sample[first_column:] for cell in column[:30]]
    cells = list(filter(None, cells)) if table.short_row or table.long_row else cells
    return 3 * sum(map(_is_zero, cells)) >= len(cells)


def _has_no_nodes(table: Table) -> bool:
    """Whether numbers are plainly values: nothing but zeros and ones, or fractions that never repeat."""
    binary = {loosely(cell) for cells in table.sample for cell in cells} == {"0", "1"}
    ends = table.sample[0] + table.sample[1]
    any_whole = any(str(loosely(cell)).lstrip("+-").isdecimal() for cell in ends)
    fractions = len(set(ends)) == len(ends) and not any_whole
    return (binary and len(table) > 1 and len(table.columns) > 2) or (fractions and len(table) > 2)


def _looks_square(table: Table) -> bool:
    """Whether n rows of n numbers are a matrix. With four columns or fewer they could well be edges."""
    width, cells = len(table.columns), table.sample
    if width > _WIDEST_EDGE_LIST:
        return True
    if table.names and any(map(vocabulary.is_weight, table.names)):
        return False
    if all(_is_zero(cells[i][i]) for i in range(width)):
        return True
    if not all(cell.isdecimal() for cell in cells[0] + cells[1]):
        if _is_sparse(table) or set(cells[0]).isdisjoint(cells[1]):
            return True
        raise _ambiguous(table)
    pairs = set(zip(cells[0], cells[1], strict=True))
    clean = len(pairs) == width and all(source != target for source, target in pairs)
    if clean and not (width > 2 and any(map(_is_zero, cells[2]))):
        return False
    if width > 2 and _is_sparse(table):
        return True
    raise _ambiguous(table)


def _read(table: Table, options: ReadOptions, row_names: bool) -> Edges:
    if table.long_row:
        raise InputError(table.long_row)
    if table.short_row:
        raise InputError(
            f"The matrix has too few cells at {table.short_row}. Fill that row, or check the file is whole."
        )
    skip, height = int(row_names), len(table)
    columns = table.columns[skip:]
    require_memory(32 * height * len(columns), f"A {height:,} × {len(columns):,} matrix")
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.string()) for column in columns]

    def place(cell: int) -> str:
        return f"{table.place(cell % height)}, {table.label(cell // height + skip)}"

    values = to_numbers(joined(columns), place, options.decimal, table.separator).reshape(-1, height).T
    labels = list(map(text_of, table.columns[0].to_pylist())) if row_names else []
    names = table.names[skip:] if table.names else labels
    if names:
        edges = arrays.from_named_matrix(values, labels or names, names, options)
        if labels and set(labels).isdisjoint(names) and not options.two_mode:
            edges.notes.append(Doubt("no row has the name of a column, so each is a node of its own"))
        lacks_last_rows = 0 < len(labels) < len(names) and labels == names[: len(labels)]
        if lacks_last_rows and not (options.layout or options.two_mode):
            share = f"only the first {len(labels):,} of its {len(names):,} columns have rows"
            edges.notes.append(Doubt(f"the matrix may be cut off: {share}"))
    else:
        edges = arrays.from_matrix(values, options)
    rows = np.asarray(edges.sources)
    return replace(edges, notes=table.notes + edges.notes, place=lambda edge: table.place(int(rows[edge])))


def _not_square(table: Table) -> InputError:
    return InputError(
        f"The table looks like a matrix, but it is not square: it has {len(table):,} rows and "
        f"{len(table.columns):,} columns. Check that it is whole, or name both its rows and its columns. "
        "If its rows are edges, pass --layout edges / layout='edges'. If its rows and columns are different "
        "kinds of node, pass --layout matrix --two-mode."
    )


def _ambiguous(table: Table) -> InputError:
    return InputError(
        f"The table of {len(table):,} rows and {len(table.columns):,} columns could be a list of edges or an "
        "adjacency matrix. Pass --layout edges or --layout matrix (layout= in Python), "
        "or choose the columns with --source and --target."
    )
