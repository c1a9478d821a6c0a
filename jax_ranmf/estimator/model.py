"""The estimator. `jax_ranmf.RANMF` adds scikit-learn's bases, which the command has no time to import."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from jax_ranmf.core.arguments import whole_number
from jax_ranmf.errors import InputError, require_fitted
from jax_ranmf.estimator import features as node_features
from jax_ranmf.estimator import links, names, queries
from jax_ranmf.estimator.fitted import Fitted, adopt
from jax_ranmf.inputs import as_network
from jax_ranmf.inputs.network import name_array
from jax_ranmf.pipeline import fitting, joint, stability
from jax_ranmf.pipeline.options import make_options
from jax_ranmf.pipeline.result import Columns, Job
from jax_ranmf.pipeline.warm import Earlier


@dataclass(eq=False, repr=False)
class Model(Fitted):
    """Cluster a directed network by robust asymmetric non-negative matrix factorisation.

    Args:
        n_clusters: the most clusters. "auto" chooses, and gives 1 for a graph with no structure.
        structure: "communities" (groups that link inside), "flows" (groups that send and receive alike)
            or "auto" (whichever describes the graph better).
        method: "default", or "paper" (its rules on the raw matrix, and no more).
        robust: whose odd edges count for less: "both", "receivers", "senders" or "none". "auto" is "both",
            or "receivers" for the paper's method.
        gamma: the size, in typical nodes, past which a node whose edges show no pattern is discounted.
            For the paper's method, the residual norm past which it is.
        loss: "cauchy", "gaussian", "l21", or a function `loss(r2, gamma)`.
        smoothness: the strength of the graph regulariser.
        solver: "accelerated", "multiplicative", "optax", an optax optimiser or a `Solver`.
        restarts: the starts for each matrix.
        max_steps: the most steps of one run.
        random_state: a seed, a NumPy generator, or None for a fresh seed.

    The fitted attributes are listed in docs/estimator.md. The main ones are `labels_`, `memberships_`,
    `confidence_` and `outlier_scores_`, each with a row for every name in `nodes_`.
    """

    n_clusters: int | str = "auto"
    _: KW_ONLY
    structure: str = "auto"
    method: str = "default"
    robust: str = "auto"
    gamma: float | str = "auto"
    loss: Any = "cauchy"
    smoothness: float = 0.0
    solver: Any = "auto"
    restarts: int | str = "auto"
    max_steps: int | str = "auto"
    random_state: Any = 0

    def fit(
        self,
        X: Any,
        y: None = None,
        *,
        features: Any = None,
        pinned: Any = None,
        warm_start: "Model | None" = None,
        progress: fitting.Progress | None = None,
    ) -> Self:
        """Cluster `X`, which is anything that `as_network` reads. `y` is ignored.

        Args:
            features: what else is known of the nodes: a dense or sparse matrix with a row for each, a frame
                indexed by name, or names of the network's node attributes. Values may be missing.
            pinned: labels that some nodes must keep, as a mapping from their names.
            warm_start: a fitted model to continue from. Clusters that persist keep their numbers.
            progress: called as `progress(stage, done, total)`.
        """
        options, network = make_options(self), as_network(X)
        classes, class_names = names.pinned_classes(network, pinned)
        codes, described = node_features.learn(network, features)
        earlier, known = None, {}
        if warm_start is not None:
            if not isinstance(warm_start, Fitted) or not hasattr(warm_start, "labels_"):
                raise InputError(f"warm_start must be a fitted model; got {warm_start!r:.80}.")
            earlier = Earlier(warm_start.clustering_, names.shared(warm_start, network))
            departed = len(warm_start.nodes_) - int(np.sum(earlier.rows >= 0))
            known = {"previous_labels_": earlier.moved(warm_start.labels_), "departed_": departed}
            if options.paper and options.k is None:
                options = options._replace(k=warm_start.n_clusters_)
        job = Job(network.adjacency, options, network.modes, classes, features=described)
        found = joint.fit(job, earlier, progress)

        inherited = [] if warm_start is None else list(warm_start.cluster_names_)
        inherited = [None if name in class_names else name for name in inherited]
        cluster_names = name_array((inherited + [None] * found.k)[: found.k])
        if found.of_classes is not None:
            cluster_names[found.of_classes] = name_array(class_names)
        adopt(self, found, network, cluster_names, feature_codes_=codes, **known)
        return self

    def fit_predict(self, X: Any, y: None = None, **options: Any) -> np.ndarray:
        """`fit(X, **options).labels_`."""
        return self.fit(X, **options).labels_

    def place(self, X: Any, nodes: Any = None, *, features: Any = None) -> Columns:
        """The clusters of the nodes of `X` that the model does not have, or of `nodes`, with no refit.

        Only edges to and from the model's own nodes count, and `features` if the model was fitted with
        them. A node with neither gets cluster -1. The result has the columns `node`, `cluster`, `confidence`
        and `memberships`.
        """
        return queries.place(self._fitted(), X, nodes, features)

    def link_scores(self, sources: Any, targets: Any) -> np.ndarray:
        """The expected weight of each link `source → target`, in the input's units."""
        return links.link_scores(self._fitted(), sources, targets)

    def top_links(self, nodes: Any, count: int = 10) -> Columns:
        """The likeliest new links from each of `nodes`, as the columns `source`, `target` and `score`."""
        return links.top_links(self._fitted(), nodes, count)

    def outlier_reasons(self, nodes: Any = None) -> Columns:
        """Why each of `nodes` is odd, by default those that `outliers_` marks, the oddest first.

        The columns are `node`, `outlier_score`, `role` ("sender" or "receiver") and `toward`: up to three
        clusters at the other end of its most surprising edges.
        """
        return queries.outlier_reasons(self._fitted(), self._odd, nodes)

    def surprising_edges(self, count: int = 20) -> Columns:
        """The edges that the clusters explain least, as `source`, `target`, `weight` and `surprise`."""
        return queries.surprising_edges(self._fitted(), self._odd, whole_number(count, "count", 0))

    def stability(self, resamples: int = 20) -> stability.Stability:
        """Fit again, with this model's options, to `resamples` graphs that each lack a fifth of the edges."""
        return stability.resample(self._fitted().clustering_, whole_number(resamples, "resamples", 1))

    def _fitted(self) -> Self:
        require_fitted(self)
        return self
