import subprocess
import sys
from typing import NamedTuple

import pytest

from jax_ranmf.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """Each test has its own working folder, and never the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)


@pytest.fixture
def ranmf(capfd):
    """Run the command in this process."""

    def run(line):
        return Outcome(main(line.split()), *capfd.readouterr())

    return run


@pytest.fixture
def python():
    """Start a fresh interpreter, which is ended with the test."""
    started = []

    def start(*arguments, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen([sys.executable, *arguments], **streams | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
