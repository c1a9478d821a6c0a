"""From a path to its bytes, and from those to the reader for their format."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs import formats
from jax_ranmf.inputs.network import Edges, Network, build
from jax_ranmf.inputs.options import READERS, TABLE_FORMATS, ReadOptions
from jax_ranmf.inputs.result_format import result_separator
from jax_ranmf.limits import require_memory

_COMPRESSIONS = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\\(\xb5/\xfd": lambda stream: import_module("pyarrow").input_stream(stream, compression="zstd"),
}
_USUAL_EXPANSION = 30
_GRAPHS = ("graphml", "gexf", "gml", "pajek")


def read_file(path: str, options: ReadOptions) -> Network:
    """Read a network from a file or a Parquet folder, or from standard input if the path is "-"."""
    with _reporting(path) as origin:
        network = build(_edges_of(*_load(path, options.for_readers())), options, origin)
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()  # or it holds the table's memory throughout the fit
    return network


def read_labels(
    path: str | PurePath,
    *,
    node: str | int | None = None,
    label: str | int | None = None,
    mode: str | None = None,
    **options: Any,
) -> dict[str, str]:
    """Read a table of nodes and their labels, both as text, in the order of its rows.

    The columns are found by their usual names, or given by name or by position from 1. A row without a label
    is left out. If the table has a column `mode`, as a two-mode result does, `mode` keeps one kind of node.
    The options are those of `ReadOptions` that apply to tables. In a graph file, `label` is a node attribute.
    """
    from jax_ranmf.inputs.labels import graph_labels, parse_labels

    with table_file(str(path), ReadOptions(**options), "Labels", or_graph=True) as (data, kind, settings):
        if kind in _GRAPHS:
            settings = replace(settings, weight=False, names=None if node is None else str(node))
            return graph_labels(_edges_of(data, kind, settings), label)
        return parse_labels(data, kind, node, label, mode, settings)


@contextmanager
def table_file(
    path: str, options: ReadOptions, what: str, or_graph: bool = False
) -> Iterator[tuple[Any, str, ReadOptions]]:
    """The content, format and options of a file that describes nodes. Errors inside name the file."""
    with _reporting(path):
        data, kind, options = _load(path, options)
        kind = "text" if kind == "a result of Infomap" else kind
        if kind not in TABLE_FORMATS and not (or_graph and kind in _GRAPHS):
            raise InputError(f"{what} come from a table, and this is {kind}. Save them as CSV.")
        with _parsing(kind):
            yield data, kind, options


def matrix_file(path: str) -> Edges | None:
    """The entries of a matrix of any shape, as edges from rows to columns. None for any other file."""
    with _reporting(path):
        data, kind, options = _load(path, ReadOptions(two_mode=True))
        return _edges_of(data, kind, options) if READERS.get(kind) == "matrix_files" else None


def _edges_of(data: Any, kind: str, options: ReadOptions) -> Edges:
    if kind not in READERS:
        raise formats.unread(kind)
    with _parsing(kind):
        module = import_module(f"jax_ranmf.inputs.{READERS[kind]}")
        if READERS[kind] == "table_files":
            return module.read_edges(data, kind, options)
        return getattr(module, f"read_{kind}")(data, options)


@contextmanager
def _reporting(path: str) -> Iterator[str]:
    """Start every message with the name of the file."""
    origin = "standard input" if path == "-" else path
    try:
        yield origin
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error.__cause__
    except MemoryError as error:
        raise InputError(f"{origin}: The file does not fit in memory. Use a machine with more.") from error


@contextmanager
def _parsing(kind: str) -> Iterator[None]:
    """Turn whatever a reading library raises for a damaged file into one message."""
    try:
        yield
    except (InputError, InputWarning, MemoryError):
        raise
    except Exception as error:
        detail = re.sub(r"^Error at \S+ | -- .*| Source: .*", "", " ".join(str(error).split()))[:200]
        raise InputError(
            f"Cannot read the file as {kind}: {detail.rstrip('.') or type(error).__name__}. "
            "Check that it is not cut off or damaged, or save it in another format."
        ) from error


def _load(path: str, options: ReadOptions) -> tuple[Any, str, ReadOptions]:
    """The unpacked bytes (UTF-8 if they are text) or a folder, its format, and the options that remain."""
    try:
        if path == "-":
            whole = io.BytesIO()
            while whole.write(sys.stdin.buffer.read(2**26)):
                require_memory(2 * whole.tell(), "Reading the file")
            data = whole.getvalue()
        elif (file := Path(path).expanduser()).is_dir():
            return file, "parquet", options
        else:
            require_memory(2 * file.stat().st_size, "Reading the file")
            data = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open the file: {error.strerror}. Check the path.") from error
    with _parsing("a compressed file"):
        data, name, kind, options = _unpack(data, path, options)
    if not data:
        raise InputError("The file is empty. Check that it was saved whole.")
    if not (kind := options.format or kind or formats.binary_format(data)):
        with _decoding(options):
            head = data[: 2**16].decode(options.encoding, "ignore").lstrip("\ufeff\0").replace("\0", "")
        kind = formats.text_format(head.replace("\r\n", "\n").encode(), name)
    return _as_utf8(data, options) if formats.is_decoded(kind) else data, kind, options


def _unpack(data: bytes, name: str, options: ReadOptions) -> tuple[bytes, str, str | None, ReadOptions]:
    """Undo compression. Workbooks and NumPy archives are zip files too, and stay whole."""
    for signature, opener in _COMPRESSIONS.items():
        if re.match(signature, data):
            data = _expand(data, opener)
    if not data.startswith(b"PK\x03\x04"):
        return data, name, None, options
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        names = [name for name in sizes if not name.endswith("/") and "__MACOSX" not in name]
        if names and all(name.endswith(".npy") for name in names):
            return data, name, "npz", options
        if "[Content_Types].xml" in names:
            _require_room(sum(sizes.values()))
            return data, name, "xlsx", options
        if "model.json" in names:
            raise InputError(
                "This is a saved model, not a network or a table. "
                "Use it with `ranmf show`, --within or --warm-start."
            )
        if "mimetype" in names:
            raise InputError("This is an OpenDocument file. Save it as .xlsx or CSV.")
        with archive.open(name := options.choose(names, "file")) as member:
            _require_room(sizes[name], member.read(2**16))
        rest = str(options.select or "").replace(name, "").strip(", ")
        return archive.read(name), name, None, replace(options, select=rest or None)


def _expand(data: bytes, opener: Any) -> bytes:
    """Decompress, judging the whole size from the part so far. What expands oddly far is measured first."""
    whole, size = io.BytesIO(), 0
    with opener(packed := io.BytesIO(data)) as stream:
        while chunk := stream.read(2**24):
            size += len(chunk)
            _require_room(size * len(data) / packed.tell(), chunk[: 2**16])
            if size <= _USUAL_EXPANSION * packed.tell() + 2**24:
                whole.write(chunk)
    if whole.tell() == size:
        return whole.getvalue()
    with opener(io.BytesIO(data)) as stream:
        return stream.read(size)


def _require_room(size: float, sample: bytes = b"") -> None:
    """Reading takes about three bytes for each byte of a file, and fifty for each line."""
    cost = 3 + 50 * sample.count(b"\n") / max(len(sample), 1)
    what = f"The compressed file expands to {size / 2**30:,.1f} GiB or so, and reading that"
    require_memory(cost * size, what)


@contextmanager
def _decoding(options: ReadOptions) -> Iterator[None]:
    advice = "Give the file's encoding, such as cp1252 or utf-16, with --encoding / encoding=."
    try:
        yield
    except LookupError as error:
        raise InputError(f"There is no text encoding called {options.encoding!r}. {advice}") from error
    except UnicodeError as error:
        line = error.object[: error.start].count(b"\n") + 1 if isinstance(error, UnicodeDecodeError) else 1
        raise InputError(f"The text at line {line} is not {options.encoding}. {advice}") from error


def _as_utf8(data: bytes, options: ReadOptions) -> bytes:
    is_plain = data.isascii() and b"\r" not in data and b"\0" not in data
    if is_plain and options.encoding == ReadOptions.encoding:
        return data  # already what it would become, and large files are spared two copies
    if result_separator(data) and not re.match(rb".*\r", data):
        with _decoding(ReadOptions()):
            return data.decode().encode()  # a result as written: a carriage return in it is part of a name
    with _decoding(options):
        text = io.TextIOWrapper(io.BytesIO(data), options.encoding).read()
        if "\0" in text:
            raise UnicodeError
    return text.replace("\ufeff", "").encode()
