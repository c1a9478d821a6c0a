"""A sweep over k as one `vmap`: `allowed` switches columns off, and held-out pairs judge each k."""

import jax
import jax.numpy as jnp
import numpy as np

import jax_ranmf as ranmf

rng, labels = np.random.default_rng(0), np.arange(200) % 4
A = rng.random((200, 200)) < np.where((labels[:, None] + 1) % 4 == labels, 0.4, 0.05)
hidden = rng.random(A.shape) < 0.1
graph, pairs, ks = ranmf.as_graph(A), hidden.nonzero(), jnp.arange(2, 9)
start = ranmf.random_start(graph, 8, jax.random.key(0))


def error(k):
    allowed = jnp.broadcast_to(jnp.arange(8) < k, (200, 8))
    fit = ranmf.factorize(graph, *start, 8.0, allowed=allowed, held_out=hidden, max_steps=100)
    return jnp.mean((ranmf.link_scores(fit.W, fit.H, *pairs) - A[pairs]) ** 2)


errors = jax.vmap(error)(ks)
print(", ".join(f"k = {k}: {error:.4f}" for k, error in zip(ks, errors, strict=True)))
assert ks[errors.argmin()] == 4
