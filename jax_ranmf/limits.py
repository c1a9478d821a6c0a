"""The sizes past which a job is refused, checked before anything is allocated."""

import re
from collections.abc import Iterator
from pathlib import Path

from jax_ranmf.errors import InputError

MAX_NODES = 200_000_000
MAX_EDGES = 2_000_000_000  # edge indices are int32
MAX_CLUSTERS = 10_000

# Peak cost of turning a list of edges into a sparse matrix.
_BYTES_PER_NODE = 24
_BYTES_PER_EDGE = 40

_MOST_UNLINKED_NODES = 10_000_000  # that a file may declare beyond those that its edges could touch

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_ALWAYS_FITS = 32 * 2**20  # small jobs skip the question, and the import that answers it


def check_size(nodes: int, edges: int) -> None:
    """Refuse a graph that is past the limits, or too large to hold in memory."""
    for count, limit, noun in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            raise InputError(
                f"The graph claims {count:,} {noun}, and the limit is {limit:,}. "
                "Check the size that it declares, or cluster a part of it."
            )
    n_bytes = _BYTES_PER_NODE * int(nodes) + _BYTES_PER_EDGE * int(edges)
    require_memory(n_bytes, f"A graph of {nodes:,} nodes and {edges:,} edges")


def check_declared(nodes: int, edges: int) -> None:
    """Refuse a file that declares far more nodes than its edges, `edges` at most, could touch."""
    if MAX_NODES >= nodes > _MOST_UNLINKED_NODES + 2 * edges:
        raise InputError(
            f"The file declares {nodes:,} nodes, far more than its edges could touch, and they would only "
            "fill memory. Correct the size that it declares, or save its edges as an edge list."
        )
    check_size(nodes, edges)


def check_clusters(k: int, nodes: int) -> None:
    """Refuse a number of clusters that this graph cannot have."""
    most = min(nodes, MAX_CLUSTERS)
    if not 1 <= k <= most:
        cause = f"the graph has {nodes:,} nodes" if nodes <= MAX_CLUSTERS else f"the limit is {most:,}"
        raise InputError(f"Cannot make {k:,} clusters: {cause}. Choose -k / n_clusters= from 1 to {most:,}.")


def available_memory() -> int:
    """Bytes that this process can still use, within the limits of its job, container and `ulimit`."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *_room_in_cgroups(used.rss)]
    if psutil.LINUX:
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                room.append(limit - taken)
    return max(min(room), 0)


def _room_in_cgroups(own_use: int) -> Iterator[int]:
    """What is left in this process's control group and in each one above it. Cached files count as free."""
    for controllers, path in re.findall(r"(?m)^\d+:(.*?):/(.*)", _text(_OWN_CGROUPS) or "0::/"):
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        for group in (Path(path), *Path(path).parents):
            folder = _CGROUP_ROOT / mount / group
            if (limit := _text(folder / name)).isdecimal():
                held = re.findall(r"(?m)^(?:anon|total_rss) (\d+)", _text(folder / "memory.stat"))
                yield int(limit) - max([own_use, *map(int, held)])


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def require_memory(n_bytes: float, what: str) -> None:
    """Refuse `what`, a phrase that starts a sentence, if it needs more memory than is available."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (available := available_memory()):
        raise InputError(
            f"{what} needs about {n_bytes / 2**30:,.1f} GiB of memory, and {available / 2**30:,.1f} GiB is "
            "available. Make the job smaller, or run it on a machine with more memory."
        )
