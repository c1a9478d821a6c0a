"""Quadratic models of the objective around a point: one in W, and one in H."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jax_ranmf.core.algebra import matmul
from jax_ranmf.core.wide import mix


def diagonal_of(matrix: Array) -> Array:
    """`jnp.diag` as a strided slice, which XLA fuses. `jnp.diag` itself compiles a branch and a gather."""
    return lax.slice(matrix.ravel(), (0,), (matrix.size,), (len(matrix) + 1,))


class ModelOfW(NamedTuple):
    """One quadratic per node.

    Half its gradient is `Q w − pull`, where node i has `Q = B + Σ d[i] M + diag(ridge[:, i])`.
    """

    pull: Array
    B: Array
    d: tuple[Array, ...] = ()
    M: tuple[Array, ...] = ()
    ridge: Array | None = None

    def push(self, Wt: Array) -> Array:
        out = mix(self.B, Wt) + sum(d[None] * mix(M, Wt) for d, M in zip(self.d, self.M, strict=True))
        return out if self.ridge is None else out + self.ridge * Wt

    def diagonal(self) -> Array:
        out = diagonal_of(self.B)[:, None]
        out += sum(jnp.outer(diagonal_of(M), d) for d, M in zip(self.d, self.M, strict=True))
        return out if self.ridge is None else out + self.ridge

    def plus(self, other: "ModelOfW") -> "ModelOfW":
        ridge = _add(self.ridge, other.ridge)
        return ModelOfW(self.pull + other.pull, self.B + other.B, self.d + other.d, self.M + other.M, ridge)


class ModelOfH(NamedTuple):
    """Half its gradient is `Σ left H right + ridge ⊙ H − pull`."""

    pull: Array
    left: tuple[Array, ...] = ()
    right: tuple[Array, ...] = ()
    ridge: Array | None = None

    def push(self, H: Array) -> Array:
        terms = (matmul(a, H, b) for a, b in zip(self.left, self.right, strict=True))
        return sum(terms, jnp.zeros_like(H) if self.ridge is None else self.ridge * H)

    def diagonal(self) -> Array:
        terms = (
            jnp.outer(diagonal_of(a), diagonal_of(b)) for a, b in zip(self.left, self.right, strict=True)
        )
        return sum(terms, jnp.zeros_like(self.pull) if self.ridge is None else self.ridge)

    def plus(self, other: "ModelOfH") -> "ModelOfH":
        ridge = _add(self.ridge, other.ridge)
        return ModelOfH(self.pull + other.pull, self.left + other.left, self.right + other.right, ridge)


Model = ModelOfW | ModelOfH


def _add(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a + b
