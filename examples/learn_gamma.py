"""Learn gamma by gradient descent on held-out edges, and compare it with a sweep."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp

import jax_ranmf as ranmf

A, _ = ranmf.planted_graph(600, 3, "cycle", degree=16, mixing=0.15, spam=0.08)
graph, rng = ranmf.as_graph(A), np.random.default_rng(0)

# For every receiver, hold out two of its edges and two pairs that are not edges.
receivers = np.flatnonzero(A.sum(axis=0) > 2)
linked = A.T[receivers].toarray()
sources = np.argsort(linked + rng.random(linked.shape), axis=1)[:, [-1, -2, 0, 1]]
targets = np.broadcast_to(receivers[:, None], sources.shape)
held_out = ranmf.as_graph(sp.coo_array((np.ones(sources.size), (sources.ravel(), targets.ravel())), A.shape))


def error(W, H):
    """A smooth count of the held-out edges that score below a non-edge."""
    scores = ranmf.link_scores(W, H, sources, targets)
    return jnp.mean(jax.nn.sigmoid((scores[:, 2:] - scores[:, :2]) / scores.mean() * 4))


def error_after_fit(log_gamma, graph, W, H):
    fit = ranmf.factorize(graph, W, H, jnp.exp(log_gamma), held_out=held_out)
    return error(fit.W, fit.H), (fit.W, fit.H)


gammas = np.geomspace(0.5, 32, 13)
fits = ranmf.best(ranmf.sweep(graph, 3, gammas, restarts=2, held_out=held_out))
errors = jax.jit(jax.vmap(error))(fits.W, fits.H)

slope = jax.jit(jax.value_and_grad(error_after_fit, has_aux=True))
log_gamma, pace, before = np.log(10.0), 0.5, 0.0
factors = ranmf.random_start(graph, 3, jax.random.key(0))
for step in range(10):  # each fit starts from the last one, and the pace halves when the slope turns
    (value, factors), gradient = slope(log_gamma, graph, *factors)
    learnt = np.exp(log_gamma)
    print(f"step {step}: gamma {learnt:5.2f}, held-out error {value:.4f}, slope {gradient:+.4f}")
    pace /= 2 if gradient * before < 0 else 1
    log_gamma, before = log_gamma - pace * float(np.sign(gradient)), gradient

print(f"Gradient descent: gamma {learnt:.2f}, error {value:.4f}")
print(f"Sweep of {len(gammas)} values: gamma {gammas[errors.argmin()]:.2f}, error {errors.min():.4f}")

assert value < errors.min() + 0.001 and value < errors[-1] - 0.03
