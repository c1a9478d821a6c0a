"""The stages in their order: from a raw graph to labels, once or as a sweep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh
from jax.tree_util import Partial
from jax.typing import ArrayLike

from jax_ranmf import tuning
from jax_ranmf.core.arguments import check_gammas, require_number, whole_number
from jax_ranmf.core.batching import batch_width, map_in_chunks
from jax_ranmf.core.fit import factorize
from jax_ranmf.core.graph import Graph, as_graph
from jax_ranmf.core.loop import Fit, Status
from jax_ranmf.core.losses import Loss, cauchy, gaussian, get_loss
from jax_ranmf.core.low_rank import LowRankGraph
from jax_ranmf.core.solvers import get_solver
from jax_ranmf.core.spreading import make_grid, spread
from jax_ranmf.errors import choose
from jax_ranmf.limits import check_clusters
from jax_ranmf.stages import judge
from jax_ranmf.stages.blocks import Observed, observe, polish
from jax_ranmf.stages.embedding import affinity, embed
from jax_ranmf.stages.factors import kmeans_labels, label_start, read_out
from jax_ranmf.stages.robust import SIDES, Sides, strong_is_clearer, unexplained_sizes, weigh
from jax_ranmf.stages.weights import read_weights

SLOW_SOLVER_STEPS = 300
TOL = 1e-3  # for a long run. A short one takes all its steps, and compiles no stopping test


class Method(NamedTuple):
    """The options that shape the compiled programs. `make_method` checks them."""

    structure: str
    robust: str
    loss: Loss
    smoothness: float
    solver: Any
    max_steps: int

    @property
    def leans(self) -> tuple[float, ...]:
        """The `lean` of each matrix that is tried."""
        return {"auto": (1.0, tuning.FLOW_ODDS), "communities": (0.0,), "flows": (np.inf,)}[self.structure]


class Clusters(NamedTuple):
    """What `cluster_graph` finds."""

    labels: Array  # (n,); -1 for a node with no edge to or from another
    memberships: Array  # (n, k), with rows that sum to 1
    score: Array  # the judge's, in nats
    fit: Fit  # of the matrix that `affinity` gives for `lean`
    lean: Array


def make_method(
    structure: str = "auto",
    robust: str = "both",
    loss: str | Loss = "cauchy",
    smoothness: float = 0.0,
    solver: Any = "accelerated",
    max_steps: int | None = None,
) -> Method:
    choose(dict.fromkeys(("auto", "communities", "flows")), structure, "structure")
    choose(SIDES, robust, "robust")
    get_solver(solver)
    loss = get_loss(loss)
    if max_steps is None:
        max_steps = tuning.STEPS if solver == "accelerated" else SLOW_SOLVER_STEPS
    loss = gaussian if loss is cauchy and robust == "none" else loss
    return Method(structure, robust, loss, smoothness, solver, max_steps)


def cluster_graph(
    graph: Any, k: int, key: Array, *, gamma: ArrayLike | None = None, **options: Any
) -> Clusters:
    """At most `k` clusters by the default method's stages. It works under `jit`, `vmap` and `grad`.

    Args:
        gamma: the size, in typical nodes, past which a node whose edges show no pattern is discounted. It
            is the scale of the loss in the robust weights and in the factorisation alike.
        options: `structure`, `robust`, `loss`, `smoothness`, `solver` and `max_steps`, as for `RANMF`.
    """
    graph, gamma = as_graph(graph), tuning.GAMMA if gamma is None else gamma
    require_number(gamma, "gamma", "`sweep_clusters` or `jax.vmap`")
    check_gammas(gamma)
    check_clusters(k := whole_number(k, "k", 1), graph.n)
    return _cluster_graph(graph, key, jnp.asarray(gamma, graph.dtype), k, make_method(**options))


def sweep_clusters(
    graph: Any,
    k: int,
    gammas: Sequence[float] | ArrayLike,
    restarts: int = 4,
    key: Array | None = None,
    *,
    mesh: Mesh | None = None,
    **options: Any,
) -> Clusters:
    """`cluster_graph` for every gamma from the same `restarts` keys. Each field gains those two axes.

    With a `mesh`, each of its devices gets the whole graph and an equal share of the runs, as in `sweep`.
    """
    graph = as_graph(graph)
    check_clusters(k := whole_number(k, "k", 1), graph.n)
    grid = make_grid(gammas, restarts, key, graph.dtype)
    return spread(_batch, graph, (k, make_method(**options)), grid, graph, k, mesh)


def _batch(gammas: Array, keys: Array, graph: Graph, k: int, method: Method) -> Clusters:
    screened = _screened(graph, k, method)
    # The embedding is about four times as wide as W.
    width = batch_width(graph.n, 4 * k, graph.dtype.itemsize, fixed_steps=False)
    return map_in_chunks(lambda run: _clusters(*screened, run[0], run[1], k, method), (keys, gammas), width)


@jax.jit(static_argnames=("k", "method"))
def _cluster_graph(graph: Graph, key: Array, gamma: Array, k: int, method: Method) -> Clusters:
    graph, sizes, judged = _screened(graph, k, method)
    return _clusters(graph, sizes, judged, key, gamma, k, method)


def _screened(graph: Graph, k: int, method: Method) -> tuple[Graph, Sides, Observed]:
    """What depends on neither the key nor gamma: the graph as read, its sizes, and the judge's view."""
    fixed = lax.stop_gradient(graph)
    graph = read_weights(
        graph, lax.cond(_weighted(fixed), lambda: strong_is_clearer(fixed, k), lambda: False)
    )
    sizes, _ = unexplained_sizes(graph, k)
    # Every gamma is judged on the same graph, that of the default one, so that their scores compare.
    return graph, sizes, observe(graph, weigh(sizes, None, method.loss, method.robust))


