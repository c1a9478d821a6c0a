"""Pajek networks and projects, with the sections that Infomap adds to them."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.gml import unescape
from jax_ranmf.inputs.graphs import Record, from_listing
from jax_ranmf.inputs.network import Edges, add, name_array
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.limits import check_declared, require_memory
from jax_ranmf.wording import quoted

_SECTION = re.compile(r"(?m)^[ \t]*\*(\w+)(.*)((?:\n(?![ \t]*\*\w).*)*+)")
_WORD = re.compile(r'"(?:[^"]|"(?=\S))*"|\S+')
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NO_WEIGHT = np.finfo(float).min  # marks an edge without a weight, as NaN in a file must be refused
_SETTINGS = ("w", "c", "p", "s", "a", "ap", "l", "lp", "lr", "lphi", "lc", "la", "fos", "font", "h1", "h2")
_OBJECTS = ("network", "partition", "vector", "permutation", "cluster", "hierarchy")
_EDGES = ("arcs", "edges", "links", "bipartite", "arcslist", "edgeslist", "matrix")


@dataclass
class _Section:
    keyword: str
    title: str
    body: str
    parts: list["_Section"] = field(default_factory=list)

    def rows(self) -> Iterator[str]:
        return (row for line in io.StringIO(self.body) if (row := line.strip()) and row[0] not in "%#")

    def counts(self) -> list[int]:
        return [int(word) for word in re.split("[%#]", self.title)[0].split() if word.isdecimal()]


def read_pajek(data: bytes, options: ReadOptions) -> Edges:
    """A network, with a project's partitions and vectors of its size as attributes."""
    objects = [_Section("network", "", "")]
    for keyword, title, body in _SECTION.findall(data.decode()):
        section = _Section(keyword.lower(), title.strip(), body)
        (objects if section.keyword in _OBJECTS else objects[-1].parts).append(section)
    found = [part for part in objects if part.keyword == "network" and part.parts]
    networks = add({}, ((network.title or str(i + 1), network.parts) for i, network in enumerate(found)))
    sections = networks[options.choose(list(networks), "network", only_is_enough=True)]
    vertices = sections.pop(0) if sections[0].keyword == "vertices" else _Section("vertices", "", "")
    for section in sections:
        if section.keyword not in _EDGES:
            raise InputError(
                f"The section *{section.keyword.title()} is not read. Save one plain network, with its "
                "*Vertices and then its *Arcs or *Edges."
            )

    count, first_mode = [*vertices.counts(), 0, 0][:2]
    check_declared(count, len(data))
    require_memory(400 * count + 20 * len(data), f"A Pajek network of {count:,} vertices")
    nodes = dict(map(_vertex, vertices.rows()))
    if all(1 <= number <= count for number in nodes):  # Infomap's numbers can start at 0, and have gaps
        nodes = {number: nodes.get(number, {}) for number in range(1, count + 1)}
    for other in objects if len(networks) == 1 else []:
        values = " ".join(row for part in other.parts[:1] for row in part.rows()).split()
        if other.keyword in ("partition", "vector") and len(values) == len(nodes):
            for record, value in zip(nodes.values(), values, strict=True):
                add(record, [(other.title or other.keyword, _value(value))])

    rows, undirected = [np.empty((0, 4))], []
    titles: dict[int, str] = {}
    for section in sections:
        rows.append(own := _edges(section, count, first_mode))
        undirected.append(np.full(len(own), section.keyword.startswith("edges")))
        if relation := re.match(r':\s*(\d+)\s*"?([^"]*)', section.title):
            own[own[:, 3] == 0, 3] = int(relation[1])
            titles[int(relation[1])] = relation[2] or titles.get(int(relation[1]), "")
    table = np.concatenate(rows)
    ends, weights, relations = table[:, :2].astype(np.int64), table[:, 2], table[:, 3].astype(np.int64)
    unlisted = np.unique(ends[~np.isin(ends, list(nodes))]).tolist()
    if count and unlisted:
        raise InputError(f"An edge ends at vertex {unlisted[0]}, which *Vertices lacks. Correct one of them.")
    nodes.update({number: {} for number in unlisted})
    numbers = np.array(list(nodes), np.int64)
    order = np.argsort(numbers)
    positions = order[np.searchsorted(numbers[order], ends)]

    attributes = {"weight": [None if weight == _NO_WEIGHT else weight for weight in weights.tolist()]}
    both_ways = np.concatenate([np.empty(0, bool), *undirected])
    graph = from_listing(list(nodes.items()), positions, attributes, both_ways, options, "Pajek", ["label"])
    if relations.any():
        keys, codes = np.unique(relations, return_inverse=True)
        graph.relations = name_array([f"{key}: {titles.get(key, '')}".rstrip(": ") for key in keys.tolist()])[
            codes
        ]
    starts = [section.counts()[0] for section in sections if section.keyword == "bipartite"]
    if second_mode := next(iter(starts), first_mode + 1 if 0 < first_mode < count else 0):
        graph.modes = (numbers >= second_mode).astype(np.int8)
    return graph


