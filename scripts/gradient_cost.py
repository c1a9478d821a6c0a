"""The time of a gradient through the fit, in fits, on a planted graph. Compile time is stated apart."""

import argparse
import time

import jax
import jax.numpy as jnp

import jax_ranmf as ranmf


def timed(function, *arguments):
    begin = time.perf_counter()
    result = jax.block_until_ready(function(*arguments))
    return time.perf_counter() - begin, result


def compare(title, inputs, repeats, **options):
    def fit(weights, gamma, graph, W, H, probe):
        return ranmf.factorize(graph.with_weights(weights), W, H, gamma, **options)

    def loss(*inputs):
        return fit(*inputs).loss

    def of_factors(*inputs):
        result, probe = fit(*inputs), inputs[-1]
        return jnp.sum((probe @ result.W @ result.H) * (probe[::-1] @ result.W))

    functions = {
        "the fit": fit,
        "gradient of the loss": jax.grad(loss, (0, 1)),
        "gradient of a function of W, H": jax.grad(of_factors, (0, 1)),
    }
    compiled = {
        name: timed(lambda f: jax.jit(f).lower(*inputs).compile(), f) for name, f in functions.items()
    }
    seconds, results = dict.fromkeys(functions, float("inf")), {}
    for _ in range(repeats):  # in turns, so that a busy spell does not fall on one of them alone
        for name, (_, program) in compiled.items():
            elapsed, results[name] = timed(program, *inputs)
            seconds[name] = min(seconds[name], elapsed)

    print(f"\n{title}: {results['the fit'].steps} steps, KKT residual {results['the fit'].residual:.1e}")
    print(f"{'':32}{'compile s':>10}{'run s':>8}{'fits':>7}{'MiB':>7}")
    for name, (compiling, program) in compiled.items():
        fits, memory = (
            seconds[name] / seconds["the fit"],
            program.memory_analysis().temp_size_in_bytes / 2**20,
        )
        note = "" if all(jnp.isfinite(x).all() for x in jax.tree.leaves(results[name])) else "  (NaN)"
        print(f"{name:32}{compiling:10.1f}{seconds[name]:8.2f}{fits:7.2f}{memory:7.0f}{note}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("-k", type=int, default=16)
    parser.add_argument("--start", choices=["random", "spectral"], default="random")
    parser.add_argument("--unrolled-steps", type=int, default=25, help="0 skips the unrolled derivative")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    graph = ranmf.as_graph(ranmf.planted_graph(args.nodes, args.k, degree=10)[0])
    start = {"random": ranmf.random_start, "spectral": ranmf.spectral_start}[args.start]
    W, H = start(graph, args.k, jax.random.key(0))
    inputs = (graph.weights, 3.0, graph, W, H, jax.random.normal(jax.random.key(1), (4, graph.n)))
    print(f"{graph.n:,} nodes, {graph.weights.size:,} edges, k = {args.k}, {args.start} start")
    print("Each gradient is in gamma and in every edge weight, and its time includes the fit.")
    compare("Implicit, at the default tol", inputs, args.repeats)
    if args.unrolled_steps:
        compare("Unrolled", inputs, args.repeats, tol=0, max_steps=args.unrolled_steps)


if __name__ == "__main__":
    main()
