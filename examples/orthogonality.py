"""A penalty on the overlap between the columns of W leaves fewer nodes in two clusters."""

import jax
import jax.numpy as jnp

import jax_ranmf as ranmf

graph = ranmf.as_graph(ranmf.planted_graph(600, 3, degree=12, mixing=0.4)[0])
start = ranmf.spectral_start(graph, 3, jax.random.key(0))


def mixed_nodes(strength):
    fit = ranmf.factorize(graph, *start, 3.0, penalty=lambda W, H: strength * jnp.triu(W.T @ W, 1).sum())
    return jnp.mean((fit.W > 0).sum(axis=1) > 1)


free, penalised = jax.vmap(mixed_nodes)(jnp.array([0.0, 30.0]))
print(f"nodes in several clusters: {free:.0%} with no penalty, {penalised:.0%} with it")
assert penalised < free / 2
