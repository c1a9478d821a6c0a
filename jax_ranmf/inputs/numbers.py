"""Weights written as text, with a decimal point or a decimal comma."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.table import arrow_mask, is_blank, is_text, numpy_of
from jax_ranmf.inputs.vocabulary import NO_VALUES
from jax_ranmf.wording import quoted

_THOUSANDS = r"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+"
_SPACERS = " '\u00a0\u202f"


def to_numbers(
    cells: pa.ChunkedArray, place: Callable[[int], str], decimal: str | None, separator: str | None
) -> np.ndarray:
    """A column as float64, with 0 for an empty cell."""
    if pa.types.is_temporal(cells.type) or pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        raise InputError(f"The weight at {place(0)} is a {cells.type}, not a number. Choose another column.")
    if (filled := ~is_blank(cells)).all():
        return _parse(cells, place, decimal, separator)
    numbers = np.zeros(len(cells))
    if len(rows := np.flatnonzero(filled)):
        numbers[rows] = _parse(
            cells.filter(arrow_mask(filled)), lambda i: place(int(rows[i])), decimal, separator
        )
    return numbers


def _parse(
    cells: pa.ChunkedArray, place: Callable[[int], str], decimal: str | None, separator: str | None
) -> np.ndarray:
    if not is_text(cells):
        return numpy_of(cells.cast(pa.float64(), safe=False))
    if decimal == "." or (decimal is None and separator != ";"):
        try:
            return numpy_of(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass  # not plain numbers: find out how they are written, or which one is wrong

    cells = pc.utf8_trim_whitespace(cells)
    decimal = decimal or _decimal_mark(cells, place, separator)
    grouping = _SPACERS + ("." if decimal == "," else ",")
    whole = _THOUSANDS.format(marks=grouping)
    number = rf"({whole}|[-+]?\d+)([{decimal}]\d*)?|[-+]?[{decimal}]\d+"
    valid = _matches(cells, rf"(?i)({number})(e[-+]?\d+)?|[-+]?(nan|inf|infinity)")
    if not valid.all():
        row = int(valid.argmin())
        if (cell := cells[row].as_py()) in NO_VALUES:
            raise InputError(f"The weight '{cell}' at {place(row)} is {NO_VALUES[cell]}.")
        raise InputError(
            f"The weight {quoted(cell)} at {place(row)} is not a number "
            f"with the decimal mark {decimal!r}. Correct it, or remove its row."
        )
    digits = pc.replace_substring_regex(cells, f"[{grouping}]", "")
    return numpy_of(pc.replace_substring(digits, ",", ".").cast(pa.float64()))


def _decimal_mark(cells: pa.ChunkedArray, place: Callable[[int], str], separator: str | None) -> str:
    """The mark that some cell proves: 0,5 and 1.234,5 prove a comma, but 1,234 proves nothing."""
    has = {mark: numpy_of(pc.match_substring(cells, mark)) for mark in ".,"}
    marked = has["."] | has[","]
    if not marked.any():
        return "."
    unclear = _matches(cells, r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
    if (proof := marked & ~unclear).any():
        cell = cells[int(proof.argmax())].as_py()
        last = max(".,", key=cell.rfind)
        return last if cell.count(last) == 1 else ".,".replace(last, "")
    usual = "," if separator == ";" else "."
    if not (unusual := marked & ~has[usual]).any():
        return usual
    row = int(unusual.argmax())
    raise InputError(
        f"The weight {quoted(cells[row].as_py())} at {place(row)} could have decimals or thousands. "
        "Give the decimal mark, '.' or ',', with --decimal / decimal=."
    )


def _matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return numpy_of(pc.match_substring_regex(cells, f"^(?:{pattern})$"))
