"""Which format a file has, by its first bytes or else by its ending."""

import re
from pathlib import PurePath

from jax_ranmf.errors import InputError

_COMMENTS = rb"(\s*+[#%].*)*+\s*"
_PAJEK_SECTIONS = b"network|vertices|partition|vector|arcs|edges|links|bipartite|multi(layer|plex)|intra"
_VIA_GEPHI = "Open it in Gephi, and export it as GEXF or GraphML."
_VIA_TABLE = "Save its edges as CSV or Parquet, with the columns source and target."

# Each format's endings, and how it starts. The first match counts.
_BINARY = {
    "parquet": ("parquet pq", rb"PAR1\x15"),
    "feather": ("feather arrow arrows", rb"ARROW1\0\0|\xff\xff\xff\xff"),
    "xlsx": ("xlsx", None),
    "npz": ("npz", None),
    "npy": ("npy", rb"\x93NUMPY"),
    "mat": ("mat", rb"MATLAB (5\.0|7\.3)"),
    "a pickle, which can run code": ("pkl pickle gpickle", rb"\x80[\x02-\x05]"),
    "an old or password-protected Office file": ("", rb"\xd0\xcf\x11\xe0"),
    "a tar archive": ("", rb"(?s:.){257}ustar[\0 ]"),
    "HDF5": ("h5 hdf5", rb"\x89HDF"),
    "ORC": ("orc", rb"ORC[\0-\x08\n\x11]"),
    "an SQLite database": ("", rb"SQLite format 3\0"),
    "a Stata file": ("dta", rb"<stata_dta>|[q-s][\x01\x02]\x01\0"),
    "an R data file": ("rds rda rdata", rb"RD[AX][23]\n|X\n\0\0\0"),
    "graph-tool's own format": ("gt", rb"\xe2\x9b\xbe gt"),
}
_TEXT = {
    "mtx": ("mtx", rb"\s*%%?MatrixMarket"),
    "graphml": ("graphml", rb"\s*<(?s:.*?)(?<=[<:])graphml[\s>]"),
    "gexf": ("gexf", rb"\s*<(?s:.*?)(?<=[<:])gexf[\s>]"),
    "a result of Infomap": ("tree ftree clu", rb"(#.*\n)*?# (path flow name|(node|state)_id module)"),
    "pajek": ("paj pajek", rb"(.*\n){0,30}?\s*\*vertices +\d|" + _COMMENTS + rb"\*(%b)\s" % _PAJEK_SECTIONS),
    "gml": ("gml", rb"(\s*+(#|creator\s|version\s|comment\s).*)*+\s*graph\s*\["),
    "json": ("json jsonl ndjson cyjs", rb'\s*((\[\s*)?\{\s*"|\[\s*\[\s*[-"\d])'),
    "adjlist": ("adjlist", rb"#.*\n# GMT \w{3} \w{3} "),
    "lgl": ("lgl", None),
    "UCINET DL": ("dl", rb"\s*dl[\s,]+(n[rcm]?|format)\s*[=\s]\s*(\d|full|edge|node)"),
    "Graphviz DOT": (
        "dot gv",
        rb"(\s*+(#.*|//.*|/\*(?s:.*?)\*/))*+\s*(strict\s+)?(di)?graph\b[^{,\n]*\s*\{(?!')",
    ),
    "GDF": ("gdf", _COMMENTS + rb"(node|edge)def>"),
    "TGF": ("tgf", rb"(\w+( .*)?\n){2,}+# *\n\w+ \w"),
    "Cytoscape's SIF": ("sif", None),
    "Netdraw's VNA": ("vna", rb"\s*\*(node|tie) data"),
    "Tulip's TLP": ("tlp", rb'\(tlp "'),
    "LEDA": ("gw lgr leda", _COMMENTS + rb"LEDA\.GRAPH"),
    "DIMACS": ("dimacs", rb"(c( .*)?\n)*+p +[a-z]+ +\d+ +\d+ *\n"),
    "METIS": ("metis", None),
    "graph6 or sparse6": ("g6 s6 graph6 sparse6", rb">>(di)?(graph|sparse)6<<"),
    "a table drawn in Markdown or plain text": ("", rb"(.*\n){0,5}?[-+|: ]*?-[-:] *[|+ ] *:?-[-+|: ]*+\n"),
    "an adjacency list with colons": ("", rb"([^\s:]+:( .*)?\n){2,}+.*\Z"),
    "a list of Python tuples": ("", rb"(\[?\([^()\n]+,[^()\n]+\)[],]?\s){2,}+.*\Z"),
    "a LaTeX table": ("", rb"\s*\\begin\{"),
    "HTML, or XML that is neither GraphML nor GEXF": (
        "xgmml",
        rb"\s*<(\?xml|!doctype|html|table|graph|svg)\b",
    ),
}
_CONVERSIONS = {
    "a tar archive": "Unpack it, and pass the file that holds the edges.",
    "a result of Infomap": "Pass the network that Infomap was given.",
    "graph-tool's own format": 'Save it with graph.save("graph.graphml").',
    "Graphviz DOT": "Convert it with Graphviz's `gv2gml`, or export it from Gephi as GEXF.",
    "TGF": "Open it in yEd, and save it as GraphML.",
    "Cytoscape's SIF": "Export the network from Cytoscape as GraphML or as Cytoscape.js JSON.",
    "LEDA": "Convert it with networkx's read_leda and write_graphml.",
    "graph6 or sparse6": "Convert it with networkx's read_graph6 or read_sparse6, and write_graphml.",
    **dict.fromkeys(["UCINET DL", "GDF", "Netdraw's VNA", "Tulip's TLP"], _VIA_GEPHI),
}
_ENDINGS = {f".{end}": kind for kind, (endings, _) in (_BINARY | _TEXT).items() for end in endings.split()}


def binary_format(data: bytes) -> str | None:
    """The binary format that these bytes start as."""
    return next((kind for kind, (_, start) in _BINARY.items() if start and re.match(start, data)), None)


def text_format(head: bytes, name: str) -> str:
    """The format that the first lines show. A file that has only a format's ending is still held to it."""
    shown = (kind for kind, (_, start) in _TEXT.items() if start and re.match(start, head, re.IGNORECASE))
    bare = re.sub(r"\.(gz|bz2|xz|zst|zip)$", "", name.lower())
    return next(shown, None) or _ENDINGS.get(PurePath(bare).suffix, "lgl" if _is_lgl(head) else "text")


def _is_lgl(head: bytes) -> bool:
    """Whether the lines `# name` are no comments, but sources above their targets."""
    if not re.fullmatch(rb"(# \S+\n([^\s#,;]+( [-+.\de]+)?\n)*+){2,}+.*", head):
        return False
    return not {*re.findall(rb"(?m)^# (\S+)", head)}.isdisjoint(re.findall(rb"(?m)^[^\s#]+", head))


def is_decoded(kind: str) -> bool:
    """Whether a format is text in the user's encoding. XML states its own."""
    return kind not in (*_BINARY, "graphml", "gexf")


def unread(kind: str) -> InputError:
    """The refusal of a format that is known and not read."""
    return InputError(f"This is {kind}, and is not read. {_CONVERSIONS.get(kind, _VIA_TABLE)}")
