import os
import signal
import stat
import subprocess
import sys

import pytest

from jax_ranmf import InputError
from jax_ranmf.outputs.destination import check_destinations, writing


@pytest.fixture
def existing(tmp_path):
    (path := tmp_path / "old.csv").write_text("old")
    return path


def write(path):
    with writing(path) as stream:
        stream.write(b"new")


def test_an_interrupted_write_changes_nothing(existing):
    with pytest.raises(KeyboardInterrupt), writing(existing) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert existing.read_text() == "old"
    assert list(existing.parent.iterdir()) == [existing]


def test_permissions_are_kept_or_follow_the_umask(existing, tmp_path):
    usual = existing.stat().st_mode
    existing.chmod(0o600)
    write(existing)
    write(tmp_path / "new.csv")
    assert stat.S_IMODE(existing.stat().st_mode) == 0o600
    assert (tmp_path / "new.csv").stat().st_mode == usual


def test_a_link_is_followed(existing, tmp_path):
    (link := tmp_path / "link.csv").symlink_to(existing)
    write(link)
    assert link.is_symlink()
    assert existing.read_text() == "new"


def test_pipes_and_descriptors_are_written_directly(existing, tmp_path, capsys):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_destinations([pipe, os.devnull, os.devnull])  # without waiting for a reader
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    with open(existing, "ab") as log:
        write(f"/dev/fd/{log.fileno()}")
    assert existing.read_text() == "oldnew"
    write("/dev/stdout")
    assert capsys.readouterr().out == "new"


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_refused_under_any_name(existing, tmp_path, link):
    link(existing, other := tmp_path / "other.csv")
    for output, source in ((other, existing), (existing, other)):
        with pytest.raises(InputError, match="would overwrite the input"):
            check_destinations([output], [source])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.csv", "./a.csv"], "Another output"),
        (["missing/a.csv"], "There is no folder"),
        (["old.csv/a.csv"], "There is no folder"),
        (["."], "This is a folder"),
        (["new/"], "This is a folder"),
        (["x" * 300], "too long"),
    ],
)
def test_bad_destinations(existing, monkeypatch, names, message):
    monkeypatch.chdir(existing.parent)
    with pytest.raises(InputError, match=message):
        check_destinations(names)
    assert os.listdir() == ["old.csv"]


def test_sigterm_leaves_no_partial_file(tmp_path):
    code = (
        "import signal; from jax_ranmf.outputs.destination import writing\n"
        "with writing('out.csv') as stream: stream.write(b'new'); signal.raise_signal(signal.SIGTERM)"
    )
    (tmp_path / "out.csv").write_text("old")
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGTERM
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_nothing_is_written_into_a_folder_that_is_the_input(tmp_path):
    with pytest.raises(InputError, match="inside the input"):
        check_destinations([tmp_path / "part-0.parquet"], [tmp_path])
