"""Time the step and the three solvers beside the same rules in SciPy and in dense NumPy.

    python scripts/solver_benchmark.py [GRAPHS_FOLDER] [--plot solvers.png] [--only steps vmap solvers]

With a folder of graphs, the solvers also run on real ones. Compile time is stated apart.
"""

import argparse
from functools import partial
from pathlib import Path

import jax
import numpy as np
from harness import at_best_threads, fastest, header, in_turns, load_graph, row
from reference_rules import Rules
from threadpoolctl import threadpool_limits

import jax_ranmf as ranmf

STEP_CASES = [  # nodes, edges, k, restarts
    (3_000, 5_000, 6, 16),
    (3_000, 25_000, 10, 16),
    (3_000, 100_000, 20, 16),
    (25_000, 100_000, 10, 4),
    (100_000, 1_000_000, 16, 1),
]
REAL = [
    *(
        "addhealth-9",
        "celegans",
        "drosophila-mb-left",
        "enron-roles",
        "florida-bay",
        "telegram",
        "us-airports",
    ),
    *("world-trade", "openflights", "word-adjacency", "java-dependencies", "polblogs"),
    *("cora", "email-eu-core", "wiki", "pubmed"),
]
SOLVERS = ["accelerated", "multiplicative", "optax"]
RULE_STEPS, MOST_STEPS, STARTS = 1000, 2000, 5
DENSE_NODES = 3_000


def usual_gamma(A):
    squares = A.multiply(A).sum(axis=0)
    return float(np.median(squares[squares > 0]) ** 0.5)


def step_seconds(rules, start, steps):
    def run():
        rules.restart(*start)
        for _ in range(steps):
            rules.step()

    return at_best_threads(run) / steps


def run_seconds(function, repeats=3):
    return fastest(lambda: jax.block_until_ready(function()), repeats)


def compile_and_run(function):
    first, seconds = run_seconds(function, 1), run_seconds(function)
    return max(first - seconds, 0), seconds


def steps():
    columns = "Nodes", "Edges", "k", "Restarts", "Dense NumPy", "SciPy", "jax_ranmf", "Speed-up", "Compile, s"
    header("A multiplicative step, ms per restart", *columns)
    for n, edges, k, restarts in STEP_CASES:
        A = ranmf.planted_graph(n, k, "mixed", edges / n, seed=11)[0]
        graph, gamma, count = ranmf.as_graph(A), usual_gamma(A), 200 if n < 10_000 else 50
        start = ranmf.random_start(graph, k, jax.random.key(0))
        options = {"solver": "multiplicative", "max_steps": count, "tol": 0}
        sweep, rules = partial(ranmf.sweep, graph, k, [gamma], restarts, **options), Rules(A, *start, gamma)
        compiling = compile_and_run(sweep)[0]
        ours, scipy = in_turns(
            partial(run_seconds, sweep), partial(step_seconds, rules, start, count), rounds=4
        )
        ours /= count * restarts
        dense = (
            f"{1e3 * step_seconds(Rules(A.toarray(), *start, gamma), start, 10):.2f}"
            if n <= DENSE_NODES
            else ""
        )
        times = dense, f"{1e3 * scipy:.3f}", f"{1e3 * ours:.3f}", f"{scipy / ours:.1f}×", f"{compiling:.1f}"
        row(f"{n:,}", f"{A.nnz:,}", k, restarts, *times)


def vmap():
    header("`vmap(factorize)` over 8 starts, 30,000 nodes, k = 8", "Stopping", "Loop, s", "vmap, s", "Ratio")
    A = ranmf.planted_graph(30_000, 8, "mixed", seed=12)[0]
    graph = ranmf.as_graph(A)
    starts = [ranmf.random_start(graph, 8, jax.random.key(seed)) for seed in range(8)]
    stacked = jax.tree.map(lambda *parts: jax.numpy.stack(parts), *starts)
    for name, options in (("50 steps", {"max_steps": 50, "tol": 0}), ("default `tol`", {"max_steps": 200})):
        fit = partial(ranmf.factorize, gamma=usual_gamma(A), **options)
        ways = (
            lambda fit=fit: [fit(graph, *start) for start in starts],
            partial(jax.vmap(fit, (None, 0, 0)), graph, *stacked),
        )
        loop, batch = in_turns(*(partial(run_seconds, way, 1) for way in ways), rounds=5)
        row(name, f"{loop:.2f}", f"{batch:.2f}", f"{batch / loop:.2f}")


