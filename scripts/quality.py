"""The quality tables: mean AMI over three seeds on every labelled graph of a folder.

    python scripts/quality.py GRAPHS_FOLDER [--only PART ...] [--scoreboard FILE] [--seeds N]

Each graph is a folder with `edges.tsv[.gz]` and `labels.tsv`. A name that starts with `planted` or `lfr`
counts as planted, one that starts with `spam` as spam, and any other as real. On a weighted graph each peer
runs with and without the weights, and its better score counts. `--scoreboard` takes the peers' columns
from a table of published scores instead. `fresh` needs no folder: it generates its graphs.
"""

import argparse
import csv
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import jax
import numpy as np
import peers
from harness import ami, group_of, header, labelled_graphs, row

from jax_ranmf import RANMF, planted_graph, sweep_clusters, tuning

SEEDS = range(3)
PARTS = "peers", "ablation", "constants", "function", "fresh"
GROUPS = "real", "planted", "spam"
PEERS = {"Leiden": peers.leiden, "Infomap": peers.infomap}
PUBLISHED = {
    "disim": "DI-SIM",
    "spectral": "Spectral",
    "leiden": "Leiden",
    "infomap": "Infomap",
    "graphtool": "graph-tool",
    "graphtool_auto": "graph-tool, auto",
}
# Each is the default with some options, and with some constants changed.
ABLATION = {
    "The default": ({}, {}),
    "No robust weights": ({"robust": "none"}, {}),
    "No steps of the factorisation": ({"max_steps": 0}, {}),
    "One round of polishing": ({}, {"POLISH_ROUNDS": 1}),
    "No loyalty to the factorisation": ({}, {"LOYALTY": 0}),
    "One matrix": ({}, {"FLOW_ODDS": 1.0}),
    "Only the gentle reading": ({}, {"SPREADS": (0.25, 0.25)}),
}


def mean_ami(A, truth, method):
    return np.mean([ami(A, truth, method(A, int(truth.max()) + 1, seed)) for seed in SEEDS])


def peer_ami(A, truth, peer):
    versions = [A] if np.ptp(A.data) == 0 else [A, (A > 0).astype(float)]
    return max(mean_ami(version, truth, peer) for version in versions)


def ours(**options):
    return lambda A, k, seed: RANMF(k, random_state=seed, **options).fit(A).labels_


def automatic(A, truth):
    """The mean AMI and the median k."""
    models = [RANMF(random_state=seed).fit(A) for seed in SEEDS]
    return np.mean([ami(A, truth, m.labels_) for m in models]), int(
        np.median([m.n_clusters_ for m in models])
    )


def marked(scores):
    return [f"**{x:.3f}**" if x >= max(scores) - 5e-4 else f"{x:.3f}" for x in scores]


def compare(graphs, published):
    columns = "RANMF", "RANMF, auto", *(PUBLISHED.values() if published else PEERS)
    for group in (group for group in GROUPS if group in map(group_of, graphs)):
        header(group.capitalize(), "Graph", "k", "Chosen k", *columns)
        table = []
        for name, (A, truth) in graphs.items():
            if group_of(name) == group:
                auto, chosen = automatic(A, truth)
                others = (
                    [float(published[name][column]) for column in PUBLISHED]
                    if published
                    else [peer_ami(A, truth, peer) for peer in PEERS.values()]
                )
                table.append([mean_ami(A, truth, ours()), auto, *others])
                row(name, int(truth.max()) + 1, chosen, *marked(table[-1]))
        row("Mean", "", "", *marked(np.mean(table, axis=0)))


def variants(title, graphs, rows):
    header(title, "Pipeline", *map(str.capitalize, GROUPS))
    for name, (options, constants) in rows.items():
        with ExitStack() as changes:
            for constant, value in constants.items():
                changes.enter_context(patch.object(tuning, constant, value))
                changes.callback(jax.clear_caches)  # the constants are compiled in
                jax.clear_caches()
            scores = {each: mean_ami(*graph, ours(**options)) for each, graph in graphs.items()}
        groups = [[score for each, score in scores.items() if group_of(each) == group] for group in GROUPS]
        row(name, *(f"{np.mean(each):.3f}" if each else "" for each in groups))


def halved_and_doubled(names):
    constants = {
        name: value for name, value in vars(tuning).items() if name.isupper() and np.ndim(value) == 0
    }
    return {
        f"`{name}` × {factor}": (
            {},
            {name: type(value)(value * factor) if name != "FIRST_K" else 16 * round(2 * factor)},
        )
        for name, value in constants.items()
        for factor in (0.5, 2)
        if name in names
    }


def function(graphs):
    header("The best of four `cluster_graph` runs by score, k ≤ 20", "Graph", "`cluster_graph`", "RANMF")
    table = []
    for name, (A, truth) in graphs.items():
        if (k := int(truth.max()) + 1) <= 20:
            found = sweep_clusters(A, k, [tuning.GAMMA], 4)
            table.append([ami(A, truth, found.labels[0, found.score.argmax()]), mean_ami(A, truth, ours())])
            row(name, *marked(table[-1]))
    row("Mean", *marked(np.mean(table, axis=0)))


def fresh():
    header(
        "Generated graphs",
        "Structure",
        "Nodes",
        "Degree",
        "Mixing",
        "Spam",
        "k",
        "Chosen k",
        "RANMF",
        "RANMF, auto",
        *PEERS,
    )
    rng, table = np.random.default_rng(2), []
    for number, structure in enumerate(["communities", "cycle", "mixed"] * 4):
        n, k, degree = (int(rng.choice(options)) for options in ([500, 2000, 5000], range(2, 17), [4, 8, 16]))
        mixing, spam = rng.choice([0.2, 0.35, 0.5]), 0.03 * (number >= 9)
        A, truth = planted_graph(n, k, structure, degree, mixing, spam, seed=100 + number)
        auto, chosen = automatic(A, truth)
        table.append(
            [mean_ami(A, truth, ours()), auto, *(peer_ami(A, truth, peer) for peer in PEERS.values())]
        )
        row(structure, f"{n:,}", degree, mixing, spam, k, chosen, *marked(table[-1]))
    row("Mean", *[""] * 6, *marked(np.mean(table, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--constants", nargs="+", metavar="NAME", help="those to vary (default: all)")
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    parser.add_argument("--scoreboard", type=Path)
    args = parser.parse_args()
    SEEDS = range(args.seeds)
    graphs = labelled_graphs(args.folder) if args.folder else {}
    lines = args.scoreboard.read_text().splitlines() if args.scoreboard else []
    if graphs and "peers" in args.only:
        compare(graphs, {line["graph"]: line for line in csv.DictReader(lines, delimiter="\t")})
    if graphs and "ablation" in args.only:
        variants("Ablation, k given", graphs, ABLATION)
    if graphs and "constants" in args.only:
        variants("Constants, k given", graphs, halved_and_doubled(args.constants or vars(tuning)))
    if graphs and "function" in args.only:
        function(graphs)
    if "fresh" in args.only:
        fresh()
