"""JSON: a graph as nodes and links, or a table in any of pandas' orientations or as JSON Lines."""

import json
import re
from typing import Any

import pyarrow as pa

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.graphs import Record, by_attribute, from_listing
from jax_ranmf.inputs.layout import from_table
from jax_ranmf.inputs.network import Edges, add
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.inputs.table import Table
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.limits import require_memory
from jax_ranmf.wording import listed

_WRAPPERS = ("data", "attributes", "properties", "metadata", "position")


def read_json(data: bytes, options: ReadOptions) -> Edges:
    """The edges of a graph as D3, networkx, Cytoscape or graphology writes it, or of a table."""
    whole = document = parse(data)
    for wrapper in ("graph", "elements"):
        if isinstance(document, dict) and wrapper in document and not {"nodes", "edges"} & document.keys():
            document = document[wrapper] or document
    if _are(document, dict) and all(isinstance(x.get("data"), dict) and "source" not in x for x in document):
        groups: Record = {"nodes": [], "edges": []}  # Cytoscape's flat list
        for item in document:
            groups["edges" if "source" in item["data"] else "nodes"].append(item)
        document = groups
    if isinstance(document, dict) and {"links", "edges", "adjacency"} & document.keys():
        return _node_link((whole if isinstance(whole, dict) else {}) | document, options)
    return from_table(as_table(document), options)


def parse(data: bytes) -> Any:
    """The document, or the list of those that JSON Lines holds."""
    require_memory(12 * len(data), "Reading this JSON file")
    if re.match(rb"\s*(\{.*\}|\[.*\])[ \t]*\n\s*[{\[]", data):
        data = b"[" + re.sub(rb"(?<=[}\]])(?=[ \t]*\n\s*\S)", b",", data) + b"]"
    return json.loads(data)


def as_table(document: Any) -> Table:
    """Records, rows, or pandas' "split", "table", "columns" or "index" orientation."""
    names = None
    if isinstance(document, dict):
        values = list(document.values())
        if isinstance(document.get("data"), list):
            names, index, document = document.get("columns"), document.get("index"), document["data"]
            if names and index and index != list(range(len(index))):
                names, document = ["", *names], [[i, *row] for i, row in zip(index, document, strict=True)]
        elif _are(values, dict) and _has_usual_columns(values[0]):
            document = values
        elif _are(values, dict) and _has_usual_columns(document):
            names, document = list(document), list(by_attribute(values).values())
        elif _are(values, list) and _has_usual_columns(document):
            names, document = list(document), list(map(list, zip(*values, strict=True)))
        elif not any(isinstance(value, dict | list) for value in values):
            document = [document]
    if _are(document, dict):
        names, cells = list(columns := by_attribute(document)), list(columns.values())
    elif _are(document, list):
        cells = list(map(list, zip(*document, strict=True)))
    else:
        raise InputError(
            'This JSON is neither a graph with "nodes" and "links" nor a table. Save it with '
            'networkx.node_link_data, or as records such as [{"source": "a", "target": "b"}].'
        )
    texts = [pa.chunked_array([list(map(text_of, column))], pa.string()) for column in cells]
    table = Table(texts, names and list(map(str, names)), ["JSON table"], lambda row: f"record {row + 1}")
    table.nested.update(i for i, column in enumerate(cells) if {dict, list} & set(map(type, column)))
    return table.without_blank_rows()


def _has_usual_columns(record: Record) -> bool:
    return bool(vocabulary.end_columns(list(record))[0]) or "node" in record


def _are(items: Any, kind: type) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)


def _node_link(graph: Record, options: ReadOptions) -> Edges:
    listed_nodes = graph.get("nodes", [])
    if isinstance(listed_nodes, dict):
        listed_nodes = [{"id": key} | value for key, value in listed_nodes.items()]
    nodes = [_flat(node) if isinstance(node, dict) else {"id": node} for node in listed_nodes]
    id_keys = (key for key in ("id", "key", "name", "label") if any(key in node for node in nodes))
    key = next(id_keys, None) if nodes else "id"
    ids = [node.get(key) for node in nodes] if key else list(range(len(nodes)))
    directed = graph.get("directed", graph.get("options", {}).get("type") != "undirected")
    links = graph.get("links") or graph.get("edges") or []
    if "adjacency" in graph:  # which lists an undirected edge at both of its ends
        rows = zip(ids, graph["adjacency"], strict=True)
        links = [link | {"source": i, "target": link["id"]} for i, row in rows for link in row]
        directed = True
    columns = ("source", "target", "weight")
    edges = by_attribute(
        [_flat(x) if isinstance(x, dict) else dict(zip(columns, x, strict=False)) for x in links]
    )

    names = list(edges) or list(columns)
    if not all(found := vocabulary.end_columns(names)):
        raise InputError(f'The links have {listed(names)}, and no "source" and "target". Rename their ends.')
    sides = [edges.pop(names[side[0]], []) for side in found]
    ends: list[Any] = [
        end.get(key) if isinstance(end, dict) else end for pair in zip(*sides, strict=True) for end in pair
    ]
    by_position = all(type(end) is int and 0 <= end < len(ids) for end in ends)  # as older D3 has it
    if by_position and not (key in ("id", "key") and {*map(text_of, ends)} <= {*map(text_of, ids)}):
        if key == "id":
            ends = [ids[end] for end in ends]
        else:
            ids = list(range(len(ids)))
    own = zip(*(edges.pop(name, [None] * len(links)) for name in ("directed", "undirected")), strict=True)
    undirected = [bool(no) or not (directed if yes is None else yes) for yes, no in own]
    usual = [key] if key in ("name", "label") else []
    if nodes and "SUID" in nodes[0]:  # Cytoscape's desktop, whose ids are its own serial numbers
        usual = ["name"]
    listing = [
        (id_, {k: v for k, v in node.items() if k != "id"}) for id_, node in zip(ids, nodes, strict=True)
    ]
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return from_listing(listing, pairs, edges, undirected, options, "node-link JSON", usual)


def _flat(item: Record) -> Record:
    """A node or link with the values that some programs nest one level down."""
    inner = [item.pop(name) for name in _WRAPPERS if isinstance(item.get(name), dict)]
    return add(item, (pair for record in inner for pair in record.items()))
