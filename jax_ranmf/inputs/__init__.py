"""Turn a matrix, a graph object, a table or a file into a `Network`.

Every reader returns `Edges`, and `network.build` checks and sums them. Readers and the libraries behind
them are imported when first needed, which keeps start-up short.
"""

import os
import sys
from collections.abc import Hashable
from typing import Any

from jax_ranmf.inputs.files import read_file, read_labels
from jax_ranmf.inputs.network import Edges, Network, build
from jax_ranmf.inputs.options import ReadOptions

__all__ = ["Network", "ReadOptions", "as_network", "read_labels"]

_FRAMES = {
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table", "RecordBatch"),
}


def as_network(data: Any, *, nodes: Any = None, join_on: Hashable = None, **options: Any) -> Network:
    """Read `data` as a weighted directed network, without changing it.

    `data` is a square matrix (SciPy sparse, NumPy, JAX or nested lists), a networkx or igraph graph, a
    pandas, polars or Arrow table, or a path ("-" for standard input). A `Network` is returned as it is. The
    options are the fields of `ReadOptions`. Bad input raises `InputError`.

    `nodes` is a table of node attributes to join by name: a path, a table or a dictionary of columns.
    `join_on` is its column of node names, which is needed only if several columns could be.
    """
    settings = ReadOptions(**options)
    if nodes is not None:
        from jax_ranmf.inputs.attributes import join_nodes

        return join_nodes(as_network(data, **options), nodes, join_on, settings.encoding)
    if isinstance(data, Network):
        return data
    if isinstance(data, str | os.PathLike):
        return read_file(os.fsdecode(data), settings)
    return build(_read_object(data, settings.for_readers()), settings)


def _read_object(data: Any, options: ReadOptions) -> Edges:
    from jax_ranmf.inputs import arrays, graphs

    if _is_a(data, "networkx", "Graph"):
        return graphs.from_networkx(data, options)
    if _is_a(data, "igraph", "Graph"):
        return graphs.from_igraph(data, options)
    for library, classes in _FRAMES.items():
        if _is_a(data, library, *classes):
            from jax_ranmf.inputs.frames import from_frame

            return from_frame(data, library, options)
    return arrays.from_matrix(data, options)


def _is_a(data: Any, library: str, *classes: str) -> bool:
    """Test a type without importing its library: a caller who holds an instance has imported it."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, name) for name in classes))
