"""Where output goes: checked before the work starts, and written whole or not at all."""

import os
import re
import signal
import stat
import sys
import threading
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jax_ranmf.errors import InputError

FilePath = str | os.PathLike[str]

_STANDARD_OUTPUT = ("-", "/dev/stdout", "/dev/fd/1")
_DESCRIPTOR = re.compile(r"/dev/stderr|(/dev|/proc/\w+)/fd/\d+")


def suffix_of(path: FilePath, allowed: Collection[str], what: str) -> str:
    """The ending of a path, which must be one that `what` can be written as."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        endings = ", ".join(filter(None, allowed))
        raise InputError(f"{path}: The name gives no format for {what}. End it with one of {endings}.")
    return suffix


def check_destinations(outputs: Iterable[FilePath], inputs: Iterable[FilePath] = ()) -> None:
    """Refuse outputs that cannot be written, or that are an input or each other under any name."""
    read = {_identity(path, 0): path for path in inputs}
    written: dict[Hashable, FilePath] = {}
    for path in outputs:
        with _reporting(path):
            if not _is_stream(path):
                with _beside(_target(path)):
                    pass
        identity = _identity(path, 1)
        if identity is None:
            continue
        if identity in read:
            source = "standard input" if read[identity] == "-" else f"the input {read[identity]}"
            raise InputError(f"{_title(path)}: This would overwrite {source}. Write to another file.")
        for folder in () if path == "-" else _resolved(path).parents:
            if (around := _identity(folder, 1)) in read:
                raise InputError(f"{path}: This is inside the input {read[around]}. Write to another folder.")
        if identity in written:
            raise InputError(
                f"{_title(path)}: Another output also goes to {_title(written[identity])}. "
                "Give each output its own file."
            )
        written[identity] = path


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream whose content replaces the file once it is complete. "-" is standard output.

    A symbolic link is followed, and a replaced file keeps its permissions. Pipes and devices cannot be
    replaced, so they are written to directly.
    """
    with _reporting(path):
        if os.fspath(path) in _STANDARD_OUTPUT:
            sys.stdout.flush()
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_stream(path):
            with open(path, "ab") as stream:
                yield stream
        else:
            target = _target(path)
            with _beside(target) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
                stream.close()
                os.replace(stream.name, target)


@contextmanager
def _beside(target: Path) -> Iterator[BinaryIO]:
    """A new hidden file in the target's folder, which is removed unless it has been moved."""
    partial = target.with_name(f".ranmf-{os.urandom(6).hex()}.partial")
    with _removed_afterwards(partial), open(partial, "xb") as stream:
        with suppress(FileNotFoundError, PermissionError):  # some file systems have no permissions
            partial.chmod(stat.S_IMODE(target.stat().st_mode))
        yield stream


@contextmanager
def _removed_afterwards(partial: Path) -> Iterator[None]:
    """Remove a file at the end, even if SIGTERM or SIGHUP ends the process, which skips `finally`."""

    def terminate(number: int, _: object) -> None:
        partial.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP") and in_main_thread]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, terminate)
    try:
        yield
    finally:
        partial.unlink(missing_ok=True)
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _target(path: FilePath) -> Path:
    """The file that a path leads to, if it may be replaced."""
    target = _resolved(path)
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise InputError(f"{path}: This is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"{path}: There is no folder {target.parent}. Create it, or write elsewhere.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path}: The file is read-only. Write to another file.")
    return target


def _resolved(path: FilePath) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def _is_stream(path: FilePath) -> bool:
    name, file = os.fspath(path), Path(path)
    if name in _STANDARD_OUTPUT:
        return True
    return file.exists() and bool(_DESCRIPTOR.fullmatch(name) or not (file.is_file() or file.is_dir()))


def _identity(path: FilePath, descriptor: int) -> Hashable:
    """What all the names of one file share. `descriptor` is the stream that "-" stands for.

    It is None for terminals, sockets and /dev/null, which have no content to lose.
    """
    name = os.path.expanduser(path)
    try:
        status = os.stat(descriptor if name == "-" else name)
    except OSError:
        return os.path.normcase(os.path.realpath(name))
    shareable = stat.S_ISCHR(status.st_mode) or stat.S_ISSOCK(status.st_mode)
    return None if shareable else (status.st_dev, status.st_ino)


def _title(path: FilePath) -> str:
    return "standard output" if path == "-" else os.fspath(path)


@contextmanager
def _reporting(path: FilePath) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{_title(path)}: Cannot write: {cause}. Write somewhere else.") from error
