"""A rectangular matrix is a graph from its rows to its columns. Each side has its own clusters."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf

buyers, shops = np.arange(300) % 3, np.arange(100) % 3
visits = np.random.default_rng(0).random((300, 100)) < np.where(buyers[:, None] == shops, 0.3, 0.03)

A = sp.block_array([[sp.csr_array((300, 300)), visits], [None, sp.csr_array((100, 100))]])
allowed = (np.arange(400) < 300)[:, None] == (np.arange(6) < 3)  # three clusters for each side
labels = ranmf.best(ranmf.sweep(A, 6, [5.0], restarts=4, allowed=allowed)).W[0].argmax(axis=1)

scores = ami(buyers, labels[:300]), ami(shops, labels[300:])
print("AMI of the buyers {:.2f}, of the shops {:.2f}".format(*scores))
assert min(scores) > 0.9
