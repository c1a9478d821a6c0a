"""Fitted models put together by hand, so that outputs are tested on known values and without compiling."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy import sparse

from jax_ranmf import Network
from jax_ranmf.inputs.network import name_array


class Handmade(SimpleNamespace):
    """What the outputs read of a fitted model. Later nodes are more confident, and odder."""

    def outlier_reasons(self, nodes):
        return {"role": ["sender"] * len(nodes), "toward": [[0]] * len(nodes)}

    def surprising_edges(self, count):
        edges = self.adjacency_.tocoo()
        chosen = np.flatnonzero(self.labels_[edges.row] != self.labels_[edges.col])[:count]
        ends = {"source": self.nodes_[edges.row[chosen]], "target": self.nodes_[edges.col[chosen]]}
        return ends | {"weight": edges.data[chosen], "surprise": np.ones(len(chosen))}

    @property
    def memberships_(self):
        members = self.labels_[:, None] == np.arange(self.n_clusters_)[None, :]
        return np.where(self.labels_[:, None] < 0, 1 / self.n_clusters_, members).astype(np.float32)


def fitted(network, labels, nodes=None, cluster_names=None, attributes=None, **values):
    labels = np.asarray(labels)
    n, k = len(labels), int(labels.max()) + 1
    if not isinstance(network, Network):
        names = np.arange(n) if nodes is None else name_array(nodes)
        network = Network(sparse.csr_array(network, dtype=float), names, f"{n} nodes, 2 edges; handmade")
    network = replace(network, attributes=network.attributes | (attributes or {}))
    usual = {
        "n_clusters": k,
        "network_": network,
        "nodes_": network.nodes,
        "adjacency_": network.adjacency,
        "labels_": labels,
        "levels_": labels[None],
        "n_clusters_": k,
        "confidence_": np.where(labels < 0, 0, np.linspace(0.5, 1, n)),
        "outlier_scores_": np.where(labels < 0, 0, np.arange(n) / 4).astype(np.float32),
        "outliers_": np.zeros(n, bool),
        "structure_": "communities",
        "strength_": 1.0,
        "agreement_": 0.95,
        "previous_labels_": None,
        "departed_": None,
        "history_": np.array([3.0, 2.0, 1.5]),
        "k_scores_": {"k": np.array([1, k]), "score": np.array([0.0, 9.0])},
        "cluster_names_": name_array(cluster_names or [None] * k),
    }
    return Handmade(**usual | values)


def small(nodes=("a", "b", "c", "d", "e", "alone"), cluster_names=None, **values):
    """Two clusters and an isolated node."""
    adjacency = np.zeros((6, 6))
    adjacency[[0, 1, 2, 2, 3, 4], [1, 2, 0, 3, 4, 4]] = 1, 2, 3, 0.1, 5, 4_116_245.205717
    return fitted(adjacency, [0, 0, 0, 1, 1, -1], nodes, cluster_names, **values)


def ring(nodes, **values):
    n = len(nodes)
    return fitted(np.roll(np.eye(n), 1, axis=1), np.arange(n) % 2, nodes, **values)
