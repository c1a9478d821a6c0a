"""Plain cases over ranges of their parameters. The graphs have few sizes, so that they share programs."""

import numpy as np
import pytest
import scipy.sparse as sp
import textbook as tb
from sklearn.metrics import adjusted_rand_score as ari

from jax_ranmf import RANMF

CASES = [
    (tb.cliques, [150, 10, 10, 10]),
    (tb.cliques, [100, 50, 20, 10, 5]),
    (tb.cliques, [3] * 4),
    (tb.cliques, [3] * 20),
    (tb.cliques, [3] * 200),
    (tb.cliques, [4] * 4, True),
    (tb.cliques, [5] * 3, True),
    (tb.cliques, [6] * 150, True),
    (tb.cliques, [60, 30, 8, 5], True),
    (tb.communities, [900, 25, 25, 25, 25], 10, 0.02),
    (tb.communities, [600, 20, 20], 8, 0.05),
    (tb.communities, [400, 400, 100, 50, 20, 10, 10]),
    (tb.communities, [250] * 3 + [8] * 15, 9, 0.6),
    (tb.communities, [10] * 100, 6, 1.2),
    (tb.layers, 2, 500),
    (tb.layers, 2, 60, 8),
    (tb.layers, 3, 333),
    (tb.layers, 4, 150, 12, 3, 0.025),
    (tb.layers, 6, 160, 12),
    (tb.layers, 10, 100),
    (tb.cycle, 3, 200, 12, 40),
    (tb.cycle, 5, 150, 10, 100),
    (tb.cycle, 80, 12, 8),
    (tb.core_periphery, 100, 900),
    (tb.core_periphery, 100, 900, 0.5, 5, 1.0),
    (tb.buyers_and_shops, 100, 900),
    (tb.buyers_and_shops, 30, 600, 3),
    (tb.dense_offset, 4, 40),
    (tb.dense_offset, 3, 20, 10),
    (tb.dense_offset, 6, 30, 1000),
    (tb.no_structure, 1000),
    (tb.no_structure, 1000, 8, 1.2, False),
    (tb.no_structure, 50, 5, 9),
    (tb.two_way_spam, 4, 225, 90, 95),
    (tb.two_way_spam, 3, 200, 30),
]


def shuffled(family, *parameters):
    rng = np.random.default_rng(0)
    A, truth = family(rng, *parameters)
    order = rng.permutation(len(truth))
    return sp.csr_array(A, dtype=float)[order][:, order], truth[order]


@pytest.mark.parametrize("given", [False, True], ids=["auto", "given"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0].__name__}{str(case[1:])[:30]}")
def test_the_plain_answer(case, given):
    A, truth = shuffled(*case)
    model = RANMF(int(truth.max()) + 1 if given else "auto").fit(A)
    only_degrees = not given and case[0] in (tb.core_periphery, tb.buyers_and_shops)
    assert tb.is_right(A, truth, model.labels_) or (only_degrees and model.n_clusters_ == 1)
    if case[0] is tb.cycle:
        assert not set(model.labels_[truth < 0]) & set(model.labels_[truth >= 0])


@pytest.mark.parametrize(
    ("coarse", "parts", "size", "k"), [(4, 4, 50, "auto"), (3, 3, 60, "auto"), (4, 4, 50, 4)]
)
def test_nested_communities_give_both_levels(coarse, parts, size, k):
    A, truth = shuffled(tb.nested, coarse, parts, size)
    model = RANMF(k).fit(A)
    first, second = model.levels_
    assert ari(truth // parts, first) > 0.95 and ari(truth, second) > 0.95
    assert len(set(zip(first, second, strict=True))) == len(set(second))
    assert any((level == model.labels_).all() for level in model.levels_)


def test_flat_clusters_have_one_level():
    for case in ((tb.communities, [60] * 12, 8, 2), (tb.cycle, 6, 100)):
        assert len(RANMF().fit(shuffled(*case)[0]).levels_) == 1
