"""Memory limits, and small files that would fill the memory."""

import bz2
import gzip
import io
import subprocess
import sys
import zipfile

import pytest
from scipy import sparse

from jax_ranmf import limits
from jax_ranmf.inputs import as_network

GIB = 2**30
UNDER_A_CAP = """
import resource, sys
import psutil, pyarrow, scipy.io
from jax_ranmf.cli import commands, main
process = psutil.Process()
cap = process.memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(*(main(["info", path]) for path in sys.argv[1:]))
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) // 1024)
"""


@pytest.mark.parametrize(
    ("membership", "mount", "limit", "used"),
    [("0::", "", "memory.max", "anon"), ("4:memory:", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_a_limit_on_any_enclosing_cgroup_counts(tmp_path, monkeypatch, membership, mount, limit, used):
    (step := tmp_path / mount / "slurm" / "job" / "step").mkdir(parents=True)
    (step / limit).write_text("max\n")
    (step.parent / limit).write_text(f"{100 * GIB + 2**20}\n")
    (step.parent / "memory.stat").write_text(f"file {GIB}\n{used} {100 * GIB}\n")
    (tmp_path / "cgroup").write_text(f"3:cpu:/other\n{membership}/slurm/job/step\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    assert limits.available_memory() == 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_small_files_that_would_fill_the_memory_are_refused_early(save, tmp_path):
    lines = b"1 2\n" * 2**20
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
        zipped.writestr("edges.txt", lines * 64)
    sparse.save_npz(tmp_path / "npz.npz", sparse.coo_array(([1], ([0], [1])), shape=(150_000_000,) * 2))
    paths = [
        save(gzip.compress(lines) * 2000, "gz"),
        save(bz2.compress(b"\n" * 2**24) * 500, "bz2"),
        save(archive.getvalue(), "zip"),
        save("%%MatrixMarket matrix coordinate real general\n150000000 150000000 1\n1 2 1\n", "mtx"),
        save("*Vertices 150000000\n*Arcs\n1 2\n", "net"),
        tmp_path / "npz.npz",
    ]
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True)
    *statuses, peak_mib = run.stdout.split()
    assert statuses == ["2"] * 6, run.stderr
    assert run.stderr.count("compressed file expands") == run.stderr.count("declares 150,000,000 nodes") == 3
    assert int(peak_mib) < 400


def test_a_file_that_expands_far_and_fits_is_read_whole(save):
    text = b"source,target\n" + (b"a" * 100 + b",b\n") * 200_000
    assert as_network(save(gzip.compress(text))).adjacency.sum() == 200_000
