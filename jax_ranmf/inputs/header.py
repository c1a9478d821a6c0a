"""Where a table starts, and whether its first row is a header."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import Table, equals
from jax_ranmf.inputs.vocabulary import is_number
from jax_ranmf.wording import listed

Recogniser = Callable[[Sequence[str]], int]
"""Rates a row as a header: 0 for unknown names, `LIKELY` for names that nodes could have too, or `SURE`."""
LIKELY, SURE = 1, 2

_MOST_TITLE_ROWS = 30
_MISSING = {"", "na", "n/a", "nan", "null", "none", "inf", "-inf", "-", "?"}


def edge_header(options: ReadOptions) -> Recogniser:
    """The recogniser for the header of an edge list."""
    given = (options.source, options.target, options.weight or None)
    wanted = {str(name).casefold() for name in given if name is not None and not str(name).isdecimal()}

    def recognise(row: Sequence[str]) -> int:
        if wanted and len(row) > 1 and wanted <= {cell.strip().casefold() for cell in row}:
            return SURE
        if vocabulary.end_columns(row, only_sure=True)[0]:
            return LIKELY if any(map(is_number, row)) else SURE
        return LIKELY if len(row) <= 100 and vocabulary.end_columns(row)[0] else 0

    return recognise


def common_width(rows: Sequence[Sequence[str]]) -> int:
    """The most frequent number of cells in a row; on a tie, that of the later rows."""
    return Counter(len(row) for row in reversed(rows)).most_common(1)[0][0] if rows else 0


def find_start(rows: list[list[str]], recognise: Recogniser, header: bool | None) -> tuple[int, bool]:
    """The row below any titles, and whether it is surely a header."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    if header is False:
        return filled[0], False
    width = common_width([rows[i] for i in filled])
    last_ends = [cell for i in filled[-2:] for cell in rows[i][:2]]
    numbered = len(filled) > 3 and all(map(is_number, last_ends))

    for n, i in enumerate(filled[:_MOST_TITLE_ROWS]):
        if not (rating := recognise(rows[i])):
            continue
        # Known names are a header only if the rows above them cannot be edges between such words.
        alike = [rows[j] for j in filled[:n] if len(rows[j]) == len(rows[i]) and all(rows[j][:2])]
        if rating == SURE and (len(alike) < 2 or not any(rows[i - 1])):
            return i, True
        below = [rows[j] for j in filled[n + 1 : n + 4]]
        if any(_starts_numbers(c, [*alike, rows[i]], below) for c in range(len(rows[i]))):
            return i, bool(header)

    def is_title(i: int) -> bool:
        cells = [cell for cell in rows[i] if cell]
        if is_number(rows[i][0]) or any(cells[0] in rows[j][:2] for j in filled[-10:] if j > i):
            return False
        if len(cells) == 1:
            return width > 1 and (bool(rows[i][0]) or width > 2)
        after = rows[i + 1] if i + 1 < len(rows) else []
        if width > 4 and 2 * len(cells) < sum(map(bool, after)) and _is_words(cells) and _is_words(after):
            return True  # names for groups of columns
        block = list(takewhile(any, rows[i:]))
        set_apart = len(block) < min(_MOST_TITLE_ROWS, len(filled) / 2) and i + len(block) < filled[-1]
        if set_apart and all(sum(map(bool, row)) <= 2 for row in block):
            below = next(rows[j] for j in filled if j > i + len(block))
            if cells[0].endswith(":") or (not recognise(rows[i]) and _is_words(below) and numbered):
                return True
        return abs(len(rows[i]) - width) > 1 and (numbered or set_apart) and not recognise(rows[i])

    titles = len(list(takewhile(is_title, filled[:_MOST_TITLE_ROWS])))
    return filled[titles if titles < len(filled) else 0], bool(header)


def _starts_numbers(column: int, above: list[list[str]], below: list[list[str]]) -> bool:
    """Whether a column turns from words to numbers."""
    numbers = [column < len(row) and is_number(row[column]) for row in below]
    return bool(numbers) and all(numbers) and _is_words([row[column] for row in above])


def has_header(table: Table, recognise: Recogniser, recurring: Sequence[int]) -> bool:
    """Whether the first row holds column names. In data, the `recurring` columns share their values."""
    below = table.with_header()
    first = below.names or []
    rating = recognise(first)
    if rating == SURE:
        return True
    if not first[0] and len(first) > 2:
        return True  # the blank above a row index
    numeric = [i for i in range(len(first)) if below.is_numeric(i, 0.9)]
    ends = [first[i] for i in recurring]
    if first == [str(i) for i in range(len(first))] and len(below) and set(recurring).isdisjoint(numeric):
        return not _recurs(below, recurring)  # pandas numbers the columns that have no names
    if any(map(is_number, ends)) and any(is_number(first[i]) for i in numeric):
        return False
    counts = any(is_number(first[i]) for i in numeric)  # as in "source,target,0", or in a row of data
    if counts and not (rating or first[-1] == "0" or set(recurring) <= set(numeric)):
        return False
    recurs = _recurs(below, recurring)
    if counts and not recurs and _is_words(ends) and set(recurring) <= set(numeric):
        return True
    if _is_words([first[i] for i in numeric]) and (rating or not recurs):
        return True
    stems = {_stem(cell) for i in recurring for cell in below.sample[i]}
    same_stems = all(_stem(first[i]) in stems and _stem(first[i]) != first[i] for i in recurring)
    letters = all(len(name) == 1 for i in recurring for name in (first[i], *below.sample[i]))
    if counts and (recurs or letters or not len(below)):
        return False
    if same_stems or (not counts and any(map(is_number, first))):
        return False
    if (rating and not recurs) or (len(first) > 2 and not len(below)):
        return True
    has_data = re.search(r"\w[@/.:]\S|\d\d", "".join(first))  # an address, a path or a long number
    if letters or (not rating and (recurs or not len(below) or has_data)):
        return False
    raise InputError(
        f"Cannot tell whether {table.place(0)} ({listed(first)}) is a header or data. "
        "Say so with --header / header=True, or --no-header / header=False."
    )


def _recurs(table: Table, columns: Sequence[int]) -> bool:
    """Whether a name of these columns is also a value in one of them."""
    names = [name for i in columns if table.names and (name := table.names[i])]
    return any(name in table.sample[i] for name in names for i in columns) or any(
        equals(table.columns[i], name).any() for name in names for i in columns
    )


def _is_words(cells: Sequence[str]) -> bool:
    return not any(is_number(cell) for cell in cells) and any(cell.lower() not in _MISSING for cell in cells)


def _stem(cell: str) -> str:
    """A cell with its numbers blurred, so that "user_12" and "user_345" look alike."""
    return re.sub(r"\d+", "#", cell)
