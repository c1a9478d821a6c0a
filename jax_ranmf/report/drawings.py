"""Node-link pictures: which nodes and edges to show, where they go, and which names fit."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from jax_ranmf.outputs.level import Level
from jax_ranmf.wording import clipped, counted

WIDTH, HEIGHT = 1100, 720

_MARGIN = 90, 36
_SMALL_NETWORK = 250  # nodes, which are drawn all together
_MOST_NODES = 70  # in the picture of a cluster
_MOST_EDGES = 180
_LAYOUT_STEPS = 80
_LONGEST_NAME = 28
_LETTER = 6.6, 13  # a letter's width and height


class Dot(NamedTuple):
    x: int
    y: int
    radius: float
    cluster: int
    name: str
    is_member: bool
    label: tuple[int, int, str] | None
    """Where the middle of the name stands, and as much of it as is shown, if there is room."""


class Drawing(NamedTuple):
    cluster: int | None
    dots: list[Dot]
    arrows: list[tuple[str, int, float]]
    """Each one's path, its sender's cluster and its width."""
    caption: str


def draw_all(view: Level, clusters: list[int]) -> list[Drawing]:
    """The whole network if it is small, and then these clusters."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):  # on a busy machine, threads make such small products far slower
        whole = [_draw_network(view)] if len(view.labels) <= _SMALL_NETWORK else []
        return whole + [_draw_cluster(view, cluster) for cluster in clusters]


def _draw_network(view: Level) -> Drawing:
    """Every node that has an edge."""
    rows = np.flatnonzero(view.node_edges)
    return _draw(view, None, rows, f"The {counted(len(rows), 'node')} with edges")


def _draw_cluster(view: Level, cluster: int) -> Drawing:
    """A cluster's largest members, and the outsiders that they exchange most with.

    The less weight stays inside, the more outsiders there are: a role in a flow is nothing without them.
    """
    adjacency = view.network.adjacency
    room = int(_MOST_NODES * np.clip(0.6 - view.share_inside[cluster], 0.12, 0.5))
    members = view.largest[cluster][: _MOST_NODES - room]
    is_shown = np.isin(np.arange(len(view.labels)), members).astype(float)
    exchanged = np.where(view.labels == cluster, 0, adjacency @ is_shown + is_shown @ adjacency)
    partners = np.flatnonzero(exchanged)
    others = partners[np.argsort(-exchanged[partners], kind="stable")[: min(room, len(members))]]
    size = int(view.sizes[cluster])
    if len(members) == size:
        caption = f"All {counted(size, 'member')}"
    else:
        caption = f"The {len(members)} largest of {size:,} members"
    if len(others):
        caption += f" and, hollow, the {counted(len(others), 'outsider')} that they exchange most with"
    return _draw(view, cluster, np.concatenate([members, others]), caption)


def _draw(view: Level, cluster: int | None, rows: np.ndarray, caption: str) -> Drawing:
    labels = view.labels[rows]
    is_member = np.ones(len(rows), bool) if cluster is None else labels == cluster
    edges = view.network.adjacency[rows][:, rows].tocoo()
    wanted = (edges.row != edges.col) & (is_member[edges.row] | is_member[edges.col])
    edges = sparse.coo_array((edges.data[wanted], (edges.row[wanted], edges.col[wanted])), edges.shape)
    kept = _backbone(edges, max(_MOST_EDGES, 3 * len(rows)))
    sources, targets, weights = edges.row[kept], edges.col[kept], edges.data[kept]

    places = _places(len(rows), sources, targets, labels)
    sizes = edges.sum(axis=0) + edges.sum(axis=1)
    radii = 3.5 + min(12, 75 / len(rows) ** 0.5) * np.sqrt(sizes / (sizes.max() or 1))
    names = list(map(str, view.shown_names[rows]))
    written = _labels(names, places, radii, np.lexsort((-sizes, ~is_member)))
    dots = [
        Dot(round(place.real), round(place.imag), round(radius, 1), *rest)
        for place, radius, *rest in zip(
            places, radii, labels.tolist(), names, is_member, written, strict=True
        )
    ]
    widths = np.ones(len(kept))
    if len(kept) and np.ptp(weights):
        widths = 0.8 + 2.4 * (weights - weights.min()) / np.ptp(weights)
    arrows = [
        (_path(places[i], places[j], radii[j]), int(labels[i]), round(width, 1))
        for i, j, width in zip(sources, targets, widths.tolist(), strict=True)
    ]
    which = f"all {edges.nnz:,}" if len(kept) == edges.nnz else f"the main {len(kept):,} of the {edges.nnz:,}"
    return Drawing(cluster, dots, arrows, f"{caption}, and {which} edges among them.")


