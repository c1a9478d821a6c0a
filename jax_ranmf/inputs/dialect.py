"""The separator, quoting, comments and padding of delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.header import SURE, Recogniser, common_width
from jax_ranmf.inputs.network import Doubt
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import SAMPLE_ROWS
from jax_ranmf.inputs.vocabulary import SHEET_ERRORS, is_number
from jax_ranmf.wording import counted, quoted

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}  # ties go to the first
_MARKED = rb"[ \t]*(?!%b)[#%%].*" % "|".join(map(re.escape, SHEET_ERRORS)).encode()
_MARKED_LINE = re.compile(b"^" + _MARKED, re.MULTILINE)
_PREAMBLE = re.compile(rb"(?:(?:%b|[ \t]*)\n)*+" % _MARKED)
_PLAIN_COMMENT = re.compile(rb"[ \t]*[#%]+(?: |$)")
_TEXT_AFTER_QUOTES = re.compile(rb'"(?<![^\t\n]")[^"\t\n]*" *[^"\t\n ]')  # "Weird Al" Yankovic


@dataclass(frozen=True)
class Dialect:
    separator: str
    quotes: bool = True

    def records(self, data: bytes) -> Iterator[tuple[int, list[str]]]:
        """Each record with the number of its first line. An empty line has no cells."""
        quoting = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
        reader, line = csv.reader(lines, delimiter=self.separator, quoting=quoting), 1  # type: ignore[arg-type]
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise open_quote(f"line {line}") from error

    def rows(self, data: bytes) -> list[list[str]]:
        """The rows of a few lines that have not been trimmed yet."""
        return [cells for _, cells in self.records(self.trim(data))]

    def trim(self, data: bytes) -> bytes:
        """Remove the padding around fields, except inside quotes. Runs of spaces become one separator."""
        mark = self.separator.encode()
        edges = mark, b"\n"
        padding = [(b" " + edge, edge) for edge in edges] + [(edge + b" ", edge) for edge in edges]
        if mark == b" ":
            padding.insert(0, (b"\t", b" "))
        elif b" " not in data:
            return data
        if self.quotes and b'"' in data:
            raw = np.frombuffer(data, np.uint8).copy()
            raw[np.logical_xor.accumulate(raw == ord('"')) & (raw == ord(" "))] = 0
            data = raw.tobytes()
        for padded, bare in padding:
            while padded in data:
                data = data.replace(padded, bare)
        return data.lstrip(b" ").replace(b"\0", b" ")


def clean(data: bytes, options: ReadOptions, recognise: Recogniser) -> tuple[bytes, Dialect, str, list[str]]:
    """Find the dialect, and blank out comments and padding. Every line keeps its number."""
    separator = options.separator
    if hint := re.match(rb'"?sep=([\t -~])"?\n', data):  # Excel's way to state the separator
        separator, data = separator or hint[1].decode(), data[hint.end() - 1 :]
    body_start = _PREAMBLE.match(data).end()  # type: ignore[union-attr]
    lines = list(islice(io.BytesIO(data[body_start : body_start + 2**20] or data), SAMPLE_ROWS))
    unmarked = b"".join(line for line in lines if not _MARKED_LINE.match(line) or line.count(b'"') % 2)
    sample = unmarked or b"".join(line for line in lines if not _PLAIN_COMMENT.match(line))
    separator = separator or max(_SEPARATORS, key=lambda mark: _fit(sample, mark, recognise))
    dialect = Dialect(separator, not (separator == "\t" and b'"' in data and _TEXT_AFTER_QUOTES.search(data)))

    rows = [row for row in dialect.rows(sample) if any(row)]
    width = common_width(rows)
    numbered = len(rows) > 2 and all(is_number(cell) for row in rows[1:] for cell in row[:2])
    has_header = any(map(recognise, rows[:1])) or SURE in map(recognise, rows[:20])
    notes = [f"{_SEPARATORS.get(separator, repr(separator))}-separated"]
    comments: list[bytes] = []
    outside = body_start  # the latest position known to lie outside quotes

    def uncomment(match: re.Match[bytes]) -> bytes:
        nonlocal outside
        line, above = match[0], match.start() < body_start
        if not above and dialect.quotes and data.count(b'"', outside, match.start()) % 2:
            return line  # part of a quoted name that spans lines
        if above and not has_header and not data[match.end() : body_start].strip():
            bare = line.lstrip(b"#% \t")
            for names in (*dialect.rows(bare), *Dialect(" ").rows(bare.replace(b",", b" "))):
                if len(names) == width and recognise(names) and not any(map(is_number, names)):
                    return separator.join(names).encode()
        if not (numbered or (above and has_header)):
            count = len(dialect.rows(line)[0])
            fits = count == width
            could_fit = not above and (line.count(b'"') % 2 or (count > 1 and separator != " "))
            if not _PLAIN_COMMENT.match(line) and (fits or could_fit):
                outside = max(outside, match.start())
                return line  # a row whose first name starts with # or %
            if fits and not above and separator != " " and len(notes) == 1:
                notes.append(
                    Doubt(f"{quoted(line.decode())} is read as a comment (quote the name to keep it)")
                )
        outside = max(outside, match.end())
        comments.append(line if above else b"")
        return b""

    last_marked = [data.rfind(b"\n" + mark) + 1 for mark in (b"#", b"%") if mark in data]
    if last_marked:
        end = data.index(b"\n", max(body_start - 1, *last_marked))
        data = _MARKED_LINE.sub(uncomment, data[:end]) + memoryview(data)[end:]
    if comments:
        notes.append(counted(len(comments), "comment line"))
    return dialect.trim(data), dialect, b"\n".join(filter(None, comments)).decode(), notes


def _fit(sample: bytes, separator: str, recognise: Recogniser) -> tuple[bool, int, float]:
    """How well a separator splits the first lines: into a known header, into numbers, into equal rows."""
    try:
        rows = [row for row in Dialect(separator).rows(sample) if any(row)]
    except InputError:
        rows = []
    width = common_width(rows)
    even = [row for row in rows if len(row) == width > 1]
    if 2 * len(even) < len(rows) - 2 or not even:
        return False, 0, 0
    numeric = sum(all(is_number(cell) for cell in row[:8] if cell) for row in even)
    # Names hold spaces far more often than other separators, so spaces win only on good evidence.
    is_space = separator == " "
    known = any(recognise(row) for row in rows[:20] if not is_space or not re.search("[,;|]", "".join(row)))
    return known, numeric if 2 * numeric >= len(even) else 0, 0.5 if is_space else len(even)


def open_quote(place: str) -> InputError:
    return InputError(
        f"A quote opens at {place} and never closes. Close it, or check that the file is whole."
    )
