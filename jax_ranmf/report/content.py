"""What the page says, as plain values. The templates escape all of them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jax_ranmf.outputs import findings
from jax_ranmf.outputs.level import Level, level_of
from jax_ranmf.outputs.tables import edge_rows, main_partners, outlier_reasons
from jax_ranmf.wording import counted

_MEMBERS = 5
_FEWEST_ODD = 5
_SURE = 0.8  # the confidence from which a node counts as sure


class Partner(NamedTuple):
    cluster: int
    share: float


class Card(NamedTuple):
    number: int
    size: int
    inside: float
    confidence: float
    stability: float | None
    marks: list[str]
    largest: list[Any]
    typical: list[Any]
    sends: list[Partner]
    receives: list[Partner]


@dataclass
class Branch:
    """A cluster of some level, with its parts at the next one."""

    level: int
    number: int
    size: int
    description: str
    parts: list["Branch"] = field(default_factory=list)

    @property
    def splits(self) -> bool:
        return len(self.parts) > 1 or any(part.splits for part in self.parts)

    def at(self, level: int) -> "Branch":
        """The same nodes as a cluster of a finer level, if they stay together that far."""
        return self.parts[0].at(level) if self.level < level and len(self.parts) == 1 else self


def opening(view: Level) -> dict[str, Any]:
    """The finding: how the input was read, what was found, and how far to trust it."""
    sizes, n = findings.filled_sizes(view), len(view.labels)
    origin, reading = _without_folders(view.network.summary)
    found = []
    if len(sizes):
        spread = counted(int(sizes.max()), "node")
        if sizes.min() < sizes.max():
            spread = f"{sizes.min():,} to {spread}"
        which = f"The {n:,} nodes" if sizes.sum() == n else f"Of the {n:,} nodes, {sizes.sum():,}"
        found = [f"{which} form {counted(len(sizes), 'cluster')} of {spread}.", findings.kind(view)]
    if len(sizes) > 1:
        found.append(f"{findings.weight_inside(view):.0%} of the weight stays inside clusters.")
    if alone := n - int(sizes.sum()):
        found.append(f"That leaves {counted(alone, 'node')} in no cluster: isolated, or on a small island.")
    doubts = findings.doubts(view)
    return {
        "title": f"{counted(len(sizes), 'cluster')} in {origin or f'a network of {n:,} nodes'}",
        "reading": reading,
        "found": " ".join(filter(None, found)),
        "further": findings.further(view),
        "trust": " ".join(doubts + _trust(view)),
        "is_doubtful": bool(doubts),
        "clusters": len(sizes),
    }


def _trust(view: Level) -> list[str]:
    """The sentences on agreement, confidence and outliers."""
    model, trust = view.model, []
    if len(findings.filled_sizes(view)) > 1:
        if model.agreement_ >= findings.LOW_AGREEMENT:
            trust.append(
                "Another seed would give much the same clusters "
                f"(expected agreement {model.agreement_:.2f}, where 1 is the same)."
            )
        sure = np.mean(model.confidence_[view.labels >= 0] >= _SURE)
        of_level = "" if view.is_chosen else f" at level {level_of(model).number}"
        trust.append(
            f"{sure:.0%} of the nodes have at least an {_SURE:.0%} chance of staying with their "
            f"cluster{of_level} if a fifth of the edges were lost."
        )
    if odd := int(model.outliers_.sum()):
        trust.append(f"The edges of {counted(odd, 'node')} fit the clusters worse than chance allows.")
    else:
        trust.append("No node's edges fit the clusters worse than chance allows.")
    return trust


def largest_clusters(view: Level, most: int) -> list[int]:
    return np.argsort(-view.sizes, kind="stable")[: min(most, np.count_nonzero(view.sizes))].tolist()


def cards(view: Level, most: int) -> list[Card]:
    """The largest clusters."""
    confidence = view.mean(view.model.confidence_)
    stability = None if view.stability is None else view.mean(view.stability.nodes)
    sends, receives = _partners(view.flows), _partners(view.flows.T.tocsr())
    return [
        Card(
            cluster,
            int(view.sizes[cluster]),
            view.share_inside[cluster],
            confidence[cluster],
            None if stability is None else stability[cluster],
            list(map(str, view.marks[cluster])),
            view.shown_names[view.largest[cluster][:_MEMBERS]].tolist(),
            view.shown_names[_further(view.typical[cluster], view.largest[cluster])].tolist(),
            sends[cluster],
            receives[cluster],
        )
        for cluster in largest_clusters(view, most)
    ]


def heaviest_flows(view: Level, most: int) -> list[tuple[int, int, float, float]]:
    """The source, the target, the weight and its share of all that the source sends."""
    flows, sent = view.flows.tocoo(), view.flows.sum(axis=1)
    between = np.flatnonzero(flows.row != flows.col)
    chosen = between[np.argsort(-flows.data[between], kind="stable")[:most]]
    return [(flows.row[i], flows.col[i], flows.data[i], flows.data[i] / sent[flows.row[i]]) for i in chosen]


def tree(view: Level, most: int) -> tuple[list[Branch], int]:
    """The levels as nested branches, and how many levels fit within `most` branches."""
    top: list[Branch] = []
    above: dict[int, Branch] = {}
    for number, labels in enumerate(view.model.levels_):
        if (most := most - len(np.unique(labels))) < 0:
            return top, number
        level, own = view.at(number), {}
        for cluster in largest_clusters(level, len(level.sizes)):
            own[cluster] = Branch(number, cluster, int(level.sizes[cluster]), level.descriptions[cluster])
            parent = above.get(view.model.levels_[number - 1][level.largest[cluster][0]])
            (parent.parts if parent else top).append(own[cluster])
        above = own
    return top, len(view.model.levels_)


def odd_nodes(view: Level, most: int) -> list[dict[str, Any]]:
    """The marked nodes, or at least a few of the oddest. Reasons name clusters of the model's own level."""
    scores, marked = view.model.outlier_scores_, view.model.outliers_
    rows = np.argsort(-scores, kind="stable")[: np.clip(marked.sum(), _FEWEST_ODD, most)]
    rows = rows[(scores[rows] > 0) | marked[rows]]
    edges = view.node_edges
    return [
        {
            "name": view.shown_names[row],
            "cluster": view.labels[row],
            "score": scores[row],
            "is_marked": marked[row],
            "edges": edges[row],
            "role": role,
            "toward": toward,
        }
        for row, role, toward in outlier_reasons(view, rows)
    ]


