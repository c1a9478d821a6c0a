"""Train through `factorize` on a real graph with words on its nodes, beside label spreading.

    python scripts/trained_layer.py GRAPHS_FOLDER/cora [--plot training.png]

A tenth of the nodes have known classes. A small network gives each edge a weight from the words of its two
ends. The fit has two penalties: one draws known nodes to their class's column of W, and one asks W to explain
the words. Each step pins a random half of the known nodes, and learns from the other half.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import scipy.sparse as sp
from harness import header, load_graph, row
from side_information import load_features, word_vectors
from sklearn.linear_model import LogisticRegression

import jax_ranmf as ranmf

STEPS, SCORE_EVERY = 50, 5
BASELINES = "Label spreading", "Logistic regression on spread words"
GAMMA, WORDS, HIDDEN = 1.0, 64, 16
OPTIMISER = optax.apply_if_finite(optax.adam(0.1), max_consecutive_errors=STEPS)


class Task(NamedTuple):
    graph: ranmf.Graph  # the pattern of A + Aᵀ + I
    words: jax.Array  # (n, WORDS)
    classes: jax.Array  # one-hot, and zero for a node whose class is not known


def load_words(folder):
    """Each node's words as a vector. Their order in the file is kept, as the randomised SVD depends on it."""
    counts = load_features(folder)
    return word_vectors(counts.tocsr()[:, pd.unique(counts.col)], WORDS, seed=0)


def normalised(graph):
    scale = graph.row_sums() ** -0.5
    return graph.with_weights(graph.weights * scale[graph.sources] * scale[graph.targets])


def arguments(params, task, pinned):
    """The graph that the network makes, and the penalty."""
    graph, words, k = task.graph, task.words, task.classes.shape[1]
    alike = jnp.sum(words[graph.sources] * words[graph.targets], axis=1)
    degrees = jnp.log(graph.row_sums())
    inputs = jnp.stack(
        [3 * alike, degrees[graph.sources], degrees[graph.targets], graph.sources == graph.targets], 1
    )
    logits = jnp.tanh((inputs - inputs.mean(axis=0)) @ params["inner"]) @ params["outer"] / HIDDEN**0.5
    of_pins, of_words = jnp.exp(params["strengths"])
    pins = task.classes * pinned[:, None]

    def penalty(W, H):
        shared = W.T @ words
        explained = jnp.sum(shared * jnp.linalg.solve(W.T @ W + 1e-3 * jnp.eye(k), shared))
        return -of_pins * jnp.sum(W * pins) - of_words * explained

    return normalised(graph.with_weights(jax.nn.sigmoid(logits))), penalty


def fit_of(params, task, pinned):
    graph, penalty = arguments(params, task, pinned)
    W = task.classes * pinned[:, None] + 0.01
    return ranmf.factorize(graph, W, jnp.eye(W.shape[1]), GAMMA, penalty=penalty)


def error_of(params, task, pinned):
    W = fit_of(params, task, pinned).W
    logits = 5 * W / (W.sum(axis=1, keepdims=True) + 1e-3)
    return -jnp.sum(~pinned[:, None] * task.classes * jax.nn.log_softmax(logits))


@jax.jit
def train(params, state, task, key):
    gradient = jax.grad(error_of)(params, task, jax.random.bernoulli(key, 0.5, (task.graph.n,)))
    updates, state = OPTIMISER.update(gradient, state)
    return optax.apply_updates(params, updates), state


@jax.jit
def predict(params, task):
    return fit_of(params, task, jnp.ones(task.graph.n, bool)).W.argmax(axis=1)


def spread(graph, values, steps):
    """Label spreading (Zhou et al. 2004) with α = 0.9."""
    graph, state = normalised(graph), values
    for _ in range(steps):
        state = 0.9 * (graph @ state) + 0.1 * values
    return np.asarray(state)


def one_split(graph, words, truth, rng):
    """The accuracy on the unknown nodes during training, that of each baseline, and the steps skipped."""
    known = rng.random(len(truth)) < 0.1
    task = Task(graph, words, jax.nn.one_hot(np.where(known, truth, -1), truth.max() + 1))
    params = {
        "inner": jnp.asarray(rng.normal(0, 0.5, (4, HIDDEN)), jnp.float32),
        "outer": jnp.zeros(HIDDEN),
        "strengths": jnp.log(jnp.array([0.3, 0.03])),
    }

    def accuracy(labels):
        return np.mean(np.asarray(labels)[~known] == truth[~known])

    state, curve = OPTIMISER.init(params), [accuracy(predict(params, task))]
    for step in range(1, STEPS + 1):
        params, state = train(params, state, task, jax.random.key(step))
        if step % SCORE_EVERY == 0:
            curve.append(accuracy(predict(params, task)))
    smooth = spread(graph, words, 2)
    regression = LogisticRegression(C=30).fit(smooth[known], truth[known]).predict(smooth)
    baselines = accuracy(spread(graph, task.classes, 100).argmax(axis=1)), accuracy(regression)
    return curve, baselines, int(state.total_notfinite)


def draw(curves, baselines, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.4), layout="constrained")
    ax, steps = figure.subplots(), np.arange(0, STEPS + 1, SCORE_EVERY)
    ax.plot(steps, curves.T, color="C0", alpha=0.25)
    ax.plot(steps, curves.mean(axis=0), color="C0", label="the fit")
    for number, (name, level) in enumerate(zip(BASELINES, baselines.mean(axis=0), strict=True), start=1):
        ax.axhline(level, color=f"C{number}", linestyle="--", label=name)
    ax.set(xlabel="training steps", ylabel="accuracy on the unknown nodes")
    ax.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--plot", type=Path)
    args = parser.parse_args()
    (A, truth), words = load_graph(args.folder), jnp.asarray(load_words(args.folder), jnp.float32)
    graph = ranmf.as_graph((A + A.T + sp.eye_array(len(truth))) > 0)

    header("Accuracy", "Split", "Untrained fit", "Trained fit", *BASELINES, "Steps with a NaN gradient")
    results = []
    for seed in range(args.splits):
        results.append(one_split(graph, words, truth, np.random.default_rng(seed)))
        curve, baselines, skipped = results[-1]
        row(seed, *(f"{x:.3f}" for x in (curve[0], curve[-1], *baselines)), f"{skipped} of {STEPS}")
    curves, baselines, _ = map(np.array, zip(*results, strict=True))
    row("Mean", *(f"{x:.3f}" for x in (*curves.mean(axis=0)[[0, -1]], *baselines.mean(axis=0))), "")
    if args.plot:
        draw(curves, baselines, args.plot)


if __name__ == "__main__":
    main()
