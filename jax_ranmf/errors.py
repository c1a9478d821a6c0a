"""How the package reports input that it cannot use."""

import importlib
from collections.abc import Mapping
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message names the cause, the place and what to do."""


class InputWarning(UserWarning):
    """The input was read, but perhaps not as meant. The network's summary repeats the text."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional library, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        library = module.partition(".")[0]
        raise InputError(
            f"{purpose} needs {library}. Install it with `pip install {library}`, "
            f'or with `pip install ".[{extra}]"` in the jax-ranmf checkout.'
        ) from error


def choose[T](choices: Mapping[str, T], name: object, option: str) -> T:
    """The choice called `name`, or an error that lists them."""
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"Unknown {option} {name!r}. Choose from {', '.join(map(repr, choices))}.")
    return choices[name]


def require_fitted(model: object) -> None:
    if not hasattr(model, "labels_"):
        raise InputError(f"This {type(model).__name__} is not a fitted model. Call RANMF().fit(data) first.")
