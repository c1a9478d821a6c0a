"""The three solvers and an optax optimiser of your own, from one start."""

import jax
import numpy as np
import optax

import jax_ranmf as ranmf

graph = ranmf.as_graph(ranmf.planted_graph(600, 3, "cycle", degree=12, mixing=0.15)[0])
start = ranmf.random_start(graph, 3, jax.random.key(0))
solvers = {name: name for name in ("multiplicative", "accelerated", "optax")}
solvers["optax.adam(0.02)"] = optax.adam(0.02)
fits = {name: ranmf.factorize(graph, *start, 3.0, solver=s, history=True) for name, s in solvers.items()}

rules = fits["multiplicative"]
goal = rules.loss + 0.001 * (rules.history[0] - rules.loss)
needed = {name: np.flatnonzero(fit.history <= goal)[0] for name, fit in fits.items()}
print("solver            steps to 99.9% of the rules' drop  final loss  KKT residual")
for name, fit in fits.items():
    print(f"{name:17} {needed[name]:33d} {fit.loss:11.2f} {fit.residual:13.0e}")

assert needed["accelerated"] == min(needed.values())
