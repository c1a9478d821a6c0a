"""Your own start is a function of the graph, k and a key. Here each cluster grows from a random node."""

import jax
import jax.numpy as jnp
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf


def neighbourhoods(graph, k, key):
    W = jax.nn.one_hot(jax.random.choice(key, graph.n, (k,), replace=False), graph.n).T
    for _ in range(3):
        W = W + graph @ W + graph.T @ W
    return W / W.max(axis=0) + 0.01, jnp.eye(k) + 0.01


A, labels = ranmf.planted_graph(600, 3, degree=12, mixing=0.15)
fit = ranmf.best(ranmf.sweep(A, 3, [3.0], restarts=4, start=neighbourhoods))
score = ami(labels, fit.W[0].argmax(axis=1))
print(f"AMI {score:.2f} after {fit.steps[0]} steps")

assert fit.status[0] == ranmf.Status.CONVERGED and score > 0.8
