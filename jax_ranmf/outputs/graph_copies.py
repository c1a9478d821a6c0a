"""The result on a copy of the user's own graph: a GraphML or GEXF file, or a networkx or igraph object."""

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.network import Document, add
from jax_ranmf.inputs.vocabulary import is_null, text_of
from jax_ranmf.outputs.level import level_of
from jax_ranmf.outputs.table_files import cells_as_text
from jax_ranmf.outputs.tables import Columns, node_columns, with_attributes
from jax_ranmf.wording import quoted

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def annotate_graph(model: Any, graph: Any, *, names: str | None = None, level: int | None = None) -> Any:
    """A copy of a networkx or igraph graph, with the node table's columns as node attributes.

    Nodes are matched by name, or by the attribute `names` if the network was read with that option.
    """
    view, is_igraph = level_of(model, level), hasattr(graph, "vs")
    if not is_igraph and not hasattr(graph, "nodes"):
        raise InputError(f"The result goes on a networkx or igraph graph, not on a {type(graph).__name__}.")
    copy = graph.copy()
    records = [node.attributes() for node in copy.vs] if is_igraph else [x for _, x in copy.nodes(data=True)]
    keys = list(range(len(records)) if is_igraph else copy)
    names = names or ("name" if is_igraph else None)
    keys = [record.get(names, key) for record, key in zip(records, keys, strict=True)]
    rows = _rows(view.network.nodes, keys)

    own = dict.fromkeys(name for record in records for name in record)
    columns = node_columns(view)
    del columns["node"]
    moves = _moves(own, columns)
    known = {str(name) for name in own}
    joined = {name: values for name, values in view.network.attributes.items() if name not in known}
    columns = with_attributes(columns | dict.fromkeys(moves.values(), columns["cluster"]), joined)
    for record in records:
        record.update({new: record.pop(old) for old, new in moves.items() if old in record})
    for name in (name for name in columns if name not in moves.values()):
        for record, value in zip(records, columns[name][rows].tolist(), strict=True):
            if not is_null(value):
                record[name] = value
    if is_igraph:
        for name in dict.fromkeys([*moves.values(), *columns]):
            copy.vs[name] = [record.get(name) for record in records]
    return copy


def _rows(nodes: np.ndarray, keys: list[Any]) -> list[int]:
    """The row of each key. A file's names are text, whatever type the graph has them in."""
    if keys == nodes.tolist():
        return list(range(len(keys)))
    rows = {name: row for row, name in enumerate(nodes.tolist())}
    if len(rows) < len(nodes):
        raise InputError("The two modes share names, so one node of the graph would get two results.")
    found = [rows.get(key, rows.get(text_of(key), -1)) for key in keys]
    if -1 in found:
        raise InputError(
            f"The model has no node {quoted(keys[found.index(-1)])}. Pass the graph that was fitted, or the "
            "part of it that was, with the same names=."
        )
    return found


def _moves(own: Iterable[Any], columns: Columns) -> dict[str, str]:
    """A new, numbered name for each of the user's attributes that has the name of one of `columns`."""
    own = dict.fromkeys(own)
    named = add(dict.fromkeys([*own, *columns]), ((name, name) for name in own if name in columns))
    return {old: new for new, old in named.items() if old is not None}


def annotated_copy(document: Document, columns: Columns, attributes: Columns) -> bytes:
    """The file with `columns`, and the attributes that it lacks, on its nodes. All that it held stays."""
    root = _parse(document.text)
    graph, is_gexf = _children(root, "graph")[document.graph], document.kind == "gexf"
    if is_gexf:
        declared = [key for group in _node_groups(graph) for key in group]
    else:
        declared = [key for key in _children(root, "key") if key.get("for", "all") in ("node", "all")]
    title = "title" if is_gexf else "attr.name"
    titles = [key.get(title) or key.get("id") for key in declared]
    moves = _moves([*titles, *attributes], columns)
    for key, name in zip(declared, titles, strict=True):
        if name in moves:
            key.set(title, moves[name])
    joined = (name for name in attributes if name not in document.attributes)
    columns = columns | {moves.get(name, name): attributes[name] for name in joined}

    taken = dict.fromkeys(key.get("id", "").lower() for key in [*declared, *_children(root, "key")])
    add_columns = _add_to_gexf if is_gexf else _add_to_graphml
    add_columns(root, graph, columns, taken)
    return (DECLARATION + tostring(root, "unicode").replace("\r", "&#13;") + "\n").encode()


