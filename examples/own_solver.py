"""Your own solver is one update. Here a damped, projected Newton step on the diagonal of the Hessian."""

import jax
import jax.numpy as jnp

import jax_ranmf as ranmf


def update(problem, point, memory):
    def descend(x, model):  # a model gives half the gradient as push(x) − pull
        return jnp.maximum(x - 0.3 * (model.push(x) - model.pull) / (model.diagonal() + 1e-30), 0)

    of_W, of_H = problem.models(point)
    return problem.at(descend(point.Wt, of_W), descend(point.H, of_H)), memory


graph = ranmf.as_graph(ranmf.planted_graph(600, 3, "cycle", degree=12, mixing=0.15)[0])
start = ranmf.random_start(graph, 3, jax.random.key(0))
own = ranmf.factorize(graph, *start, 3.0, solver=ranmf.Solver(update))
default = ranmf.factorize(graph, *start, 3.0)
print(f"own: loss {own.loss:.2f} in {own.steps} steps; default: {default.loss:.2f} in {default.steps} steps")

assert own.status == ranmf.Status.CONVERGED and abs(own.loss - default.loss) < 0.05
