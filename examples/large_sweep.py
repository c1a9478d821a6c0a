"""256 fits as one compiled program: eight values of gamma, 32 restarts each, on a graph with spam."""

import jax
import numpy as np
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf

A, labels = ranmf.planted_graph(600, 3, "cycle", degree=12, mixing=0.15, spam=0.05)
gammas = np.geomspace(1, 128, 8)
fits = ranmf.sweep(A, 3, gammas, restarts=32, key=jax.random.key(0))
best = ranmf.best(fits)  # one run for each gamma: losses under different gammas are not comparable

clean = labels >= 0
scores = [ami(labels[clean], W.argmax(axis=1)[clean]) for W in np.asarray(best.W)]
converged = np.sum(fits.status == ranmf.Status.CONVERGED, axis=1)
agreeing = np.sum(fits.loss < best.loss[:, None] + 0.01, axis=1)
print("gamma  converged  at the best loss  AMI")
for row in zip(gammas, converged, agreeing, scores, strict=True):
    print("{:5.0f} {:10d} {:17d} {:5.2f}".format(*row))

assert fits.loss.shape == (8, 32)
assert max(scores) > scores[-1] + 0.2  # a large gamma is the Gaussian loss, which fits the spam
