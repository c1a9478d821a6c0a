"""The runs of a sweep, dealt round a CPU's cores or the devices of a mesh, and gathered in order again."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding

from jax_ranmf.core.arguments import check_gammas, is_traced, whole_number
from jax_ranmf.core.batching import cores, free_memory, in_threads, require_device_memory, run_bytes
from jax_ranmf.core.graph import Graph
from jax_ranmf.core.meshes import SPLIT, WHOLE, flat_mesh, require_same
from jax_ranmf.core.sharded import ShardedGraph
from jax_ranmf.errors import InputError


class Grid(NamedTuple):
    """Every gamma is run from every key."""

    gammas: Array
    keys: Array


def make_grid(gammas: Any, restarts: int, key: Array | None, dtype: np.dtype) -> Grid:
    check_gammas(gammas)
    gammas = jnp.atleast_1d(jnp.asarray(gammas, dtype))
    if gammas.ndim != 1 or gammas.size == 0:
        raise InputError("A sweep needs a flat list of at least one gamma.")
    return Grid(
        gammas,
        jax.random.split(jax.random.key(0) if key is None else key, whole_number(restarts, "restarts", 1)),
    )


def spread[T](
    batch: Callable[..., T],
    data: Any,
    settings: tuple[Any, ...],
    grid: Grid,
    graph: Graph,
    k: int,
    mesh: Mesh | None,
) -> T:
    """`batch(gammas, keys, data, *settings)` for all runs on `graph`. Each gains the grid's two axes."""
    shape = len(grid.gammas), len(grid.keys)
    runs, itemsize, split = shape[0] * shape[1], graph.dtype.itemsize, isinstance(graph, ShardedGraph)
    working, arguments = run_bytes(graph.n, k, itemsize), (grid, data)
    if not split:
        require_device_memory(2 * runs * graph.n * k * itemsize + working, f"A sweep of {runs:,} runs")
    if mesh is not None:
        if split:
            raise InputError("This graph is already split over a mesh. Sweep it without `mesh`.")
        mesh = flat_mesh(mesh)
        # This also connects the processes now. Gloo gives up after 30 s if that waits for the last run.
        require_same(mesh, (graph.n, k, *shape), "graphs, k or numbers of runs")
        if not mesh.is_multi_process:  # otherwise `jit` copies each process's arrays to its own devices
            arguments = jax.device_put(arguments, NamedSharding(mesh, WHOLE))
        parts = [_runs_on_mesh(_deal(runs, mesh.size).ravel(), arguments, batch, settings, mesh)]
        return _gather(parts, mesh.size, shape, mesh)
    if split or is_traced(arguments):
        return _gather([_runs(np.arange(runs), arguments, batch, settings)], 1, shape)

    lanes = max(1, min(cores(), runs, free_memory() // 2 // working))
    shares = _deal(runs, lanes)
    program = _runs.lower(shares[0], arguments, batch, settings).compile()
    return _gather(in_threads(lambda share: program(share, arguments), list(shares), lanes), lanes, shape)


def _deal(runs: int, lanes: int) -> np.ndarray:
    """Run numbers dealt round the lanes, so that they share a slow gamma. Repeats even out the shares."""
    return np.arange(runs + -runs % lanes).reshape(-1, lanes).T % runs


@jax.jit(static_argnums=(2, 3))
def _runs[T](
    numbers: Array, arguments: tuple[Grid, Any], batch: Callable[..., T], settings: tuple[Any, ...]
) -> T:
    """The runs with these numbers, counting through the restarts of each gamma in turn."""
    (gammas, keys), data = arguments
    return batch(gammas[numbers // len(keys)], keys[numbers % len(keys)], data, *settings)


@jax.jit(static_argnums=(2, 3, 4))
def _runs_on_mesh[T](
    numbers: Array, arguments: Any, batch: Callable[..., T], settings: tuple[Any, ...], mesh: Mesh
) -> T:
    """Each device runs its own loops, with no communication, so none waits for another's steps."""
    local = partial(_runs, batch=batch, settings=settings)
    return jax.shard_map(local, mesh=mesh, in_specs=(SPLIT, WHOLE), out_specs=SPLIT, check_vma=False)(
        numbers, arguments
    )


@jax.jit(static_argnums=(1, 2, 3))
def _gather[T](parts: list[T], lanes: int, shape: tuple[int, int], mesh: Mesh | None = None) -> T:
    """The results of the dealt runs, back in order, on every device of the `mesh`."""

    def join(*leaves: Array) -> Array:
        dealt, rest = jnp.concatenate(leaves), leaves[0].shape[1:]
        ordered = dealt.reshape(lanes, -1, *rest).swapaxes(0, 1).reshape(dealt.shape)
        return ordered[: shape[0] * shape[1]].reshape(*shape, *rest)

    if mesh is not None:
        parts = jax.lax.with_sharding_constraint(parts, NamedSharding(mesh, WHOLE))
    return jax.tree.map(join, *parts)
