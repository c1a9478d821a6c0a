"""A user's term `f(W, H)` of the objective, and the quadratic models of it that the solvers need.

The term is taken at unit columns of W: otherwise shrinking W and growing H would change it without changing
`W H Wᵀ`. Its slope is exact. Its curvature is estimated from one product of its Hessian with a vector of
signs, and only sets the length of a step.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jax_ranmf.core.algebra import matmul, safe_divide, safe_sqrt, unit_scale
from jax_ranmf.core.models import ModelOfH, ModelOfW

PenaltyFunction = Callable[[Array, Array], Array]
OfOneFactor = Callable[[Array], Array]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Penalty:
    function: Partial

    def value(self, Wt: Array, H: Array) -> Array:
        Wt, H = unit_scale(Wt, H)
        return jnp.asarray(self.function(Wt.T, H), H.dtype)

    def inside(self, Wt: Array, H: Array) -> Array:
        """The value just inside the feasible set, where a norm, a root or a logarithm has finite slopes."""
        return self.value(_lifted(Wt, Wt.max(axis=1, keepdims=True)), _lifted(H, H.max()))

    def model_of_W(self, Wt: Array, H: Array) -> ModelOfW:
        """A model in which node i has the curvature `d[i] M`. That is exact for a term `‖D (X − W C)‖²`."""
        norms = safe_sqrt(jnp.sum(Wt**2, axis=1))
        signs, inverse = _signs(*Wt.shape).astype(Wt.dtype), safe_divide(1.0, norms)
        slope, bent = jax.jvp(jax.grad(lambda Wt: self.inside(Wt, H) / 2), (Wt,), (norms[:, None] * signs,))
        bent = _finite(norms[:, None] * bent)
        M = matmul(bent, signs.T) / Wt.shape[1]
        M = (M + M.T) / 2
        seen, expected = jnp.sum(bent**2, axis=0), jnp.sum(matmul(M, signs) ** 2, axis=0)
        doubt = expected.mean() / 100  # for a node whose signs happen to lie in a flat direction
        d = safe_sqrt(safe_divide(seen + doubt, expected + doubt))
        # Negative curvature counts as positive: it too limits how far the slope can be trusted.
        M = jnp.where(jnp.eye(len(M), dtype=bool), jnp.abs(M), M) * jnp.outer(inverse, inverse)
        return ModelOfW(d[None] * matmul(M, Wt) - slope, jnp.zeros_like(M), (d,), (M,))

    def model_of_H(self, Wt: Array, H: Array) -> ModelOfH:
        """A model with a curvature for each entry."""
        signs = _signs(1, H.size).astype(H.dtype).reshape(H.shape)
        norms = safe_sqrt(jnp.sum(Wt**2, axis=1))
        sizes = jnp.outer(norms, norms)
        slope, bent = jax.jvp(jax.grad(lambda H: self.inside(Wt, H) / 2), (H,), (safe_divide(signs, sizes),))
        ridge = jnp.abs(_finite(bent)) * sizes
        return ModelOfH(ridge * H - slope, ridge=ridge)


def curvature_along(function: OfOneFactor, x: Array, move: Array) -> Array:
    """Half the second derivative of `function(x + t move)` in t."""

    def slope(x: Array) -> Array:
        return jax.jvp(function, (x,), (move,))[1]

    return _finite(jax.jvp(slope, (x,), (move,))[1]) / 2


def _lifted(x: Array, size: Array) -> Array:
    """`x` with its zeros made just positive, and with the derivative of `x` itself."""
    floor = jnp.finfo(x.dtype).eps ** 1.5 * size
    return x + lax.stop_gradient(jnp.where(x < floor, floor - x, 0))


def _finite(x: Array) -> Array:
    return jnp.where(jnp.isfinite(x), x, 0)


def _signs(rows: int, columns: int) -> Array:
    """Walsh functions, which are orthogonal, with the sign of each column scrambled by a hash."""
    row, column = jnp.indices((rows, columns), jnp.uint32)
    mixed = (column + 1) * jnp.uint32(0x9E3779B1)
    mixed = (mixed ^ (mixed >> 15)) * jnp.uint32(0x85EBCA6B)
    return jnp.where((lax.population_count(row & column) + (mixed >> 31)) % 2 == 0, 1, -1)
