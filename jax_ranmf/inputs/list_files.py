"""Adjacency lists and LGL, through the libraries that write them. Both count as directed."""

import re
import tempfile
from pathlib import Path

from jax_ranmf.errors import import_extra
from jax_ranmf.inputs.graphs import from_igraph, from_networkx
from jax_ranmf.inputs.network import Edges
from jax_ranmf.inputs.options import ReadOptions


def read_adjlist(data: bytes, options: ReadOptions) -> Edges:
    """A node and its targets on each line, or networkx's form with a line for each target."""
    networkx = import_extra("networkx", "graphs", "Reading an adjacency list")
    text = re.sub(r"\A(#.*\n){1,3}|(?m:(^|\s)#+([^\S\n].*)?$)", "", data.decode())
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    marks = (mark for mark in "\t;," if mark in text and "{" not in text)
    parse = networkx.parse_multiline_adjlist if " {" in text else networkx.parse_adjlist
    graph = parse(iter(lines), "\0", options.separator or next(marks, None), networkx.MultiDiGraph)
    graph.remove_nodes_from([""])  # a spreadsheet pads the short rows
    return from_networkx(graph, options, "adjacency list")


def read_lgl(data: bytes, options: ReadOptions) -> Edges:
    """A line `# source`, and below it a line for each target."""
    igraph = import_extra("igraph", "graphs", "Reading LGL")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "graph")).write_bytes(data + b"\n")  # igraph reads only real files
        return from_igraph(igraph.Graph.Read_Lgl(str(path), directed=True), options, "LGL")
