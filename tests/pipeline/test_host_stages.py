"""The sparse stages, which compile nothing, against dense NumPy or a planted truth."""

import numpy as np
import pytest
import scipy.sparse as sp
import textbook as tb
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score as ari

from jax_ranmf import planted_graph
from jax_ranmf.pipeline import block_model, coarsening, islands, levels, merging, partitions
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.padding import room_for


def observed(A):
    A = sp.csr_array(A, dtype=float)
    return Counting.plain(A).graph(A, None)


@pytest.mark.parametrize("seed", range(10))
def test_operations_on_labels(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(-1, 5, (2, 40))
    matrix = sp.random_array((40, 40), density=0.05, rng=rng, format="csr")
    members = first[:, None] == np.arange(5)
    assert_allclose(
        partitions.between_clusters(matrix, first, 5).toarray(), members.T @ matrix.toarray() @ members
    )
    assert partitions.agreement(first, second // 2) == pytest.approx(max(ari(first, second // 2), 0))
    assert partitions.count(partitions.intersection(first, second)) == len(
        set(zip(first, second, strict=True))
    )
    best, _ = partitions.row_maxima(matrix.indptr, matrix.indices, matrix.data)
    assert_allclose(best, np.where(matrix.sum(axis=1) > 0, matrix.toarray().argmax(axis=1), -1))


def test_coarsening_and_the_sparse_model_find_hundreds_of_communities():
    A, truth = planted_graph(9000, 300, degree=10, mixing=0.25)
    graph, rng = observed(A), np.random.default_rng(0)
    labels = coarsening.coarsen(graph, rng)[0]
    assert ari(truth, labels) > 0.9
    refined = block_model.refine(graph, labels, rng)
    assert ari(truth, refined) > ari(truth, labels)
    assert ari(truth, block_model.refine(graph, coarsening.bisected(graph, refined, rng), rng)) > 0.96


def test_bisection_parts_joined_communities_and_no_others():
    A, truth = tb.communities(np.random.default_rng(0), [20] * 30, 8, 1)
    joined = partitions.compact(np.where(truth < 12, truth // 3, truth))
    assert ari(truth, coarsening.bisected(observed(A), joined, np.random.default_rng(0))) > 0.99


def test_flows_coarsen_too():
    A, truth = tb.cycle(np.random.default_rng(0), 100, 15, 8)
    assert ari(truth, coarsening.coarsen_flows(observed(A), np.random.default_rng(0))) > 0.99


@pytest.mark.parametrize(("structure", "k"), [("communities", 5), ("cycle", 5), ("communities", 60)])
def test_merging_joins_the_halves_of_each_cluster_first(structure, k):
    A, truth = planted_graph(60 * k, k, structure, degree=15, mixing=0.1)
    halves = 2 * truth + np.arange(len(truth)) % 2
    tree = merging.dendrogram(observed(A).merged(halves), "auto", False)
    assert ari(truth, tree.cut(k)[halves]) == 1 and tree.fewest == 1


def test_a_finer_level_nests_even_where_its_clusters_spill():
    labels, fine = np.repeat([0, 1, -1], [6, 6, 1]), np.array([0, 0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3])
    assert ari(levels.nested(labels, fine), [0, 0, 0, 1, 1, 0, 2, 2, 2, 3, 3, 3, 4]) == 1
    assert levels.nested(labels, labels) is None


def test_islands_are_set_aside_and_only_trees_go_without_a_cluster():
    A = sp.block_diag([np.ones((40, 40)), np.ones((3, 3)), np.eye(3, k=1), np.eye(1)], "csr")
    main = islands.mainland(sp.csr_array(A), None, None)
    assert main.rows.tolist() == list(range(40)) and main.islands[40:].tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert islands.with_cycles(main.islands, sp.csr_array(A)).tolist() == [0]


def test_padding_has_few_sizes_and_wastes_little_on_a_large_graph():
    assert len({room_for(n, 8 * n, 24) for n in range(200, 60_000, 37)}) <= 14
    assert all(n <= room_for(n, n, 24).nodes <= 1.13 * n for n in range(70_000, 10**7, 99_991))
