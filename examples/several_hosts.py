"""Fit one graph over all the devices of one or several processes.

As it stands it runs as one process, on the accelerators present or else on two CPU devices:

    python examples/several_hosts.py

For several processes, start it once in each, with the same coordinator and a different id:

    python examples/several_hosts.py --coordinator 127.0.0.1:29500 --processes 2 --id 0 &
    python examples/several_hosts.py --coordinator 127.0.0.1:29500 --processes 2 --id 1
"""

import argparse
import tempfile
from pathlib import Path

import jax
import numpy as np
import scipy.sparse as sp
from jax.experimental.multihost_utils import process_allgather
from sklearn.metrics import adjusted_mutual_info_score

import jax_ranmf as ranmf

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--coordinator", help="HOST:PORT of process 0")
parser.add_argument("--processes", type=int, default=1)
parser.add_argument("--id", type=int, default=0)
args = parser.parse_args()

jax.config.update("jax_num_cpu_devices", 1 if args.coordinator else 2)
if args.coordinator:
    jax.distributed.initialize(
        args.coordinator,
        args.processes,
        args.id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=args.coordinator,
    )
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("devices",))
report = print if jax.process_index() == 0 else lambda *_: None

K = 4
A, truth = ranmf.planted_graph(2000, K, degree=30, mixing=0.1, seed=0)

# A graph that fits on one device: spread the restarts and gammas. Every process gets every result.
fits = ranmf.sweep(A, K, gammas=[2.0, 8.0], restarts=3, mesh=mesh, tol=1e-3)
report(f"Best loss for each gamma, from {mesh.size} devices:", ranmf.best(fits).loss)

# A graph that does not: keep its CSR arrays in files, and let each process read only its own rows.
with tempfile.TemporaryDirectory() as folder:
    paths = {name: Path(folder, f"{name}.npy") for name in ("data", "indices", "indptr")}
    for name, path in paths.items():
        np.save(path, getattr(A, name))
    offsets = np.load(paths["indptr"])

    def read(start, stop):
        edges = slice(offsets[start], offsets[stop])
        weights, targets = (np.array(np.load(paths[x], mmap_mode="r")[edges]) for x in ("data", "indices"))
        rows = offsets[start : stop + 1] - offsets[start]
        return sp.csr_array((weights, targets, rows), shape=(stop - start, len(offsets) - 1))

    graph = ranmf.shard_graph(read, mesh, ranmf.balanced_boundaries(np.diff(offsets), mesh.size))

fit = ranmf.factorize(graph, *ranmf.spectral_start(graph, K, jax.random.key(0)), 2.0, tol=1e-3)
labels = process_allgather(fit.W.argmax(axis=1), tiled=True)
report("Edges on each device:", graph.edges)
report(f"Loss {fit.loss:.1f} after {fit.steps} steps; AMI {adjusted_mutual_info_score(truth, labels):.2f}")
