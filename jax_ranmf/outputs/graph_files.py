"""A network with its result as a new GraphML or GEXF document, written in blocks."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.modes import mode_of_nodes
from jax_ranmf.inputs.network import Network, name_array
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.outputs.destination import FilePath, suffix_of, writing
from jax_ranmf.outputs.graph_copies import DECLARATION, annotated_copy, attribute_type
from jax_ranmf.outputs.table_files import rows_as_text
from jax_ranmf.outputs.tables import Columns, with_attributes
from jax_ranmf.wording import quoted

GRAPH_SUFFIXES = (".graphml", ".gexf")

_EDGES_AT_ONCE = 2**16
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ESCAPES = {ord(character): f"&#{ord(character)};" for character in '&<>"\t\n\r'}


def write_graph(network: Network, columns: Columns, path: FilePath) -> None:
    """Write the edges, and the nodes with their attributes and the node table's `columns`.

    A network that came from a file of the same format is written as a copy of that file.
    """
    kind = suffix_of(path, GRAPH_SUFFIXES, "a graph")[1:]
    for column in columns.values():
        check_xml(column)
    columns = {name: column for name, column in columns.items() if name != "node"}
    with writing(path) as stream:
        if network.document and network.document.kind == kind:
            stream.write(annotated_copy(network.document, columns, network.attributes))
        else:
            columns = with_attributes(columns, network.attributes)
            nodes = {"id": _identifiers(network), "label": columns.pop("label", network.shown_names())}
            document = _graphml if kind == "graphml" else _gexf
            stream.writelines(map(str.encode, document(network, nodes, columns)))


def check_xml(names: np.ndarray) -> None:
    """Refuse text with the control characters that XML has no way to write."""
    if names.dtype == object and (bad := next(filter(_NOT_XML.search, map(str, names)), None)):
        raise InputError(
            f"The name {quoted(bad)} has a control character that GraphML and GEXF cannot hold. "
            "Change the name, or write CSV, JSON or Parquet."
        )


def _identifiers(network: Network) -> np.ndarray:
    """The names, with the mode in front of each if the two modes share any."""
    names = list(map(str, network.nodes.tolist()))
    if (modes := mode_of_nodes(network)) is not None and len(set(names)) < len(names):
        names = [f"{mode}:{name}" for mode, name in zip(modes, names, strict=True)]
    return name_array(names)


def _graphml(network: Network, nodes: Columns, columns: Columns) -> Iterator[str]:
    columns = {"label": name_array([text_of(x) for x in nodes["label"].tolist()])} | columns
    keys = _keys(columns, taken={"weight"})
    yield DECLARATION + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for key, (name, column) in zip(keys, columns.items(), strict=True):
        kind = attribute_type(column, "int")
        yield f'<key id="{key}" for="node" attr.name="{_escaped(name)}" attr.type="{kind}"/>\n'
    yield '<key id="weight" for="edge" attr.name="weight" attr.type="double"/>\n'
    yield '<graph edgedefault="directed">\n'
    for identifier, *values in _rows(nodes["id"], *columns.values()):
        data = (f'<data key="{key}">{value}</data>' for key, value in zip(keys, values, strict=True) if value)
        yield f'<node id="{identifier}">{"".join(data)}</node>\n'
    edge = '<edge source="{1}" target="{2}"><data key="weight">{3}</data></edge>\n'
    yield from _edges(network, nodes["id"], edge)
    yield "</graph>\n</graphml>\n"


def _gexf(network: Network, nodes: Columns, columns: Columns) -> Iterator[str]:
    drawing, columns = _drawing(columns)
    keys = _keys(columns, taken={"id", "label"})
    yield DECLARATION
    yield '<gexf xmlns="http://gexf.net/1.3" xmlns:viz="http://gexf.net/1.3/viz" version="1.3">\n'
    yield '<graph defaultedgetype="directed" mode="static">\n<attributes class="node">\n'
    for key, (name, column) in zip(keys, columns.items(), strict=True):
        yield f'<attribute id="{key}" title="{_escaped(name)}" type="{attribute_type(column, "integer")}"/>\n'
    yield "</attributes>\n<nodes>\n"
    rows = _rows(nodes["id"], nodes["label"], *columns.values())
    for (identifier, label, *values), drawn in zip(rows, drawing, strict=True):
        pairs = zip(keys, values, strict=True)
        data = "".join(f'<attvalue for="{key}" value="{value}"/>' for key, value in pairs if value)
        yield f'<node id="{identifier}" label="{label or identifier}">'
        yield f"<attvalues>{data}</attvalues>{drawn}</node>\n"
    yield "</nodes>\n<edges>\n"
    yield from _edges(network, nodes["id"], '<edge id="{0}" source="{1}" target="{2}" weight="{3}"/>\n')
    yield "</edges>\n</graph>\n</gexf>\n"


def _drawing(columns: Columns) -> tuple[np.ndarray, Columns]:
    """Each node's position, colour and size as GEXF's own elements, and the columns that remain."""
    columns, drawing = dict(columns), np.full(len(columns["cluster"]), "", object)

    def draw(element: str, *names: str, allowed: np.ndarray | None = None) -> bool:
        if not all(name in columns and columns[name].dtype.kind in "if" for name in names):
            return False
        values = np.column_stack([columns[name] for name in names])
        given = np.isfinite(values).all(axis=1)
        partly_given = np.isfinite(values[~given]).any()
        if partly_given or (allowed is not None and not np.isin(values[given], allowed).all()):
            return False
        drawing[given] += name_array([element.format(*row) for row in values[given].tolist()])
        for name in names:
            del columns[name]
        return True

    position = '<viz:position x="{}" y="{}" z="{}"/>'
    placed = draw(position, *"xyz") or draw(position.replace('z="{}"', 'z="0.0"'), *"xy")
    if draw('<viz:color r="{:.0f}" g="{:.0f}" b="{:.0f}"/>', *"rgb", allowed=np.arange(256)) or placed:
        draw('<viz:size value="{}"/>', "size")
    return drawing, columns


def _keys(columns: Columns, taken: set[str]) -> list[str]:
    """An id for each column: its name, where that is a plain word that no other id has."""
    return [
        name if re.fullmatch(r"[a-z][a-z0-9_]*", name) and name not in taken else f"_{i}"
        for i, name in enumerate(columns)
    ]


def _rows(*columns: np.ndarray) -> Iterator[tuple[str, ...]]:
    for rows in rows_as_text({str(i): column for i, column in enumerate(columns)}, _escaped, ""):
        yield from rows


def _edges(network: Network, identifiers: np.ndarray, edge: str) -> Iterator[str]:
    identifiers, edges = name_array(list(map(_escaped, identifiers))), network.adjacency.tocoo()
    for start in range(0, edges.nnz, _EDGES_AT_ONCE):
        block = slice(start, start + _EDGES_AT_ONCE)
        ends = identifiers[edges.row[block]], identifiers[edges.col[block]]
        yield "".join(map(edge.format, range(edges.nnz)[block], *ends, edges.data[block].tolist()))


def _escaped(value: Any) -> str:
    return str(value).translate(_ESCAPES)
