"""A fixed number of steps, laid out so that JAX can differentiate through every one of them."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jax_ranmf.core import loop
from jax_ranmf.core.loop import State
from jax_ranmf.core.problem import Problem

_checkpoint: Callable[..., Any] = partial(jax.checkpoint, prevent_cse=False)


def advance(problem: Problem, state: State, steps: int, history: Array | None) -> tuple[State, Array | None]:
    """`loop.advance` with no `tol`, in blocks of about √steps steps.

    The backward pass keeps the state before each block, and before each step of one block at a time.
    """
    longest = math.isqrt(max(steps - 1, 0)) + 1
    length = min(range(longest, (longest - 1) // 2, -1), key=lambda length: -steps % length)
    numbers = jnp.arange(-(-steps // length) * length).reshape(-1, length)

    @_checkpoint
    def one(state: State, number: Array) -> tuple[State, Array | None]:
        before, state = state, loop.step(problem, state)
        if numbers.size > steps:  # the last block is short
            state = jax.tree.map(partial(jnp.where, number < steps), state, before)
        return state, None if history is None else problem.value(state.point)

    state, losses = lax.scan(_checkpoint(partial(lax.scan, one)), state, numbers)
    if history is not None:
        history = history.at[1:].set(losses.ravel()[:steps])
    return loop.check(problem, state), history