def _parse(text: bytes | str) -> Element:
    """Parse XML without resolving its namespaces, so that the file's own prefixes stay."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(text, True)
    return builder.close()


def _add_to_graphml(root: Element, graph: Element, columns: Columns, taken: dict[str, None]) -> None:
    prefix, nodes = graph.tag.removesuffix("graph"), _nodes(graph)
    for name, column in columns.items():
        key_id, kind = _new_id(name, taken), attribute_type(column, "int")
        fields = {"id": key_id, "for": "node", "attr.name": name, "attr.type": kind}
        _insert(root, list(root).index(_children(root, "graph")[0]), prefix + "key", fields)
        for node, value in zip(nodes, cells_as_text(column, str, ""), strict=True):
            if value:
                place = len(node) - len(_children(node, "graph"))  # a group's graph comes last
                _insert(node, place, prefix + "data", {"key": key_id}).text = value


def _add_to_gexf(root: Element, graph: Element, columns: Columns, taken: dict[str, None]) -> None:
    # Gephi 0.7 misspelt its namespace, which hides the drawing from other readers.
    root.attrib.update({name: value.replace("http:///", "http://") for name, value in root.items()})
    prefix, nodes, columns = graph.tag.removesuffix("graph"), _nodes(graph), dict(columns)
    if "label" in columns:
        for node, label in zip(nodes, cells_as_text(columns.pop("label"), str, ""), strict=True):
            if label:
                node.set("label", label)
    if static := [group for group in _node_groups(graph) if group.get("mode", "static") == "static"]:
        declarations = static[0]
    else:
        declarations = _insert(graph, 0, prefix + "attributes", {"class": "node", "mode": "static"})
    holders = [
        (_children(node, "attvalues") or [_insert(node, 0, prefix + "attvalues")])[0] for node in nodes
    ]
    for name, column in columns.items():
        key_id, kind = _new_id(name, taken), attribute_type(column, "integer")
        SubElement(declarations, prefix + "attribute", id=key_id, title=name, type=kind)
        for holder, value in zip(holders, cells_as_text(column, str, ""), strict=True):
            if value:
                SubElement(holder, prefix + "attvalue", {"for": key_id, "value": value})


def _new_id(name: str, taken: dict[str, None]) -> str:
    """An id for an attribute that is not yet `taken`. It is added to them."""
    add(taken, [(name.lower() if name.isidentifier() else "attribute", None)])
    return next(reversed(taken))


def attribute_type(column: np.ndarray, integer: str) -> str:
    """A column's type in GraphML or GEXF, which differ in their word for a 32-bit integer."""
    if column.dtype.kind in "iu":
        return integer if np.abs(column).max() < 2**31 else "long"
    return {"b": "boolean", "f": "double"}.get(column.dtype.kind, "string")


def _nodes(graph: Element) -> list[Element]:
    return [element for element in graph.iter() if _local(element) == "node"]


def _node_groups(graph: Element) -> list[Element]:
    """GEXF's lists of declared node attributes."""
    return [group for group in _children(graph, "attributes") if group.get("class") == "node"]


def _local(element: Element) -> str:
    return element.tag.rpartition(":")[2]


def _children(parent: Element, name: str) -> list[Element]:
    return [child for child in parent if _local(child) == name]


def _insert(parent: Element, place: int, tag: str, fields: dict[str, str] | None = None) -> Element:
    parent.insert(place, element := Element(tag, fields or {}))
    return element
