import os
import socket
import subprocess
import sys
import time
from itertools import combinations_with_replacement
from pathlib import Path

import jax
import mesh_checks
import numpy as np
import pytest
from jax.sharding import Mesh
from reference import case

from jax_ranmf import InputError, balanced_boundaries, shard_graph, sweep

ROOT = Path(__file__).parents[2]
PATIENCE = 900  # seconds
A = case(0)[0]


def launch(folder, *commands):
    """Run Python commands side by side, and return their outputs. If one fails, the rest are stopped."""
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"JAX_PLATFORMS": "cpu", "PYTHONPATH": str(ROOT / "tests")}
    logs, processes = [folder / f"{i}.log" for i in range(len(commands))], []
    try:
        for command, log in zip(commands, logs, strict=True):
            with log.open("w") as file:
                arguments = [sys.executable, *map(str, command)]
                processes.append(subprocess.Popen(arguments, stdout=file, stderr=file, env=environment))
        deadline = time.monotonic() + PATIENCE
        while None in (codes := [p.poll() for p in processes]) and not any(codes):
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    outputs = [log.read_text() for log in logs]
    assert codes == [0] * len(commands), "\n".join(outputs)
    return outputs


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_four_devices_agree_with_one(tmp_path):
    (output,) = launch(tmp_path, [mesh_checks.__file__])
    assert output.count("passed") == len(mesh_checks.ONE_PROCESS)


def test_two_processes_agree_with_one_device(tmp_path):
    port = free_port()
    for output in launch(tmp_path, *([mesh_checks.__file__, process, port] for process in (0, 1))):
        assert output.count("passed") == len(mesh_checks.TWO_PROCESSES)


@pytest.mark.parametrize("seed", range(5))
def test_boundaries_are_the_best_there_are(seed):
    degrees = np.random.default_rng(seed).zipf(1.6, 12) - 1
    before = np.cumsum([0, *degrees])
    cuts = balanced_boundaries(degrees, 4)
    assert len(cuts) == 5 and cuts[0] == 0 and cuts[-1] == 12 and (np.diff(cuts) >= 0).all()
    inner = combinations_with_replacement(range(13), 3)
    assert np.diff(before[cuts]).max() == min(np.diff(before[[0, *c, 12]]).max() for c in inner)


def test_boundaries_balance_a_graph_with_its_hubs_first():
    degrees = 20_000 // np.arange(1, 100_001) + 1
    edges = np.add.reduceat(degrees, balanced_boundaries(degrees, 8)[:-1])
    assert edges.max() < 1.05 * degrees.sum() / 8


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda mesh: balanced_boundaries([0.5, 1.0], 2), "whole numbers"),
        (lambda mesh: balanced_boundaries([1, 2], 0), "number of parts"),
        (lambda mesh: shard_graph(A, jax.devices()), "jax.sharding.Mesh"),
        (lambda mesh: sweep(A, 3, [1.0], mesh=4), "jax.sharding.Mesh"),
        (lambda mesh: shard_graph(A.toarray(), mesh), "SciPy sparse"),
        (lambda mesh: shard_graph(A[:5], mesh), "square"),
        (lambda mesh: shard_graph(-A, mesh), "negative"),
        (lambda mesh: shard_graph(A * 1j, mesh), "real"),
        (lambda mesh: shard_graph(A, mesh, [0, 20, 40]), "2 whole numbers"),
        (lambda mesh: shard_graph(A, mesh, [0, 30]), "end at 30"),
        (lambda mesh: shard_graph(lambda start, stop: A, mesh), "needs boundaries"),
        (lambda mesh: shard_graph(lambda start, stop: A[1:], mesh, [0, 40]), r"shape \(40, 40\)"),
        (lambda mesh: shard_graph(lambda start, stop: A, mesh, [0, 10**10]), "limit"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call(Mesh(jax.devices()[:1], ("x",)))


def test_the_formulas_for_memory_and_traffic_hold(tmp_path):
    (output,) = launch(tmp_path, [ROOT / "scripts/mesh_costs.py", "--devices", 8, "--nodes", 16_000])
    assert output.count("| 8 | 16 |") == 2
