"""A fitted model as tables of nodes, clusters, flows and edges. Each comes as columns or as a DataFrame."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from jax_ranmf.errors import InputError, import_extra
from jax_ranmf.inputs.modes import mode_of_nodes
from jax_ranmf.inputs.network import add, name_array
from jax_ranmf.limits import require_memory
from jax_ranmf.outputs.level import Level, level_of

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, np.ndarray]

_MOST_DESTINATIONS = 3
_MOST_MEMBERS = 5


def node_table(model: Any, memberships: bool = False, *, level: int | None = None) -> "pd.DataFrame":
    """A row for each node: `node`, `cluster`, `confidence`, `outlier_score`, its sizes and its attributes.

    `memberships` adds `membership_0` and onwards. `level` is the row of `levels_` that gives `cluster`.
    """
    view = level_of(model, level)
    return _frame(with_attributes(node_columns(view, memberships), view.network.attributes))


def cluster_summary(model: Any, *, level: int | None = None) -> "pd.DataFrame":
    """A row for each cluster: its size, where its weight goes, its members and what marks them."""
    return _frame(cluster_columns(level_of(model, level)))


def flow_table(model: Any, *, level: int | None = None) -> "pd.DataFrame":
    """The total weight from each cluster (rows) to each cluster (columns), in the input's units."""
    return _frame(flow_columns(level_of(model, level))).set_index("from_cluster")


def node_columns(view: Level, memberships: bool = False) -> Columns:
    """The node table without the network's attributes."""
    model, network = view.model, view.network
    columns = {
        "node": network.nodes,
        "cluster": view.labels,
        "confidence": model.confidence_,
        "outlier_score": model.outlier_scores_,
    }
    if (modes := mode_of_nodes(network)) is not None:
        columns["mode"] = modes
    columns |= _cluster_names(view, view.labels)
    if memberships:
        if not view.is_chosen:
            raise InputError(
                f"Memberships exist only at level {level_of(model).number}. Leave one of them out."
            )
        columns |= {f"membership_{i}": column for i, column in enumerate(model.memberships_.T)}
    if len(model.levels_) > 1:
        columns |= {f"level_{i}": labels for i, labels in enumerate(model.levels_)}
    if model.previous_labels_ is not None:
        columns["previous_cluster"] = model.previous_labels_
    if view.stability is not None:
        columns["stability"] = view.stability.nodes
    return columns | {"outlier": model.outliers_, "outlier_reason": _reason_column(view)} | view.degrees


def _reason_column(view: Level) -> np.ndarray:
    """Text such as "sender toward clusters 3, 5" for each marked node, and None for the others."""
    reasons = np.full(len(view.labels), None)
    of_level = "" if view.is_chosen else f" of level {level_of(view.model).number}"
    for row, role, toward in outlier_reasons(view, np.flatnonzero(view.model.outliers_)):
        noun, numbers = "clusters" if len(toward) > 1 else "cluster", ", ".join(map(str, toward))
        reasons[row] = f"{role} toward {noun} {numbers}{of_level}" if toward else role
    return reasons


def with_attributes(columns: Columns, attributes: Columns) -> Columns:
    """The columns and then the attributes. One with a column's name gets a number: `cluster_2`."""
    free = {name: values for name, values in attributes.items() if name not in columns}
    return add(columns | free, ((name, values) for name, values in attributes.items() if name in columns))


def cluster_columns(view: Level) -> Columns:
    clusters = np.arange(len(view.sizes))
    columns = {
        "cluster": clusters,
        **_cluster_names(view, clusters),
        "size": view.sizes,
        "weight_out": view.flows.sum(axis=1),
        "weight_in": view.flows.sum(axis=0),
        "share_inside": view.share_inside,
        "mean_confidence": view.mean(view.model.confidence_),
        "main_destinations": name_array(main_partners(view.flows)),
        "typical_members": _first_members(view, view.typical),
        "largest_members": _first_members(view, view.largest),
        "description": name_array(view.descriptions),
        "marks": name_array([list(map(str, marks)) for marks in view.marks]),
    }
    if view.number > 0:
        above = view.model.levels_[view.number - 1]
        columns["parent"] = np.array([above[rows[0]] if len(rows) else -1 for rows in view.largest])
    if view.stability is not None:
        columns["stability"] = view.stability.clusters if view.is_chosen else view.mean(view.stability.nodes)
    return columns


def flow_columns(view: Level) -> Columns:
    k = len(view.sizes)
    require_memory(8 * k * k, f"A table of the flows between {k:,} clusters")
    received = {f"to_{i}": flows for i, flows in enumerate(view.flows.toarray().T)}
    return {"from_cluster": np.arange(k)} | received


def edge_columns(view: Level, count: int) -> Columns:
    """The most surprising edges, with the clusters of their ends, and their labels if nodes have any."""
    columns = dict(view.model.surprising_edges(count))
    ends = dict(zip(("source", "target"), edge_rows(view, columns), strict=True))
    columns |= {f"{end}_cluster": view.labels[rows] for end, rows in ends.items()}
    if view.shown_names is not view.network.nodes:
        columns |= {f"{end}_label": view.shown_names[rows] for end, rows in ends.items()}
    return columns


def edge_rows(view: Level, edges: Columns) -> np.ndarray:
    """The rows of some edges' sources and targets. Where modes share a name, the edge tells which."""
    ends = {*edges["source"].tolist(), *edges["target"].tolist()}
    rows_of: dict[Any, list[int]] = {name: [] for name in ends}
    for row, name in enumerate(view.network.nodes.tolist()):
        if name in ends:
            rows_of[name].append(row)
    pairs = [
        next((i, j) for i in rows_of[source] for j in rows_of[target] if view.network.adjacency[i, j])
        for source, target in zip(edges["source"].tolist(), edges["target"].tolist(), strict=True)
    ]
    return np.array(pairs, np.int64).reshape(-1, 2).T


def outlier_reasons(view: Level, rows: np.ndarray) -> list[tuple[int, str, list[int]]]:
    """Each of these rows, with the role in which it is odd and the clusters concerned."""
    if not len(rows):
        return []
    reasons = view.model.outlier_reasons(view.network.exact_names(rows))
    return list(zip(rows.tolist(), reasons["role"], map(list, reasons["toward"]), strict=True))


def main_partners(flows: sparse.csr_array) -> list[list[int]]:
    """For each cluster, the other clusters that get most of what it sends."""
    partners = []
    for cluster, (start, end) in enumerate(zip(flows.indptr[:-1], flows.indptr[1:], strict=True)):
        heaviest = np.argsort(-flows.data[start:end], kind="stable")[: _MOST_DESTINATIONS + 1]
        others = flows.indices[start:end][heaviest]
        partners.append(others[others != cluster][:_MOST_DESTINATIONS].tolist())
    return partners


def _first_members(view: Level, members: list[np.ndarray]) -> np.ndarray:
    return name_array([view.shown_names[rows[:_MOST_MEMBERS]].tolist() for rows in members])


def _cluster_names(view: Level, labels: np.ndarray) -> Columns:
    if all(name is None for name in view.model.cluster_names_):
        return {}
    return {"cluster_name": name_array([*view.pinned_names, None])[labels]}


def _frame(columns: Columns) -> "pd.DataFrame":
    return import_extra("pandas", "pandas", "A DataFrame").DataFrame(columns)
