"""The attributes of a fitted model. Those that cost time or memory are worked out on first use."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from jax_ranmf.core.graph import Graph
from jax_ranmf.estimator.feature_codes import Codes
from jax_ranmf.inputs import Network
from jax_ranmf.limits import require_memory
from jax_ranmf.pipeline import factors, levels, memberships, outliers, stability
from jax_ranmf.pipeline.features import Trust
from jax_ranmf.pipeline.partitions import between_clusters, by_size
from jax_ranmf.pipeline.result import Clustering, Columns


class Fitted:
    """docs/estimator.md describes each attribute. Arrays have a row for each name in `nodes_`."""

    clustering_: Clustering  # what the others are worked out from
    network_: Network
    nodes_: np.ndarray
    adjacency_: sp.csr_array
    n_features_in_: int
    labels_: np.ndarray
    n_clusters_: int
    cluster_names_: np.ndarray
    gamma_: float
    candidates_: Columns
    k_scores_: Columns
    previous_labels_: np.ndarray | None
    departed_: int | None
    feature_codes_: Codes | None  # how `place` reads features
    trust_: dict[str, float]

    @cached_property
    def levels_(self) -> np.ndarray:
        found = self.clustering_
        coarse = [
            by_size(np.append(groups, np.int64(-1))[found.labels])
            for groups in levels.coarser(found.quotient)
        ]
        return np.stack([*coarse, self.labels_, *([] if found.finer is None else [found.finer])])

    @cached_property
    def memberships_(self) -> np.ndarray:
        return memberships.of_fitted(self.clustering_)

    @cached_property
    def confidence_(self) -> np.ndarray:
        return stability.confidence(self.clustering_, self._margins, lambda: self._reseeded)

    @cached_property
    def agreement_(self) -> float:
        return stability.mean_agreement(self.labels_, self._reseeded)

    @cached_property
    def _reseeded(self) -> list[np.ndarray]:
        return stability.reseeded(self.clustering_, lambda: self._margins)

    @cached_property
    def _margins(self) -> np.ndarray:
        return stability.margin_confidence(self.clustering_)

    @cached_property
    def _odd(self) -> outliers.Outliers:
        return outliers.find(self.clustering_)

    @cached_property
    def outlier_scores_(self) -> np.ndarray:
        return self._odd.scores

    @cached_property
    def outliers_(self) -> np.ndarray:
        return self._odd.marked

    @cached_property
    def flows_(self) -> np.ndarray:
        require_memory(8 * self.n_clusters_**2, f"The flows among {self.n_clusters_:,} clusters")
        return between_clusters(self.adjacency_, self.labels_, self.n_clusters_).toarray()

    @cached_property
    def structure_(self) -> str:
        return self.clustering_.quotient.structure

    @cached_property
    def strength_(self) -> float:
        graph = self.clustering_.graph
        return float(self.clustering_.score * graph.repeats / graph.totals.sent.sum())

    @cached_property
    def _factorised(self) -> Clustering:
        return factors.factorised(self.clustering_)

    @cached_property
    def matrix_(self) -> Graph:
        return factors.matrix(self._factorised)

    @cached_property
    def W_(self) -> np.ndarray:
        return factors.dense_W(self._factorised)

    @cached_property
    def H_(self) -> np.ndarray:
        return factors.dense_H(self._factorised)

    @cached_property
    def history_(self) -> np.ndarray:
        return factors.history(self._factorised)

    @cached_property
    def loss_(self) -> float:
        return float(self.history_[-1])

    @cached_property
    def n_iter_(self) -> int:
        return len(self.history_) - 1


def adopt(
    model: Fitted, clustering: Clustering, network: Network, cluster_names: np.ndarray, **known: Any
) -> None:
    """Give `model` a new result in place of its last. `known` are attributes that need no work."""
    ks, fitted = sorted(clustering.k_scores), clustering.factors
    trust = clustering.trust or Trust(1.0, 0.0, 0)
    state = {
        name: value
        for name, value in vars(model).items()
        if not name.endswith("_") and name not in vars(Fitted)
    }
    state |= {
        "clustering_": clustering,
        "network_": network,
        "nodes_": network.nodes,
        "adjacency_": network.adjacency,
        "n_features_in_": len(network.nodes),
        "labels_": clustering.labels.astype(np.int64),
        "n_clusters_": clustering.k,
        "cluster_names_": cluster_names,
        "gamma_": clustering.job.options.gamma if fitted is None else fitted.gamma,
        "candidates_": clustering.candidates,
        "k_scores_": {"k": np.array(ks), "score": np.array([clustering.k_scores[k] for k in ks])},
        "previous_labels_": None,
        "departed_": None,
        "feature_codes_": None,
        "trust_": {"links": trust.links, "features": trust.features},
    }
    vars(model).clear()
    vars(model).update(state | known)
