"""The `ranmf` command. Each subcommand imports what it needs when it runs, which keeps start-up short."""

import gc
import os
import sys
import warnings
from collections.abc import Sequence

from jax_ranmf.cli.terminal import instant_interrupt, show_warning
from jax_ranmf.errors import InputError

BAD_INPUT, INTERRUPTED, BROKEN_PIPE = 2, 130, 141  # the last two as shells report the signals

_NO_MEMORY = "Out of memory. Ask for fewer clusters or restarts, or use a machine with more memory."


def program() -> int:
    """`main` as a process of its own. Loading JAX makes many objects and little garbage to collect."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    try:
        with instant_interrupt(True), warnings.catch_warnings():
            warnings.showwarning = show_warning
            from jax_ranmf.cli.parser import parse

            arguments = parse(argv)
            from jax_ranmf.cli import commands

            getattr(commands, arguments.command)(arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return BROKEN_PIPE
    except (InputError, OSError) as error:
        return _refuse(error)
    except (MemoryError, RuntimeError) as error:
        if (
            isinstance(error, MemoryError)
            or "RESOURCE_EXHAUSTED" in str(error)
            or "Out of memory" in str(error)
        ):
            return _refuse(_NO_MEMORY)
        raise
    return 0


def _refuse(message: object) -> int:
    print(f"ranmf: {message}", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()
    return BAD_INPUT


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
