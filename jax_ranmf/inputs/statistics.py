"""The counts and totals that show whether a network was read as meant."""

import numpy as np
from scipy.sparse import csgraph

from jax_ranmf.inputs.network import Network


def describe(network: Network) -> dict[str, int | float]:
    """Sizes, weights and connectedness. An isolated node has no edge to or from another node."""
    adjacency = network.adjacency
    linked, self_loops = adjacency.astype(bool), int(np.count_nonzero(adjacency.diagonal()))
    sizes = np.bincount(csgraph.connected_components(adjacency, connection="weak")[1])
    return {
        "nodes": adjacency.shape[0],
        "edges": int(adjacency.nnz),
        "total_weight": float(adjacency.sum()),
        "max_out_weight": float(adjacency.sum(axis=1).max()),
        "max_in_weight": float(adjacency.sum(axis=0).max()),
        "self_loops": self_loops,
        "reciprocated_edges": int(linked.multiply(linked.T).nnz) - self_loops,
        "isolated_nodes": int((sizes == 1).sum()),
        "components": int((sizes > 1).sum()),
        "largest_component": int(sizes.max()),
    }
