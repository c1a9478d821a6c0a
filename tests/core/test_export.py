"""What a GPU or a TPU would be given. Nothing here needs one: the programs are lowered, not run."""

import math
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
import scipy.sparse as sp
from jax.experimental.sparse import BCOO
from numpy.testing import assert_allclose
from reference import case

from jax_ranmf import (
    as_graph,
    cauchy_loss,
    cluster_graph,
    factorize,
    multiplicative_step,
    sweep,
    sweep_clusters,
)
from jax_ranmf.core import batching
from jax_ranmf.core.loop import init, run
from jax_ranmf.core.objective import make_problem

# Edges far outnumber the nodes, so that a batch of factors is small beside edges × k.
NODES, EDGES, K, BATCH = 3001, 8_000_009, 16, 5
SMALL = as_graph(sp.csr_array(np.triu(np.ones((7, 7)))))
SIZES = {SMALL.n: NODES, SMALL.n + 1: NODES + 1, SMALL.weights.size: EDGES}
GRAPH = jax.tree.map(lambda x: jax.ShapeDtypeStruct((SIZES[x.size],), x.dtype), SMALL)


def batch_of_fits(graph, W, H, gamma):
    return jax.vmap(lambda scale: factorize(graph, scale * W, H, gamma).W)(jnp.arange(1.0, BATCH + 1))


def gradient_of(function):
    def value(weights, gamma, graph, W, H):
        return jnp.sum(function(graph.with_weights(weights), W, H, gamma) ** 3)

    return lambda graph, W, H, gamma: jax.grad(value, (0, 1))(graph.weights, gamma, graph, W, H)


PROGRAMS = {
    "step": multiplicative_step,
    "fit": lambda *args: factorize(*args).W,
    "optax with every term": lambda graph, *args: (
        factorize(graph, *args, solver="optax", side="both", held_out=graph, smoothness=0.1).W
    ),
    "vmap": batch_of_fits,
    "sweep": lambda graph, W, H, gamma: sweep(graph, K, gamma[None], BATCH, start="spectral").W,
    "cluster_graph": lambda graph, W, H, gamma: (
        cluster_graph(graph, K, jax.random.key(0), gamma=gamma).labels
    ),
    "its batch": lambda graph, W, H, gamma: sweep_clusters(graph, K, gamma[None], BATCH).labels,
    "gradient of the loss": gradient_of(cauchy_loss),
    "implicit gradient": gradient_of(lambda *args: factorize(*args).W),
    "unrolled gradient": gradient_of(lambda *args: factorize(*args, max_steps=9, tol=0).W),
}


@pytest.fixture(scope="module", autouse=True)
def accelerator_batches():
    """Lay batches out as on an accelerator. The layout is cached with a trace, so start and end clean."""
    jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batching, "on_cpu", lambda: False)
        yield
    jax.clear_caches()


def exported(function, platform):
    leaves, tree = jax.tree.flatten(GRAPH)
    factors = (jax.ShapeDtypeStruct(shape, np.float32) for shape in ((NODES, K), (K, K), ()))
    flat = jax.jit(lambda leaves, *args: function(jax.tree.unflatten(tree, leaves), *args))
    return jax.export.export(flat, platforms=[platform])(leaves, *factors).mlir_module()


def largest_array(text):
    return max(math.prod(map(int, shape.split("x"))) for shape in re.findall(r"tensor<([\dx]*\d)x\D", text))


def rough_products(text):
    products = re.findall(r"stablehlo\.(?:dot|convolution).*", text)
    return [line for line in products if "precision = [HIGHEST, HIGHEST]" not in line]


@pytest.mark.parametrize("name", PROGRAMS)
def test_accelerators_get_a_chunked_product_at_full_precision(name):
    for platform in ("cuda", "tpu"):
        text = exported(PROGRAMS[name], platform)
        assert "csr_sparse_dense" not in text
        copies = BATCH if name == "its batch" else 1  # each of these runs has edge weights of its own
        assert largest_array(text) < 1.5 * EDGES * copies
        assert "stablehlo.dot_general" in text and not rough_products(text)
        if name in ("vmap", "sweep"):  # one product for the whole batch, not a run at a time
            assert re.search(rf"-> tensor<{NODES}x{BATCH * K}xf32>", text)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_product_and_its_gradient_need_no_scatter(platform):
    text = exported(lambda graph, W, H, gamma: jax.grad(lambda W: jnp.sum((graph @ W) ** 2))(W), platform)
    assert "stablehlo.gather" in text and "stablehlo.scatter" not in text


def test_the_checks_catch_a_plain_product():
    def plain(graph, W, H, gamma):
        edges = jnp.stack([graph.forward.rows, graph.forward.columns], axis=1)
        return BCOO((graph.weights, edges), shape=(NODES, NODES)) @ W @ H

    text = exported(plain, "cuda")
    assert largest_array(text) == EDGES * K
    assert rough_products(text)


def test_a_dense_graph_is_multiplied_at_full_precision():
    text = exported(lambda _, W, H, gamma: multiplicative_step(jnp.zeros((NODES, NODES)), W, H, gamma), "tpu")
    assert f"tensor<{NODES}x{NODES}xf32>" in text and not rough_products(text)


def test_a_fit_has_one_loop_that_waits_for_the_host():
    """A loop whose length is known is a `scan`, and only the length of a `while` depends on the data."""
    text = str(jax.make_jaxpr(lambda W, H: factorize(SMALL, W, H, 1.0).W)(np.ones((7, 2)), np.ones((2, 2))))
    assert len(re.findall(r"= while\[", text)) == 1


def test_a_run_resumed_between_checks_takes_just_its_steps(x64):
    A, W, H = case(0)
    problem, expected = make_problem(A, 2.0), (W, H)
    state = init(problem, W, H, "multiplicative")
    for steps in (3, 0, 9):
        state = run(problem, state, steps, tol=1e-12)
        for _ in range(steps):
            expected = reference.step(A.toarray(), *expected, 2.0)
        assert_allclose(state.point.W, expected[0], atol=1e-10)
    assert state.steps == 12


def test_a_vectorised_batch_matches_single_runs(x64):
    graph, options = as_graph(case(0)[0]), {"solver": "multiplicative", "tol": 1e-2}
    starts = [case(seed)[1:] for seed in range(3)]
    batch = jax.vmap(lambda W, H: factorize(graph, W, H, 2.0, **options))(
        *map(np.stack, zip(*starts, strict=True))
    )
    assert len(set(batch.steps.tolist())) > 1
    for i, start in enumerate(starts):
        single = factorize(graph, *start, 2.0, **options)
        assert batch.steps[i] == single.steps
        assert_allclose(batch.W[i], single.W, atol=1e-10)
