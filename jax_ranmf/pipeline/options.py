"""What one fit will do: the estimator's parameters, checked and with every "auto" resolved."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from jax_ranmf import tuning
from jax_ranmf.core.loop import DEFAULT_STEPS
from jax_ranmf.errors import InputError, choose
from jax_ranmf.stages.compose import Method, make_method
from jax_ranmf.stages.robust import SIDES

MOST_STEPS, MOST_RESTARTS = 10**7, 10**5


class Options(NamedTuple):
    k: int | None
    paper: bool
    method: Method
    gamma: float  # NaN where the paper's method is to take it from the matrix
    restarts: int
    seed: int


def make_options(model: Any) -> Options:
    paper = choose({"default": False, "paper": True}, model.method, "method")
    if paper and model.structure != "auto":
        raise InputError("The paper's method cannot be asked for a structure. Leave out one of the two.")
    choose({"auto": None, **SIDES}, model.robust, "robust")
    method = make_method(
        model.structure,
        ("receivers" if paper else "both") if _is_auto(model.robust) else model.robust,
        model.loss,
        _number(model.smoothness, "smoothness", Real, 0, 1e30, 0.0),
        ("multiplicative" if paper else "accelerated") if _is_auto(model.solver) else model.solver,
        _number(model.max_steps, "max_steps", Integral, 0, MOST_STEPS, DEFAULT_STEPS if paper else None),
    )
    gamma = _number(model.gamma, "gamma", Real, 1e-300, 1e300, np.nan if paper else tuning.GAMMA)
    return Options(
        k=_number(model.n_clusters, "n_clusters", Integral, 1, np.inf, None),
        paper=paper,
        method=method,
        gamma=gamma if paper else float(np.clip(gamma, 1e-12, 1e12)),
        restarts=_number(model.restarts, "restarts", Integral, 1, MOST_RESTARTS, 4 if paper else 1),
        seed=_seed(model.random_state),
    )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _number(value: Any, name: str, kind: type, least: float, most: float, automatic: Any) -> Any:
    if _is_auto(value):
        return automatic
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, kind) or not least <= number <= most:
        noun = "a whole number" if kind is Integral else "a finite number"
        upper = f" to {most:,}" if isinstance(most, int) else ""
        bounds = "above 0" if 0 < least < 1 else f"from {least}{upper}"
        raise InputError(f"{name} must be 'auto' or {noun} {bounds}; got {value!r}.")
    return int(number) if kind is Integral else float(number)


def _seed(state: Any) -> int:
    if isinstance(state, Integral) and int(state) >= 0:
        return int(state)
    if state is None or isinstance(state, np.random.Generator | np.random.RandomState):
        return int.from_bytes((np.random.default_rng() if state is None else state).bytes(4))
    raise InputError(f"random_state must be a whole number from 0, None or a NumPy generator; got {state!r}.")
