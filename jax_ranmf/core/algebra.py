"""Small dense operations, in the forms that are accurate and fast on every platform."""

from functools import partial, reduce

import jax.numpy as jnp
from jax import Array, lax


def matmul(*matrices: Array) -> Array:
    """The product from left to right, at full precision: the expanded residual does not survive less."""
    return reduce(partial(jnp.matmul, precision=lax.Precision.HIGHEST), matrices)


def safe_divide(top: Array | float, bottom: Array) -> Array:
    """`top / bottom`, or zero where `bottom` is too small to divide by. Safe in the backward pass too."""
    empty = bottom < jnp.finfo(bottom.dtype).tiny ** 0.5
    return jnp.where(empty, 0, top / jnp.where(empty, 1, bottom))


def safe_sqrt(values: Array) -> Array:
    """The square root, with derivative zero at zero."""
    empty = values <= 0
    return jnp.where(empty, 0, jnp.sqrt(jnp.where(empty, 1, values)))


def row_argmax(values: Array) -> Array:
    """`argmax(values, axis=1)`, as two plain reductions. On a CPU they take a third of the time."""
    places = jnp.arange(values.shape[1], dtype=values.dtype)[None]
    below = values < values.max(axis=1, keepdims=True)
    return jnp.where(below, values.shape[1], places).min(axis=1).astype(jnp.int32)


def nonnegative(values: Array, allowed: Array | None = None) -> Array:
    """The nearest values that are non-negative, and zero where not `allowed`. NaN stays NaN."""
    return jnp.where(values <= 0 if allowed is None else (values <= 0) | ~allowed, 0, values)


def unit_scale(Wt: Array, H: Array) -> tuple[Array, Array]:
    """The same `W H Wᵀ` with unit columns of W. An all-zero column gets zeros in H."""
    norms = safe_sqrt(jnp.sum(Wt * Wt, axis=1))
    return Wt * safe_divide(1.0, norms)[:, None], H * jnp.outer(norms, norms)