def race(A, k, seed, solvers):
    """For one start: each method's losses by step, and its seconds to the rules' loss, or infinity."""
    graph, gamma = ranmf.as_graph(A), usual_gamma(A)
    start, problem = ranmf.random_start(graph, k, jax.random.key(seed)), ranmf.make_problem(graph, gamma)
    rules, losses = Rules(A, *start, gamma), []
    with threadpool_limits(1):  # this pass is not timed, and more threads stall on a busy machine
        for _ in range(RULE_STEPS + 1):
            losses.append(rules.loss())
            rules.step()
    target = losses[-1] + 1e-3 * (losses[0] - losses[-1])
    needed = int(np.argmax(np.array(losses) <= target))
    results = {"SciPy": (losses, needed, needed * step_seconds(rules, start, min(needed, 50)))}

    def run(solver, count):
        return ranmf.result(problem, ranmf.run(problem, ranmf.init(problem, *start, solver), count, tol=0))

    for solver in solvers:
        most = MOST_STEPS if solver == "optax" else RULE_STEPS
        history = np.asarray(
            ranmf.factorize(
                graph, *start, gamma, solver=solver, max_steps=most, tol=1e-9, history=True
            ).history
        )
        count = int(np.argmax(history <= target)) or np.isfinite(history).sum() - 1
        seconds = run_seconds(partial(run, solver, int(count)), 8)
        results[solver] = history, count, seconds if history[count] <= target else -seconds
    return results


def solvers(folder, plot):
    graphs = {
        f"planted {kind}": (ranmf.planted_graph(3000, 8, kind, seed=13)[0], 8)
        for kind in ("communities", "cycle")
    }
    for name in REAL if folder else ():
        A, truth = load_graph(folder / name)
        graphs[name] = A, int(truth.max()) + 1
    columns = "Graph", "Nodes", "k", "SciPy", "accelerated", "Speed-up", "Starts that arrive", "Final drop"
    header("ms (steps) to the rules' loss", *columns)
    ratios = []
    for name, (A, k) in graphs.items():
        races, cells = [race(A, k, seed, ["accelerated"]) for seed in range(STARTS)], []
        for method in ("SciPy", "accelerated"):
            ends = sorted((r[method][2] if r[method][2] > 0 else np.inf, r[method][1]) for r in races)
            seconds, count = ends[len(ends) // 2]
            cells.append("never" if np.isinf(seconds) else f"{1e3 * seconds:,.1f} ({count})")
        gains = [max(r["SciPy"][2] / r["accelerated"][2], 0) for r in races]
        drop = np.mean([whole_drop(r["accelerated"][0]) / whole_drop(r["SciPy"][0]) for r in races])
        ratios.append(np.median(gains))
        arrived = f"{np.count_nonzero(gains)} of {STARTS}"
        row(name, f"{A.shape[0]:,}", k, *cells, f"{ratios[-1]:.1f}×", arrived, f"{drop:.2f}")
    print(f"\nGeometric mean, counting at least 1: {np.exp(np.log(np.maximum(ratios, 1)).mean()):.1f}×")
    if plot:
        draw({name: race(*graphs[name], 0, SOLVERS) for name in list(graphs)[-4:]}, plot)


def whole_drop(losses):
    return losses[0] - np.nanmin(losses)


def draw(curves, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.2 * len(curves), 3.2), layout="constrained")
    for ax, (name, results) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        first, last = results["SciPy"][0][0], results["SciPy"][0][-1]
        for colour, method in enumerate([*SOLVERS, "SciPy"]):
            losses, count, seconds = results[method]
            times, drop = np.arange(1, len(losses)) * abs(seconds) / count, (first - np.array(losses[1:]))
            ax.semilogx(times, drop / (first - last), color=f"C{colour}", label=method)
        ax.set(title=name, xlabel="seconds", ylim=(0.5, None))
    figure.axes[0].set_ylabel("relative drop in loss")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--only", nargs="+", choices=["steps", "vmap", "solvers"])
    args = parser.parse_args()
    for name, part in {
        "steps": steps,
        "vmap": vmap,
        "solvers": partial(solvers, args.folder, args.plot),
    }.items():
        if args.only is None or name in args.only:
            part()
