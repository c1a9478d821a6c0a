"""Graphs: networkx and igraph objects, and the lists of nodes and edges that graph files hold."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.network import Doubt, Edges, add, name_array, note_weights
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.vocabulary import is_null, text_of
from jax_ranmf.wording import counted, listed, quoted

Record = dict[Any, Any]
Attributes = Mapping[Any, Sequence[Any]]
"""For each attribute, its value on every node or every edge, or None where it is missing."""


def from_networkx(graph: Any, options: ReadOptions, kind: str = "networkx graph") -> Edges:
    """Nodes keep their keys and their order."""
    index = {node: i for i, node in enumerate(graph)}
    ends, records = [], []
    for source, target, record in graph.edges(data=True):
        ends.append((index[source], index[target]))
        records.append(record)
    nodes = by_attribute([record for _, record in graph.nodes(data=True)], graph.graph.get("node_default"))
    edges = by_attribute(records, graph.graph.get("edge_default"))  # GraphML and GEXF state defaults once
    return assemble(name_array(index), nodes, ends, edges, not graph.is_directed(), options, kind)


def from_igraph(graph: Any, options: ReadOptions, kind: str = "igraph graph") -> Edges:
    """Nodes are named by their `name` attribute if they have one, and else by their index."""
    nodes, edges = ({name: part[name] for name in part.attributes()} for part in (graph.vs, graph.es))
    options = replace(options, names=options.names or ("name" if "name" in nodes else None))
    numbers = np.arange(graph.vcount())
    return assemble(numbers, nodes, graph.get_edgelist(), edges, not graph.is_directed(), options, kind)


def from_listing(
    nodes: Sequence[tuple[Any, Record]],
    ends: Iterable[tuple[Any, Any]] | np.ndarray,
    edges: Attributes,
    undirected: Sequence[bool] | np.ndarray,
    options: ReadOptions,
    kind: str,
    usual_names: Sequence[str] = (),
) -> Edges:
    """A file's nodes, each an id with a record, and its edges as pairs of ids or an array of positions.

    Nodes are named, as text, by the first of the `usual_names` that tells them apart, or else by their ids.
    """
    ids = [text_of(node) for node, _ in nodes]
    index = {node: i for i, node in enumerate(ids)}
    if len(index) < len(ids):
        twice = Counter(ids).most_common(1)[0][0]
        raise InputError(f"More than one node has the id {quoted(twice)}. Give each node its own.")
    if not isinstance(ends, np.ndarray):
        ends = np.array([index.setdefault(text_of(end), len(index)) for pair in ends for end in pair])
    if "" in index:
        raise InputError("A node has no id, or an edge no source or target. Fill it in, or remove it.")
    attributes = by_attribute([record for _, record in nodes] + [{}] * (len(index) - len(ids)))
    usable = (name for name in usual_names if name in attributes and _can_name(attributes[name]))
    options = replace(options, names=options.names or next(usable, None))
    kind = f"{kind}, nodes named by {options.names or 'id'!r}"
    graph = assemble(name_array(index), attributes, ends, edges, np.array(undirected, bool), options, kind)
    if ids and (unlisted := list(index)[len(ids) :]):
        graph.notes.append(Doubt(f"edges lead to nodes that the file does not list: {listed(unlisted, 3)}"))
    return replace(graph, nodes=name_array(list(map(text_of, graph.nodes))))


def by_attribute(records: Sequence[Record], defaults: Record | None = None) -> dict[Any, list[Any]]:
    """Turn a record for each node or edge into a list for each attribute."""
    defaults = defaults or {}
    keys = dict.fromkeys([*defaults, *(key for record in records for key in record)])
    return {key: [record.get(key, defaults.get(key)) for record in records] for key in keys}


def assemble(
    names: np.ndarray,
    nodes: Attributes,
    ends: Sequence[Any] | np.ndarray,
    edges: Attributes,
    undirected: np.ndarray | bool,
    options: ReadOptions,
    kind: str,
) -> Edges:
    """A graph's edges, weighted by the attribute that says so. An edge without it weighs 1."""
    if options.source is not None or options.target is not None:
        raise InputError("A graph has no source or target column. Leave those options out.")
    if options.names is not None:
        if options.names not in nodes or not _can_name(nodes[options.names]):
            raise InputError(
                f"The attribute {options.names!r} cannot name the nodes: some lack it, or share a value. "
                "Give each node its own, or choose another attribute with --names / names=."
            )
        names = name_array(nodes[options.names])
    if names.dtype == object and any(map(is_null, names)):
        raise InputError("One node is a missing value (NaN or null). Remove the edges that lack an end.")
    sources, targets = np.array(ends, dtype=np.int64).reshape(-1, 2).T
    attributes = add({}, ((str(name), typed(values)) for name, values in nodes.items()))
    graph = Edges(names, sources, targets, None, [kind], undirected, attributes=attributes)
    graph.modes, graph.ends_have_roles = _declared_modes(graph), not np.any(undirected)
    if (attribute := weight_attribute(edges, options, graph.notes)) is None:
        return graph

    graph.weights = np.ones(len(sources))
    for edge, value in enumerate(edges[attribute]):
        try:
            graph.weights[edge] = 1 if value is None else float(value)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f"The weight {quoted(value)} of {graph.describe(edge)} is not a number. "
                "Correct it, or choose another attribute with --weight / weight=."
            ) from error
    if missing := sum(value is None for value in edges[attribute]):
        graph.notes.append(f"{counted(missing, 'edge')} without a weight given 1")
    return graph


