import jax
import jax.numpy as jnp
import numpy as np
import pytest
import reference
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import case, column_squares

from jax_ranmf import InputError, as_graph, cauchy_loss, factorize, make_problem, multiplicative_step, sweep

pytestmark = pytest.mark.usefixtures("x64")

A, W, H = case(1, empty=True)
DENSE, NORMS = A.toarray(), np.linalg.norm(W, axis=0)
HELD = np.random.default_rng(2).random(A.shape) < 0.2


def roughness(S):
    unit = W / np.linalg.norm(W, axis=0)
    return np.trace(unit.T @ (np.diag(S.sum(1)) - S) @ unit)


def cosines(rows):
    unit = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
    return unit @ unit.T


PLAIN, SENDERS = reference.loss(DENSE, W, H, 2.0), reference.loss(DENSE.T, W, H.T, 2.0)
R2 = column_squares(DENSE, W, H)
MASKED = np.log(column_squares(DENSE, W, H, ~HELD) + 4).sum()
OBJECTIVES = {
    "paper": ({}, PLAIN),
    "senders": ({"side": "senders"}, SENDERS),
    "both": ({"side": "both"}, PLAIN + SENDERS),
    "gaussian": ({"loss": "gaussian"}, R2.sum()),
    "l21": ({"loss": "l21"}, np.sqrt(R2 + 0.02**2).sum()),
    "own": ({"loss": lambda r2, gamma: r2 / (r2 + gamma**2)}, (R2 / (R2 + 4)).sum()),
    "links": ({"smoothness": 0.3}, PLAIN + 0.3 * roughness(DENSE + DENSE.T)),
    "cosine": (
        {"smoothness": 0.3, "similarity": "cosine"},
        PLAIN + 0.3 * roughness(cosines(DENSE) + cosines(DENSE.T)),
    ),
    "penalty": (
        {"penalty": lambda W, H: jnp.sum(W**3) + H[0, 1]},
        PLAIN + np.sum((W / NORMS[None]) ** 3) + H[0, 1] * NORMS[0] * NORMS[1],
    ),
    "held out": ({"held_out": sp.csr_array(HELD)}, MASKED),
    "held out, both": (
        {"held_out": sp.csr_array(HELD), "side": "both"},
        MASKED + np.log(column_squares(DENSE.T, W, H.T, ~HELD.T) + 4).sum(),
    ),
}


@pytest.mark.parametrize("dense", [False, True])
def test_twenty_steps_match_the_dense_transcription(dense):
    A, W, H = case(0)
    graph, ours = as_graph(A.toarray() if dense else A), (W, H)
    for _ in range(20):
        W, H = reference.step(A.toarray(), W, H, 1.5)
        ours = multiplicative_step(graph, *ours, 1.5)
        assert_allclose(ours[0], W, rtol=1e-9)
        assert_allclose(ours[1], H, rtol=1e-9)
        assert_allclose(cauchy_loss(graph, *ours, 1.5), reference.loss(A.toarray(), W, H, 1.5), rtol=1e-10)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_value_matches_numpy_and_gradient_matches_autodiff(name):
    options, expected = OBJECTIVES[name]
    problem = make_problem(A, 2.0, **options)
    value, slopes = jax.jit(jax.value_and_grad(lambda x: problem.value(problem.at(*x))))((W.T, H))
    assert_allclose(value, expected, rtol=1e-10)
    for ours, theirs in zip(
        jax.jit(lambda *x: problem.gradient(problem.at(*x)))(W.T, H), slopes, strict=True
    ):
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("name", ["both", "l21", "own", "cosine", "held out"])
def test_every_objective_converges(name):
    fit = factorize(A, W, H, 2.0, tol=1e-5, history=True, **OBJECTIVES[name][0])
    assert fit.status == 0
    assert (np.diff(fit.history[: int(fit.steps) + 1]) <= 1e-9).all()


@pytest.mark.parametrize("form", [sp.csr_array, np.asarray])
def test_held_out_entries_have_no_effect(form):
    fits = [
        factorize(form(DENSE + x * HELD), W, H, 2.0, held_out=sp.csr_array(HELD), max_steps=20)
        for x in (1, 50)
    ]
    assert_allclose(fits[0].W, fits[1].W, atol=1e-12)
    assert_allclose(fits[0].loss, np.log(column_squares(DENSE, *map(np.array, fits[0][:2]), ~HELD) + 4).sum())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gamma": 0.0}, "gamma must be positive"),
        ({"gamma": jnp.ones(2)}, "one number"),
        ({"W": W[1:]}, "W must be"),
        ({"H": -H}, "negative"),
        ({"loss": "huber"}, "Unknown loss"),
        ({"side": "rows"}, "Unknown side"),
        ({"solver": "newton"}, "Unknown solver"),
        ({"max_steps": -1}, "steps"),
        ({"tol": -1.0}, "tol"),
        ({"allowed": np.ones((2, 2))}, "allowed"),
        ({"smoothness": [0.1, 0.2]}, "smoothness must be one number"),
        ({"smoothness": np.float32(-1)}, "negative"),
        ({"gamma": "auto"}, "must be a number"),
        ({"tol": [1e-3]}, "tol must be one number"),
        ({"max_steps": 2.5}, "whole number"),
        ({"penalty": 0.1}, "must be a function"),
        ({"penalty": lambda W, H: W}, r"one number; got shape \(40, 3\)"),
        ({"loss": lambda r2, gamma: r2.sum()}, "for each node"),
    ],
)
def test_bad_arguments_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        factorize(A, **{"W": W, "H": H, "gamma": 1.0, **change})


def test_a_sweep_needs_one_whole_static_k():
    for k, cause in (([2, 3], "k must be one number"), (2.5, "whole number"), ("auto", "must be a number")):
        with pytest.raises(InputError, match=cause):
            sweep(A, k, [1.0])
    with pytest.raises(InputError, match="must not be traced"):
        jax.vmap(lambda k: sweep(A, k, [1.0]))(np.arange(2, 4))
