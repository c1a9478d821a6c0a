"""The estimator's contract: its attributes, its refusals and scikit-learn's conventions."""

import multiprocessing
import pickle
import signal
import threading
from itertools import pairwise

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import textbook
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from jax_ranmf import RANMF, InputError, as_network, planted_graph, sweep_gamma

A, TRUTH = planted_graph(200, 3, "mixed", degree=10)


def check_contract(model, dense):
    n, k, labels = len(dense), model.n_clusters_, model.labels_
    linked = (dense + dense.T - 2 * np.diag(dense.diagonal())).any(axis=1)
    np.testing.assert_array_equal(labels, np.where(labels >= 0, model.memberships_.argmax(axis=1), -1))
    assert (labels[~linked] == -1).all() and (model.n_clusters == "auto" or k <= model.n_clusters)
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    assert model.memberships_.shape == model.W_.shape == (n, k) and model.H_.shape == (k, k)
    for values in (model.W_, model.H_, model.memberships_, model.confidence_):
        assert np.isfinite(values).all() and (values >= 0).all()
    assert np.isfinite([model.loss_, model.gamma_, model.strength_, *model.outlier_scores_]).all()
    assert model.confidence_.max() <= 1 and not (model.confidence_ + model.outlier_scores_)[labels < 0].any()
    members = (labels[:, None] == np.arange(k)).astype(float)
    np.testing.assert_allclose(model.flows_, members.T @ dense @ members)
    assert members.any(axis=0).all() and (np.diff(members.sum(axis=0)) <= 0).all()
    assert model.candidates_["chosen"].sum() == 1
    assert any((level == labels).all() for level in model.levels_)
    for coarse, fine in pairwise(model.levels_):
        assert len(set(coarse)) < len(set(fine)) == len(set(zip(coarse, fine, strict=True)))


@pytest.mark.parametrize("seed", range(30))
def test_any_small_graph_meets_the_contract(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 30))
    dense = (rng.random((n, n)) < rng.choice([0.02, 0.1, 0.5, 1])) * rng.lognormal(
        0, rng.choice([0, 1, 9]), (n, n)
    )
    dense[0, 1] = 1
    k = rng.choice(["auto", "1", str(min(n, 8)), str(rng.integers(1, min(n, 8) + 1))])
    structure = str(rng.choice(["auto", "auto", "flows", "communities"]))
    check_contract(RANMF(k if k == "auto" else int(k), structure=structure).fit(dense), dense)


@pytest.mark.parametrize("k", ["auto", 2, 7])
@pytest.mark.parametrize("shape", ["star", "path", "pairs", "bipartite"])
def test_degenerate_graphs_meet_the_contract(shape, k):
    dense, nodes = np.zeros((20, 20)), np.arange(20)
    ends = {"star": (0, nodes), "path": (nodes[:-1], nodes[1:]), "pairs": (nodes[::2], nodes[1::2])}
    dense[ends.get(shape, np.ix_(nodes[:8], nodes[8:]))] = 1
    check_contract(RANMF(k).fit(dense), dense)


@pytest.mark.parametrize("unit", [1, 1e25, 1e-25])
def test_the_papers_method_factorises_the_raw_matrix(unit):
    dense = A.toarray() + np.eye(200)
    model = RANMF(3, method="paper", gamma=2 * unit, max_steps=50).fit(dense * unit)
    check_contract(model, dense * unit)
    assert model.gamma_ == pytest.approx(2)
    residuals = np.sum((dense - model.W_ @ model.H_ @ model.W_.T) ** 2, axis=0)
    assert model.loss_ == pytest.approx(np.log(residuals + 4).sum(), rel=1e-4)
    assert model.loss_ == model.candidates_["loss"].min() and model.n_iter_ == 50


@pytest.mark.parametrize("many", [False, True])
def test_the_loss_is_that_of_the_matrix_and_the_factors_without_padding(many):
    matrix = textbook.cliques(None, [4] * 60, True)[0] if many else A
    model = RANMF(gamma=1.5).fit(sp.block_diag([matrix, np.zeros((3, 3))]))
    entries = model.matrix_ @ np.eye(len(model.labels_), dtype=np.float32)
    residuals = np.sum((np.asarray(entries) - model.W_ @ model.H_ @ model.W_.T) ** 2, axis=0)
    assert model.gamma_ == 1.5 and model.n_clusters_ == (60 if many else 3)
    assert model.loss_ == pytest.approx(np.log(residuals + 1.5**2).sum(), rel=1e-4)
    assert np.mean(model.W_.argmax(axis=1)[:-3] == model.labels_[:-3]) > 0.9


def test_nothing_of_nodes_by_clusters_is_built_until_it_is_asked_for():
    model = RANMF().fit(textbook.cliques(None, [4] * 60, True)[0])
    assert model.confidence_.min() > 0.5 and model.levels_.shape[1] == len(model.outlier_scores_)
    assert (
        not {"memberships_", "W_", "H_", "flows_"} & vars(model).keys() and model.clustering_.factors is None
    )


