"""Time the whole job beside its peers, and each feature beside a fit.

    python scripts/fit_benchmark.py [GRAPHS_FOLDER] [--only PART ...]

A first fit compiles, and is stated apart. The folder adds real graphs.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import peers
from harness import edge_file, fastest, header, in_turns, load_graph, row, timed
from sklearn.metrics import normalized_mutual_info_score as nmi  # AMI takes minutes at 2,000 clusters

import jax_ranmf as ranmf
from jax_ranmf import planted_graph
from jax_ranmf.estimator.fitted import Fitted

MANY = (16, "communities"), (200, "communities"), (2000, "communities"), (16, "mixed")
REAL = "openflights", "senators-bills", "word-adjacency", "pubmed", "cit-hepth"
SCIKIT_SCRIPT = """
import sys
import numpy as np
import scipy.sparse as sp
from sklearn.cluster import SpectralClustering
names, ends = np.unique(np.loadtxt(sys.argv[1], str, skiprows=1, usecols=(0, 1)), return_inverse=True)
A = sp.csr_matrix((np.ones(len(ends)), ends.T), shape=(len(names),) * 2)
print(*SpectralClustering(7, affinity="precomputed", random_state=0).fit_predict(A + A.T))
"""


def against_peers(folder):
    """With k automatic, after compiling. The peers' graphs are built before the clock starts."""
    graphs = {
        f"{k:,} {structure}": planted_graph(100_000, k, structure, 10, 0.3, seed=21) for k, structure in MANY
    }
    real = {name: load_graph(folder / name) for name in REAL} if folder else {}
    for title, cases in (("100,000 nodes and a million edges", graphs), ("Real graphs", real)):
        header(
            f"{title}: seconds (NMI)",
            "Graph",
            "RANMF",
            "Leiden",
            "Louvain",
            "PLM",
            "Infomap",
            "RANMF / Leiden",
        )
        ratios = []
        for name, (A, truth) in cases.items():
            calls = [partial(ranmf.RANMF().fit_predict, A)]
            calls += [built(A) for built in (peers.built_leiden, peers.built_louvain, peers.built_plm)]
            found = [call() for call in calls]
            seconds = in_turns(*(partial(fastest, call, 1) for call in calls), rounds=2)
            results = [*zip(seconds, found, strict=True)]
            results += [timed(partial(peers.infomap, A, 0, 0))] if A.nnz < 100_000 else []
            cells = [
                f"{s:.3g}"
                + (f" ({nmi(truth[truth >= 0], np.asarray(x)[truth >= 0]):.3f})" if truth.max() > 0 else "")
                for s, x in results
            ]
            ratios.append(seconds[0] / seconds[1])
            row(name, *cells, *[""] * (5 - len(cells)), f"{ratios[-1]:.2f}")
        if ratios:
            row("Geometric mean", *[""] * 5, f"{np.exp(np.log(ratios).mean()):.2f}")


def long_lived(folder):
    code = "for n in np.geomspace(200, 60_000, 100).astype(int): RANMF().fit(planted_graph(n, 8)[0])"
    jobs = {
        "100 fits from 200 to 60,000 nodes": ("-c", f"import numpy as np; from jax_ranmf import *\n{code}")
    }
    header("One process", "Job", "Seconds", "Peak, GiB")
    for name, arguments in jobs.items():
        row(name, *(f"{figure:.2f}" for figure in process(folder, *arguments)))


def with_hubs(A):
    """Twenty nodes that each receive from a tenth of all nodes."""
    hubs = planted_graph(A.shape[0], 1, degree=2, seed=1)[0].tocoo()
    hubs.col[:] = hubs.col % 20
    return ((A + hubs) > 0).astype(float)


def features(folder):
    small, large = (
        planted_graph(*case, seed=22)[0] for case in ((3_000, 8), (100_000, 16, "communities", 10, 0.5))
    )
    cases = {
        "3,000 nodes, k = 8": (small, 8),
        "100,000, k = 16": (large, 16),
        "The same with hubs": (with_hubs(large), 16),
        "20,000, k = 200": (planted_graph(20_000, 200, degree=15, seed=22)[0], 200),
    }
    table = {}
    for A, k in cases.values():
        for name, job in feature_jobs(A, k, folder).items():
            table.setdefault(name, []).append(f"{fastest(job, 2):.3f}")
    header("Each feature, seconds", "Feature", *cases)
    for name, cells in table.items():
        row(name, *cells)


