"""Your own loss is one function of the squared residual. Here Geman-McClure's, on a graph with spam."""

import jax
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf


def geman_mcclure(r2, gamma):
    return r2 / (r2 + gamma**2)


A, labels = ranmf.planted_graph(600, 3, "cycle", degree=12, mixing=0.15, spam=0.05)
clean, scores = labels >= 0, {}
for name, loss in (("Gaussian", "gaussian"), ("Geman-McClure", geman_mcclure)):
    fit = ranmf.best(ranmf.sweep(A, 3, [3.0], restarts=4, key=jax.random.key(0), loss=loss))
    scores[name] = ami(labels[clean], fit.W[0].argmax(axis=1)[clean])
    print(f"{name}: AMI {scores[name]:.2f}")

assert scores["Geman-McClure"] > scores["Gaussian"] + 0.2
