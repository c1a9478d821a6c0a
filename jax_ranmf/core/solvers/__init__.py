"""The update rules that the shared loop can run."""

from typing import Any

from jax_ranmf.core.solvers.accelerated import ACCELERATED
from jax_ranmf.core.solvers.base import Solver
from jax_ranmf.core.solvers.multiplicative import MULTIPLICATIVE
from jax_ranmf.errors import InputError

__all__ = ["Solver", "get_solver"]


def get_solver(solver: Any) -> Solver:
    """The `Solver` for a name, an optax optimiser or a `Solver`."""
    if isinstance(solver, Solver):
        return solver
    if solver == "accelerated":
        return ACCELERATED
    if solver == "multiplicative":
        return MULTIPLICATIVE
    if solver == "optax" or (hasattr(solver, "init") and hasattr(solver, "update")):
        from jax_ranmf.core.solvers import gradient  # optax is slow to import

        return gradient.from_optax(gradient.default_optimiser() if solver == "optax" else solver)
    raise InputError(
        f"Unknown solver {solver!r}. Use 'accelerated', 'multiplicative', 'optax', "
        "an optax GradientTransformation or a Solver."
    )
