"""An L1 penalty on W sets weak memberships to exactly zero."""

import jax
import jax.numpy as jnp

import jax_ranmf as ranmf

graph = ranmf.as_graph(ranmf.planted_graph(600, 3, degree=12, mixing=0.15)[0])
start = ranmf.spectral_start(graph, 3, jax.random.key(0))


def zeros(strength):
    fit = ranmf.factorize(graph, *start, 3.0, penalty=lambda W, H: strength * jnp.abs(W).sum())
    return jnp.mean(fit.W == 0)


free, penalised = jax.vmap(zeros)(jnp.array([0.0, 0.3]))
print(f"zeros in W: {free:.0%} with no penalty, {penalised:.0%} with it")
assert penalised > free + 0.2
