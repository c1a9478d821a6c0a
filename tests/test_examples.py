"""Run every example, and the Python blocks of every page of the manual, as a reader would."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(autouse=True)
def as_a_reader(tmp_path, monkeypatch):
    """An empty folder, and JAX's default broadcasting."""
    monkeypatch.chdir(tmp_path)
    with jax.numpy_rank_promotion("allow"):
        yield


def test_there_is_something_to_run():
    assert EXAMPLES and PAGES


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_example_prints_its_result(example, capfd, monkeypatch):
    """Each asserts its own claim. One that configures JAX needs a process of its own."""
    if "jax.config.update" in example.read_text(encoding="utf-8"):
        subprocess.run([sys.executable, example], check=True, timeout=600)
    else:
        monkeypatch.setattr("sys.argv", [str(example)])
        runpy.run_path(str(example), run_name="__main__")
    assert capfd.readouterr().out.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page_runs(page):
    """The blocks of a page run in order and share their names. A failure points at the page's own line."""
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        lines_before = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(lines_before + block[1], str(page), "exec"), names)
