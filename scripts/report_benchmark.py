"""Time the report, and give its size, for planted communities with named nodes and three attributes."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import jax_ranmf as ranmf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--clusters", type=int, default=2_000)
    args = parser.parse_args()

    adjacency, truth = ranmf.planted_graph(args.nodes, args.clusters, degree=10)
    random = np.random.default_rng(0)
    people = {
        "node": np.arange(args.nodes),
        "label": [f"{random.bytes(8).hex()}@example.org" for _ in truth],
        "team": [f"team {cluster}" for cluster in truth],
        "age": random.integers(18, 90, args.nodes),
    }
    model = ranmf.RANMF().fit(ranmf.as_network(adjacency, nodes=people))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for what, work in (
            ("node table, with the scores' first use", lambda: ranmf.node_table(model)),
            ("report", lambda: ranmf.write_report(model, path)),
        ):
            wall, processor = time.perf_counter(), time.process_time()
            work()
            print(
                f"{what}: {time.perf_counter() - wall:.1f} s, {time.process_time() - processor:.1f} s of CPU"
            )
        print(f"{model.n_clusters_:,} clusters, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
