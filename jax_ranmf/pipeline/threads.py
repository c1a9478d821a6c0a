"""Work on the host in parts, which share the cores and bound the memory. NumPy and SciPy let threads run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax_ranmf.core.batching import host_cores, in_threads

FEWEST_EDGES, MOST_EDGES = 2**15, 2**18  # of a part. A smaller one is not worth a thread


def row_parts(rows: int, edges: int) -> list[slice]:
    """Runs of rows to work on one by one. They depend on no property of the machine."""
    number = min(rows, max(-(-edges // MOST_EDGES), 2 if edges >= 2 * FEWEST_EDGES else 1))
    bounds = np.linspace(0, rows, number + 1).astype(int).tolist()
    return list(map(slice, bounds, bounds[1:]))


def joined(function: Callable[[Any], Sequence[np.ndarray]], parts: Sequence[Any]) -> list[np.ndarray]:
    """The arrays that `function` gives for each part, end to end."""
    return [np.concatenate(each) for each in zip(*in_threads(function, parts, host_cores()), strict=True)]