def odd_edges(view: Level, most: int) -> list[dict[str, Any]]:
    """The most surprising edges, but no more than two of any node."""
    edges, found = view.model.surprising_edges(20 * most), []
    uses: Counter[int] = Counter()
    for ends, weight in zip(edge_rows(view, edges).T, edges["weight"], strict=True):
        if max(uses[end] for end in ends) < 2:
            uses.update(ends)
            found.append({"names": view.shown_names[ends], "clusters": view.labels[ends], "weight": weight})
    return found[:most]


def _further(typical: np.ndarray, largest: np.ndarray) -> list[int]:
    """The most typical members that are not already listed as the largest."""
    listed = set(largest[:_MEMBERS].tolist())
    return [row for row in typical[: 2 * _MEMBERS].tolist() if row not in listed][:_MEMBERS]


def _partners(flows: sparse.csr_array) -> list[list[Partner]]:
    found, totals = [], flows.sum(axis=1)
    for cluster, others in enumerate(main_partners(flows)):
        row = slice(*flows.indptr[cluster : cluster + 2])
        shares = dict(zip(flows.indices[row].tolist(), flows.data[row] / totals[cluster], strict=True))
        found.append([Partner(other, shares[other]) for other in others])
    return found


def _without_folders(summary: str) -> tuple[str, str]:
    """A summary's file name and the rest of it. The page is sent on, and the sender's folders are not."""
    parts = re.fullmatch(r"(?s)(?:(.*?): )??([\d,]+ nodes?, [\d,]+ edges?;.*)", summary)
    return (PureWindowsPath(parts[1] or "").name, parts[2]) if parts else ("", summary)
