"""Questions to a fitted model, by node name: where new nodes belong, and what makes a node or an edge odd."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from jax_ranmf.estimator import features, names
from jax_ranmf.estimator.fitted import Fitted
from jax_ranmf.inputs import as_network
from jax_ranmf.inputs.network import name_array
from jax_ranmf.pipeline import memberships
from jax_ranmf.pipeline.outliers import Outliers
from jax_ranmf.pipeline.partitions import entries, entry_rows, one_hot, reweighted, without_loops
from jax_ranmf.pipeline.result import Columns

MOST_TOWARD = 3


def place(model: Fitted, data: Any, nodes: Any, given: Any) -> Columns:
    """The clusters of new nodes, from their edges with the model's clustered nodes and their features."""
    network = as_network(data)
    known = names.shared(model, network)
    if nodes is None:
        rows = np.flatnonzero(known < 0)
    else:
        rows = names.require(network.nodes, nodes, "nodes", network)
    renumber = one_hot(np.where(model.labels_[known] >= 0, known, -1), len(model.labels_))
    matrix = without_loops(network.adjacency)
    edges = [sp.csr_array(side @ renumber) for side in (matrix[rows], matrix[:, rows].T)]

    modes = None if network.modes is None else network.modes[rows]
    own = features.of_placed(
        model.feature_codes_, model.clustering_.job.features, network, given, rows, known[rows]
    )
    shares = memberships.of_placed(model.clustering_, edges, known[rows], modes, own)
    linked = np.diff(edges[0].indptr) + np.diff(edges[1].indptr) + (0 if own is None else own.known) > 0
    shares[~linked] = 1 / model.n_clusters_
    return {
        "node": network.nodes[rows],
        "cluster": np.where(linked, shares.argmax(axis=1), -1),
        "confidence": shares.max(axis=1) * linked,
        "memberships": shares,
    }


def outlier_reasons(model: Fitted, odd: Outliers, nodes: Any) -> Columns:
    if nodes is None:
        rows = np.flatnonzero(model.outliers_)
        rows = rows[np.argsort(-model.outlier_scores_[rows], kind="stable")]
    else:
        rows = names.require(model.nodes_, nodes, "nodes", model.network_)
    # Surprise is measured from the mean, so that a node with only chance edges still has clusters to name.
    excess = reweighted(odd.edges, np.maximum(odd.edges.data - odd.edges.data.mean(), 0))
    members, sends = one_hot(model.labels_, model.n_clusters_), odd.sends[rows].astype(float)
    sums = sp.csr_array(
        (sp.diags_array(sends) @ excess[rows] + sp.diags_array(1 - sends) @ excess[:, rows].T) @ members
    )
    order = np.lexsort((-sums.data, entry_rows(sums)))
    toward = [part[:MOST_TOWARD].tolist() for part in np.split(sums.indices[order], sums.indptr[1:-1])]
    return {
        "node": model.nodes_[rows],
        "outlier_score": model.outlier_scores_[rows],
        "role": name_array(["receiver", "sender"])[sends.astype(int)],
        "toward": name_array(toward[: len(rows)]),
    }


def surprising_edges(model: Fitted, odd: Outliers, count: int) -> Columns:
    sources, targets, surprises = entry_rows(odd.edges), odd.edges.indices, odd.edges.data
    # Edges between the same two clusters tie, and then those between the odder nodes come first.
    least = np.partition(surprises, -count)[-count] if 0 < count < len(surprises) else -np.inf
    edges = np.flatnonzero(surprises >= least)
    oddness = odd.scores[sources[edges]] + odd.scores[targets[edges]]
    edges = edges[np.lexsort((-oddness, -surprises[edges]))[:count]]
    return {
        "source": model.nodes_[sources[edges]],
        "target": model.nodes_[targets[edges]],
        "weight": entries(model.adjacency_, sources[edges], targets[edges]),
        "surprise": surprises[edges],
    }
