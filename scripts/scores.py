"""Whether the scores mean what they say: outliers, confidence, agreement and warm starts.

    python scripts/scores.py GRAPHS_FOLDER [--signed-ratings FILE] [--only PART ...]

The folder is that of `quality.py`. `FILE` lists source, target, rating and time, as bitcoin-alpha's does.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from harness import ami, edge_file, fastest, group_of, header, labelled_graphs, row
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from jax_ranmf import RANMF, as_network, planted_graph

PARTS = "outliers", "confidence", "agreement", "warm"


def edge_counts(A):
    edges = A.tocoo()
    return np.bincount(
        np.concatenate([edges.row, edges.col])[np.tile(edges.row != edges.col, 2)], minlength=A.shape[0]
    )


def rewired(A, rng):
    """3% of the nodes with ten or more edges get the far end of each edge moved to that of a random edge."""
    edges, large = A.tocoo(), edge_counts(A) >= 10
    odd = np.isin(
        np.arange(len(large)), rng.choice(np.flatnonzero(large), max(round(0.03 * large.sum()), 1), False)
    )
    sources = np.where(odd[edges.col] & ~odd[edges.row], rng.choice(edges.row, A.nnz), edges.row)
    targets = np.where(odd[edges.row], rng.choice(edges.col, A.nnz), edges.col)
    matrix = sp.csr_array((edges.data, (sources, targets)), A.shape)
    return (matrix > 0).astype(float) if np.ptp(A.data) == 0 else matrix, large, odd


def with_mean(rows):
    for name, cells in rows.items():
        row(name, *(f"{cell:.3f}" for cell in cells))
    row("Mean", *(f"{cell:.3f}" for cell in np.nanmean(list(rows.values()), axis=0)))


def outliers(graphs, folder):
    header("Outliers on real graphs", "Graph", "AUC for rewired nodes", "Hubs in the top 20", "Share marked")
    rows = {}
    for name, (A, _) in graphs["real"].items():
        model, degrees, aucs = RANMF().fit(A), edge_counts(A), []
        hubs = np.argsort(-degrees)[: max(len(degrees) // 50, 1)]
        for seed in range(2):
            matrix, large, odd = rewired(A, np.random.default_rng(seed))
            aucs.append(roc_auc_score(odd[large], RANMF().fit(matrix).outlier_scores_[large]))
        rows[name] = (
            np.mean(aucs),
            np.isin(np.argsort(-model.outlier_scores_)[:20], hubs).sum(),
            model.outliers_.mean(),
        )
    with_mean(rows)
    header("Outliers on generated graphs", "Graph", "AUC for spam", "Spam marked", "Others marked")
    for name, (A, truth) in (graphs["planted"] | graphs["spam"]).items():
        model, spam = RANMF().fit(A), truth < 0
        auc = f"{roc_auc_score(spam, model.outlier_scores_):.3f}" if spam.any() else ""
        row(name, auc, model.outliers_[spam].sum(), model.outliers_[~spam].sum())
    if (bad := folder / "bitcoin-otc" / "bad.tsv").exists():
        header("AUC for the fraudulent raters of bitcoin-otc", "Negative ratings", "Outlier score", "Degree")
        for negative in ("drop", "absolute"):
            network = as_network(edge_file(bad.parent), negative=negative)
            fraud = np.isin(network.nodes, pd.read_csv(bad, sep="\t", dtype=str).iloc[:, 0])
            scores = RANMF().fit(network).outlier_scores_, edge_counts(network.adjacency)
            row(negative, *(f"{roc_auc_score(fraud, each):.2f}" for each in scores))


def stays(A, model, seed):
    """Which nodes keep their cluster in a fit that lacks a fifth of the edges."""
    thinned = A.copy()
    thinned.data *= np.random.default_rng(seed).random(A.nnz) >= 0.2
    labels = RANMF(model.n_clusters, random_state=seed).fit(thinned).labels_
    homes = pd.crosstab(labels, model.labels_).idxmax(axis=1)
    return (homes[labels].to_numpy() == model.labels_) & (labels >= 0)


def confidence(graphs):
    header("Confidence on real graphs", "Graph", "Calibration error", "AUC for staying")
    rows = {}
    for name, (A, truth) in graphs["real"].items():
        model = RANMF(min(int(truth.max()) + 1, 16)).fit(A)
        chance, figures = model.confidence_[model.labels_ >= 0], []
        for seed in (101, 102):
            stayed = stays(A, model, seed)[model.labels_ >= 0]
            error = np.mean(
                [abs(np.mean(chance[b] - stayed[b])) for b in np.array_split(np.argsort(chance), 10)]
            )
            figures.append((error, np.nan if stayed.all() else roc_auc_score(stayed, chance)))
        rows[name] = np.nanmean(figures, axis=0)
    with_mean(rows)
    header("Confidence on planted graphs", "Graph", "Mean", "Accuracy")
    for name, (A, truth) in graphs["planted"].items():
        model = RANMF(int(truth.max()) + 1).fit(A)
        accuracy = pd.crosstab(model.labels_, truth).max(axis=1).sum() / len(truth)
        row(name, f"{model.confidence_[model.labels_ >= 0].mean():.3f}", f"{accuracy:.3f}")


def agreement(graphs):
    header("Agreement on real graphs", "Graph", "`agreement_`", "ARI with two other seeds", "Gap")
    rows = {}
    for name, (A, _) in graphs["real"].items():
        model, *others = (RANMF(random_state=seed).fit(A) for seed in range(3))
        linked = model.labels_ >= 0
        seen = np.mean(
            [adjusted_rand_score(model.labels_[linked], other.labels_[linked]) for other in others]
        )
        rows[name] = model.agreement_, seen, abs(model.agreement_ - seen)
    with_mean(rows)


def reassigned(A, truth, share, rng):
    """A share of the nodes trade places in the graph, so each takes another's edges and cluster."""
    order, moved = np.arange(len(truth)), np.flatnonzero(rng.random(len(truth)) < share)
    order[moved] = rng.permutation(moved)
    return A[order][:, order], truth[order]