def _vertex(row: str) -> tuple[int, Record]:
    """A vertex has a number, and may have a label, a position, a shape and pairs of a name and a value."""
    number, *words = _WORD.findall(row)
    record: Record = {"label": _text(words.pop(0))} if words else {}
    place = []
    while words and _NUMBER.fullmatch(words[0]):
        place.append(float(words.pop(0)))
    record.update(zip("xyz" if len(place) > 1 else ["weight"], place, strict=False))  # Infomap's has a weight
    if len(words) % 2:
        record["shape"] = words.pop(0)
    return int(number), add(record, zip(map(_text, words[::2]), map(_value, words[1::2]), strict=True))


def _edges(section: _Section, count: int, first_mode: int) -> np.ndarray:
    """A row for each edge: its source, its target, its weight, and its own relation or 0."""
    if section.keyword == "matrix":
        cells, height = np.array(" ".join(section.rows()).split(), float), first_mode or count
        if len(cells) != height * (width := count - first_mode):
            amount = "fewer" if len(cells) < height * width else "more"
            raise InputError(
                f"The *Matrix has {amount} than {height} × {width} cells. Check that it is whole."
            )
        at = np.flatnonzero(cells)
        return np.column_stack([at // width + 1, at % width + first_mode + 1, cells[at], 0 * at])
    if not section.keyword.endswith("list") and next(section.rows(), None):
        with suppress(ValueError):  # rows of two or three numbers, which NumPy reads far faster
            width = len(next(section.rows()).split())
            cells = np.loadtxt(
                io.StringIO(section.body), ",".join(["i8", "i8", "f8"][: max(width, 2)]), ndmin=1
            )
            weights = cells["f2"] if width > 2 else np.full(len(cells), _NO_WEIGHT)
            return np.column_stack([cells["f0"], cells["f1"], weights, np.zeros(len(cells))])
    rows = _listed(section.rows(), section.keyword.endswith("list"))
    return np.fromiter(chain.from_iterable(rows), float).reshape(-1, 4)


def _listed(rows: Iterator[str], is_list: bool) -> Iterator[tuple[int, int, float, int]]:
    for row in rows:
        words = row.split()
        try:
            relation = int(words.pop(0)[:-1]) if words[0][-1] == ":" else 0
            if is_list:
                yield from ((int(words[0]), int(target), _NO_WEIGHT, relation) for target in words[1:])
            else:  # a time in brackets, or a drawing's settings such as `c Blue`, may stand for the weight
                bare = len(words) < 3 or words[2][0] in "[#%" or (len(words) > 3 and words[2] in _SETTINGS)
                yield int(words[0]), int(words[1]), _NO_WEIGHT if bare else float(words[2]), relation
        except (ValueError, IndexError) as error:
            raise InputError(
                f"The edge {quoted(row)} is not two vertex numbers and perhaps a weight. Correct it."
            ) from error


def _text(word: str) -> str:
    return unescape(word[1:-1]) if len(word) > 1 and word[0] == word[-1] == '"' else word


def _value(word: str) -> object:
    if not _NUMBER.fullmatch(word):
        return _text(word)
    return int(word) if word.lstrip("-").isdecimal() else float(word)
