"""What the benchmark scripts share: clocks, tables and the data folder."""

import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits


def timed(function):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    value = function()
    return time.perf_counter() - start, value


def fastest(function, repeats=3):
    return min(timed(function)[0] for _ in range(repeats))


def at_best_threads(function, repeats=3):
    """`fastest`, with one BLAS thread or with all, whichever is sooner."""
    seconds = []
    for limit in (1, None):
        with threadpool_limits(limit):
            seconds.append(fastest(function, repeats))
    return min(seconds)


def in_turns(*measures, rounds=3):
    """The least of each measure. They take turns, so that a busy spell of the machine falls on all."""
    return np.min([[measure() for measure in measures] for _ in range(rounds)], axis=0)


def header(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def edge_file(folder):
    return next(Path(folder).glob("edges.tsv*"))


def load_graph(folder):
    """The matrix in `folder/edges.tsv[.gz]`, and each row's class in `labels.tsv` as a number, or -1."""
    from jax_ranmf import as_network, read_labels

    network, path = as_network(edge_file(folder)), Path(folder) / "labels.tsv"
    labels = read_labels(path) if path.exists() else {}
    numbers = {label: number for number, label in enumerate(sorted(set(labels.values())))}
    return network.adjacency, np.array([numbers.get(labels.get(node), -1) for node in network.nodes])


def ami(A, truth, labels):
    """Over the labelled nodes that have an edge to or from another node."""
    from sklearn.metrics import adjusted_mutual_info_score

    edges, linked = A.tocoo(), np.zeros(len(truth), bool)
    between = edges.row != edges.col
    linked[edges.row[between]] = linked[edges.col[between]] = True
    scored = linked & (truth >= 0)
    return adjusted_mutual_info_score(truth[scored], np.asarray(labels)[scored])


def labelled_graphs(folder):
    return {path.parent.name: load_graph(path.parent) for path in sorted(Path(folder).glob("*/labels.tsv"))}


def group_of(name):
    return "planted" if name.startswith(("planted", "lfr")) else "spam" if name.startswith("spam") else "real"