def warm(ratings):
    header("Warm starts, AMI", "Structure", "Nodes reassigned", "Fresh", "Warm")
    for structure in ("communities", "cycle"):
        A, truth = planted_graph(3000, 6, structure, degree=5, mixing=0.35)
        earlier = RANMF().fit(A)
        for share in (0.02, 0.05, 0.3, 0.7):
            later = reassigned(A, truth, share, np.random.default_rng(0))
            fits = (RANMF().fit(later[0], warm_start=start) for start in (None, earlier))
            row(structure, f"{share:.0%}", *(f"{ami(*later, model.labels_):.3f}" for model in fits))

    header("Warm starts at 100,000 nodes with 2% reassigned, seconds", "Structure", "k", "Fresh", "Warm")
    for structure, k in (("communities", 16), ("communities", 200), ("mixed", 16)):
        A, truth = planted_graph(100_000, k, structure, 10, 0.3)
        earlier, later = RANMF().fit(A), reassigned(A, truth, 0.02, np.random.default_rng(0))[0]
        seconds = (
            fastest(lambda s=start, B=later: RANMF().fit(B, warm_start=s), 2) for start in (None, earlier)
        )
        row(structure, k, *(f"{each:.2f}" for each in seconds))

    if ratings:
        header(
            "Chained over growing ratings: the share of the weight inside clusters", "Until", "Fresh", "Warm"
        )
        table = pd.read_csv(ratings, names=["source", "target", "weight", "time"]).query("weight > 0")
        months, model = pd.to_datetime(table.pop("time"), unit="s").dt.to_period("M"), None
        for month in sorted(set(months))[5:30:6]:
            fresh, model = (RANMF().fit(table[months <= month], warm_start=start) for start in (None, model))
            row(month, *(f"{each.flows_.trace() / each.flows_.sum():.2f}" for each in (fresh, model)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--signed-ratings", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    found = labelled_graphs(args.folder)
    groups = {
        group: {name: found[name] for name in found if group_of(name) == group}
        for group in ("real", "planted", "spam")
    }
    if "outliers" in args.only:
        outliers(groups, args.folder)
    if "confidence" in args.only:
        confidence(groups)
    if "agreement" in args.only:
        agreement(groups)
    if "warm" in args.only:
        warm(args.signed_ratings)
