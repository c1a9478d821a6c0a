"""Compare clusters with known labels."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs.network import name_array
from jax_ranmf.inputs.vocabulary import loosely
from jax_ranmf.limits import require_memory
from jax_ranmf.wording import listed

_NO_CLUSTER = {-1, "-1", "-1.0", "-1,0", "−1", "(1)", "1-"}  # a result may have been through a spreadsheet


@dataclass(frozen=True)
class Scores:
    """How well clusters match labels. 1 is a perfect match."""

    ami: float
    """Adjusted mutual information: 0 by chance, for any number of clusters."""
    nmi: float
    """Normalised mutual information, which grows with the number of clusters."""
    ari: float
    """Adjusted Rand index: 0 by chance."""
    accuracy: float
    """The share of nodes that are right when clusters and labels are paired one to one in the best way."""
    baseline_accuracy: float
    """The accuracy of one cluster that holds every node."""
    nodes: int
    """How many nodes were compared."""
    unclustered: int
    """Left out because their cluster is -1."""
    unlabelled: int
    """Left out because they have a cluster and no label."""
    missing: int
    """Left out because they have a label and are not in the result."""


def score_clusters(result: Any, labels: Any, *, mode: str | None = None, level: int | None = None) -> Scores:
    """Score a result against known labels, joining the two by node name.

    `result` is a fitted model, or maps each node to its cluster. `labels` maps nodes to labels (a dictionary
    or a pandas Series), or lists a label for every node in the result's order. None and NaN are no label.
    For a model, `labels` can also be the name of a node attribute, `mode` keeps one kind of node of a
    two-mode network, and `level` is a row of `levels_`.
    """
    from scipy.optimize import linear_sum_assignment
    from sklearn import metrics

    if hasattr(result, "labels_"):
        result, labels = _by_node(result, labels, mode, level)
    elif isinstance(labels, str) or mode is not None or level is not None:
        raise InputError("An attribute, mode= and level= need a fitted model as the result.")
    if not hasattr(result, "items"):
        raise InputError("The result must be a fitted model, or a mapping from each node to its cluster.")
    clusters = dict(result.items())
    if not hasattr(labels, "items") and len(labels) != len(clusters):
        raise InputError(
            f"There are {len(labels):,} labels for {len(clusters):,} nodes. Give one for each node, "
            "or a mapping from node to label."
        )
    pairs = labels.items() if hasattr(labels, "items") else zip(clusters, labels, strict=True)
    known = {node: label for node, label in pairs if label is not None and label == label}
    clustered = [node for node, cluster in clusters.items() if cluster not in _NO_CLUSTER]
    shared = [node for node in clustered if node in known]
    if not shared:
        raise InputError(
            f"No clustered node has a label. The result has nodes such as {listed(clustered, 3)}, and the "
            f"labels {listed(list(known), 3)}. Check that both spell the names the same way."
        )
    missing = [node for node in known if node not in clusters]
    unlabelled = {loosely(str(node)): node for node in clustered if node not in known}
    if alike := [node for node in missing if loosely(str(node)) in unlabelled]:
        pair = listed([alike[0], unlabelled[loosely(str(alike[0]))]])
        message = f"Names that look alike, such as {pair}, are different nodes and are left out."
        warnings.warn(message, InputWarning, stacklevel=2)

    found, true = (_numbered(mapping[node] for node in shared) for mapping in (clusters, known))
    shape = int(found.max()) + 1, int(true.max()) + 1
    require_memory(48 * shape[0] * shape[1], f"Comparing {shape[0]:,} clusters with {shape[1]:,} labels")
    counts = metrics.cluster.contingency_matrix(true, found)
    return Scores(
        ami=float(metrics.adjusted_mutual_info_score(true, found)),
        nmi=float(metrics.normalized_mutual_info_score(true, found)),
        ari=float(metrics.adjusted_rand_score(true, found)),
        accuracy=float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(shared)),
        baseline_accuracy=float(counts.sum(axis=1).max() / len(shared)),
        nodes=len(shared),
        unclustered=len(clusters) - len(clustered),
        unlabelled=len(clustered) - len(shared),
        missing=len(missing),
    )


def _by_node(model: Any, labels: Any, mode: str | None, level: int | None) -> tuple[dict[Any, int], Any]:
    """A model's clusters and the labels, under keys that tell the nodes of two modes apart."""
    from jax_ranmf.outputs.level import level_of

    view = level_of(model, level)
    network, names = view.network, view.network.nodes.tolist()
    rows, mode_names = np.arange(len(names)), network.mode_names or ()
    if mode is not None:
        if mode not in mode_names:
            raise InputError(f"There is no mode {mode!r}; the network has {listed(mode_names) or 'one'}.")
        rows = rows[network.modes == mode_names.index(mode)]
    labels = network.attribute(labels) if isinstance(labels, str) else labels
    keys = [names[row] for row in rows]
    if not hasattr(labels, "items"):
        labels = name_array(list(labels))[rows] if len(labels) == len(names) else labels
        keys = keys if len(set(keys)) == len(keys) else rows.tolist()
    elif twice := [name for name, count in Counter(keys).items() if count > 1]:
        raise InputError(
            f"The name {listed(twice[:1])} belongs to a node of each mode. Choose from "
            f"{listed(mode_names)} with mode=."
        )
    return dict(zip(keys, view.labels[rows].tolist(), strict=True)), labels


def _numbered(values: Iterable[Hashable]) -> np.ndarray:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])
