"""The nodes that the page's search looks through, packed to fit the room that is left."""

import base64
import gzip
import json

import numpy as np

from jax_ranmf.inputs.modes import mode_of_nodes
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.outputs.level import Level
from jax_ranmf.outputs.marks import DRAWING

_LONGEST = 200  # characters of a cell


def search_index(view: Level, room: int) -> dict[str, object]:
    """The columns, each as gzipped JSON in base64, for the nodes from the largest down.

    To fit in `room` bytes, the bulkiest attributes are left out, and after them the smallest nodes.
    """
    network, model = view.network, view.model
    rows = np.argsort(-view.node_weights, kind="stable")
    label = network.label_attribute()
    columns = {
        "name": view.shown_names,
        "id": None if np.array_equal(view.shown_names, network.nodes) else network.nodes,
        "mode": mode_of_nodes(network),
        "cluster": view.labels,
        "confidence": np.round(100 * model.confidence_).astype(int),
        "outlier score": np.round(model.outlier_scores_.astype(float), 2),
        "edges out": view.degrees["edges_out"],
        "edges in": view.degrees["edges_in"],
    }
    own = [(name, values) for name, values in columns.items() if values is not None]
    rows = rows[: room // 6]  # no more than these could fit, so the rest are never packed
    while True:
        packed = _packed(own, rows)
        if (used := sum(len(text) for _, text in packed)) <= room:
            break
        rows = rows[: int(0.95 * len(rows) * room / used)]

    hidden = (label, *DRAWING) if {"x", "y"} <= network.attributes.keys() else (label,)
    others = _packed([pair for pair in network.attributes.items() if pair[0] not in hidden], rows)
    left_out = []
    while used + sum(len(name) + len(text) for name, text in others) > room:
        others.remove(bulkiest := max(others, key=lambda pair: len(pair[1])))
        left_out.append(bulkiest[0])
    return {"own": packed, "attributes": others, "nodes": len(rows), "left_out": left_out}


def _packed(columns: list[tuple[str, np.ndarray]], rows: np.ndarray) -> list[tuple[str, str]]:
    def pack(values: np.ndarray) -> str:
        cells = values[rows].tolist()
        if values.dtype.kind != "i" or np.abs(values).max() >= 2**53:  # JavaScript would round these
            cells = [text_of(cell)[:_LONGEST] for cell in cells]
        text = json.dumps(cells, separators=(",", ":")).encode()
        return base64.b64encode(gzip.compress(text, 4, mtime=0)).decode()

    return [(name, pack(values)) for name, values in columns]
