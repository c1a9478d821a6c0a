"""GML as networkx, igraph, Gephi, Cytoscape and yEd write it. No library reads all of those."""

import html
import re
from typing import Any

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.graphs import by_attribute, from_listing
from jax_ranmf.inputs.network import Edges, add
from jax_ranmf.inputs.options import ReadOptions
from jax_ranmf.limits import require_memory
from jax_ranmf.wording import quoted

Pairs = list[tuple[str, Any]]

_ITEM = re.compile(
    r"""\s*+(?: \#.* | (?P<close>\]) | (?P<key>[^\s\[\]"]++)\s*+(?:
        (?P<open>\[) | "(?P<text>(?:\\"(?![ \t]*(?:\n|\]))|[^"])*+)" | (?P<whole>0|-?[1-9]\d*)(?![^\s\]])
        | (?P<real>[-+]?(?:\d*\.\d+|\d+\.|\d+(?=e))(?:e[-+]?\d+)?|[-+]?(?:nan|inf))(?![^\s\]])
        | (?P<word>[^\s\[\]"]+) ) | (?P<stray>\S+) )""",
    re.VERBOSE | re.IGNORECASE,
)


def read_gml(data: bytes, options: ReadOptions) -> Edges:
    """Nodes are named by their names or labels if those tell them apart, and else by their ids."""
    require_memory(20 * len(data), "Reading this GML file")
    found = (value for key, value in _parse(data.decode()) if key == "graph")
    graphs = {str(i + 1): graph for i, graph in enumerate(found)}
    graph = graphs[options.choose(list(graphs), "graph")]
    nodes, edges = ([add({}, value) for key, value in graph if key == kind] for kind in ("node", "edge"))
    for node in nodes:
        for name in [name for name, value in node.items() if isinstance(value, list)]:
            add(node, node.pop(name))  # such as the position and colour under "graphics"
    directed = dict(graph).get("directed", 0)
    undirected = [str(edge.pop("directed", directed)).lower() not in ("1", "true") for edge in edges]
    ends = [(edge.pop("source", None), edge.pop("target", None)) for edge in edges]
    listing = [(node.pop("id", None), node) for node in nodes]
    return from_listing(listing, ends, by_attribute(edges), undirected, options, "GML", ("name", "label"))


def unescape(text: str) -> str:
    """Resolve `&amp;` and `&#233;`, and leave any other ampersand alone."""
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _parse(text: str) -> Pairs:
    """The keys with their values. A value in brackets is such a list again."""
    convert: dict[str | None, Any] = {"whole": int, "real": float, "word": str}
    convert["text"] = lambda value: unescape(value.replace('\\"', '"')) or None
    stack: list[Pairs] = [[]]
    for item in _ITEM.finditer(text.rstrip()):
        if (kind := item.lastgroup) in convert:
            stack[-1].append((item["key"], convert[kind](item[kind or 0])))
        elif kind == "open":
            stack.append([])
            stack[-2].append((item["key"], stack[-1]))
        elif kind == "close" and len(stack) > 1:
            stack.pop()
        elif kind:
            line = text.count("\n", 0, item.end()) + 1
            raise InputError(
                f"{quoted(item[kind])} at line {line} is no GML key with a value. "
                "Put quotes around text that has spaces, and check that the file is not cut off."
            )
    if len(stack) > 1:
        raise InputError("A bracket never closes, so the file is cut off. Save it again.")
    return stack[0]
