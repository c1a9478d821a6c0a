"""Check the manual's formulas for the memory and traffic of a split graph against compiled programs.

    python scripts/mesh_costs.py [--devices 2 4 8 16] [--nodes 64000] [--degree 10] [-k 16]

It compiles for that many CPU devices and runs no fit. The exit status is 1 if a formula is off.
"""

import argparse
import math
import re
import sys

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import jax_ranmf as ranmf

COLLECTIVE = re.compile(r"= (.*?) (all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)\((.*)")
TRAFFIC_TOLERANCE, MEMORY_TOLERANCE = 0.02, 0.25


def predicted(graph, k):
    """Bytes per device in float32: the stored graph, the peak of a fit beyond it, and sent in a step."""
    layout = graph.layout
    n, p, longest = layout.n, layout.mesh.size, layout.part_shape[0]
    detours = sum(len(pairs) for distance, pairs in layout.routes.items() if distance)
    stored = 32 * max(graph.edges) + 4 * (n + longest)
    return stored, 4 * k * (n + longest + 10 * n / p), 8 * k * n / p * (p - 1 + detours / p)


def measured(graph, k):
    """The same three figures, from the arrays on a device and from the compiled programs."""
    mesh = graph.layout.mesh
    W = jax.ShapeDtypeStruct((graph.n, k), np.float32, sharding=NamedSharding(mesh, PartitionSpec("ranmf")))
    H = jax.ShapeDtypeStruct((k, k), np.float32)
    stored = sum(leaf.addressable_shards[0].data.nbytes for leaf in jax.tree.leaves(graph))
    fit = jax.jit(lambda *args: ranmf.factorize(*args, 1.0)).lower(graph, W, H).compile().memory_analysis()
    work = fit.temp_size_in_bytes + fit.output_size_in_bytes + W.size * 4 // mesh.size

    problem = jax.eval_shape(ranmf.make_problem, graph, 1.0)
    step = ranmf.step.lower(problem, jax.eval_shape(ranmf.init, problem, W, H)).compile()
    return stored, work, sum(sent(*found, mesh.size) for found in COLLECTIVE.findall(step.as_text()))


def sent(result, kind, details, p):
    """The bytes that one collective makes the average device send, by the ring algorithms."""
    size = sum(4 * math.prod(map(int, re.findall(r"\d+", dims))) for dims in re.findall(r"\[(.*?)\]", result))
    if kind == "collective-permute":
        return size * len(re.findall(r"\{\d+,\d+\}", details)) / p
    return size * (p - 1) * {"reduce-scatter": 1, "all-reduce": 2 / p}.get(kind, 1 / p)


def graphs(nodes, degree):
    A, _ = ranmf.planted_graph(nodes, 8, degree=degree, seed=0)
    order = np.argsort(-np.diff(A.indptr), kind="stable")
    return {"as drawn": A, "hubs first": A[order][:, order]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", type=int, nargs="+", default=[2, 4, 8, 16])
    parser.add_argument("--nodes", type=int, default=64_000, help="a multiple of each number of devices")
    parser.add_argument("--degree", type=float, default=10)
    parser.add_argument("-k", type=int, nargs="+", default=[16])
    args = parser.parse_args()
    if any(args.nodes % p for p in args.devices):
        parser.error("--nodes must be a multiple of each number of devices")
    jax.config.update("jax_num_cpu_devices", max(args.devices))

    print("kB per device, measured (formula)\n")
    print("| Nodes | Devices | k | Graph | Working memory | Sent per step |\n|---|---|---|---|---|---|")
    agree = True
    for name, A in graphs(args.nodes, args.degree).items():
        for p in args.devices:
            graph = ranmf.shard_graph(A.astype(np.float32), Mesh(jax.devices("cpu")[:p], ("x",)))
            for k in args.k:
                found, formula = np.array(measured(graph, k)), np.array(predicted(graph, k))
                cells = (f"{a / 1e3:,.0f} ({b / 1e3:,.0f})" for a, b in zip(found, formula, strict=True))
                print(f"| {name} | {p} | {k} | {' | '.join(cells)} |", flush=True)
                agree &= (abs(found / formula - 1) < (0.01, MEMORY_TOLERANCE, TRAFFIC_TOLERANCE)).all()
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
