"""Train the weights of three types of edge through the factorisation, from 30 labelled nodes."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf

useful, labels = ranmf.planted_graph(600, 3, "cycle", degree=10, mixing=0.15, seed=0)
misleading, _ = ranmf.planted_graph(600, 3, "cycle", degree=12, mixing=0.15, seed=1)  # other clusters
noise, _ = ranmf.planted_graph(600, 3, degree=10, mixing=1.0, seed=2)
union = useful + misleading + noise
graph = ranmf.as_graph(union)
types = np.stack([A[union.nonzero()] for A in (useful, misleading, noise)])  # (3, edges), row-major

known = np.arange(30)
together = labels[known, None] == labels[known]
start = ranmf.random_start(graph, 3, jax.random.key(0))
optimiser = optax.apply_if_finite(optax.adam(0.2), max_consecutive_errors=100)


def error(logits, graph):
    """How far the labelled nodes are from pointing the same way exactly when they share a label."""
    fit = ranmf.factorize(graph.with_weights(3 * jax.nn.softmax(logits) @ types), *start, 5.0)
    rows = fit.W[known] / jnp.sqrt(jnp.sum(fit.W[known] ** 2, axis=1, keepdims=True) + 1e-6)
    return jnp.mean((rows @ rows.T - together) ** 2), fit.W


@jax.jit
def train(logits, state, graph):
    gradient, W = jax.grad(error, has_aux=True)(logits, graph)
    updates, state = optimiser.update(gradient, state)
    return optax.apply_updates(logits, updates), state, W


logits, scores = jnp.zeros(3), []
state = optimiser.init(logits)
for step in range(16):
    shares = np.round(jax.nn.softmax(logits).tolist(), 2)
    logits, state, W = train(logits, state, graph)
    scores.append(ami(labels[30:], W.argmax(axis=1)[30:]))
    if step % 5 == 0:
        print(f"step {step:2}: weights {shares}, AMI of the other nodes {scores[-1]:.2f}")

assert shares.argmax() == 0 and scores[-1] > scores[0] + 0.4
