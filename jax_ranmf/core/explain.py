"""Which edges hold a node in its cluster, from one gradient through the fit."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import safe_divide
from jax_ranmf.core.fit import factorize
from jax_ranmf.core.graph import as_graph
from jax_ranmf.core.links import node_numbers
from jax_ranmf.core.objective import make_point, problem_for
from jax_ranmf.core.problem import Problem
from jax_ranmf.core.sharded import ShardedGraph
from jax_ranmf.errors import InputError


class Explanation(NamedTuple):
    """Why a node is in `cluster` and not in `rival`. The arrays list every edge, most supportive first."""

    cluster: int
    rival: int
    margin: float  # the node changes cluster when this falls below zero
    edges: np.ndarray  # places in `graph.weights`
    sources: np.ndarray
    targets: np.ndarray
    support: np.ndarray  # the margin that is lost, to first order, if the edge is removed


def explain_node(
    graph: Any, W: ArrayLike, H: ArrayLike, gamma: ArrayLike, node: int, **objective: Any
) -> Explanation:
    """Rank the edges by how much they hold `node` in the cluster where its row of W is largest.

    W and H are those of a fit of `graph` with this gamma and these options of `make_problem`. The
    ranking allows for the response of the whole fit, so it covers the edges of other nodes too.
    """
    graph = as_graph(graph)
    if isinstance(graph, ShardedGraph):
        raise InputError("explain_node needs the whole graph on one device.")
    sources, targets = np.asarray(graph.sources), np.asarray(graph.targets)
    if np.ndim(node) != 0:
        raise InputError("Explain one node at a time.")
    index = node_numbers(node, graph.n, "node")

    def margin(weights: Array) -> tuple[Array, tuple[Array, Array]]:
        changed = graph.with_weights(weights)
        fit = factorize(changed, W, H, gamma, max_steps=0, **objective)  # only for its derivative
        return _margin(problem_for(changed, W, H, gamma, **objective), fit.W, fit.H, index)

    (value, (order, own)), slope = jax.value_and_grad(margin, has_aux=True)(graph.weights)
    if np.isinf(value):
        raise InputError(f"Node {node} has no other cluster to go to.")
    support = np.asarray(slope * graph.weights)
    if not np.isfinite(support).all():
        raise InputError("W and H are not close to a solution. Fit with a smaller tol, then explain.")
    if not own > 0:
        raise InputError(f"Node {node} is in no cluster: its row of W is zero.")
    edges = np.flatnonzero(graph.weights)
    edges = edges[np.argsort(-support[edges], kind="stable")]
    return Explanation(
        int(order[0]), int(order[1]), float(value), edges, sources[edges], targets[edges], support[edges]
    )


@jax.jit
def _margin(problem: Problem, W: Array, H: Array, node: Array) -> tuple[Array, tuple[Array, Array]]:
    """The gap between the node's two best clusters, with the clusters in order and its largest entry.

    An entry held at zero has no derivative, so it is replaced by the negative value that it wants.
    """
    point = make_point(problem, W, H)
    model = problem.models(point)[0]
    wanted = (point.Wt - safe_divide(model.push(point.Wt) - model.pull, model.diagonal()))[:, node]
    if problem.allowed is not None:
        wanted = jnp.where(problem.allowed[:, node], wanted, -jnp.inf)
    wanted = jnp.append(wanted, -jnp.inf)  # a rival for k = 1
    order = jnp.argsort(-wanted)
    return wanted[order[0]] - wanted[order[1]], (order, W[node].max())
