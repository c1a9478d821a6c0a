"""Other ways to cluster a directed graph. `leiden` and `infomap` take A, k and a seed, and ignore k."""

import random

import numpy as np
import scipy.sparse as sp


def leiden(A, k, seed):
    random.seed(seed)  # igraph draws from it
    return built_leiden(A)()


def built_leiden(A):
    """igraph's directed Leiden as a call on a graph that is already built. The next two are the same."""
    import igraph

    edges = A.tocoo()
    graph = igraph.Graph(A.shape[0], np.column_stack([edges.row, edges.col]), directed=True)
    weights = None if np.ptp(edges.data) == 0 else edges.data.tolist()
    return lambda: graph.community_leiden("modularity", weights=weights).membership


def built_louvain(A):
    from sknetwork.clustering import Louvain

    matrix = sp.csr_matrix(A)
    return lambda: Louvain(random_state=0, return_probs=False, return_aggregate=False).fit_predict(matrix)


def built_plm(A):
    """NetworKit's parallel Louvain, which takes no directions."""
    import networkit

    edges = sp.triu(A + A.T, format="coo")
    graph = networkit.Graph(A.shape[0], weighted=True)
    graph.addEdges((edges.data.astype(float), (edges.row.astype(np.uint64), edges.col.astype(np.uint64))))
    return lambda: networkit.community.PLM(graph).run().getPartition().getVector()


def infomap(A, k, seed):
    from infomap import Infomap

    edges, search = (
        A.tocoo(),
        Infomap(directed=True, two_level=True, silent=True, num_trials=3, seed=seed + 1),
    )
    search.add_links(zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True))
    search.run()
    modules = search.get_modules()
    return [modules.get(node, 0) for node in range(A.shape[0])]
