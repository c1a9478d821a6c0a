"""Checks of the numbers that the core's functions take. A traced number has only its shape checked."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jax_ranmf.errors import InputError


def is_traced(*trees: Any) -> bool:
    """Whether any value is only a placeholder of `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def require_number(value: Any, name: str, several: str = "`jax.vmap`") -> None:
    """Refuse anything but one real number. `several` says how to try more than one."""
    if isinstance(value, list | tuple | range) or np.ndim(value) != 0:
        raise InputError(f"{name} must be one number. Use {several} for several.")
    if not _is_real(value):
        raise InputError(f"{name} must be a number; got {value!r}.")


def whole_number(value: Any, name: str, least: int) -> int:
    """`value` as an int, for a setting that the compiled program depends on."""
    require_number(value, name, "a Python loop")
    if is_traced(value):
        raise InputError(f"{name} sets the size of the program, so it must not be traced. Make it static.")
    if not least <= value < 2**31 or value != int(value):
        raise InputError(f"{name} must be a whole number from {least} to 2³¹; got {value!r}.")
    return int(value)


def check_gammas(gammas: Any) -> None:
    if is_traced(gammas):
        return
    if not _is_real(gammas) or not np.all((np.asarray(gammas) > 0) & np.isfinite(gammas)):
        raise InputError(f"gamma must be positive and finite; got {gammas}. Its limit ∞ is loss='gaussian'.")


def checked_tol(tol: Any) -> Any:
    """`tol`, or None if it is a concrete zero, which asks for every step."""
    require_number(tol, "tol")
    if is_traced(tol):
        return tol
    if not float(tol) >= 0:
        raise InputError(f"tol must be zero or positive; got {tol!r}.")
    return None if float(tol) == 0 else tol


def _is_real(value: Any) -> bool:
    dtype = value.dtype if is_traced(value) else np.asarray(value).dtype
    return jnp.issubdtype(dtype, jnp.floating) or jnp.issubdtype(dtype, jnp.integer)
