"""Time the core on whatever device JAX finds, on generated graphs, beside the same rules without JAX.

    python scripts/device_benchmark.py [--nodes 3000 100000] [-k 16] [--restarts 64]

The baseline is CuPy where it is installed and JAX runs on a GPU, and SciPy otherwise. It is timed on
one run, which is what a loop over restarts costs per run, and on all restarts stacked in one array.
Each job runs in a process of its own, so that it compiles afresh and its peak memory is its own.
"""

import argparse
import importlib.util
import multiprocessing
import operator
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import jax
import numpy as np
from harness import fastest, timed
from reference_rules import Rules
from threadpoolctl import threadpool_limits

import jax_ranmf as ranmf

GAMMA = 3.0


class Job(NamedTuple):
    """`runs` runs of `steps` steps each, or to convergence if `steps` is None."""

    method: str  # a solver, "cupy" or "scipy"
    runs: int
    steps: int | None


class Result(NamedTuple):
    compile_seconds: float | None
    seconds: float
    steps: int  # of all runs together
    converged: bool
    peak_bytes: int


def host_peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def random_factors(n, k, runs):
    rng, batch = np.random.default_rng(0), (runs,) if runs > 1 else ()
    W, H = (0.1 + rng.random((*batch, rows, k), np.float32) for rows in (n, k))
    return W / n**0.5, H / k


def run_jax(A, k, job, repeats):
    graph = ranmf.as_graph(A)
    options = {"solver": job.method} | ({} if job.steps is None else {"max_steps": job.steps, "tol": 0})
    start = jax.device_put(random_factors(graph.n, k, 1))

    def fit():
        if job.runs == 1:
            return jax.block_until_ready(ranmf.factorize(graph, *start, GAMMA, **options))
        return jax.block_until_ready(ranmf.sweep(graph, k, [GAMMA], job.runs, **options))

    first, fits = timed(fit)
    steps, converged = int(np.sum(fits.steps)), bool(np.all(fits.status == ranmf.Status.CONVERGED))
    del fits
    seconds = fastest(fit, repeats)
    memory = jax.devices()[0].memory_stats() or {}
    return Result(
        max(0, first - seconds), seconds, steps, converged, memory.get("peak_bytes_in_use", host_peak())
    )


def fastest_steps(rules, start, steps, repeats, wait=lambda: None):
    def fit():
        rules.restart(*start)
        for _ in range(steps):
            rules.step()
        wait()

    fit()
    return fastest(fit, repeats)


def run_scipy(A, k, job, repeats):
    """With one BLAS thread or with all, whichever is sooner."""
    start, seconds = random_factors(A.shape[0], k, job.runs), []
    for limit in (1, None):
        with threadpool_limits(limit):
            seconds.append(fastest_steps(Rules(A, *start, GAMMA), start, job.steps, repeats))
    return Result(None, min(seconds), job.runs * job.steps, False, host_peak())


def run_cupy(A, k, job, repeats):
    """With cuSPARSE reading the factor by columns, as `A @ X` has it, or by rows, whichever is sooner."""
    import cupy
    import cupyx.cusparse
    import cupyx.scipy.sparse

    def by_rows(A, X):
        return cupyx.cusparse.spmm(A, cupy.ascontiguousarray(X).T, transb=True)

    A, wait = cupyx.scipy.sparse.csr_matrix(A), cupy.cuda.Device().synchronize
    start = [cupy.asarray(factor) for factor in random_factors(A.shape[0], k, job.runs)]
    seconds = min(
        fastest_steps(Rules(A, *start, GAMMA, cupy, product), start, job.steps, repeats, wait)
        for product in (operator.matmul, by_rows)
    )
    return Result(None, seconds, job.runs * job.steps, False, cupy.get_default_memory_pool().total_bytes())


def run(nodes, degree, k, job, repeats):
    A = ranmf.planted_graph(nodes, k, degree=degree, seed=0)[0].astype(np.float32)
    return A.nnz, {"cupy": run_cupy, "scipy": run_scipy}.get(job.method, run_jax)(A, k, job, repeats)


def describe_device():
    return jax.default_backend(), jax.devices()[0].device_kind


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nodes", type=int, nargs="+", default=[3000, 100_000])
    parser.add_argument("--degree", type=float, default=10)
    parser.add_argument("-k", type=int, default=16)
    parser.add_argument("--restarts", type=int, default=64, help="on a CPU, of the smallest graph only")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if min(args.restarts, args.steps, args.repeats) < 1:
        parser.error("--restarts, --steps and --repeats must be positive")

    platform, device = in_new_process(describe_device)  # this process must leave the device's memory free
    baseline = "cupy" if platform == "gpu" and importlib.util.find_spec("cupy") else "scipy"
    print(f"JAX {jax.__version__} on {device}; k = {args.k}; float32; the best of {args.repeats} repeats.")
    print(f"Peak memory is the device's, or on a CPU the whole process's. The baseline is {baseline}.\n")
    columns = "Nodes | Edges | Method | Runs | Compile, s | ms per step per run | Speed-up over a loop"
    print(f"| {columns} | To converge | Peak, MiB |")
    print("|---" * 9 + "|")
    for nodes in args.nodes:
        batches = sorted({1, args.restarts}) if nodes == min(args.nodes) or platform != "cpu" else [1]
        jobs = [Job(method, runs, args.steps) for method in (baseline, "multiplicative") for runs in batches]
        jobs += [Job("accelerated", runs, None) for runs in batches]
        per_step = {}
        for job in jobs:
            edges, result = in_new_process(run, nodes, args.degree, args.k, job, args.repeats)
            per_step[job.method, job.runs] = step = result.seconds / max(1, result.steps)
            ending = f"{result.seconds:.3f} s, {result.steps / job.runs:.0f} steps"
            ending += "" if result.converged else " (not all converged)"
            cells = (
                f"{nodes:,} | {edges:,} | {job.method} | {job.runs}",
                "" if result.compile_seconds is None else f"{result.compile_seconds:.1f}",
                f"{1e3 * step:.4f}",
                f"{per_step[baseline, 1] / step:.1f}× | " if job.steps else f" | {ending}",
                f"{result.peak_bytes / 2**20:,.0f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
