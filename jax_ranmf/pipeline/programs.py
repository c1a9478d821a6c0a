"""The compiled programs of fits, and a bound on those that are kept: each padded size has its own."""

import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax

from jax_ranmf.core.batching import cores, in_threads, on_cpu
from jax_ranmf.errors import InputError
from jax_ranmf.pipeline.padding import Room

MOST_SIZES = 6
THREADED_ENTRIES = 2**23

_lock = threading.Lock()
_sizes: set[object] = set()
_programs: dict[object, Any] = {}
_running = 0
_process: int | None = None  # the one that first ran a fit


@contextmanager
def in_use(size: Room | tuple[int, ...]) -> Iterator[None]:
    """Note a fit of this size. If it is one too many, drop this package's programs, and nobody else's."""
    global _running, _process
    if _process not in (None, os.getpid()):
        raise InputError(
            "JAX cannot run in a process that was forked after a fit: it would hang. Start the workers with "
            "multiprocessing.get_context('spawn') or 'forkserver', or use threads or joblib."
        )
    with _lock:
        if size not in _sizes and len(_sizes) >= MOST_SIZES and not _running:
            _forget()
        _sizes.add(size)
        _running, _process = _running + 1, os.getpid()
    try:
        yield
    finally:
        with _lock:
            _running -= 1


def compiled(stage: Callable[..., Any], *static: int) -> Callable[..., Any]:
    """`stage` as a program. On a CPU, these options save compiling and memory, and leave the run as fast."""
    if (key := (stage, on_cpu())) not in _programs:
        options = {
            "xla_backend_optimization_level": 1,
            "xla_cpu_parallel_codegen_split_count": cores(),
            "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
        }
        program = jax.jit(stage, static_argnums=static, compiler_options=options if on_cpu() else None)
        _programs.setdefault(key, program)
    return _programs[key]


def side_by_side[T](function: Callable[[Any], T], items: Sequence[Any], entries: int) -> list[T]:
    """`map` in threads, for programs on arrays of this many entries. XLA spreads a large one by itself."""
    return in_threads(function, items, min(cores(), max(1, THREADED_ENTRIES // entries)))


def _forget() -> None:
    while _programs:
        _programs.popitem()[1].clear_cache()
    _sizes.clear()
    for name, module in list(sys.modules.items()):
        if name.startswith(("jax_ranmf.stages", "jax_ranmf.pipeline", "jax_ranmf.core")):
            for function in vars(module).values():
                if callable(function) and hasattr(function, "clear_cache"):
                    function.clear_cache()
    gc.collect()
