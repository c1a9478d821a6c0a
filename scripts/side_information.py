"""What node features and pins add, beside their baselines. Every fit is given the true number of classes.

Features: AMI on the graphs that have a `features.tsv.gz`. The baseline is k-means on 64 singular vectors of
the TF-IDF matrix, alone and after the best with hindsight of 0, 2 or 8 steps of averaging over neighbours.
Shuffling the links permutes the edges' targets, which keeps every degree.

Pins: accuracy on the other labelled nodes with a random tenth pinned. The baselines are label spreading
(α = 0.9 on the normalised A + Aᵀ) and a vote within each cluster of a fit without pins.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from harness import ami, edge_file, header, load_graph, row
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from jax_ranmf import RANMF, as_network

WITH_FEATURES = "cora wiki webkb-cornell webkb-texas webkb-washington webkb-wisconsin"
WITH_PINS = "cora wiki email-eu-core polblogs openflights telegram drosophila-mb-left celegans uk-faculty"


def load_features(folder):
    """The count of each word (columns) at each node (rows), with the entries in the order of the file."""
    cells = pd.read_csv(folder / "features.tsv.gz", sep="\t", dtype={"node": str})
    nodes = pd.Index(as_network(edge_file(folder)).nodes)
    cells = cells.assign(row=nodes.get_indexer(cells.node)).query("row >= 0")
    shape = len(nodes), cells.feature.max() + 1
    return sp.coo_array((cells.value, (cells.row, cells.feature)), shape=shape)


def word_vectors(counts, rank, seed):
    """Each node's TF-IDF along the leading singular vectors, at unit length."""
    weighted = TfidfTransformer().fit_transform(counts)
    return normalize(TruncatedSVD(rank, random_state=seed).fit_transform(weighted))


def with_features(folder, seed):
    (A, truth), X, rng = load_graph(folder), load_features(folder).tocsr(), np.random.default_rng(seed)
    edges, model = A.tocoo(), RANMF(int(truth.max()) + 1, random_state=seed)
    rewired = sp.csr_array((edges.data, (edges.row, rng.permutation(edges.col))), A.shape)
    points = word_vectors(X, 64, seed)
    walk, smoothed = normalize((A + A.T).sign() + sp.eye_array(len(truth)), "l1"), []
    for steps in range(9):
        if steps in (0, 2, 8):
            labels = KMeans(model.n_clusters, n_init=4, random_state=seed).fit_predict(normalize(points))
            smoothed.append(ami(A, truth, labels))
        points = walk @ points
    fits = (A, X), (A, None), (A, X[rng.permutation(len(truth))]), (rewired, X)
    return [ami(A, truth, model.fit_predict(graph, features=given)) for graph, given in fits] + smoothed


def with_pins(folder, seed):
    A, truth = load_graph(folder)
    k, labelled = int(truth.max()) + 1, np.random.default_rng(seed).permutation(np.flatnonzero(truth >= 0))
    pins, rest = np.split(labelled, [len(labelled) // 10])
    known = np.zeros((len(truth), k))
    known[pins, truth[pins]] = 1
    scale = sp.diags_array(np.maximum((A + A.T).sum(axis=1), 1e-30) ** -0.5)
    links, spread = scale @ (A + A.T) @ scale, known
    for _ in range(50):
        spread = 0.9 * (links @ spread) + 0.1 * known
    members = np.eye(k + 1)[RANMF(k, random_state=seed).fit_predict(A)]
    # A node that no pin reaches gets the commonest class from the baselines.
    found = [
        (each + 1e-30 * known.sum(axis=0)).argmax(axis=1) for each in (spread, members @ (members.T @ known))
    ]
    model = RANMF(k, random_state=seed).fit(A, pinned={node: truth[node] for node in pins})
    named = np.append(model.cluster_names_, None)[model.labels_]
    return [np.mean(labels[rest] == truth[rest]) for labels in (named, *found)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME/edges.tsv and labels.tsv for each graph")
    parser.add_argument("table", choices=["features", "pins"])
    parser.add_argument("--graphs", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    if args.table == "features":
        measure, graphs, summary = with_features, WITH_FEATURES, lambda x: [*x[:5], x[4:].max()]
        columns = "Both", "Links alone", "Features shuffled", "Links shuffled", "k-means", "Best smoothing"
    else:
        measure, graphs, summary = with_pins, WITH_PINS, lambda x: [*x, x[1:].max()]
        columns = "`pinned=`", "Label spreading", "Vote in clusters", "The better baseline"
    header(args.table.capitalize(), "Graph", *columns)
    results = []
    for name in args.graphs or graphs.split():
        results.append(
            summary(np.mean([measure(args.folder / name, seed) for seed in range(args.seeds)], axis=0))
        )
        row(name, *(f"{value:.2f}" for value in results[-1]))
    row("Mean", *(f"{value:.3f}" for value in np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
