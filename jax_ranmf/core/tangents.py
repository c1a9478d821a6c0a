"""Operations on tangents, for derivative rules that receive symbolic zeros."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero


def moving(tangents: Any) -> dict[int, Array]:
    """The leaves that are not symbolic zeros, by their place in the tree."""
    return {i: leaf for i, leaf in enumerate(jax.tree.leaves(tangents)) if not isinstance(leaf, SymbolicZero)}


def sparing_jvp[T](function: Callable[..., T], primals: tuple[Any, ...], tangents: Any) -> tuple[T, T]:
    """`jax.jvp` in the moving leaves alone, so that a derivative in gamma does no work per edge."""
    leaves, tree = jax.tree.flatten(primals)
    dots = moving(tangents)

    def of_moving(part: dict[int, Array]) -> T:
        return function(*jax.tree.unflatten(tree, [part.get(i, leaf) for i, leaf in enumerate(leaves)]))

    return jax.jvp(of_moving, ({i: leaves[i] for i in dots},), (dots,))


def nan_unless[T](valid: Array, tangent: T) -> T:
    """`tangent` if it is `valid`, and otherwise NaN, in forward and in reverse mode.

    A tangent that is all zero stays zero, so a failed run in a batch spoils only what depends on it.
    That is not a product with a constant, so it is stated as the solve of an identity.
    """

    def solve(_: Callable[[T], T], tangent: T) -> T:
        unused = jnp.stack([jnp.all(x == 0) for x in jax.tree.leaves(tangent)]).all()
        return jax.tree.map(lambda x: jnp.where(valid | unused, x, jnp.nan), tangent)

    return lax.custom_linear_solve(lambda x: x, tangent, solve, symmetric=True)
