"""What shows only in a process of its own: imports, signals, pipes and the compilation cache."""

import os
import signal
import stat
from pathlib import Path

import pytest

from jax_ranmf.cli import cache

RUN_AND_LIST_MODULES = """
import sys
from jax_ranmf.cli import main
for line in sys.argv[1:]:
    assert main(line.split()) == 0
print(*sys.modules)
"""
COMPILE = """
from jax_ranmf.cli.cache import use_compilation_cache
use_compilation_cache()
import jax
print(jax.jit(lambda x: 2 * x)(21))
"""
STUCK_IN_COMPILED_CODE = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from jax_ranmf.cli import commands, main
def info(_):
    print("working", flush=True)
    sum(range(10**15))
commands.info = info
main(["info", "edges.csv"])
"""


@pytest.fixture(autouse=True)
def edges(in_own_folder):
    Path("edges.csv").write_text("source,target\né,b\nb,c\nc,é\n", "utf-8")


def test_info_and_score_load_no_jax(python):
    Path("known.csv").write_text("node,label\na,x\nb,y\n")
    out, _ = python("-c", RUN_AND_LIST_MODULES, "info edges.csv", "score known.csv known.csv").communicate()
    assert b"sklearn" in out.split()
    assert b"jax" not in out.split()


def test_cluster_loads_nothing_optional_and_writes_utf8_in_any_locale(python, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    line = "cluster edges.csv -k 1 --method paper --restarts 1 --max-steps 2 --summary summary.csv"
    out, err = python("-c", RUN_AND_LIST_MODULES, line).communicate()
    assert "\né,0," in out.decode(), err
    assert not {b"sklearn", b"pandas", b"matplotlib", b"tqdm"} & set(out.split())


def test_a_broken_pipe_is_silent(python):
    process = python("-m", "jax_ranmf", "info", "edges.csv", "-q")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_file_on_standard_input_is_not_overwritten(python):
    with open("edges.csv") as edges:
        process = python("-m", "jax_ranmf", "cluster", "-", "-o", "edges.csv", stdin=edges)
    assert b"would overwrite standard input" in process.communicate()[1]


def test_ctrl_c_stops_compiled_code(python):
    process = python("-c", STUCK_IN_COMPILED_CODE)
    assert process.stdout.readline() == b"working\n"
    process.send_signal(signal.SIGINT)
    assert (process.wait(5), process.stderr.read()) == (-signal.SIGINT, b"")


def test_a_damaged_cache_entry_is_replaced_quietly(python):
    assert python("-c", COMPILE).communicate() == (b"42\n", b"")
    [entry] = cache.private_folder().iterdir()
    entry.write_bytes(entry.read_bytes()[:50])
    assert python("-c", COMPILE).communicate() == (b"42\n", b"")
    assert entry.stat().st_size > 50


def test_the_users_own_cache_is_used(python, monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "own"))
    python("-c", COMPILE).communicate()
    assert sorted(os.listdir()) == ["edges.csv", "own"]
    assert os.listdir("own")


def test_the_cache_is_private_and_bounded(monkeypatch):
    folder = cache.private_folder()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for used, name in enumerate(["old-cache", "new-cache"]):
        (folder / name).write_bytes(bytes(10))
        os.utime(folder / name, (used, used))
    monkeypatch.setattr(cache, "MOST_BYTES", 15)
    assert os.listdir(cache.private_folder()) == ["new-cache"]

    folder.chmod(0o777)
    assert cache.private_folder() is None
    folder.rename("moved")
    folder.touch()
    assert cache.private_folder() is None
