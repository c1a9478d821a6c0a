"""From the caller's node names to rows: for pins, warm starts, new nodes and links."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.estimator.fitted import Fitted
from jax_ranmf.inputs.modes import mode_of_nodes
from jax_ranmf.inputs.network import Network, name_array
from jax_ranmf.wording import quoted


def as_names(names: Any) -> np.ndarray:
    """A list or array of names, or one name, as an array. A tuple is one name."""
    if isinstance(names, str | bytes | tuple) or not isinstance(names, Iterable):
        return name_array([names])
    if hasattr(names, "dtype") and (array := np.asarray(names)).dtype.kind in "iu":
        return array.ravel()
    return name_array(list(names))


def find(nodes: np.ndarray, names: np.ndarray) -> np.ndarray:
    """The row of each name among `nodes`, or -1."""
    if nodes.dtype.kind in "iu" and names.dtype.kind in "iu":
        order = np.argsort(nodes, kind="stable")
        rows = order[np.searchsorted(nodes, names, sorter=order).clip(max=len(nodes) - 1)]
        return np.where(nodes[rows] == names, rows, -1)
    rows_of = dict(zip(nodes.tolist(), range(len(nodes)), strict=True))
    return np.array([rows_of.get(name, -1) for name in names.tolist()], np.int64)


def locate(nodes: np.ndarray, names: np.ndarray, what: str, network: Network | None) -> np.ndarray:
    """The rows of `names`, or -1. In a two-mode `network`, a name that both modes have is (mode, name)."""
    rows = find(nodes, names)
    if network is None or (modes := mode_of_nodes(network)) is None:
        return rows
    from_the_end = len(nodes) - 1 - find(nodes[::-1], names)
    if twice := names[(rows >= 0) & (rows != from_the_end)].tolist():
        raise InputError(
            f"Both modes have a node {quoted(twice[0])}, which is in {what}. Name it with its mode, "
            f"as {(modes[0], twice[0])!r}."
        )
    return np.where(rows < 0, find(_paired(modes, nodes), names), rows)


def require(nodes: np.ndarray, names: Any, what: str, network: Network | None = None) -> np.ndarray:
    """The rows of `names`, all of which must be nodes."""
    names = as_names(names)
    rows = locate(nodes, names, what, network)
    if missing := names[rows < 0].tolist():
        raise InputError(
            f"The network has no node {quoted(missing[0])}, which is in {what} ({len(missing):,} unknown in "
            f"all). Names must match in spelling and type; the first node is {quoted(nodes[:1].tolist()[0])}."
        )
    return rows


def shared(model: Fitted, network: Network) -> np.ndarray:
    """The model's row for each node of a new network, or -1. The two must have a node in common."""
    nodes, names = model.nodes_, network.nodes
    if model.network_.modes is None and network.modes is None:
        rows = find(nodes, names)
    elif model.network_.modes is not None and network.modes is not None:
        rows = find(_paired(model.network_.modes, nodes), _paired(network.modes, names))
    else:
        raise InputError(
            "One of the model's network and this one has two modes, and the other does not. "
            "Read both the same way, with or without --two-mode / two_mode=True."
        )
    if (rows < 0).all():
        first, other = (quoted(each[:1].tolist()[0]) for each in (nodes, names))
        raise InputError(
            "The network has no node in common with the model's. Nodes are matched by name, in spelling and "
            f"type: the model's first is {first}, and the network's is {other}."
        )
    return rows


def _paired(modes: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return name_array(list(zip(modes.tolist(), nodes.tolist(), strict=True)))


def pinned_classes(network: Network, pinned: Any) -> tuple[np.ndarray | None, list[Any]]:
    """Each node's class as a number, or -1, and the names of the classes."""
    if pinned is None:
        return None, []
    if not hasattr(pinned, "items"):
        raise InputError(
            f"pinned must map node names to labels, as a dict does; got a {type(pinned).__name__}."
        )
    pins = {node: label for node, label in pinned.items() if label is not None and label == label}
    numbers: dict[Any, int] = {}
    classes = np.full(len(network.nodes), -1)
    rows = require(network.nodes, list(pins), "the pins", network)
    classes[rows] = [numbers.setdefault(label, len(numbers)) for label in pins.values()]
    return (classes if pins else None), list(numbers)
