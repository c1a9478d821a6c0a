"""The adjacency matrix, ordered by cluster."""

from typing import Any

import numpy as np

from jax_ranmf.outputs.level import level_of
from jax_ranmf.plots.canvas import FAINT, axes, cluster_colours, cluster_title, matplotlib, short

_FEWEST_CELLS, _MOST_CELLS = 120, 300  # along a side
_LABEL_GAP = 0.028  # of a side
_MOST_NAMES = 60


def plot_adjacency(model: Any, ax: Any = None, *, level: int | None = None) -> Any:
    """Draw the edges with senders as rows and receivers as columns, cluster by cluster.

    Each cluster starts with its most typical nodes. In a large graph a cell adds up a block of nodes,
    and a small one shows its nodes' names.
    """
    view = level_of(model, level)
    ax = axes(ax, "Edges, ordered by cluster", (7.6, 6.6))
    order, sizes = np.concatenate(view.typical), view.sizes
    n = max(len(order), 1)
    image, per_cell = _binned(view.network.adjacency, order)
    colours = matplotlib("colors")
    background = np.median(image)  # in a crowded picture it fades, so that the blocks stand out
    palest = "#eef3f8" if background else "#a6c1da"
    shades = colours.LinearSegmentedColormap.from_list("edges", [palest, "#3d6f9e", "#06142b"])
    low, high = np.quantile(image[image > 0], [0.02, 0.995]) if image.any() else (1, 1)
    scale = colours.LogNorm(min(max(low, background), high / 3), high)
    side = len(image) * per_cell
    drawn = ax.imshow(image, cmap=shades, norm=scale, extent=(0, side, side, 0), interpolation="nearest")
    named = n <= _MOST_NAMES  # then the clusters' titles take the right side
    place = (0.25, -0.045, 0.5, 0.02) if named else (1.02, 0.25, 0.022, 0.5)
    bar = ax.figure.colorbar(
        drawn, cax=ax.inset_axes(place), orientation="horizontal" if named else "vertical"
    )
    bar.set_label("weight" if per_cell == 1 else f"weight per {per_cell:,} × {per_cell:,} nodes", size=8)
    scale_axis = bar.ax.xaxis if named else bar.ax.yaxis
    scale_axis.set_major_formatter("{x:g}")
    scale_axis.set_minor_formatter("{x:g}" if scale.vmax < 10 * scale.vmin else "")
    bar.ax.tick_params(labelsize=7, which="both")

    ends = np.cumsum(sizes)
    starts, margin = ends - sizes, 0.018 * n
    lines = {"colors": FAINT, "linewidths": 0.5 if len(sizes) <= 20 else 0.25, "alpha": 0.7}
    if len(sizes) <= 60:
        ax.hlines(ends[:-1], 0, n, **lines)
        ax.vlines(ends[:-1], 0, n, **lines)
    across = np.broadcast_to(margin * np.array([-1, -0.2, -0.2, -1]), (len(sizes), 4))
    strips = np.stack([across, np.column_stack([starts, starts, ends, ends])], axis=-1)
    for corners in (strips, strips[..., ::-1]):
        ax.add_collection(
            matplotlib("collections").PolyCollection(corners, fc=cluster_colours(len(sizes)), lw=0)
        )

    middles = starts + sizes / 2
    shown = _spaced(middles, _LABEL_GAP * n * (1 if len(sizes) <= 100 else 1.4), sizes)
    if named:
        names = [short(name) for name in view.shown_names[order]]
        ax.set_yticks(np.arange(len(order)) + 0.5, names)
        ax.set_xticks(np.arange(len(order)) + 0.5, names, rotation=90)
        for cluster in shown:
            ax.text(1.01 * n, middles[cluster], cluster_title(view, cluster, 14), va="center", size=7)
    else:
        ax.set_yticks(middles[shown], [cluster_title(view, cluster) for cluster in shown])
        ax.set_xticks(middles[shown], list(map(str, shown)), rotation=90 * (len(sizes) > 100))
    ax.set(xlim=(-margin, n), ylim=(n, -margin), xlabel="to", ylabel="from", anchor="N")
    ax.xaxis.tick_top()
    ax.xaxis.set_label_position("top")
    ax.tick_params(length=0, labelsize=min(8, 270 / n) if named else 8 if len(sizes) <= 20 else 6.5)
    ax.spines[["left", "top"]].set_visible(False)
    ax.spines[["right", "bottom"]].set(visible=True, color=FAINT, linewidth=0.5)
    return ax.figure


def _binned(adjacency: Any, order: np.ndarray) -> tuple[np.ndarray, int]:
    """The ordered matrix summed over square blocks, and the nodes along a block's side.

    A sparser graph gets larger blocks, so that its edges stay visible.
    """
    per_cell = max(int(np.ceil(len(order) / np.clip(2 * adjacency.nnz**0.5, _FEWEST_CELLS, _MOST_CELLS))), 1)
    side = max(-(-len(order) // per_cell), 1)
    cell = np.full(adjacency.shape[0], side)  # nodes without a cluster fall outside the picture
    cell[order] = np.arange(len(order)) // per_cell
    flat = np.repeat(cell * (side + 1), np.diff(adjacency.indptr)) + cell[adjacency.indices]
    image = np.bincount(flat, adjacency.data, (side + 1) ** 2).reshape(side + 1, side + 1)
    return image[:side, :side], per_cell


def _spaced(positions: np.ndarray, gap: float, sizes: np.ndarray) -> list[int]:
    """The clusters, from the largest on, whose positions leave room for a label."""
    chosen: list[int] = []
    for i in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        if (np.abs(positions[chosen] - positions[i]) >= gap).all():
            chosen.append(i)
    return sorted(chosen)
