"""A table with one edge a row: its weights, its directions and what else it declares."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import modes, vocabulary
from jax_ranmf.inputs.ends import find_ends
from jax_ranmf.inputs.network import NO_WEIGHTS, Doubt, Edges, name_array, note_weights
from jax_ranmf.inputs.nodes import number_nodes
from jax_ranmf.inputs.numbers import to_numbers
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import Table, equals, is_blank, is_text, numpy_of
from jax_ranmf.wording import counted


def from_edge_table(table: Table, options: ReadOptions) -> Edges:
    """Read a table whose header, if it has one, is already in its names."""
    if not len(table):
        raise InputError("The graph is empty: the table has no rows of edges. Check that it was saved whole.")
    source, target = find_ends(table, options)
    table = _without_repeated_headers(table, source, target)
    for column, role in ((source, "source"), (target, "target")):
        if (blank := is_blank(table.columns[column])).any():
            raise InputError(
                f"The edge at {table.place(int(blank.argmax()))} has no {role} ({table.label(column)} is "
                "empty). Fill it in or remove the row, and check that the file is not cut off."
            )
    notes = [*table.notes, *([] if table.names else ["no header"])]
    notes.append(f"edges {table.label(source)} → {table.label(target)}")
    others = [i for i in range(len(table.columns)) if i not in (source, target)]
    weights = _weights(table, others, options, notes)
    _check_declared_size(table, notes)
    undirected = _undirected(table, others)
    if others:
        notes.append(f"not used: {', '.join(map(table.label, others[:8]))}{', …' * (len(others) > 8)}")
    edges = Edges(*number_nodes(table, source, target, notes), weights, notes, undirected, table.place)
    _check_totals(edges)

    names = ["" if table.is_anonymous else (table.names or [])[i] for i in (source, target)]
    spaces = [found[1] for name in names if (found := re.search(r":(?:START|END)_ID\((.+)\)", name))]
    edges.mode_names = (*spaces,) if len(spaces) == 2 else (*names,) if all(names) else None
    if table.names and ":TYPE" in table.names:  # Neo4j's relations, as `spaces` are its kinds of node
        edges.relations = name_array(table.columns[table.names.index(":TYPE")].to_pylist())
    if options.two_mode is None and (len(set(spaces)) == 2 or re.match(r"% bip\b", table.comments)):
        return modes.split(edges)
    modes.require_choice(names[0], names[1], _at_both_ends(edges), options)
    return edges


def _at_both_ends(edges: Edges) -> Iterator[object]:
    counts = (np.bincount(side, minlength=len(edges.nodes)) for side in (edges.sources, edges.targets))
    yield from edges.nodes[np.logical_and(*counts)].tolist()


def _check_totals(edges: Edges) -> None:
    last = len(edges.sources) - 1
    named = list(map(vocabulary.is_total, edges.nodes[[edges.sources[last], edges.targets[last]]]))
    if last < 2 or not any(named) or edges.weights is None:
        return
    if all(named) or np.isclose(edges.weights[last], edges.weights[:last].sum()):
        raise InputError(f"The table ends with totals, as {edges.describe(last)}. Remove the totals.")


def _without_repeated_headers(table: Table, source: int, target: int) -> Table:
    """Drop the headers that joining files leaves in the middle, unless nodes have those names."""
    if not table.names or table.separator is None:
        return table
    repeated = equals(table.columns[source], table.names[source])
    if not repeated.any() or (repeated != equals(table.columns[target], table.names[target])).any():
        return table
    for column, name in zip(table.columns, table.names, strict=True):
        repeated &= equals(column, name)
    notes = [f"{counted(repeated.sum(), 'repeated header')} skipped"] if repeated.any() else []
    return replace(table, notes=table.notes + notes).keep_rows(~repeated)


def _weights(table: Table, others: list[int], options: ReadOptions, notes: list[str]) -> np.ndarray | None:
    """Read the weights, and take the columns that the notes now name out of `others`."""

    def read(column: int) -> np.ndarray:
        if (blank := is_blank(table.columns[column])).any():
            raise InputError(
                f"The weight at {table.place(int(blank.argmax()))} is missing or NaN "
                f"({table.label(column)}). Fill it in, or ignore all weights with {NO_WEIGHTS}."
            )
        return to_numbers(table.columns[column], table.place, options.decimal, table.separator)

    names, chosen, unused, weights = table.names or [], [], [], None
    if options.weight is None:
        unused = [i for i in others if _could_weigh(table, i)]
    if options.weight is not None and options.weight is not False:
        chosen = [table.position(options.weight, "weight")]
        if chosen[0] not in others:
            raise InputError(f"{table.label(chosen[0])} holds nodes. Give --weight / weight= another column.")
    elif not table.is_anonymous:
        chosen = [unused[i] for i in vocabulary.best_weights([names[i] for i in unused])]
        chosen = chosen or [i for i in unused if names[i] == "0"]  # pandas' name for the counts of a groupby
        unused = [i for i in unused if table.is_numeric(i, 0.5) and not vocabulary.is_id_or_time(names[i])]
    elif options.source is None and options.target is None:
        for column in unused:
            if not _is_time_or_id(values := read(column), table.label(column)):
                chosen, weights = [column], values
                break
    for column in others if options.weight is None and not chosen else ():
        records = " ".join(cell for cell in table.sample[column] if cell.startswith("{"))
        if any(map(vocabulary.is_weight, re.findall(r"""(\w+)['"]?: *(?:\d|np\.)""", records))):
            raise InputError(
                f"There are weights inside the records of {table.label(column)}. Give them a column of their "
                f"own, or ignore them with {NO_WEIGHTS}."
            )
    note_weights(list(map(table.label, chosen)), list(map(table.label, unused)), notes)
    for column in chosen or unused[:5]:
        others.remove(column)
    return read(chosen[0]) if chosen and weights is None else weights


def _could_weigh(table: Table, column: int) -> bool:
    """Whether a column holds numbers, or is so plainly meant to that anything else is an error."""
    cells, sample = table.columns[column], table.sample[column]
    if (table.names and not table.names[column]) or vocabulary.DATE.match(sample[0]):
        return False
    if not any(sample):
        return pa.types.is_floating(cells.type) or not is_blank(cells).all()
    return "weight" in table.label(column).lower() or any(map(_has_a_figure, sample))


def _has_a_figure(cell: str) -> bool:
    """Whether a cell is a number or stands for one, as "$5" and "#DIV/0!" do, which are refused later."""
    stands_in = cell in vocabulary.NO_VALUES or cell.lower() in ("nan", "inf", "-inf")
    return stands_in or vocabulary.is_number(cell.strip("$€£% "))


def _is_time_or_id(values: np.ndarray, label: str) -> bool:
    """Whether a column without a name holds Unix times, dates, years or serial numbers."""
    low, high, count = values.min(), values.max(), len(values)
    if any(1e8 * unit <= low and high < 4.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True
    if not np.isfinite(high - low) or (values != np.floor(values)).any():
        return False
    if any(1800 * unit <= low and high < 2100 * unit for unit in (1, 1e2, 1e4, 1e10)):
        return True
    if count >= 8 and high - low == count - 1 and len(np.unique(values)) == count:
        return True
    steps = np.diff(values)
    if count >= 20 and (steps >= 0).all() and 4 * np.count_nonzero(steps) > count:
        raise InputError(
            f"The numbers in {label} only ever rise, as times and ids do. If they are weights, name the "
            f"column with --weight / weight=; if not, pass {NO_WEIGHTS}."
        )
    return False


def _undirected(table: Table, others: list[int]) -> np.ndarray | bool:
    """The edges that Gephi's Type column, or a SNAP or KONECT comment, calls undirected."""
    if re.search(r"(?im)^(% sym\b|# *undirected\b)", table.comments):
        return True
    for i in others:
        if table.names and table.names[i].strip().lower() == "type" and is_text(table.columns[i]):
            marked = pc.match_substring_regex(table.columns[i], "^(undirected|mutual)$", ignore_case=True)
            if pc.any(marked).as_py():
                others.remove(i)
                return numpy_of(pc.and_kleene(marked.is_valid(), marked).cast(pa.bool_()))
    return False


def _check_declared_size(table: Table, notes: list[str]) -> None:
    """Compare the rows with the count that SNAP and KONECT files state in their comments."""
    first = [cells[0] for cells in table.sample[:2]]
    if not table.names and len(table) > 10 and first[1] == str(len(table) - 1) and first[0].isdecimal():
        notes.append(Doubt(f"{table.place(0)} is read as an edge (if it counts nodes and edges, remove it)"))
    declared = re.search(r"(?m)^(?:# Nodes: \d+ Edges: |% (?=\d+ \d+ \d+ *$))(\d{1,18})", table.comments)
    if declared and int(declared[1]) > len(table):
        shortfall = f"the comments declare {int(declared[1]):,} edges, but the file lists {len(table):,}"
        if table.ends_abruptly:
            raise InputError(f"The file is cut off: {shortfall}. Get it again, or remove that comment.")
        notes.append(Doubt(f"{shortfall}, so it may be cut off"))