def _clusters(
    graph: Graph, sizes: Sides, judged: Observed, key: Array, gamma: Array, k: int, method: Method
) -> Clusters:
    observed = observe(graph, weigh(sizes, gamma, method.loss, method.robust))
    embedding = embed(observed.graph, k, key)

    def candidate(lean: Array) -> Clusters:
        matrix = affinity(lax.stop_gradient(observed.graph), embedding, k, lean)
        fit, labels = factor_labels(
            matrix, observed.graph, kmeans_labels(matrix, k, key), k, gamma, k, method
        )
        labels, memberships, _ = polish(observed, labels, k, method.structure == "communities")
        score = lax.stop_gradient(judge.score_partition(judged, labels, k, method.structure))
        return Clusters(
            labels, memberships, jnp.where(fit.status == Status.NON_FINITE, -jnp.inf, score), fit, lean
        )

    found = lax.map(candidate, jnp.array(method.leans, graph.dtype))
    return jax.tree.map(lambda field: field[jnp.argmax(found.score)], found)


def _weighted(graph: Graph) -> Array:
    """Whether the weights differ."""
    edges, total = graph.map_weights(jnp.sign).row_sums().sum(), graph.row_sums().sum()
    return (
        graph.map_weights(lambda w: jnp.abs(w - jnp.sign(w) * total / edges)).row_sums().sum() > 1e-5 * total
    )


@jax.jit(static_argnames=("width", "method"))
def factor_labels(
    matrix: LowRankGraph,
    graph: Graph,
    labels: Array,
    k: ArrayLike,
    gamma: Array,
    width: int,
    method: Method,
    penalty: Partial | None = None,
) -> tuple[Fit, Array]:
    """Factorise `matrix` from `labels`, which are below `k`, and read new labels out."""
    matrix, graph, gamma = lax.stop_gradient((matrix, graph, gamma))
    options: dict[str, Any] = {"side": "senders" if method.robust == "senders" else "receivers"}
    if method.smoothness:
        degree = graph.row_sums().mean()
        options |= {"smoothness": method.smoothness, "similarity": graph.map_weights(lambda w: w / degree)}
    W, H = label_start(matrix, labels, width, k)
    fit = factorize(
        matrix,
        W,
        H,
        gamma,
        loss=method.loss,
        solver=method.solver,
        max_steps=method.max_steps,
        tol=TOL if method.max_steps > tuning.STEPS else 0,
        history=True,
        allowed=W > 0,
        penalty=penalty,
        **options,
    )
    return fit, read_out(fit.W, fit.H) if method.max_steps else labels