def feature_jobs(A, k, folder):
    model, n, rng = ranmf.RANMF(k).fit(A), A.shape[0], np.random.default_rng(0)
    write_edges(A, folder / "edges.csv")
    return {
        "Read an edge list": lambda: ranmf.as_network(folder / "edges.csv"),
        "Fit": lambda: ranmf.RANMF(k).fit(A),
        "Fit with 1% pinned": lambda: ranmf.RANMF(k).fit(
            A, pinned={i: model.labels_[i] for i in range(n // 100)}
        ),
        "Warm start": lambda: ranmf.RANMF().fit(A, warm_start=model),
        "Confidence, outliers and levels": lambda: [
            getattr(Fitted, name).func(model) for name in ("confidence_", "_odd", "levels_")
        ],
        "Place 1,000 nodes": lambda: model.place(A, range(1000)),
        "Score 100,000 links": lambda: model.link_scores(*rng.integers(n, size=(2, 100_000))),
        "Top links of 100 nodes": lambda: model.top_links(range(100)),
        "Write the node table": lambda: ranmf.write_result(model, folder / "nodes.csv"),
        "Write GEXF": lambda: ranmf.write_result(model, folder / "graph.gexf"),
        "Save the model": lambda: ranmf.save_model(model, folder / "model"),
        "Load it": lambda: ranmf.load_model(folder / "model"),
        "Draw the overview": lambda: ranmf.plot_overview(model).savefig(folder / "plot.png"),
    }


def write_edges(A, path):
    ranmf.write_table(dict(zip(("source", "target"), A.nonzero(), strict=True)), path)


def process(folder, *arguments):
    """The seconds and the peak GiB of a Python process, with a compilation cache under `folder`."""

    def run():
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
        child = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **quiet)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"{arguments} failed")
        return usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)

    return timed(run)


def processes(folder, jobs, repeats):
    header("Whole processes", "Job", "First run, s", "Later runs, s", "Peak, GiB")
    for name, arguments in jobs.items():
        (first, peak), *later = (process(folder, *arguments) for _ in range(1 + repeats))
        row(
            name, f"{first:.1f}", f"{min(later)[0]:.2f}", f"{max(peak, *(memory for _, memory in later)):.2f}"
        )


def cluster(path, *options):
    return "-m", "jax_ranmf", "cluster", path, *options


def start_up(folder, graphs):
    cora = edge_file(graphs / "cora")
    jobs = {
        "cora, scikit-learn's spectral clustering": ("-c", SCIKIT_SCRIPT, cora),
        "cora": cluster(cora),
    }
    processes(folder, jobs, 4)


def scale(folder, graphs):
    jobs = {"web-notredame": cluster(edge_file(graphs / "web-notredame"))} if graphs else {}
    for n in (100_000, 1_000_000):
        path = folder / f"{n}.csv"
        graph = f"planted_graph({n}, 16, 'mixed', 10, 0.4)[0]"
        process(folder, "-c", f"from fit_benchmark import *; write_edges({graph}, {str(path)!r})")
        jobs[f"{n:,} nodes, {10 * n:,} edges"] = cluster(path)
    processes(folder, jobs, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=["peers", "memory", "features", "process", "scale"])
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    with tempfile.TemporaryDirectory() as scratch:
        parts = {  # the processes go first: a child's peak memory starts from its parent's
            "process": partial(start_up, Path(scratch), args.folder) if args.folder else lambda: None,
            "scale": partial(scale, Path(scratch), args.folder),
            "memory": partial(long_lived, Path(scratch)),
            "peers": partial(against_peers, args.folder),
            "features": partial(features, Path(scratch)),
        }
        for name, part in parts.items():
            if args.only is None or name in args.only:
                part()
