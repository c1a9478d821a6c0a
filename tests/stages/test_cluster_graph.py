"""The composed stages under JAX's transformations."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score as ari

from jax_ranmf import InputError, as_graph, cluster_graph, planted_graph, sweep_clusters

A, TRUTH = planted_graph(300, 4, "mixed", degree=6, mixing=0.2, spam=0.15)
GRAPH, KEY, HONEST = as_graph(A), jax.random.key(0), TRUTH >= 0


def quality(labels):
    return ari(TRUTH[HONEST], np.asarray(labels)[HONEST])


def test_a_sweep_over_gamma_means_something():
    found = sweep_clusters(GRAPH, 4, [2.0, 1e4], 2, KEY)
    assert found.labels.shape == (2, 2, 300) and found.fit.W.shape == found.memberships.shape == (
        2,
        2,
        300,
        4,
    )
    robust, plain = (max(map(quality, labels)) for labels in found.labels)
    assert robust > 0.85 and robust > plain + 0.03
    assert found.score[0].max() > found.score[1].max()
    assert_allclose(found.memberships.sum(axis=-1), 1, rtol=1e-5)


def test_vmap_over_keys_gammas_and_weights_at_once():
    @jax.jit
    @jax.vmap
    def run(key, gamma, weights):
        return cluster_graph(GRAPH.with_weights(weights), 4, key, gamma=gamma)

    thinned = GRAPH.weights * (np.arange(A.nnz) % 10 > 0)
    found = run(jax.random.split(KEY), jnp.array([2.0, 1.5]), jnp.stack([GRAPH.weights, thinned]))
    assert min(map(quality, found.labels)) > 0.75
    np.testing.assert_array_equal(found.labels, found.memberships.argmax(axis=-1))


def test_memberships_have_the_derivative_of_finite_differences(x64):
    matrix, _ = planted_graph(90, 3, degree=6, mixing=0.2)
    graph, rng = as_graph(matrix), np.random.default_rng(0)
    weights, direction, probe = (
        rng.uniform(0.5, 2, matrix.nnz),
        rng.normal(size=matrix.nnz),
        rng.normal(size=(90, 3)),
    )

    @jax.jit
    @jax.value_and_grad
    def value(weights):
        return jnp.sum(probe * cluster_graph(graph.with_weights(weights), 3, KEY, robust="none").memberships)

    above, below = (value(weights + step * direction)[0] for step in (1e-6, -1e-6))
    assert float(value(weights)[1] @ direction) == pytest.approx(float(above - below) / 2e-6, rel=1e-3)
    assert np.isfinite(value(weights * (np.arange(matrix.nnz) > 20))[1]).all()


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [
        (301, {}, "Cannot make"),
        ([2, 3], {}, "one number"),
        (2, {"gamma": -1}, "positive"),
        (2, {"robust": "x"}, "Unknown"),
    ],
)
def test_refusals(k, options, message):
    with pytest.raises(InputError, match=message):
        cluster_graph(GRAPH, k, KEY, **options)
