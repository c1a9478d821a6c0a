"""The method in dense NumPy, written from the formulas and sharing no code with the package."""

import numpy as np
import scipy.sparse as sp


def column_squares(A, W, H, observed=1.0):
    return ((observed * (A - W @ H @ W.T)) ** 2).sum(axis=0)


def loss(A, W, H, gamma):
    return np.log(column_squares(A, W, H) + gamma**2).sum()


def gradient(A, W, H, gamma):
    D = np.diag(1 / (column_squares(A, W, H) + gamma**2))
    of_W = W @ H @ W.T @ D @ W @ H.T + D @ W @ H.T @ W.T @ W @ H - A @ D @ W @ H.T - D @ A.T @ W @ H
    return 2 * of_W, 2 * (W.T @ W @ H @ W.T @ D @ W - W.T @ A @ D @ W)


def step(A, W, H, gamma):
    D = np.diag(1 / (column_squares(A, W, H) + gamma**2))
    top = A @ D @ W @ H.T + D @ A.T @ W @ H
    W = W * (top / (W @ H @ W.T @ D @ W @ H.T + D @ W @ H.T @ W.T @ W @ H)) ** 0.25
    return W, H * (W.T @ A @ D @ W) / (W.T @ W @ H @ W.T @ D @ W)


def case(seed, n=40, k=3, empty=False):
    """A weighted graph with k noisy blocks, and a random start. `empty` clears some rows and columns."""
    rng = np.random.default_rng(seed)
    block = np.arange(n) % k
    linked = (block[:, None] == block) | ((block[:, None] == 0) & (block == 1))
    A = (rng.random((n, n)) < np.where(linked, 0.6, 0.05)) * rng.uniform(0.5, 2, (n, n))
    if empty:
        A[:, :3] = A[2:5] = 0  # node 2 is isolated
    return sp.csr_array(A), rng.uniform(0.1, 1, (n, k)), rng.uniform(0.1, 1, (k, k))
