"""A bootstrap as one `vmap`: refit with resampled edges, and see how often each node keeps its cluster."""

import jax
import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf

rng, truth = np.random.default_rng(0), np.arange(300) % 3
graph = ranmf.as_graph(csr_array(rng.random((300, 300)) < np.where(truth[:, None] == truth, 0.1, 0.04)))
fit = ranmf.factorize(graph, *ranmf.spectral_start(graph, 3, jax.random.key(0)), 10.0)
labels = fit.W.argmax(axis=1)


def refit(counts):  # from the fit, so that the clusters keep their numbers
    return ranmf.factorize(graph.with_weights(counts), fit.W, fit.H, 10.0).W.argmax(axis=1)


stable = (jax.vmap(refit)(rng.poisson(1, (50, graph.weights.size))) == labels).mean(axis=0) > 0.6
scores = [ami(truth[part], labels[part]) for part in (stable, ~stable)]
print(f"AMI {scores[0]:.2f} on the {stable.mean():.0%} of nodes that are stable, {scores[1]:.2f} on the rest")
assert scores[0] > scores[1] + 0.3
