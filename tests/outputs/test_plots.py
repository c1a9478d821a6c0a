import sys

import numpy as np
import pytest
from handmade import fitted, small
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

import jax_ranmf as ranmf
from jax_ranmf.plots.canvas import save_figure


def test_adjacency_is_ordered_by_cluster_with_senders_as_rows():
    adjacency = np.zeros((5, 5))
    adjacency[np.ix_([1, 3], [0, 4])] = 2
    ax = Figure().add_subplot()
    assert ranmf.plot_adjacency(fitted(adjacency, [1, 0, -1, 0, 1]), ax) is ax.figure
    assert ax.images[0].get_array().tolist() == [[0, 0, 2, 2]] * 2 + [[0, 0, 0, 0]] * 2


def test_a_large_graph_is_summed_into_a_small_image():
    adjacency, labels = ranmf.planted_graph(5000, 250, "cycle")
    model = fitted(adjacency, labels)
    image = ranmf.plot_adjacency(model).axes[0].images[0].get_array()
    assert len(image) <= 300
    assert image.sum() == adjacency.sum()
    assert "The largest 200 of 250" in ranmf.plot_flows(model).axes[0].texts[-1].get_text()


def test_an_arrow_runs_from_sender_to_receiver():
    ax = ranmf.plot_flows(small()).axes[0]
    [arrow] = [patch for patch in ax.patches if isinstance(patch, FancyArrowPatch)]
    assert arrow.patchA.radius > arrow.patchB.radius  # the larger cluster sends


def test_curves_show_the_model():
    model = small()
    assert ranmf.plot_outliers(model).axes[0].texts[0].get_text().split("\n")[1:3] == ["e", "d"]
    assert ranmf.plot_convergence(model).axes[0].lines[0].get_ydata().tolist() == [3, 2, 1.5]
    assert ranmf.plot_k_scores(model).axes[0].lines[0].get_xydata().tolist() == [[1, 0], [2, 9]]
    runs = {"gamma": [2, 2, 1, 1], "score": [5, 6, 8, 7], "best": [False, True, True, False]}
    assert ranmf.plot_gamma_sweep(runs).axes[0].lines[1].get_xydata().tolist() == [[1, 8], [2, 6]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        small(["$\\frac$", "東京", "a\nb", "x" * 500, ("a", 1), 5], ["$", None]),
        fitted([[0, 1e-25], [1e25, 0]], [0, 0]),
        fitted([[0, 1], [0, 0]], [0, 2]),
    ],
    ids=["odd names", "one cluster", "an empty cluster"],
)
def test_the_overview_draws_without_pyplot(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    save_figure(ranmf.plot_overview(model), tmp_path / "overview.png")
    assert (tmp_path / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_pictures_show_labels_and_descriptions():
    model = small(attributes={"label": np.array(["Ada", "Bo", "Cy", "Di", "Ed", None])})
    assert [x.get_text() for x in ranmf.plot_adjacency(model).axes[0].get_yticklabels()] == [
        "Cy",
        "Bo",
        "Ada",
        "Ed",
        "Di",
    ]
    assert ranmf.plot_flows(model).axes[0].texts[0].get_text().startswith("0 Cy, Ada\n")
