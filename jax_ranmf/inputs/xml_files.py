"""GraphML and GEXF, in any namespace. Nodes are named by their ids, which is what Gephi joins on."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element, fromstring

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.graphs import Record, by_attribute, from_listing
from jax_ranmf.inputs.network import Document, Edges, add, name_array
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.limits import require_memory

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_VIZ = {"position": ("x", "y", "z"), "color": ("r", "g", "b"), "size": ("value",)}


def read_graphml(data: bytes, options: ReadOptions) -> Edges:
    """A group is a node, and so is each node inside it."""
    root, graph = _chosen_graph(data, options)
    if graph.find(".//hyperedge") is not None:
        raise InputError("The file has hyperedges. Export it with edges that join two nodes each.")
    keys = {key.get("id"): key for key in root.findall("key")}
    titles = {id_: key.get("attr.name", id_) for id_, key in keys.items()}
    types = {id_: key.get("attr.type") for id_, key in keys.items()}

    def records(elements: list[Element], kind: str) -> list[Record]:
        defaults = {
            titles[id_]: _value(key.findtext("default"), types[id_])
            for id_, key in keys.items()
            if key.get("for", "all") in (kind, "all") and key.findtext("default")
        }
        return [defaults | add({}, values(element)) for element in elements]

    def values(element: Element) -> Iterator[tuple[Any, Any]]:
        for item in element.findall("data"):
            if not len(item):
                key = item.get("key")
                yield titles.get(key, key), _value(item.text, types.get(key))
            elif element.tag == "node":  # yEd's drawing
                if label := (item.findtext(".//NodeLabel") or "").strip():
                    yield "label", label
                for place in item.findall(".//Geometry")[:1]:
                    yield from ((axis, _value(place.get(axis), "double")) for axis in "xy")

    nodes, edges, undirected = list(graph.iter("node")), [], []
    for part in graph.iter("graph"):
        default = part.get("edgedefault") or graph.get("edgedefault", "undirected")
        edges += (own := part.findall("edge"))
        undirected += [_is_undirected(edge.get("directed", ""), default) for edge in own]
    listing = list(zip((node.get("id") for node in nodes), records(nodes, "node"), strict=True))
    made_up = all(node.get("id") == f"n{i}" for i, node in enumerate(nodes))  # by igraph, beside real names
    usual_names = ["name"] if made_up else []
    attributes = by_attribute(list(map(_own_weight, edges, records(edges, "edge"))))
    found = from_listing(listing, _ends(edges), attributes, undirected, options, "GraphML", usual_names)
    return _with_document(found, "graphml", _text(data, options), root, graph)


def read_gexf(data: bytes, options: ReadOptions) -> Edges:
    """The numbers that an edge has at different times add up, as repeated edges do."""
    root, graph = _chosen_graph(data, options)
    nodes, edges = list(graph.iter("node")), list(graph.iter("edge"))
    listing = list(zip((node.get("id") for node in nodes), map(_drawn, nodes), strict=True))
    taken = dict.fromkeys(name for _, record in listing for name in record)
    for (_, record), values in zip(listing, _attvalues(graph, nodes, "node", taken), strict=True):
        record.update({k: v[0] if len(set(v)) == 1 else "; ".join(map(str, v)) for k, v in values.items()})

    records, timed = [], False
    for edge, values in zip(edges, _attvalues(graph, edges, "edge", {}), strict=True):
        timed |= any(len(series) > 1 for series in values.values())
        sums = {k: next((x for x in v if isinstance(x, str | bool)), 0) or sum(v) for k, v in values.items()}
        records.append(_own_weight(edge, sums))
    default = graph.get("defaultedgetype", "undirected")
    undirected = [_is_undirected(edge.get("type", ""), default) for edge in edges]
    found = from_listing(listing, _ends(edges), by_attribute(records), undirected, options, "GEXF")
    if timed:
        found.notes.append("dynamic values added up over time")
    found.relations = name_array([edge.get("kind") or "default" for edge in edges])
    return _with_document(found, "gexf", _text(data, options), root, graph)


def _ends(edges: list[Element]) -> Iterator[tuple[str | None, str | None]]:
    return ((edge.get("source"), edge.get("target")) for edge in edges)


def _with_document(found: Edges, kind: str, text: bytes | str, root: Element, graph: Element) -> Edges:
    if len(found.nodes) == len(list(graph.iter("node"))):  # or else it has no place for some nodes' results
        found.document = Document(kind, text, root.findall("graph").index(graph), tuple(found.attributes))
    return found


def _text(data: bytes, options: ReadOptions) -> bytes | str:
    """XML states its own encoding, unless the user has given one."""
    return (data if options.encoding == ReadOptions.encoding else data.decode(options.encoding)).lstrip()


def _chosen_graph(data: bytes, options: ReadOptions) -> tuple[Element, Element]:
    require_memory(30 * len(data), "Reading this XML file")
    root = fromstring(_text(data, options))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    graphs = add(
        {}, ((graph.get("id") or str(i + 1), graph) for i, graph in enumerate(root.findall("graph")))
    )
    return root, graphs[options.choose(list(graphs), "graph", only_is_enough=True)]


def _is_undirected(own: str, default: str) -> bool:
    """networkx writes any edge attribute called "type" where GEXF has the direction."""
    is_direction = own.lower() in ("directed", "undirected", "mutual", *_TRUTHS)
    direction = (own if is_direction else default).lower()
    return direction != "directed" and not _TRUTHS.get(direction)


def _own_weight(edge: Element, record: Record) -> Record:
    """An edge's record with the weight in its tag, unless a declared attribute has that name."""
    if edge.get("weight") and not any(name.lower() == "weight" for name in record):
        record["weight"] = edge.get("weight")
    return {
        ("weight" if name == "Weight" and "weight" not in record else name): record[name] for name in record
    }