def _can_name(values: Sequence[Any]) -> bool:
    """Whether every node has a value, and one of its own."""
    if any(isinstance(value, list | dict) or is_null(value) or value == "" for value in values):
        return False
    return len(set(values)) == len(values)


def typed(values: Sequence[Any]) -> np.ndarray:
    """Booleans, integers or floats (NaN if missing) where that loses nothing, and else text or None."""
    values = list(map(_scalar, values))
    present = [value for value in values if value is not None]
    kinds, whole = set(map(type, present)), len(present) == len(values)
    if kinds & {bool, np.bool_}:
        return np.array(values) if whole and kinds <= {bool, np.bool_} else name_array(values)
    if present and all(issubclass(kind, Real) for kind in kinds):
        largest = max((abs(int(value)) for value in present if isinstance(value, Integral)), default=0)
        if whole and largest < 2**63 and all(issubclass(kind, Integral) for kind in kinds):
            return np.array(values, np.int64)
        if largest <= 2**53:
            return np.array(values, np.float64)
    return name_array(values)


def _scalar(value: Any) -> Any:
    """Dates, lists and other objects become text, which every output and the model file can hold."""
    if isinstance(value, list | tuple | np.ndarray):
        return "; ".join(map(text_of, value.ravel().tolist() if isinstance(value, np.ndarray) else value))
    if is_null(value):
        return None
    return value if isinstance(value, str | Real | np.bool_) else text_of(value)


def _declared_modes(graph: Edges) -> np.ndarray | None:
    """The sides that networkx's `bipartite` or igraph's boolean `type` gives, if all edges join the two."""
    for name, sides in graph.attributes.items():
        if name == "bipartite" or (name == "type" and sides.dtype == bool):
            kinds, modes = np.unique(list(map(text_of, sides.tolist())), return_inverse=True)
            if len(kinds) == 2 and all(kinds) and (modes[graph.sources] != modes[graph.targets]).all():
                swapped = modes[graph.sources].all() and not np.any(graph.undirected)
                return (modes ^ swapped).astype(np.int8)
    return None


def weight_attribute(attributes: Attributes, options: ReadOptions, notes: list[str]) -> Any:
    """The edge attribute that holds the weights, or None."""
    chosen: list[Any] = []
    numeric = []
    if options.weight is None:
        numeric = [name for name, values in attributes.items() if _could_weigh(name, values)]
        chosen = ["weight"] if "weight" in numeric else [numeric[i] for i in vocabulary.best_weights(numeric)]
    elif options.weight is not False:
        loose = [name for name in attributes if str(name).casefold() == str(options.weight).casefold()]
        chosen = [options.weight] if options.weight in attributes else loose
        if not chosen:
            raise InputError(
                f"No edge has the attribute {quoted(options.weight)}; they have "
                f"{listed(list(attributes)) or 'none'}. Correct --weight / weight=, or leave it out."
            )
    unused = [name for name in numeric if not vocabulary.is_id_or_time(name)]
    note_weights(list(map(quoted, chosen)), list(map(quoted, unused)), notes)
    return chosen[0] if chosen else None


def _could_weigh(name: Any, values: Sequence[Any]) -> bool:
    value = next((value for value in values if value is not None), None)
    if value is None or isinstance(value, bool):
        return value is not None and name == "weight"
    return str(name).lower() == "weight" or isinstance(value, Real) or vocabulary.is_number(str(value))