def _backbone(edges: sparse.coo_array, most: int) -> np.ndarray:
    """Each node's heaviest edge, then each one's second heaviest, and so on. Ties go to larger neighbours."""
    totals = edges.sum(axis=0) + edges.sum(axis=1)
    ends, others = np.append(edges.row, edges.col), np.append(edges.col, edges.row)
    order = np.lexsort((-totals[others], -np.tile(edges.data, 2), ends))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(ends[order], ends[order])
    return np.lexsort((-edges.data, ranks.reshape(2, -1).min(axis=0)))[:most]


def _stress_layout(distances: np.ndarray) -> np.ndarray:
    """Points whose distances d come close to D, by majorising Σ (d − D)² / D² from classical scaling."""
    n = len(distances)
    centre = np.eye(n) - 1 / n
    values, vectors = np.linalg.eigh(-centre @ distances**2 @ centre / 2)
    points = (vectors * np.sqrt(values.clip(0)))[:, [-1, -min(2, n)]] @ [1, 1j]
    points += 0.1 * np.exp(2.4j * np.arange(n))  # parts the nodes that have the same neighbours
    weights = 1 / (distances + np.eye(n)) ** 2 - np.eye(n)
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / n)
    for _ in range(_LAYOUT_STEPS):
        apart = points[:, None] - points[None, :]
        points = inverse @ np.sum(weights * distances / np.abs(apart).clip(1e-9) * apart, axis=1)
    return np.column_stack([points.real, points.imag])


def _places(n: int, sources: np.ndarray, targets: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each node's place on the page, as a complex number. Edges inside a cluster are shorter."""
    lengths = np.where(labels[sources] == labels[targets], 1, 1.8)
    distances = shortest_path(sparse.csr_array((lengths, (sources, targets)), (n, n)), directed=False)
    joined = np.isfinite(distances)
    distances[~joined] = distances[joined].max() / 2 + 2  # islands stay in view
    points = _stress_layout(distances)
    room = np.array([WIDTH, HEIGHT]) - 2 * np.array(_MARGIN)
    middle, span = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0)
    points = (points - middle) / span.clip(span.max() / 2 + 1e-9) * room * min(1, (n / 30) ** 0.5)
    return (points[:, 0] + WIDTH / 2) + 1j * (points[:, 1] + HEIGHT / 2)


def _path(start: complex, end: complex, radius: float) -> str:
    """A slight curve, which parts an edge from its reverse, that stops at the receiver's rim."""
    bend = (start + end) / 2 + 0.08j * (end - start)
    end -= (end - bend) / (abs(end - bend) or 1) * (radius + 1)
    first, middle, last = (f"{point.real:.0f} {point.imag:.0f}" for point in (start, bend, end))
    return f"M{first}Q{middle} {last}"


def _labels(names: list[str], places: np.ndarray, radii: np.ndarray, order: np.ndarray) -> list[Any]:
    """Put each name, in this order, on the first side of its dot where it covers no dot and no other name."""
    x, y, (letter, height) = places.real, places.imag, _LETTER
    boxes = np.column_stack([x - radii, y - radii, x + radii, y + radii])
    written: list[Any] = [None] * len(names)
    for i in order:
        text = clipped(names[i], _LONGEST_NAME)
        width, gap = letter * len(text), radii[i] + 2
        beside = [(gap, -height / 2), (-gap - width, -height / 2)]
        corners = np.array([*beside, (-width / 2, -gap - height), (-width / 2, gap)]) + np.array([x[i], y[i]])
        tried = np.hstack([corners, corners + np.array([width, height])])[:, None]
        overlaps = (tried[..., :2] < boxes[:, 2:]) & (tried[..., 2:] > boxes[:, :2])
        covers = np.any(overlaps[..., 0] & overlaps[..., 1], axis=1)
        for box in tried[~covers & (corners[:, 0] >= 0) & (corners[:, 0] + width <= WIDTH), 0][:1]:
            boxes, written[i] = np.vstack([boxes, box]), (round(box[0] + width / 2), round(box[3] - 3), text)
    return written
