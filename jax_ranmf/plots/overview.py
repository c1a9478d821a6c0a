"""The pictures of one model on one page."""

from typing import Any

from jax_ranmf.outputs.level import level_of
from jax_ranmf.plots.adjacency import plot_adjacency
from jax_ranmf.plots.canvas import new_figure
from jax_ranmf.plots.curves import plot_convergence, plot_k_scores, plot_outliers
from jax_ranmf.plots.flows import plot_flows


def plot_overview(model: Any, *, level: int | None = None) -> Any:
    """Draw the ordered edges, the flows, the outliers, the convergence and, if it was chosen, k."""
    view = level_of(model, level)
    figure = new_figure(13.5, 9.2)
    upper, lower = figure.subfigures(2, 1, height_ratios=(2.6, 1))
    for plot, ax in zip((plot_adjacency, plot_flows), upper.subplots(1, 2), strict=True):
        plot(view, ax)
    curves = [plot_convergence, plot_k_scores] if len(view.model.k_scores_["k"]) > 1 else [plot_convergence]
    first, *others = lower.subplots(1, 1 + len(curves))
    plot_outliers(view, first)
    for curve, ax in zip(curves, others, strict=True):
        curve(view.model, ax)
    return figure
