"""Progress, warnings and Ctrl-C."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    """Print a warning without the source line that raised it."""
    print(f"ranmf: warning: {message}", file=sys.stderr)


@contextmanager
def instant_interrupt(enabled: bool) -> Iterator[None]:
    """Choose whether Ctrl-C ends the process at once, or raises `KeyboardInterrupt`.

    Python cannot raise inside compiled code or the compiler, so the command lets the system end it, except
    while it has a partial file to remove. A signal that is ignored or has its own handler is left alone.
    """
    before = signal.getsignal(signal.SIGINT)
    usual = before in (signal.SIG_DFL, signal.default_int_handler)
    if not usual or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL if enabled else signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[str, int, int], None] | None]:
    """A callback that draws progress on a terminal, or None anywhere else."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar:30}| {elapsed}"
    with tqdm(desc="starting", total=1, leave=False, miniters=0, bar_format=layout) as bar:

        def report(stage: str, done: int, total: int) -> None:
            changed, bar.desc, bar.total = stage != bar.desc, stage, max(total, done, 1)
            if not bar.update(done - bar.n) and changed:
                bar.refresh()

        yield report
