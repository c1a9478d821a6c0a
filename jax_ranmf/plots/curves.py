"""Outliers, convergence, and the sweeps over k and gamma."""

from typing import Any

import numpy as np

from jax_ranmf.errors import require_fitted
from jax_ranmf.outputs.level import level_of
from jax_ranmf.plots.canvas import ACCENT, FAINT, INK, axes, short

_NAMED = 8
_SCORE = "score (nats saved)"


def plot_outliers(model: Any, ax: Any = None) -> Any:
    """Draw the outlier scores from the highest down, in red those beyond chance, and name the oddest."""
    view = level_of(model)
    ax = axes(ax, "Outliers")
    scores, marked = view.model.outlier_scores_, view.model.outliers_
    order = np.argsort(-scores, kind="stable")
    ranks = np.unique(np.geomspace(1, len(order), 2000).round().astype(int))
    ax.plot(ranks, scores[order[ranks - 1]], color=INK)
    ranks = ranks[marked[order[ranks - 1]]]
    ax.plot(ranks, scores[order[ranks - 1]], "o", color=ACCENT, markersize=3.5)
    title = f"{marked.sum():,} beyond chance" if marked.any() else "Oddest (within chance)"
    names = "\n".join(short(name) for name in view.shown_names[order[: min(marked.sum() or _NAMED, _NAMED)]])
    colour = ACCENT if marked.any() else FAINT
    ax.text(1.02, 1, f"{title}\n{names}", transform=ax.transAxes, va="top", size=8, color=colour)
    ax.set(xscale="log", xlabel="rank", ylabel="outlier score")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter("")
    return ax.figure


def plot_convergence(model: Any, ax: Any = None) -> Any:
    """Draw the loss of the chosen run at each step."""
    require_fitted(model)
    ax = axes(ax, "Convergence")
    history = model.history_
    ax.plot(np.arange(len(history)), history, color=INK, marker="." if len(history) < 30 else "")
    ax.set(xlabel="step", ylabel="loss")
    ax.locator_params(axis="x", integer=True)
    ax.ticklabel_format(axis="y", useOffset=False)
    return ax.figure


def plot_k_scores(model: Any, ax: Any = None) -> Any:
    """Draw the score of each number of clusters that was tried, and mark the chosen one."""
    require_fitted(model)
    ax = axes(ax, "Number of clusters")
    order = np.argsort(model.k_scores_["k"])
    ks, scores = model.k_scores_["k"][order], model.k_scores_["score"][order]
    ax.plot(ks, scores, "o-", color=INK, markersize=3.5)
    ax.axvline(model.n_clusters_, color=ACCENT, linewidth=1, label=f"chosen: {model.n_clusters_}")
    ax.set(xlabel="k", ylabel=_SCORE)
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False, fontsize=8)
    return ax.figure


def plot_gamma_sweep(sweep: Any, ax: Any = None) -> Any:
    """Draw the score of every run in a table from `sweep_gamma`.

    The loss is not drawn, because it cannot be compared between values of gamma.
    """
    ax = axes(ax, "Sweep over gamma")
    gammas, scores, best = (np.asarray(sweep[name]) for name in ("gamma", "score", "best"))
    line = np.flatnonzero(best)[np.argsort(gammas[best])]
    ax.plot(gammas, scores, "o", color=FAINT, markersize=3.5, label="every restart")
    ax.plot(gammas[line], scores[line], "o-", color=INK, markersize=4.5, label="best restart")
    ax.set(xscale="log", xlabel="gamma (smaller is more robust)", ylabel=_SCORE)
    ax.legend(frameon=False, fontsize=8)
    return ax.figure
