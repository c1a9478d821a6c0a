"""The flows between clusters, as arrows across a ring."""

import textwrap
from typing import Any

import numpy as np

from jax_ranmf.outputs.level import level_of
from jax_ranmf.plots.canvas import FAINT, axes, cluster_colours, cluster_title, matplotlib, short

_FEW_CLUSTERS = 12  # these have room for words
_MOST_ARROWS = 200
_FAINTEST = 0.04  # of the heaviest arrow


def plot_flows(model: Any, ax: Any = None, *, level: int | None = None, most: int = 200) -> Any:
    """Draw each cluster as a disc, and the heaviest flows between clusters as arrows.

    A disc's area is the cluster's size, and its dark core the share of its outgoing weight that stays inside.
    An arrow's width is its weight. Clusters that exchange much are neighbours. The `most` largest are drawn.
    """
    view = level_of(model, level)
    ax = axes(ax, "Flows between clusters", (7, 7.2))
    sizes, filled = view.sizes, np.count_nonzero(view.sizes)
    weights = view.flows.sum(axis=0) + view.flows.sum(axis=1)
    shares = sizes / (sizes.sum() or 1) + weights / (weights.sum() or 1)  # a few hubs can carry much weight
    shown = np.sort(np.argsort(-shares, kind="stable")[: min(most, filled) or 1])
    between = view.flows[shown][:, shown].toarray() * (1 - np.eye(len(shown)))
    ring = _ring_order(between)
    shown, between = shown[ring], between[np.ix_(ring, ring)]
    k, colours = len(shown), cluster_colours(len(sizes))
    places = dict(zip(shown, 1j * np.exp(-2j * np.pi * np.arange(k) / k) * (k > 1), strict=True))
    radii = min(0.24, 0.95 * np.pi / k) * np.sqrt(sizes / max(sizes.max(), 1)).clip(0.3)

    patches, discs = matplotlib("patches"), {}
    for cluster, place in places.items():
        inside = view.share_inside[cluster]
        centre, radius, colour = (place.real, place.imag), radii[cluster], colours[cluster]
        discs[cluster] = patches.Circle(centre, radius, fc=0.3 * colour + 0.7, ec=colour, lw=0.6, zorder=3)
        ax.add_artist(discs[cluster])
        ax.add_artist(patches.Circle(centre, radius * inside**0.5, fc=colour, zorder=4))
        title = cluster_title(view, cluster, 22)
        if k <= _FEW_CLUSTERS:
            lines = textwrap.wrap(f"{cluster} {view.descriptions[cluster]}", 22, max_lines=2, placeholder="…")
            title = "\n".join([*map(short, lines), f"{sizes[cluster]:,} nodes", f"{inside:.0%} inside"])
        _label(ax, title, place or 1j, abs(place) + radius, k)

    arrows = _heaviest(between, view.share_inside[shown] < 0.5)
    heaviest = between[arrows[0]] if arrows else 0
    for ends in reversed(arrows):
        source, target = shown[list(ends)]
        start, end = places[source], places[target]
        width = max(min(6, 22 / k**0.5) * between[ends] / heaviest, 0.4)
        head = min(5, 30 / k**0.5) + 0.4 * width
        arrow = patches.FancyArrowPatch(
            (start.real, start.imag),
            (end.real, end.imag),
            patchA=discs[source],
            patchB=discs[target],
            connectionstyle=f"arc3,rad={_bend(start, end, k)}",
            arrowstyle=f"-|>,head_width={0.5 * head},head_length={head}",
            color=0.85 * colours[source],
            linewidth=width,
            joinstyle="miter",
            capstyle="butt",
            shrinkA=0,
            shrinkB=0.5,
        )
        ax.add_artist(arrow)

    notes = [f"The largest {k} of {filled:,} clusters."] if k < filled else []
    if arrows:
        share = sum(between[arrow] for arrow in arrows) / (view.flows.sum() - view.flows.trace())
        part = f"{share:.0%}" if share >= 0.01 else "under 1%"
        notes.append(f"Arrows show {part} of the weight between clusters; the widest is {heaviest:,.6g}.")
    notes.append("A disc's dark core is the share of its weight that stays inside.")
    longest = max(len(cluster_title(view, cluster, 22)) for cluster in shown)
    reach = 1.75 if k <= _FEW_CLUSTERS else 1.03 + radii.max() + 0.0048 * longest * _font_size(k)
    ax.text(0, -reach, "\n".join(notes), ha="center", va="top", size=8, color=FAINT)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", anchor="N")
    ax.set_axis_off()
    return ax.figure


def _ring_order(between: np.ndarray) -> np.ndarray:
    """An order in which the clusters that exchange most, for their size, stand next to each other."""
    from scipy.cluster import hierarchy

    if len(between) < 4 or not between.any():
        return np.arange(len(between))
    exchanged = (between + between.T) / between.max()
    totals = np.sqrt(exchanged.sum(axis=1)).clip(1e-100)
    distances = 1 - (exchanged / np.outer(totals, totals)).clip(max=1)[np.triu_indices(len(between), 1)]
    return hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))


def _heaviest(between: np.ndarray, sends_out: np.ndarray) -> list[tuple[int, int]]:
    """The arrows worth drawing, heaviest first. A cluster that mostly sends out keeps its main one."""
    order = np.argsort(-between, axis=None, kind="stable")[: min(12 + 3 * len(between) // 2, _MOST_ARROWS)]
    heavy = np.unravel_index(order[between.flat[order] > _FAINTEST * between.max()], between.shape)
    main = [(i, between[i].argmax()) for i in np.flatnonzero(sends_out & between.any(axis=1))]
    return sorted(dict.fromkeys([*zip(*heavy, strict=True), *main]), key=lambda arrow: -between[arrow])


def _font_size(k: int) -> float:
    return min(8, 800 / k)


def _bend(start: complex, end: complex, k: int) -> float:
    """How far an arrow curves: apart from its opposite, and towards the middle to clear other discs."""
    clockwise = np.sign((start * end.conjugate()).imag)
    if k <= _FEW_CLUSTERS:
        neighbours = abs(np.angle(start / end)) < 3 * np.pi / k
        return 0.16 if neighbours else 0.08 + 0.12 * clockwise * abs(start + end)
    depth = abs(start + end) / 2 * min(0.25 + 0.4 * abs(end - start), 0.6)
    return (clockwise * depth + 0.06) / abs(end - start)


def _label(ax: Any, text: str, direction: complex, distance: float, k: int) -> None:
    """Write a cluster's label outside the ring: level if there is room, and else along the radius."""
    if k <= _FEW_CLUSTERS:
        place = direction * (distance + 0.05)
        across = "center" if abs(direction.real) < 0.2 else "left" if direction.real > 0 else "right"
        up = "center" if abs(direction.imag) < 0.6 else "bottom" if direction.imag > 0 else "top"
        ax.text(place.real, place.imag, text, ha=across, va=up, size=8)
        return
    place, left = direction * (distance + 0.02), direction.real < 0
    angle = np.angle(direction, deg=True) + 180 * left
    style = {"ha": "right" if left else "left", "va": "center", "size": _font_size(k)}
    ax.text(place.real, place.imag, text, rotation=angle, rotation_mode="anchor", **style)
