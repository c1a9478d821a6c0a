"""The command's store of compiled programs, which spares every run after the first the compiler."""

import os
import re
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from jax_ranmf.cli.terminal import show_warning

MOST_BYTES = 256 * 2**20

_TROUBLE = re.compile(r"Error (reading|writing) persistent compilation cache entry for '([\w.-]*)")


def use_compilation_cache() -> None:
    """Have JAX keep what it compiles. A program that has loaded JAX already keeps its own settings."""
    if "jax" in sys.modules:
        return
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    folder = None if "JAX_COMPILATION_CACHE_DIR" in os.environ else private_folder()
    if folder:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)

    def mend(message: Warning | str, *_: Any, **__: Any) -> None:
        """JAX compiles again when an entry is damaged, but replaces the entry only if it is gone."""
        if not (trouble := _TROUBLE.match(str(message))):
            show_warning(message)
        elif folder:
            with suppress(OSError):
                for entry in folder.glob(f"{trouble[2]}-*"):
                    entry.unlink()

    warnings.showwarning = mend
    warnings.filterwarnings("always", _TROUBLE.pattern)


def private_folder() -> Path | None:
    """The cache folder, cut to size. It holds code, so it is used only if no one else can write to it."""
    from platformdirs import user_cache_path

    try:
        folder = user_cache_path("jax-ranmf", appauthor=False)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            return None
        folder.chmod(0o700)
    except OSError:
        return None
    with suppress(OSError):  # another run may be pruning too
        _prune(folder)
    return folder


def _prune(folder: Path) -> None:
    """Remove the entries that have gone unused for longest."""
    entries = {entry: entry.stat() for entry in folder.glob("*-cache")}
    total = 0
    for entry in sorted(entries, key=lambda entry: -entries[entry].st_atime):
        total += entries[entry].st_size
        if total > MOST_BYTES:
            entry.unlink()
