"""Moving small values and per-device arrays on and off a mesh that may span several processes."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jax_ranmf.errors import InputError

AXIS = "ranmf"
SPLIT, WHOLE = PartitionSpec(AXIS), PartitionSpec()


def flat_mesh(mesh: Any) -> Mesh:
    """The devices of `mesh` along one axis, on which the compiler chooses the shardings."""
    if not isinstance(mesh, Mesh) or mesh.empty:
        raise InputError(
            f"mesh must be a jax.sharding.Mesh, such as jax.make_mesh((jax.device_count(),), ('x',)); "
            f"got {mesh!r}."
        )
    if not mesh.local_devices:
        raise InputError(
            "The mesh has no device of this process. Call only from the processes that it spans."
        )
    require_automatic()
    return Mesh(mesh.devices.ravel(), (AXIS,))


def require_automatic(*arrays: jax.Array) -> None:
    """Refuse a caller's own mesh context or explicitly sharded arrays, which would clash with a flat mesh."""
    explicit = any(jax.typeof(array).sharding.mesh.explicit_axes for array in arrays)
    if explicit or not jax.sharding.get_abstract_mesh().empty:
        raise InputError(
            "Work on a mesh chooses its own shardings. Call it outside `jax.set_mesh`, and place the "
            "factors on a mesh of automatic axes, such as `jax.sharding.Mesh` makes."
        )


def local_places(mesh: Mesh) -> list[int]:
    """The positions in a flat mesh of this process's devices."""
    return [place for place, device in enumerate(mesh.devices) if device in mesh.local_devices]


def assemble[T](mesh: Mesh, pieces: Mapping[int, T]) -> T:
    """Pytrees of equal shapes, one per local position, as one pytree split along its first axes."""

    def join(*leaves: Any) -> jax.Array:
        shards = jax.device_put(list(leaves), [mesh.devices[place] for place in pieces])
        shape = (mesh.size * len(leaves[0]), *leaves[0].shape[1:])
        return jax.make_array_from_single_device_arrays(shape, NamedSharding(mesh, SPLIT), shards)

    return jax.tree.map(join, *pieces.values())


def share(mesh: Mesh, numbers: Mapping[int, Any]) -> np.ndarray:
    """Every position's row of whole numbers, given those of the local ones. All processes must call it."""
    if not mesh.is_multi_process:
        return np.array([numbers[place] for place in range(mesh.size)])
    with jax.ensure_compile_time_eval():
        rows = assemble(mesh, {place: np.array([row], np.int32) for place, row in numbers.items()})
        return np.asarray(jax.device_put(rows, NamedSharding(mesh, WHOLE)))


def require_same(mesh: Mesh, values: tuple[int, ...], what: str) -> None:
    """Refuse to go on unless all processes give the same `values`. Otherwise they would hang later."""
    mark = zlib.crc32(np.array(values, np.int64).tobytes()) // 2
    if (share(mesh, dict.fromkeys(local_places(mesh), (mark,))) != mark).any():
        raise InputError(f"The processes have different {what}. All must make the same call.")


def for_local_places[T](mesh: Mesh, function: Callable[[int], T]) -> dict[int, T]:
    """`function` of each local position. If it fails in one process, it fails in all, and none waits."""
    places = local_places(mesh)
    try:
        results = {place: function(place) for place in places}
    except Exception:
        share(mesh, dict.fromkeys(places, (1,)))
        raise
    if (failed := np.flatnonzero(share(mesh, dict.fromkeys(places, (0,))))).size:
        process = mesh.devices[failed[0]].process_index
        raise InputError(f"Process {process} could not use its part of the input. Its own error says why.")
    return results
