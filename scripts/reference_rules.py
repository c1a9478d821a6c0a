"""The paper's multiplicative rules without JAX: the baseline that the benchmarks compare with.

They are written once over an array module `xp`, and run on a dense NumPy array or a SciPy sparse
matrix (`xp=numpy`) and on their CuPy counterparts (`xp=cupy`). The baseline is meant to be hard to
beat: float32, two products with A a step, Aᵀ stored by rows, and the dense work done in place.
W and H may have a leading axis of restarts, which then share each call and each product with A.
"""

import operator

import numpy as np

# Entries stop shrinking here. Below it their products are denormal, which is many times slower.
FLOOR = 1e-12
TINY = 1e-30


class Rules:
    """A run of the rules on A, from W and H. `step()` advances it; `W`, `H` and `loss()` read it."""

    def __init__(self, A, W, H, gamma, xp=np, product=operator.matmul):
        self.xp, self.gamma, self.product = xp, float(gamma), product
        A = A.astype(xp.float32)
        if hasattr(A, "tocsr"):
            self.A, self.At, squared = A.tocsr(), A.T.tocsr(), A.multiply(A)
        else:
            self.A, self.At, squared = A, A.T, A * A
        self.squares = xp.asarray(squared.sum(axis=0), dtype=xp.float32).ravel()
        self.restart(W, H)

    def restart(self, W, H):
        """Begin again from other factors, keeping the work done on A."""
        xp = self.xp
        self.W, self.H = (xp.array(x, dtype=xp.float32, order="C") for x in (W, H))
        self._work = [xp.empty_like(self.W) for _ in range(3)]
        self._update_products()

    def loss(self):
        return float(self.xp.log(self._shifted_residuals()).sum(dtype=self.xp.float64))

    def step(self):
        xp, W, H = self.xp, self.W, self.H
        pull, push, spare = self._work
        d = 1 / self._shifted_residuals()
        d = xp.repeat(d, W.shape[-1]).reshape(W.shape)  # broadcasting over short rows is slower than this
        pull *= d
        push *= d
        DW = xp.multiply(W, d, out=spare)
        B = H @ (W.mT @ DW) @ H.mT
        pull += xp.matmul(self._times(self.A, DW), H.mT.copy(), out=spare)
        push += xp.matmul(W, B, out=spare)
        push += TINY
        pull /= push
        W *= xp.sqrt(xp.sqrt(pull, out=pull), out=pull)
        xp.maximum(W, FLOOR, out=W)

        self._update_products()
        DW = xp.multiply(W, d, out=spare)
        self.H = xp.maximum(H * (self.P.mT @ DW) / (self.gram @ H @ (W.mT @ DW) + TINY), FLOOR)

    def _times(self, A, X):
        if X.ndim == 2:
            return self.product(A, X)
        runs, n, k = X.shape
        return self.product(A, X.swapaxes(0, 1).reshape(n, -1)).reshape(n, runs, k).swapaxes(0, 1)

    def _update_products(self):
        self.P = self._times(self.At, self.W)
        self.gram = self.W.mT @ self.W

    def _shifted_residuals(self):
        """`r² + γ²` of each node. It leaves `P H` and `W Hᵀ Wᵀ W H` in the work arrays, for `step`."""
        xp, W, H = self.xp, self.W, self.H
        pull = xp.matmul(self.P, H, out=self._work[0])
        push = xp.matmul(W, H.mT @ self.gram @ H, out=self._work[1])
        r2 = self.squares + self._row_dots(W, push) - 2 * self._row_dots(W, pull)
        return xp.maximum(r2, 0) + self.gamma**2

    def _row_dots(self, left, right):
        if self.xp is np:
            return np.einsum("...k,...k->...", left, right)
        return (left * right).sum(axis=-1)
