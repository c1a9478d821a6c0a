from pathlib import Path

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose


@pytest.fixture
def Rules(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    from reference_rules import Rules

    return Rules


def test_the_baseline_takes_the_papers_steps(Rules):
    A, W, H = reference.case(0)
    runs = Rules(A, W, H, 1.5), Rules(A.toarray(), W, H, 1.5)
    for _ in range(20):
        W, H = reference.step(A.toarray(), W, H, 1.5)
        for rules in runs:
            rules.step()
            assert_allclose(rules.W, W, rtol=1e-4)
            assert_allclose(rules.loss(), reference.loss(A.toarray(), W, H, 1.5), rtol=1e-5)


def test_stacked_restarts_take_the_steps_of_single_ones(Rules):
    A, starts = reference.case(0)[0], [reference.case(seed)[1:] for seed in range(3)]
    stacked = Rules(A, *map(np.stack, zip(*starts, strict=True)), 1.5)
    singles = [Rules(A, *start, 1.5) for start in starts]
    for rules in 5 * [stacked, *singles]:
        rules.step()
    assert_allclose(stacked.W, [rules.W for rules in singles], rtol=1e-4)
    assert_allclose(stacked.H, [rules.H for rules in singles], rtol=1e-4)
