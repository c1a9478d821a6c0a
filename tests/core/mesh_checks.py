"""Checks on a mesh of four CPU devices, against one device. `test_mesh.py` launches them.

They need an interpreter of their own, since JAX fixes its devices when it starts. With no arguments
this is one process; with `PROCESS_ID PORT` it is one of two.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose
from reference import case

import jax_ranmf as ranmf
from jax_ranmf import InputError, as_graph, balanced_boundaries, factorize, shard_graph, sweep

A, W, H = case(0, n=41, empty=True)  # four devices do not divide these nodes
BOUNDARIES = balanced_boundaries(np.diff(A.indptr), 4)
SWEEP = {"k": 3, "gammas": [1.0, 4.0], "restarts": 3, "solver": "multiplicative", "tol": 1e-2}


def close(ours, expected, rtol=1e-7):
    for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        a = a if a.is_fully_addressable else process_allgather(a, tiled=True)
        assert a.shape == b.shape
        assert_allclose(a, b, rtol=rtol, atol=rtol / 100)


def read(start, stop):
    return A[start:stop]


def products_for_any_boundaries(mesh):
    for cuts in (BOUNDARIES, [0, 1, 2, 3, 41], [0, 0, 41, 41, 41], [0, 38, 39, 40, 41]):
        graph = shard_graph(A, mesh, cuts)
        close((graph @ W, graph.T @ W), (A @ W, A.T @ W))
    for small in (sp.csr_array((3, 3)), sp.coo_array((np.full(2, 200, np.uint8), ([0, 0], [0, 0])))):
        close(shard_graph(small, mesh).T.row_squares(), as_graph(small).T.row_squares())
    assert shard_graph(A.astype(np.float32), mesh, [0, 0, 41, 41, 41]).dtype == np.float32


def loops_and_scales_on_a_split_graph(mesh):
    for matrix in (
        A,
        sp.random_array((50, 50), density=0.5, rng=0, format="csr"),
    ):  # 2 divides 50, and 4 does not
        scales = np.random.default_rng(0).random((2, matrix.shape[0]))
        whole, split = (
            g.without_loops().T.scaled(*scales) for g in (as_graph(matrix), shard_graph(matrix, mesh))
        )
        close((split @ scales.T, split.T @ scales.T), (whole @ scales.T, whole.T @ scales.T))


def cluster_graph_on_a_split_graph_and_on_a_mesh(mesh):
    matrix, truth = ranmf.planted_graph(122, 3, "cycle", degree=15, mixing=0.05)
    split = ranmf.cluster_graph(shard_graph(matrix, mesh), 3, jax.random.key(0))
    spread = ranmf.sweep_clusters(matrix, 3, [2.0, 3.0], 2, mesh=mesh)
    close(spread.score, jnp.full((2, 2), split.score), rtol=1e-2)
    assert len(set(zip(truth, np.asarray(split.labels), strict=True))) == 3


def each_process_reads_and_holds_only_its_own_rows(mesh):
    asked = []
    graph = shard_graph(lambda *rows: asked.append(rows) or read(*rows), mesh, BOUNDARIES)
    own = [i for i, device in enumerate(mesh.devices.flat) if device.process_index == jax.process_index()]
    assert asked == [tuple(BOUNDARIES[i : i + 2]) for i in own]
    for leaf in jax.tree.leaves(graph):
        assert max(shard.data.size for shard in leaf.addressable_shards) <= A.nnz / 4 + 41
    close((graph.weights, graph.sources, graph.targets), (A.data, *A.tocoo().coords))
    with pytest.raises(InputError, match="negative"):
        graph.with_weights(-graph.weights)
    close(graph.with_weights(A.data**2).T @ W, A.power(2).T @ W)


def the_default_solver_and_a_warm_start(mesh):
    even = A[:40, :40]
    graphs = shard_graph(even, mesh), as_graph(even)
    fits = [factorize(graph, W[:40], H, 2.0, tol=0.02) for graph in graphs]
    close(*fits)
    assert fits[0].status == ranmf.Status.CONVERGED
    assert fits[0].W.addressable_shards[0].data.shape == (10, 3)
    close(*(factorize(graph, fit.W, fit.H, 2.0, tol=0.02) for graph, fit in zip(graphs, fits, strict=True)))


def the_loss_the_step_and_the_other_solvers(mesh):
    graphs = shard_graph(read, mesh, BOUNDARIES), as_graph(A)
    options = {"side": "both", "smoothness": 0.3, "allowed": W > 0.2}
    close(*(ranmf.cauchy_loss(graph, W, H, 2.0) for graph in graphs))
    close(*(ranmf.multiplicative_step(graph, W, H, 2.0, **options) for graph in graphs))
    close(*(factorize(graph, W, H, 2.0, solver="optax", max_steps=10, tol=0) for graph in graphs))


def gradients(mesh):
    def loss(weights, W, graph):
        return ranmf.cauchy_loss(graph.with_weights(weights), W, H, 2.0)

    def fitted(weights, gamma, graph):
        fit = factorize(graph.with_weights(weights), W, H, gamma, tol=1e-9)
        return jnp.sum((fit.W[:9] @ fit.H @ fit.W.T) ** 2)

    graphs = shard_graph(A, mesh), as_graph(A)
    close(*(jax.jit(jax.grad(loss, (0, 1)))(A.data, W, graph) for graph in graphs))
    close(*(jax.jit(jax.grad(fitted, (0, 1)))(A.data, 2.0, graph) for graph in graphs), rtol=1e-3)


def a_sweep_spread_over_the_mesh(mesh):
    expected, fits = sweep(A, **SWEEP), sweep(A, mesh=mesh, **SWEEP)
    assert len(np.unique(fits.steps)) > 1
    close(fits, expected)
    close(ranmf.best(fits), ranmf.best(expected))


def a_sweep_of_a_split_graph(mesh):
    close(sweep(shard_graph(A, mesh), **SWEEP), sweep(A, **SWEEP))


def a_sweep_keeps_the_cpu_kernel_and_talks_only_at_the_end(mesh):
    def losses(graph, gammas):
        return sweep(graph, 3, gammas, 1, mesh=mesh, solver="multiplicative", max_steps=5).loss

    program = jax.jit(losses).lower(as_graph(A), jnp.ones(1)).compile()  # fewer runs than devices
    text = program.as_text()
    assert "csr_sparse_dense" in text
    assert text.count(" all-gather(") == 1 and " all-reduce(" not in text
    start = ranmf.random_start(as_graph(A), 3, jax.random.split(jax.random.key(0), 1)[0])
    for _ in range(5):
        start = ranmf.multiplicative_step(A, *start, 1.0)
    close(program(as_graph(A), jnp.ones(1))[0, 0], ranmf.cauchy_loss(A, *start, 1.0))


def the_gradient_of_a_spread_sweep(mesh):
    def total(gammas, mesh):
        return sweep(A, 2, gammas, 3, mesh=mesh, solver="multiplicative", max_steps=1, tol=0).loss.sum()

    close(*(jax.grad(total)(jnp.array([1.0, 2.0]), where) for where in (mesh, None)))


def a_split_graph_lowers_for_accelerators(mesh):
    leaves, tree = jax.tree.flatten(shard_graph(A.astype(np.float32), mesh))
    step = jax.jit(
        lambda leaves, W, H: ranmf.multiplicative_step(jax.tree.unflatten(tree, leaves), W, H, 2.0)
    )
    for platform in ("cuda", "tpu"):
        text = jax.export.export(step, platforms=[platform])(leaves, *map(np.float32, (W, H))).mlir_module()
        assert "stablehlo.reduce_scatter" in text and "csr_sparse_dense" not in text


def refusals(mesh):
    graph = shard_graph(A, mesh)
    for call, cause in (
        (lambda: factorize(graph, W, H, 2.0, held_out=A), "held_out"),
        (lambda: sweep(graph, 3, [1.0], mesh=mesh), "already split"),
        (lambda: graph.T.weights, "row-major"),
        (lambda: graph.with_weights(np.ones(3)), "one per edge"),
    ):
        with pytest.raises(InputError, match=cause):
            call()
    with pytest.raises(InputError, match="automatic axes"):
        graph @ jax.device_put(W, NamedSharding(mesh, PartitionSpec()))
    with jax.set_mesh(mesh), pytest.raises(InputError, match="set_mesh"):
        factorize(graph, W, H, 2.0)


def a_fault_in_one_process_stops_both(mesh):
    first = jax.process_index() == 0
    with pytest.raises(InputError, match="negative" if first else "Process 0"):
        shard_graph(lambda start, stop: read(start, stop) * (-1 if start == 0 else 1), mesh, BOUNDARIES)
    with pytest.raises(InputError, match="different boundaries"):
        shard_graph(read, mesh, [0, 5 if first else 6, 20, 30, 41])
    with pytest.raises(InputError, match="numbers of runs"):
        sweep(A, 3, [1.0], 2 if first else 3, mesh=mesh)


ONE_PROCESS = (
    products_for_any_boundaries,
    each_process_reads_and_holds_only_its_own_rows,
    the_loss_the_step_and_the_other_solvers,
    gradients,
    a_sweep_of_a_split_graph,
    a_sweep_keeps_the_cpu_kernel_and_talks_only_at_the_end,
    the_gradient_of_a_spread_sweep,
    loops_and_scales_on_a_split_graph,
    cluster_graph_on_a_split_graph_and_on_a_mesh,
    a_split_graph_lowers_for_accelerators,
    refusals,
)
TWO_PROCESSES = (
    each_process_reads_and_holds_only_its_own_rows,
    a_fault_in_one_process_stops_both,
    the_default_solver_and_a_warm_start,
    a_sweep_spread_over_the_mesh,
)


def main(process=None, port=None):
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_disable_most_optimizations", True)  # nearly all the time goes on compiling
    jax.config.update("jax_numpy_rank_promotion", "raise")
    jax.config.update("jax_num_cpu_devices", 4 if process is None else 2)
    if process is None:
        mesh = jax.make_mesh((2, 2), ("x", "y"))
    else:
        address = f"127.0.0.1:{port}"
        jax.distributed.initialize(
            address, 2, int(process), cluster_detection_method="deactivate", coordinator_bind_address=address
        )
        mesh = Mesh(np.array(jax.devices()), ("x",))
    for check in ONE_PROCESS if process is None else TWO_PROCESSES:
        check(mesh)
        print("passed", check.__name__, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