def test_no_cluster_mixes_two_modes():
    buyers, shops = np.arange(150) % 3, np.arange(45) % 3
    edges = np.argwhere(np.random.default_rng(0).random((150, 45)) < 0.02 + 0.4 * (buyers[:, None] == shops))
    network = as_network(pd.DataFrame(edges, columns=["source", "target"]), two_mode=True)
    for k in ("auto", 2, 3):
        model = RANMF(k).fit(network)
        assert (
            len(set(zip(model.labels_, network.modes, strict=True)))
            == model.n_clusters_
            == (6 if k == "auto" else k)
        )
    with pytest.raises(InputError, match="Both modes have a node"):
        model.outlier_reasons([0])
    assert model.outlier_reasons([("target", 0)])["role"].tolist() == ["receiver"]


def test_candidates_as_one_batch_give_the_same_clusters(monkeypatch):
    expected = RANMF(3).fit(A).labels_
    monkeypatch.setattr("jax_ranmf.pipeline.candidates.on_cpu", lambda: False)
    assert np.mean(RANMF(3).fit(A).labels_ == expected) > 0.99


def _fit_in_worker(answers):
    try:
        RANMF(3).fit(A)
    except InputError as error:
        answers.send(str(error))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_fails_at_once_with_the_remedy():
    RANMF(3).fit(A)
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.get_context("fork").Process(target=_fit_in_worker, args=(theirs,), daemon=True)
    worker.start()
    assert ours.poll(60) and "spawn" in ours.recv()
    worker.join()


def test_a_fit_repeats_exactly_and_leaves_its_input_alone(x64):
    before = A.copy()
    first = RANMF(3).fit(A)
    with jax.enable_x64(False):
        again = pickle.loads(pickle.dumps(clone(first).fit(A)))
    np.testing.assert_array_equal(first.memberships_, again.memberships_)
    assert (before != A).nnz == 0
    assert RANMF(3, random_state=np.random.default_rng(0)).fit_predict(A).shape == (200,)


def test_a_similar_graph_compiles_nothing():
    RANMF(3).fit(A)
    compiled = []

    def listen(event, *_, **__):
        compiled.append("backend_compile" in event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    RANMF(5, gamma=0.7, random_state=4).fit(planted_graph(230, 5, "mixed", degree=14)[0])
    jax.monitoring.unregister_event_duration_listener(listen)
    assert not any(compiled)


def test_progress_counts_up_and_ctrl_c_leaves_the_model_as_it_was():
    model, reports = RANMF(3), []
    model.fit(A, progress=lambda *report: reports.append(report))
    assert all(0 <= done <= total for _, done, total in reports) and reports[-1][1] == reports[-1][2]

    def interrupt(stage, done, total):
        if done and not sent:
            sent.append(True)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    labels, sent = model.labels_, []
    with pytest.raises(KeyboardInterrupt):
        model.set_params(n_clusters=4).fit(A, progress=interrupt)
    assert model.labels_ is labels


@pytest.mark.parametrize("method", ["default", "paper"])
def test_gamma_sweep(method):
    runs = sweep_gamma(A, 3, [0.5, 2], restarts=3, method=method, max_steps=50)
    assert runs["gamma"].tolist() == [0.5] * 3 + [2] * 3
    losses = runs["loss"].reshape(2, 3)
    merit = -losses if method == "paper" else runs["score"].reshape(2, 3)
    np.testing.assert_array_equal(merit.ravel()[runs["best"]], merit.max(axis=1))
    assert losses[0].max() < losses[1].min() and set(runs["status"]) <= {"converged", "out_of_steps"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 201}, "Cannot make 201 clusters"),
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 2.5}, "n_clusters must be"),
        ({"n_clusters": True}, "n_clusters must be"),
        ({"method": "paper"}, "does not choose the number"),
        ({"method": "paper", "structure": "flows"}, "cannot be asked for a structure"),
        ({"structure": "roles"}, "Unknown structure"),
        ({"robust": True}, "Unknown robust"),
        ({"gamma": 0}, "gamma must be"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"smoothness": -1}, "smoothness must be"),
        ({"solver": "newton"}, "Unknown solver"),
        ({"restarts": 0}, "restarts must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"n_clusters": 3, "loss": lambda r2, gamma: r2 * np.nan}, "NaN"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(InputError, match=message):
        RANMF(**options).fit(A)


def test_bad_graphs(monkeypatch):
    with pytest.raises(InputError, match="No edge joins two different nodes"):
        RANMF(2).fit(sp.eye(5))
    monkeypatch.setattr("jax_ranmf.limits.available_memory", lambda: 2**26)
    with pytest.raises(InputError, match=r"Clustering 50,000 nodes .* GiB of memory"):
        RANMF().fit(sp.eye(50_000, k=1))


def _not_for_graphs(estimator):
    return {"check_clustering": "it passes a table of features, whatever the tags say"}


@parametrize_with_checks([RANMF(2)], expected_failed_checks=_not_for_graphs)
def test_scikit_learn(estimator, check):
    with jax.numpy_rank_promotion("allow"):
        check(estimator)
