"""Columns of cells, from whatever file or frame they came.

pyarrow imports pandas, if it is installed, whenever it converts a Python value or calls `to_numpy`. That
takes longer than reading a small file, so the path from text to edges goes through `numpy_of` and
`arrow_mask` and hands pyarrow no Python values.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.vocabulary import is_number, text_of
from jax_ranmf.wording import listed, quoted

SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Table:
    """Columns of equal length. In a text table they hold strings, and an empty cell is ""."""

    columns: list[pa.ChunkedArray]
    names: list[str] | None
    """None while the first row is not known to be a header."""
    notes: list[str]
    place: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str | None = None
    comments: str = ""
    """The comment lines above the table."""
    short_row: str | None = None
    """Where the first row with too few fields stands."""
    long_row: str | None = None
    """The refusal of the first row with too many. Their further fields share the last column."""
    ends_abruptly: bool = False
    """Whether the last line has no line end."""
    keeps_types: bool = False
    """Whether names stay the values that they are, as in a frame, or become text, as in a file."""
    keys: dict[int, np.ndarray] = field(default_factory=dict)
    """The Python objects behind the columns that Arrow can only show as text."""
    nested: set[int] = field(default_factory=set)
    """The columns of a file that hold lists or records, as text."""

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of each column, as text."""
        heads = (column.slice(0, SAMPLE_ROWS).to_pylist() for column in self.columns)
        return [list(map(text_of, head)) for head in heads]

    @property
    def is_anonymous(self) -> bool:
        """Whether the columns have no names, or only the numbers that pandas gives them."""
        names = list(filter(None, self.names or []))
        return not self.names or (len(names) > 1 and names == [str(i) for i in range(len(names))])

    @property
    def declares_edges(self) -> bool:
        """Whether KONECT's first line says that the rows are a source, a target and perhaps a weight."""
        return self.comments.startswith(("% sym", "% asym", "% bip"))

    def is_numeric(self, column: int, share: float = 1.0) -> bool:
        """Whether at least this share of a column's first filled cells are numbers."""
        cells = [cell for cell in self.sample[column] if cell]
        return bool(cells) and sum(map(is_number, cells)) >= share * len(cells)

    def label(self, column: int) -> str:
        """How a message refers to a column."""
        return quoted(self.names[column]) if self.names and self.names[column] else f"column {column + 1}"

    def position(self, wanted: Hashable, option: str) -> int:
        """The column that an option gives, by name or by position from 1."""
        name, names = str(wanted), self.names or []
        loose = [other.strip().casefold() for other in names]
        if name in names:
            return names.index(name)
        if name.strip().casefold() in loose:
            return loose.index(name.strip().casefold())
        if name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        present = f"one of {listed(names)}, or " if names else ""
        raise InputError(
            f"There is no column {quoted(wanted)}. Give --{option} / {option}= "
            f"{present}a position from 1 to {len(self.columns)}."
        )

    def with_header(self) -> "Table":
        """The same table, with its first row as the column names."""
        return replace(
            self,
            columns=[column.slice(1) for column in self.columns],
            names=[column[0].as_py() for column in self.columns],
            place=lambda row: self.place(row + 1),
        )

    def keep_rows(self, keep: np.ndarray) -> "Table":
        """The rows that a mask marks, each still knowing its place."""
        if keep.all():
            return self
        mask = arrow_mask(keep)
        return replace(
            self,
            columns=[column.filter(mask) for column in self.columns],
            keys={i: keys[keep] for i, keys in self.keys.items()},
            place=lambda row: self.place(int(np.flatnonzero(keep)[row])),
        )

    def without_blank_rows(self) -> "Table":
        """Leave out the rows in which every cell is empty."""
        blank = np.ones(len(self), dtype=bool)
        for column in self.columns:
            blank &= is_blank(column)
            if not blank.any():
                break
        return self.keep_rows(~blank)


def numpy_of(column: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """Numbers or booleans, none of them null, as a NumPy array."""
    if pa.types.is_boolean(column.type):
        return numpy_of(column.cast(pa.uint8())).view(bool)
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks] or [np.empty(0, np.uint8)])


def arrow_mask(mask: np.ndarray) -> pa.Array:
    """A NumPy mask as an Arrow one."""
    bits = pa.py_buffer(np.packbits(mask, bitorder="little"))
    return pa.Array.from_buffers(pa.bool_(), len(mask), [None, bits])


def joined(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns of one type, end to end, without a copy."""
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type)


def is_blank(column: pa.ChunkedArray) -> np.ndarray:
    """Which cells are empty, null or NaN."""
    blank = pc.is_null(column, nan_is_null=True)
    if is_text(column):
        blank = pc.or_kleene(blank, pc.invert(pc.binary_length(column).cast(pa.bool_())))
    return numpy_of(blank)


def equals(column: pa.ChunkedArray, text: str) -> np.ndarray:
    """Which cells of a text column hold exactly this text."""
    same_length = numpy_of(pc.binary_length(column)) == len(text.encode())
    return same_length & numpy_of(pc.starts_with(column, text)) if same_length.any() else same_length