def _drawn(node: Element) -> Record:
    """A GEXF node's label, position, colour and size, under the names that Gephi gives them in GraphML."""
    record: Record = {
        name: node.get(name) for name in ("label", "pid", "start", "end") if name in node.attrib
    }
    for part in node:
        if part.tag == "color" and len(digits := part.get("hex", "").lstrip("#")) >= 6:
            record.update(zip("rgb", bytes.fromhex(digits[:6]), strict=True))
        for name in filter(part.get, _VIZ.get(part.tag, ())):
            kind = "int" if part.tag == "color" else "double"
            record["size" if name == "value" else name] = _value(part.get(name), kind)
    return record


def _attvalues(graph: Element, elements: list[Element], kind: str, taken: Record) -> Iterator[Record]:
    """For each element, every value that it has of each attribute."""
    declared = graph.findall(f"attributes[@class='{kind}']/attribute")
    named = add(dict(taken), ((key.get("title") or key.get("id"), key) for key in declared))
    keys = {key.get("id"): (name, key.get("type")) for name, key in named.items() if key is not None}
    defaults = {keys[key.get("id")]: key.findtext("default") for key in declared}
    usual = {name: [_value(text, type_)] for (name, type_), text in defaults.items() if text}
    for element in elements:
        values: Record = {}
        for item in element.iterfind("attvalues/attvalue"):
            key = item.get("for") or item.get("id")
            name, type_ = keys.get(key, (key, "double" if key == "weight" else None))
            if (value := _value(item.get("value"), type_)) is not None:
                values.setdefault(name, []).append(value)
        has_weight = element.get("weight")
        kept = {name: value for name, value in usual.items() if not (has_weight and name.lower() == "weight")}
        yield kept | values


def _value(text: str | None, kind: str | None) -> Any:
    """A value in its declared type. Lists, dates and whatever else is no number stay text."""
    if not text:
        return None
    with suppress(ValueError, KeyError):
        if kind == "boolean":
            return _TRUTHS[text.strip().lower()]
        if kind in ("int", "integer", "long", "short", "byte", "biginteger"):
            return int(text)
        if kind in ("float", "double", "bigdecimal"):
            return float.fromhex(text) if "0x" in text else float(text)  # graph-tool writes hexadecimal
    return text
