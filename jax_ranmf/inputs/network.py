"""The network that every input becomes, and the checks that every input passes on the way."""

import warnings
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs import modes
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.vocabulary import NO_VALUES, is_null, text_of
from jax_ranmf.limits import check_size
from jax_ranmf.wording import counted, listed, quoted

NO_WEIGHTS = "--no-weights / weight=False"
NEGATIVE_WEIGHTS = ("negative_weight_out", "negative_weight_in")
"""The attributes that a signed input gains."""


class Document(NamedTuple):
    """The GraphML or GEXF file that a network came from, whose nodes are the network's in their order."""

    kind: str
    text: bytes | str
    graph: int
    """Which of its graphs was read."""
    attributes: tuple[str, ...]
    """The network's attributes that it holds."""


@dataclass(frozen=True, eq=False)
class Network:
    """A weighted directed network with named nodes."""

    adjacency: sparse.csr_array
    """n × n and float64, with sorted indices and no repeats or zeros. `A[i, j]` is the edge i → j."""
    nodes: np.ndarray
    """The name of each row: 0 to n - 1 for a matrix without names."""
    summary: str
    """One line on how the input was read."""
    modes: np.ndarray | None = None
    """In a two-mode network, each node's kind as int8: 0 for the sources' and 1 for the targets'.

    A name is then unique only within its mode: user 7 and film 7 are two rows of `nodes`.
    """
    mode_names: tuple[str, str] | None = None
    """What the two kinds are called: the columns' names, or else "source" and "target"."""
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    """Node attributes in the order of `nodes`: bool, int, float with NaN, or object with None."""
    document: Document | None = field(default=None, repr=False)
    """Kept so that a result can be written into a copy of the file. A saved model does not hold it."""

    def attribute(self, name: str) -> np.ndarray:
        """One attribute's values, or an error that lists the attributes."""
        return find_attribute(self.attributes, name)

    def exact_names(self, rows: np.ndarray | slice = slice(None)) -> list[Any]:
        """The nodes as the estimator takes them: their names, or in a two-mode network (mode, name)."""
        if self.modes is None or self.mode_names is None:
            return self.nodes[rows].tolist()
        return list(
            zip(name_array(self.mode_names)[self.modes[rows]], self.nodes[rows].tolist(), strict=True)
        )

    def labels_from(self, name: str) -> dict[Any, Any]:
        """An attribute as a mapping from node to label, for `pinned=`. Nodes without a value are left out."""
        pairs = zip(self.exact_names(), self.attribute(name).tolist(), strict=True)
        return {node: value for node, value in pairs if text_of(value)}

    def label_attribute(self) -> str | None:
        """The attribute that people know the nodes by: a `label`, `name` or `title` that is not a class."""
        for usual in ("label", "name", "title"):
            for name, values in self.attributes.items():
                if name.casefold().removesuffix("_2") == usual:
                    present = list(filter(None, map(text_of, values.tolist())))
                    if 2 * len(set(present)) > len(present):
                        return name
        return None

    def shown_names(self) -> np.ndarray:
        """Each node's label where it has one, and else its name."""
        if (name := self.label_attribute()) is None:
            return self.nodes
        pairs = zip(self.attributes[name].tolist(), self.nodes.tolist(), strict=True)
        return name_array([node if is_null(label) or label == "" else label for label, node in pairs])


class Doubt(str):
    """A note for the summary that also deserves a warning."""


@dataclass
class Edges:
    """What a reader found, before checking and summing. Its arrays may be the caller's: never alter them."""

    nodes: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None
    notes: list[str] = field(default_factory=list)
    undirected: np.ndarray | bool = False
    """Which edges count in both directions."""
    place: Callable[[int], str] | None = None
    """Where an edge stands in the input, such as "line 7"."""
    modes: np.ndarray | None = None
    mode_names: tuple[str, ...] | None = None
    ends_have_roles: bool = True
    """False where it is chance which end of an edge is its source."""
    attributes: dict[str, np.ndarray] = field(default_factory=dict)
    relations: np.ndarray | None = None
    """The relation of each edge, where the format declares them."""
    document: Document | None = None

    def describe(self, edge: int) -> str:
        source, target = self.nodes[[self.sources[edge], self.targets[edge]]].tolist()
        where = f" ({self.place(edge)})" if self.place else ""
        return f"the edge {quoted(source)} → {quoted(target)}{where}"


