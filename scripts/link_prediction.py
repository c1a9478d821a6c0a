"""Link prediction: the estimator's top ten beside local scores, and the factorisation's AUC beside SVD.

The first table gives the share of held-out edges that are among the ten best new targets of their source.
Personalised PageRank (damping 0.85) and Adamic-Adar run on the undirected graph. The second compares at
the same rank.

A tenth of the edges is held out, with as many pairs that are not edges. The graph is unweighted, and
nothing is tuned: gamma is the root mean square of the training matrix's column norms. SVD is run twice:
with the held-out entries as zeros, and with them filled in from its own model, which leaves them out.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import scipy.sparse as sp
from harness import edge_file, header, row
from scipy.sparse.linalg import svds
from sklearn.metrics import roc_auc_score

import jax_ranmf as ranmf

HELD_SHARE = 0.1
FILL_ROUNDS = 20


def split(A, rng):
    """The training matrix, the held-out pairs, and which of those are edges."""
    n, edges = A.shape[0], np.ravel_multi_index(A.nonzero(), A.shape)
    links = rng.permutation(edges[edges // n != edges % n])[: round(HELD_SHARE * edges.size)]
    others = np.setdiff1d(rng.integers(n * n, size=10 * links.size), edges)
    others = rng.permutation(others[others // n != others % n])[: links.size]
    kept = np.setdiff1d(edges, links)
    train = sp.csr_array((np.ones(kept.size), np.divmod(kept, n)), A.shape)
    return train, np.divmod(np.append(links, others), n), np.arange(links.size + others.size) < links.size


def svd_scores(train, pairs, k, rounds):
    scores = np.zeros(pairs[0].size)
    for _ in range(1 + rounds):
        left, values, right = svds(train + sp.csr_array((scores, pairs), train.shape), k, random_state=0)
        scores = np.sum(left[pairs[0]] * values * right.T[pairs[1]], axis=1)
    return scores


def ranmf_scores(train, pairs, k, seed):
    held_out = sp.csr_array((np.ones(pairs[0].size), pairs), train.shape)
    gamma = np.sqrt(train.nnz / train.shape[0])
    fit = ranmf.best(ranmf.sweep(train, k, [gamma], 2, jax.random.key(seed), held_out=held_out))
    return ranmf.link_scores(fit.W[0], fit.H[0], *pairs)


def local_scores(train, sources):
    """Sources × nodes, by personalised PageRank and by Adamic-Adar."""
    links = (train + train.T).sign()
    links.setdiag(0)
    degrees = np.maximum(links.sum(axis=1), 1)
    step, start = links @ sp.diags_array(1 / degrees), sp.eye_array(len(degrees), format="csr")[sources]
    ranks = start = start.T.toarray()
    for _ in range(30):
        ranks = 0.15 * start + 0.85 * (step @ ranks)
    return ranks.T, (links[sources] @ sp.diags_array(1 / np.log(np.maximum(degrees, 2))) @ links).toarray()


def top_ten(train, pairs, linked, seed):
    """The share of the held-out edges that the estimator finds, and that each local score does."""
    held = set(zip(pairs[0][linked], pairs[1][linked], strict=True))
    sources = np.unique(pairs[0][linked])
    top = ranmf.RANMF(random_state=seed).fit(train).top_links(sources)
    found = [zip(top["source"], top["target"], strict=True)]
    known = (train + sp.eye_array(train.shape[0])).tocsr()[sources].toarray() > 0
    for scores in local_scores(train, sources):
        best = np.argpartition(np.where(known, np.inf, -scores), 10, axis=1)[:, :10]
        found.append(zip(np.repeat(sources, 10), best.ravel(), strict=True))
    return [len(held.intersection(each)) / len(held) for each in found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME/edges.tsv for each graph")
    parser.add_argument("--graphs", nargs="+", default=["email-eu-core", "polblogs", "cora"])
    parser.add_argument("--tables", nargs="+", choices=["top", "auc"], default=["top", "auc"])
    parser.add_argument("-k", type=int, default=16)
    parser.add_argument("--splits", type=int, default=3)
    args = parser.parse_args()

    def auc(train, pairs, linked, seed):
        scores = [ranmf_scores(train, pairs, args.k, seed)]
        scores += [svd_scores(train, pairs, args.k, rounds) for rounds in (0, FILL_ROUNDS)]
        return [roc_auc_score(linked, score) for score in scores]

    tables = {
        "top": (top_ten, "Found in the top ten", "`top_links`", "Personalised PageRank", "Adamic-Adar"),
        "auc": (auc, "AUC", "jax_ranmf", "SVD, zeros", "SVD, filled in"),
    }
    for measure, title, *columns in map(tables.get, args.tables):
        header(title, "Graph", "Nodes", "Edges", *columns)
        for name in args.graphs:
            A = ranmf.as_network(edge_file(args.folder / name)).adjacency
            results = [measure(*split(A, np.random.default_rng(seed)), seed) for seed in range(args.splits)]
            cells = [f"{np.mean(column):.3f} ± {np.std(column):.3f}" for column in zip(*results, strict=True)]
            row(name, f"{A.shape[0]:,}", f"{A.nnz:,}", *cells)


if __name__ == "__main__":
    main()
