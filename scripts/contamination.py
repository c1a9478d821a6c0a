"""The paper's claim: Cauchy against Gaussian and L2,1 as more nodes receive spam.

    python scripts/contamination.py [--plot contamination.png]

Each loss factorises the raw matrix from the same random starts and keeps its own lowest. The labels are the
largest entries of W. Nothing is normalised, screened or polished, but in the last column: the whole default.
"""

import argparse

import numpy as np
from harness import ami, header, row

from jax_ranmf import RANMF, planted_graph

NODES, K, SEEDS = 1000, 4, range(5)
SHARES = [0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3]
RAW = {"method": "paper", "solver": "accelerated", "restarts": 8, "max_steps": 200}
METHODS = {
    "Gaussian": RAW | {"loss": "gaussian"},
    "L2,1": RAW | {"loss": "l21"},
    "Cauchy": RAW,
    "The default": {},
}


def scores(share):
    """AMI on the honest nodes, for each method and graph."""
    graphs = [
        planted_graph(NODES, K, "mixed", degree=16, mixing=0.2, spam=share, seed=seed) for seed in SEEDS
    ]
    return [
        [ami(A, truth, RANMF(K, **options).fit(A).labels_) for A, truth in graphs]
        for options in METHODS.values()
    ]


def draw(table, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.6), layout="constrained")
    ax, places = figure.subplots(), range(len(SHARES))
    for name, runs in zip(METHODS, np.swapaxes(table, 0, 1), strict=True):
        ax.plot(places, runs.mean(axis=1), "o-", label=name)
        ax.fill_between(places, runs.min(axis=1), runs.max(axis=1), alpha=0.15)
    ax.set_xticks(places, [f"{100 * share:g}%" for share in SHARES])
    ax.set(xlabel="nodes that receive spam", ylabel="AMI on the other nodes", ylim=(-0.02, 1.02))
    ax.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--plot")
    args, table = parser.parse_args(), []
    header(f"Mean AMI over {len(SEEDS)} graphs", "Spam nodes", *METHODS)
    for share in SHARES:
        table.append(scores(share))
        row(f"{100 * share:g}%", *(f"{np.mean(runs):.2f}" for runs in table[-1]))
    if args.plot:
        draw(np.array(table), args.plot)