def name_array(names: Collection[object]) -> np.ndarray:
    """A 1-D array of the very objects given, tuples included."""
    return np.fromiter(names, dtype=object, count=len(names))


def add(record: dict[Any, Any], more: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Put more values into a record. One whose name is taken gets a numbered name, such as "x_2"."""
    for name, value in more:
        free, count = name, 1
        while free in record:
            free = f"{name}_{(count := count + 1)}"
        record[free] = value
    return record


def find_attribute(attributes: dict[str, np.ndarray], name: str) -> np.ndarray:
    if name not in attributes:
        raise InputError(
            f"The nodes have no attribute {quoted(name)}; they have {listed(list(attributes)) or 'none'}."
        )
    return attributes[name]


def note_weights(chosen: list[str], unused: list[str], notes: list[str]) -> None:
    """Say which column or attribute holds the weights, or which numbers were left out. One must be best."""
    if len(chosen) > 1:
        raise InputError(
            f"More than one could be the weight: {', '.join(chosen)}. "
            f"Choose with --weight / weight=, or ignore them with {NO_WEIGHTS}."
        )
    notes.append(f"weights from {chosen[0]}" if chosen else "unweighted")
    if unused and not chosen:
        names = ", ".join(unused[:5])
        notes.append(Doubt(f"the numbers in {names} are not used (for weights, pass --weight / weight=)"))


def build(edges: Edges, options: ReadOptions, origin: str = "") -> Network:
    """Check the weights, mirror undirected edges and add up repeated ones."""
    _check_names(edges)
    edges = _selected_relations(edges, options)
    if options.two_mode and edges.modes is None:
        edges = modes.split(edges)
    n, notes = len(edges.nodes), list(edges.notes)
    kinds, kind_names = None if options.two_mode is False else edges.modes, None
    if kinds is not None:
        first, second = edges.mode_names or ("", "")
        kind_names = (first, second) if first != second else ("source", "target")
        sizes = zip(np.bincount(kinds, minlength=2), kind_names, strict=True)
        notes.append("two modes: " + " and ".join(f"{size:,} of {name!r}" for size, name in sizes))
    sources, targets = edges.sources, edges.targets
    mirrored = np.broadcast_to(options.undirected or edges.undirected, sources.shape)
    check_size(n, len(sources) + int(mirrored.sum()))
    weights = _checked_weights(edges, options, notes)
    attributes = add(dict(edges.attributes), _negative_weights(edges, mirrored))

    if mirrored.any():
        which = "edges" if mirrored.all() else counted(int(mirrored.sum()), "undirected edge")
        notes.append(f"{which} counted in both directions")
        back = mirrored & (sources != targets)
        sources, targets = np.append(sources, targets[back]), np.append(targets, sources[back])
        weights = np.append(weights, weights[back])

    ends = sources.astype(np.int32, copy=False), targets.astype(np.int32, copy=False)
    adjacency = sparse.coo_array((weights, ends), shape=(n, n)).tocsr()
    adjacency.sum_duplicates()
    if repeats := len(weights) - adjacency.nnz:
        notes.append(f"{counted(repeats, 'repeated edge')} added up")
    adjacency.eliminate_zeros()
    if adjacency.nnz == 0:
        raise InputError(
            f"The graph is empty: it has {counted(n, 'node')} and no edges with a positive weight. "
            "Check that the input holds the edges."
        )
    if np.isinf(adjacency.data.max()):
        raise InputError("Repeated edges add up to an infinite weight (inf). Scale the weights down.")

    for note in notes:
        if isinstance(note, Doubt):
            warnings.warn(note, InputWarning, stacklevel=3)
    summary = f"{counted(n, 'node')}, {counted(adjacency.nnz, 'edge')}; " + "; ".join(notes)
    summary = f"{origin}: {summary}" if origin else summary
    return Network(adjacency, edges.nodes, summary, kinds, kind_names, attributes, edges.document)


def _negative_weights(edges: Edges, mirrored: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """How much negative weight each node sends and receives, as positive numbers."""
    weights = np.asarray(edges.weights if edges.weights is not None else [], dtype=np.float64)
    if not len(negative := np.flatnonzero(weights < 0)):
        return []
    ends, sizes = (edges.sources[negative], edges.targets[negative]), -weights[negative]
    back, n = sizes * (mirrored[negative] & (ends[0] != ends[1])), len(edges.nodes)
    sums = (np.bincount(one, sizes, n) + np.bincount(other, back, n) for one, other in (ends, ends[::-1]))
    return list(zip(NEGATIVE_WEIGHTS, sums, strict=True))


def _check_names(edges: Edges) -> None:
    if edges.nodes.dtype == object and not NO_VALUES.keys().isdisjoint(edges.nodes):
        node, name = next((i, name) for i, name in enumerate(edges.nodes) if name in NO_VALUES)
        uses = np.flatnonzero((edges.sources == node) | (edges.targets == node))
        where = f" at {edges.place(int(uses[0]))}" if len(uses) and edges.place else ""
        raise InputError(f"The name {name}{where} is no node: it is {NO_VALUES[name]}.")


def _selected_relations(edges: Edges, options: ReadOptions) -> Edges:
    """Keep the edges of the selected relations. Likes and dislikes add up only if the user says so."""
    if edges.relations is None or len(present := list(dict.fromkeys(edges.relations))) < 2:
        return edges
    chosen = [name for name in present if options.selects(str(name), *str(name).split(": ", 1))]
    if not chosen:
        raise InputError(
            f"The file holds the relations {listed(present)}. Choose one with --select / select=, or list "
            "several with commas to add them up."
        )
    kept, place = np.flatnonzero(np.isin(edges.relations, name_array(chosen))), edges.place
    return replace(
        edges,
        sources=edges.sources[kept],
        targets=edges.targets[kept],
        weights=None if edges.weights is None else edges.weights[kept],
        undirected=np.broadcast_to(edges.undirected, edges.sources.shape)[kept],
        place=place and (lambda edge: place(int(kept[edge]))),
        notes=[*edges.notes, f"relations {listed(chosen)} of {len(present)}"],
    )


def _checked_weights(edges: Edges, options: ReadOptions, notes: list[str]) -> np.ndarray:
    if edges.weights is None:
        return np.ones(len(edges.sources))
    weights = np.asarray(edges.weights, dtype=np.float64)

    if not (finite := np.isfinite(weights)).all():
        first = int(finite.argmin())
        value = "NaN" if np.isnan(weights[first]) else f"infinite ({weights[first]})"
        raise InputError(
            f"The weight of {edges.describe(first)} is {value}. Give it a finite weight, or 0 for no edge."
        )

    if count := int((negative := weights < 0).sum()):
        if options.negative is None:
            first = int(negative.argmax())
            raise InputError(
                f"Negative values in data: {edges.describe(first)} has the weight {weights[first]:g} "
                f"({count:,} negative in all). Keep only the positive edges with --negative drop / "
                "negative='drop', or ignore the signs with --negative absolute / negative='absolute'."
            )
        drop = options.negative == "drop"
        weights = np.maximum(weights, 0) if drop else np.abs(weights)
        notes.append(f"{counted(count, 'negative weight')} {'dropped' if drop else 'made positive'}")

    if options.weight is False:
        notes.append("weights ignored")
        return (weights != 0).astype(np.float64)
    return weights
