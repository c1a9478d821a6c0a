"""How often a gradient through `factorize`, under the defaults, is finite and right during training.

    python scripts/gradient_trust.py GRAPHS_FOLDER/cora

A small network makes the edge weights from the words of each edge's ends, and learns from a tenth of the
classes. Each gradient is compared, along its own direction, with central differences of fits that are
continued in float64 to a residual of 1e-11.
"""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import header, load_graph, row
from trained_layer import WORDS, load_words

import jax_ranmf as ranmf

GAMMA, STEPS, NUDGE = 3.0, 50, 1e-5
OPTIMISER = optax.adam(0.02)


def weighted(params, graph, inputs):
    return graph.with_weights(2 * jax.nn.sigmoid(jnp.tanh(inputs @ params[0]) @ params[1]))


def error_of(params, start, graph, inputs, classes, readout, **options):
    fit = ranmf.factorize(weighted(params, graph, inputs), *start, GAMMA, **options)
    return -jnp.sum(classes * jax.nn.log_softmax(fit.W @ readout)), fit


gradient_of = jax.jit(jax.grad(error_of, has_aux=True))


@jax.jit
def difference(params, direction, start, *data):
    def moved(t):
        there = jax.tree.map(lambda x, d: x.astype(float) + t * d.astype(float), params, direction)
        return error_of(there, [x.astype(float) for x in start], *data, tol=1e-11, max_steps=5000)[0]

    above, below = jax.vmap(moved)(jnp.array([NUDGE, -NUDGE]))
    return (above - below) / (2 * NUDGE)


def training(graph, inputs, truth, seed, warm):
    """For each step, the gradient's relative error, or the name of the check that made it NaN."""
    rng, k = np.random.default_rng(seed), int(truth.max()) + 1
    *params, readout = (jnp.float32(rng.normal(0, *s)) for s in ((0.3, (WORDS, 16)), (0.1, 16), (20, (k, k))))
    classes = jax.nn.one_hot(np.where(rng.random(len(truth)) < 0.1, truth, -1), k)
    start, state = ranmf.random_start(graph, k, jax.random.key(seed)), OPTIMISER.init(params)
    for _ in range(STEPS):
        gradient, fit = gradient_of(params, start, graph, inputs, classes, readout)
        start, length = (fit.W, fit.H) if warm else start, float(optax.tree.norm(gradient))
        if not np.isfinite(length):
            yield ranmf.Derivative(
                int(ranmf.check_derivative(weighted(params, graph, inputs), fit, GAMMA))
            ).name
            gradient = jax.tree.map(jnp.zeros_like, gradient)
        else:
            direction = [part / length for part in gradient]
            with jax.enable_x64():
                slope = float(difference(params, direction, (fit.W, fit.H), graph, inputs, classes, readout))
            yield abs(slope / length - 1)
        updates, state = OPTIMISER.update(gradient, state)
        params = optax.apply_updates(params, updates)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    (A, truth), words = load_graph(args.folder), load_words(args.folder)
    graph = ranmf.as_graph(A)
    inputs = jnp.float32(8 * words[graph.sources] * words[graph.targets])
    header("Gradients", "Start", "Seed", "Finite", "Within 1%", "Within 5%", "Median error", "NaN")
    for warm, seed in product((False, True), range(args.seeds)):
        steps = list(training(graph, inputs, truth, seed, warm))
        errors = np.array([step for step in steps if not isinstance(step, str)])
        counts = len(errors), (errors < 0.01).sum(), (errors < 0.05).sum()
        causes = dict(Counter(step for step in steps if isinstance(step, str)))
        row("warm" if warm else "random", seed, *counts, f"{np.median(errors):.1e}", causes or "")


if __name__ == "__main__":
    main()
