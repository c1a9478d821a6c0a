"""Two-mode networks, whose sources and targets are different kinds of node."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.inputs import vocabulary
from jax_ranmf.inputs.options import ReadOptions

if TYPE_CHECKING:
    from jax_ranmf.inputs.network import Edges, Network


def mode_of_nodes(network: "Network") -> np.ndarray | None:
    """The name of each node's mode, or None if the network has only one."""
    return None if network.modes is None else np.array(network.mode_names, object)[network.modes]


def split(edges: "Edges") -> "Edges":
    """Make a name that is both a source and a target two nodes. The sources' kind comes first."""
    if not edges.ends_have_roles:
        raise InputError(
            "An undirected graph has no sources and targets to take as two modes. Give each node the "
            "attribute 'bipartite', as 0 or 1, or leave out --two-mode / two_mode=."
        )
    is_kind = np.zeros((2, len(edges.nodes)), bool)
    is_kind[1, edges.targets] = True
    is_kind[0] = ~is_kind[1]
    is_kind[0, edges.sources] = True
    modes, kept = np.nonzero(is_kind)
    position = (np.cumsum(is_kind) - 1).reshape(2, -1)
    return replace(
        edges,
        nodes=edges.nodes[kept],
        sources=position[0, edges.sources],
        targets=position[1, edges.targets],
        modes=modes.astype(np.int8),
        attributes={name: values[kept] for name, values in edges.attributes.items()},
        document=None,
    )


def require_choice(source: str, target: str, shared: Iterable[object], options: ReadOptions) -> None:
    """Ask about ids of different things, such as "userId" and "movieId", that `shared` shows to overlap."""
    if options.two_mode is not None or vocabulary.end_columns([source, target])[0]:
        return
    things = [
        re.fullmatch(r"(.+?) ?ids?|ids? (.+)", " ".join(vocabulary.words(name))) for name in (source, target)
    ]
    kinds = [set((thing[1] or thing[2]).split()) for thing in things if thing]
    if len(kinds) == 2 and kinds[0].isdisjoint(kinds[1]):
        numbers = (text for text in map(vocabulary.text_of, shared) if text.lstrip("-").isdecimal())
        if (number := next(numbers, None)) is not None:
            raise InputError(
                f"Is {source} {number} the same node as {target} {number}? If they are different kinds of "
                "node, pass --two-mode / two_mode=True. If they are one, pass --no-two-mode / two_mode=False."
            )
