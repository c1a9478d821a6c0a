"""Memory checks and the layout of batches, against a stand-in for an accelerator."""

from types import SimpleNamespace

import jax
import numpy as np
import pytest
from reference import case

from jax_ranmf import InputError, as_graph, sweep
from jax_ranmf.core import batching

A = case(0)[0]


def use_card(monkeypatch, total, used):
    stats = {"bytes_limit": total, "bytes_in_use": used}
    card = SimpleNamespace(platform="gpu", device_kind="test card", memory_stats=lambda: stats)
    monkeypatch.setattr(batching, "default_device", lambda: card)


def test_work_is_refused_when_the_device_is_full_though_the_host_is_not(monkeypatch):
    graph = as_graph(A)
    use_card(monkeypatch, total=2**30, used=2**30 - 1000)
    assert batching.free_memory() == 1000
    for call in (lambda: as_graph(A), lambda: as_graph(A.toarray()), lambda: sweep(graph, 3, [1.0])):
        with pytest.raises(InputError, match=r"the test card has 0\.0 GiB free"):
            call()


def test_work_is_allowed_when_the_device_has_room_though_the_host_has_not(monkeypatch):
    use_card(monkeypatch, total=2**60, used=0)
    batching.require_device_memory(2**59, "A job")
    monkeypatch.undo()
    with jax.default_device("cpu"), pytest.raises(InputError, match="is available"):
        batching.require_device_memory(2**59, "A job")


def test_a_graph_is_charged_what_it_takes(monkeypatch):
    taken = sum(leaf.nbytes for leaf in jax.tree.leaves(as_graph(A)))
    use_card(monkeypatch, total=taken, used=0)
    as_graph(A)
    use_card(monkeypatch, total=int(0.9 * taken), used=0)
    with pytest.raises(InputError, match="A graph of"):
        as_graph(A)


def test_a_batch_takes_half_of_the_devices_memory(monkeypatch):
    use_card(monkeypatch, total=20 * batching.run_bytes(1000, 8, 4), used=0)
    assert batching.batch_width(1000, 8, 4, fixed_steps=False) == 10


@pytest.mark.parametrize("width", [1, 3, 7, 100])
def test_chunks_of_any_width_give_the_whole_batch(width):
    batch = jax.numpy.arange(14.0).reshape(7, 2)
    assert np.array_equal(batching.map_in_chunks(lambda row: row[::-1], batch, width), batch[:, ::-1])
