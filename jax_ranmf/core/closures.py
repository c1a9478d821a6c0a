"""A user's function as a pytree: the arrays that it captures are the leaves, and its operations are static.

So a captured array may be large, mapped or differentiated. A function that does the same operations on
other arrays, such as a lambda made anew in a loop, shares the compiled program.
"""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal
from jax.tree_util import Partial

from jax_ranmf.core.arguments import is_traced
from jax_ranmf.errors import InputError


@dataclass(frozen=True)
class _Program:
    """A traced function. Two are equal if they do the same operations on arguments of the same types."""

    jaxpr: Any = field(compare=False, repr=False)
    operations: Hashable = field(repr=False)

    def __call__(self, constants: list[Array], bound: list[Array], *arguments: Array) -> Array:
        inputs = zip((*bound, *arguments), self.jaxpr.invars[-len(bound) - len(arguments) :], strict=True)
        typed = (x if jnp.result_type(x) == v.aval.dtype else x.astype(v.aval.dtype) for x, v in inputs)
        return jax.core.eval_jaxpr(self.jaxpr, constants, *typed)[0]


@dataclass(frozen=True, eq=False)
class _Same:
    """Equal only to a wrapper of the very same object, which need not be hashable."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def as_pytree(function: Callable[..., Any]) -> Partial:
    return function if isinstance(function, Partial) else Partial(function)


def opened(
    function: Partial, name: str, result: tuple[int, ...], *arguments: jax.ShapeDtypeStruct
) -> Partial:
    """`function` for these arguments, with what it captures as leaves. It must give the shape `result`."""
    bound, tree = jax.tree.flatten(function)
    types = tuple(map(jax.typeof, bound))
    plain = inspect.isfunction(function.func)  # another callable may have changed its attributes since
    trace = _traced if plain else _traced.__wrapped__
    program, constants = trace(tree, types, name, result, arguments, _identity(function.func))
    if is_traced(constants):
        _traced.cache_clear()  # a tracer must not outlive its trace
    return Partial(program, constants, bound)


def _identity(function: Callable[..., Any]) -> Hashable:
    """What stays the same while a function, and each name that it reads, stands for the same object."""
    if not inspect.isfunction(function):
        return _Same(function)
    names = inspect.getclosurevars(function)
    return tuple(map(_Same, (function, *names.nonlocals.values(), *names.globals.values())))


@lru_cache(maxsize=8)
def _traced(
    tree: Any,
    types: tuple[Any, ...],
    name: str,
    result: tuple[int, ...],
    arguments: tuple[jax.ShapeDtypeStruct, ...],
    identity: Hashable,
) -> tuple[_Program, list[Array]]:
    def call(bound: list[Array], *arguments: Array) -> Array:
        value = jax.tree.unflatten(tree, bound)(*arguments)
        if not isinstance(value, Array | np.ndarray | np.number | int | float) or np.shape(value) != result:
            wanted = "one number for each node" if result else "one number"
            got = f"shape {value.shape}" if hasattr(value, "shape") else type(value).__name__
            raise InputError(f"The {name} function must return {wanted}; got {got}.")
        return jnp.asarray(value, arguments[0].dtype)

    traced = jax.make_jaxpr(call)(list(types), *arguments)
    return _Program(traced.jaxpr, _operations(traced.jaxpr, identity)), traced.consts


def _operations(jaxpr: Any, owner: Hashable) -> Hashable:
    """What `jaxpr` does, in a form that is equal for two traces of the same code."""
    defined = [*jaxpr.constvars, *jaxpr.invars, *(out for each in jaxpr.eqns for out in each.outvars)]
    numbers = {variable: number for number, variable in enumerate(defined)}

    def operands(variables: Any) -> Hashable:
        return tuple((v.aval, _bytes(v.val)) if isinstance(v, Literal) else numbers[v] for v in variables)

    def setting(value: Any) -> Hashable:
        if isinstance(value, tuple | list):
            return tuple(map(setting, value))
        if hasattr(value, "eqns"):  # an inner program with arrays of its own is equal only to itself
            return (
                value
                if getattr(value, "consts", None)
                else _operations(getattr(value, "jaxpr", value), owner)
            )
        # A custom derivative is wrapped anew in each trace, so it is known by the function that uses it.
        return owner if hasattr(value, "call_wrapped") else value

    steps = ((e.primitive, operands(e.invars), setting(sorted(e.params.items()))) for e in jaxpr.eqns)
    return tuple(variable.aval for variable in defined), tuple(steps), operands(jaxpr.outvars)


def _bytes(value: Any) -> bytes:
    return np.asarray(value).tobytes()
