"""How a batch of runs is laid out on a device.

An accelerator wants the widest batch that fits. On a CPU a batch gains little, and waits for its
slowest run, so there the runs go one after another and each stops as soon as it has converged.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jax
from jax import lax

from jax_ranmf.errors import InputError
from jax_ranmf.limits import available_memory, require_memory

FACTORS_PER_RUN = 16  # the (n, k) arrays that a run holds at its peak, with room to spare
CPU_CACHE_ENTRIES = 2**17  # factor entries of a batch that still works inside a CPU's cache


def default_device() -> Any:
    """The device on which programs run, unless their arguments are placed elsewhere."""
    chosen = jax.default_device.value  # a device, the name of a platform, or None
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def on_cpu() -> bool:
    """Whether the default device is a CPU."""
    return default_device().platform == "cpu"


def free_memory() -> int:
    """Bytes that new arrays can still take on the default device. A CPU's are the host's."""
    stats = default_device().memory_stats() or {}
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats.get("bytes_limit") else available_memory()


def require_device_memory(n_bytes: float, what: str) -> None:
    """Refuse `what`, a phrase that starts a sentence, if the default device has no room for it."""
    if on_cpu():
        require_memory(n_bytes, what)
    elif n_bytes > (free := free_memory()):
        raise InputError(
            f"{what} needs about {n_bytes / 2**30:,.1f} GiB of memory, and the "
            f"{default_device().device_kind} has {free / 2**30:,.1f} GiB free. Make the job smaller, "
            "or set JAX_PLATFORMS=cpu to use the host's memory."
        )


def run_bytes(n: int, k: int, itemsize: int) -> int:
    """The working memory of one run."""
    return FACTORS_PER_RUN * (n + k) * k * itemsize


def batch_width(n: int, k: int, itemsize: int, fixed_steps: bool) -> int:
    """How many runs to vectorise at a time."""
    if on_cpu():
        return max(1, CPU_CACHE_ENTRIES // (n * k)) if fixed_steps else 1
    # The whole memory and not the free part: a traced program is kept, and runs again at other times.
    memory = (default_device().memory_stats() or {}).get("bytes_limit") or 2**33
    return max(1, memory // 2 // run_bytes(n, k, itemsize))


def map_in_chunks[T](function: Callable[[Any], T], batch: Any, width: int) -> T:
    """`vmap(function)(batch)`, at most `width` at a time, in equal chunks that compile once."""
    size = len(jax.tree.leaves(batch)[0])
    chunks = -(-size // width)
    width = -(-size // chunks)
    if width == 1:
        return lax.map(function, batch)
    places = (jax.numpy.arange(chunks * width) % size).reshape(chunks, width)
    out = lax.map(lambda chunk: jax.vmap(function)(jax.tree.map(lambda x: x[chunk], batch)), places)
    return jax.tree.map(lambda x: x.reshape(chunks * width, *x.shape[2:])[:size], out)


def chunked_under_vmap[T](function: Callable[..., T], width: int) -> Callable[..., T]:
    """`function`, with `map_in_chunks` as its batching rule. The result cannot be differentiated."""
    wrapped = jax.custom_batching.custom_vmap(function)

    @wrapped.def_vmap
    def _(size: int, batched: Any, *args: Any) -> tuple[T, Any]:
        leaves, tree = jax.tree.flatten(args)
        mapped = {i: leaves[i] for i, flag in enumerate(jax.tree.leaves(batched)) if flag}

        def one(part: dict[int, Any]) -> T:
            return function(*jax.tree.unflatten(tree, [part.get(i, leaf) for i, leaf in enumerate(leaves)]))

        out = map_in_chunks(one, mapped, width)
        return out, jax.tree.map(lambda _: True, out)

    return wrapped


def repeat[T](function: Callable[[Any, T], T], carry: T, count: Any, most: int) -> T:
    """`fori_loop(0, count, function, carry)`, for a traced `count` that is usually `most` and never more.

    A GPU waits for the host at each turn of a loop with a traced bound. So an accelerator takes `most`
    turns, and drops the results of those past `count`.
    """
    if on_cpu():
        return lax.fori_loop(0, count, function, carry)

    def turn(number: Any, carry: T) -> T:
        return jax.tree.map(partial(jax.numpy.where, number < count), function(number, carry), carry)

    return lax.fori_loop(0, most, turn, carry)


def unroll() -> bool:
    """Whether to write out a short loop of small operations. A GPU's host launches each turn separately."""
    return not on_cpu()


def cores() -> int:
    """How many programs are worth running at once: one per CPU core, or one on an accelerator."""
    return host_cores() if on_cpu() else 1


def host_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads[T](function: Callable[[Any], T], items: Sequence[Any], threads: int) -> list[T]:
    """`map`, on several cores. XLA leaves operations on small arrays to a single one."""
    if threads == 1 or len(items) == 1:
        return [function(item) for item in items]
    x64, device = jax.config.read("jax_enable_x64"), jax.default_device.value  # these are per thread

    def call(item: Any) -> T:
        with jax.enable_x64(x64), jax.default_device(device):
            return jax.block_until_ready(function(item))

    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(call, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
