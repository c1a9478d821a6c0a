"""Which two columns of a table hold the sources and the targets."""

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import Table, arrow_mask, is_blank
from jax_ranmf.inputs.vocabulary import DATE, text_of
from jax_ranmf.wording import listed

_COMPARED_ROWS = 20_000
_ADJACENCY = "If each line is a node and then its targets, pass --format adjlist / format='adjlist'."


def find_ends(table: Table, options: ReadOptions) -> tuple[int, int]:
    """The columns that the options or the usual names give, or else the first two if nothing contradicts."""
    names = table.names or []
    found = list(vocabulary.end_columns(names))
    for side, (wanted, option) in enumerate(((options.source, "source"), (options.target, "target"))):
        if wanted is not None:
            found[side] = [table.position(wanted, option)]
    cause = ""
    if not all(found):
        _check_rows(table)
    if table.long_row and (table.names or len(table.columns) > 3 or not table.is_numeric(2)):
        raise InputError(table.long_row)  # only a weight may be there on some rows and not on others
    if not all(found):
        taken = found[0] + found[1] + ([table.position(options.weight, "weight")] if options.weight else [])
        free = [i for i in range(len(table.columns)) if i not in taken]
        if names and len(table.columns) > 2:
            free = [i for i in free if not vocabulary.is_weight(names[i])]
            telling = [i for i in free if not _is_row_label(names[i])]
            timeless = [i for i in free if not vocabulary.is_time(names[i])]
            guess = telling if len(telling) >= found.count([]) else timeless
        else:
            guess = [i for i in free if not names or vocabulary.words(names[i]) != ["weight"]]
        if len(guess) == found.count([]) or (len(guess) > 2 and not any(found)):
            found = [side or [guess.pop(0)] for side in found]
            cause = _objection(table, found[0][0], found[1][0], free, guess, options)
    if cause or len(found[0]) != 1 or len(found[1]) != 1 or found[0] == found[1]:
        present = f"among {listed(names)}" if names else f"by their positions, from 1 to {len(table.columns)}"
        weight = ", and any weights with --weight" if table.is_anonymous else ""
        raise InputError(
            f"Cannot tell which two columns hold the source and the target.{cause} Choose them {present}, "
            f"with --source and --target (source= and target= in Python){weight}."
        )
    return found[0][0], found[1][0]


def _is_row_label(name: str) -> bool:
    """Whether a column describes its row, as "id" and "created_at" do and "user_id" does not."""
    parts = vocabulary.words(name)
    names_a_node = len(parts) > 1 and parts[-1] in ("id", "code") and parts[0] not in ("edge", "row", "link")
    return vocabulary.is_id_or_time(name) and not names_a_node and not name.isdecimal()


def _check_rows(table: Table) -> None:
    """Refuse a table of nodes, and uneven rows that are more than edges with and without a weight."""
    sources = table.sample[0]
    once_each = len(set(sources)) == len(sources)
    if table.names:
        first, second = ("".join(vocabulary.words(name)) for name in table.names[:2])
        if once_each and first in ("id", "node", "nodeid") and second in ("label", "name", "cluster"):
            raise InputError(f"The columns {listed(table.names)} describe nodes. Pass the table of edges.")
    elif len(table.columns) > 2 and (short := is_blank(table.columns[-1])).any():
        further = [part for cells in table.sample[2:] for cell in cells if cell for part in cell.split(" | ")]
        has_text = not all(vocabulary.is_number(cell) or DATE.match(cell) for cell in further)
        nodes = {*sources, *table.sample[1]}
        are_nodes = once_each and 2 * sum(cell in nodes for cell in further) > len(further)
        if are_nodes or (table.short_row and has_text):
            raise InputError(
                f"The rows are not all edges: {table.place(int(short.argmax()))} has fewer fields than "
                f"{table.place(int(short.argmin()))}. Put quotes around any name that holds the separator. "
                f"This may be an adjacency list. {_ADJACENCY}"
            )


def _objection(
    table: Table, source: int, target: int, free: list[int], rest: list[int], options: ReadOptions
) -> str:
    """Why two columns, taken only for their position, may not be the ends.

    The ends of edges share their names, and the other columns have values of their own. `free` holds every
    column that is no named weight, and `rest` those that could have been an end just as well.
    """
    if len(table.columns) == 2 or table.declares_edges:
        return ""
    if dates := [end for end in (source, target) if rest and DATE.match(table.sample[end][0])]:
        return f" There are dates in {table.label(dates[0])}."
    spread = np.zeros(len(table), bool)
    spread[:: 1 + len(table) // _COMPARED_ROWS] = True

    def values(column: int) -> set[str]:
        return {*map(text_of, table.columns[column].filter(arrow_mask(spread)).to_pylist())} - {""}

    def overlap(one: set[str], other: set[str]) -> float:
        return len(one & other) / max(len(one | other), 1)

    sources, targets = values(source), values(target)
    own, once_each = overlap(sources, targets), len(sources) == int(spread.sum()) and table.is_anonymous
    numeric = table.is_numeric(source), table.is_numeric(target)
    spaces = " If names hold spaces, save the file with tabs instead." if table.separator == " " else ""
    apart = f" No name is in both {table.label(source)} and {table.label(target)}.{spaces}"
    for column in [i for i in free if i not in (source, target) and (not table.names or table.names[i])][:8]:
        cells = values(column)
        shared = len(cells & (sources | targets))
        best = max(overlap(cells, sources), overlap(cells, targets))
        closer = best > 2 * own and (best > 0.3 or (shared > 100 and len(cells) < 2 * len(targets)))
        like_nodes = f" The values of {table.label(column)} look like nodes too."
        adjacency = f" This may be an adjacency list. {_ADJACENCY}" if once_each else ""
        if not table.is_numeric(column, 0.5):
            if 2 * shared > len(cells) and (closer or column in rest):
                return like_nodes + spaces + adjacency
            if cells and not own and column in rest and not DATE.match(table.sample[column][0]):
                return apart
        elif len(cells) >= 0.7 * min(len(sources), len(targets)) and all(map(str.isdecimal, cells)):
            # Whole weights are node numbers by chance, but they are seldom as varied as the nodes.
            if closer and not options.two_mode and (shared > 4 or (not own and numeric[0] != numeric[1])):
                return like_nodes + (
                    " This may be SIF." if len(targets) < 5 and numeric == (True, False) else ""
                )
            if once_each and (shared > max(3, 0.9 * len(cells)) or (len(cells) > 1000 and all(numeric))):
                return like_nodes + adjacency
    return apart if rest and not own and not table.is_anonymous and any(numeric) else ""
