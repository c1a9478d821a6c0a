import pandas as pd
import pytest
from handmade import small
from sklearn import metrics

from jax_ranmf import InputError, score_clusters
from jax_ranmf.errors import InputWarning


def test_scores_join_by_name_and_count_what_is_left_out():
    result = {"a": 0, "b": 0, "c": 1, "d": 1, "e": 2, "alone": "-1.0", "unknown": 0, "blank": 1}
    labels = {"gone": "x", "e": "y", "d": "y", "c": "y", "b": "x", "a": "x", "alone": "x", "blank": None}
    scores = score_clusters(result, labels)
    pair = list("xxyyy"), [0, 0, 1, 1, 2]
    assert scores.ami == pytest.approx(metrics.adjusted_mutual_info_score(*pair))
    assert scores.nmi == pytest.approx(metrics.normalized_mutual_info_score(*pair))
    assert scores.ari == pytest.approx(metrics.adjusted_rand_score(*pair))
    assert (scores.accuracy, scores.baseline_accuracy) == (0.8, 0.6)
    assert (scores.nodes, scores.unclustered, scores.unlabelled, scores.missing) == (5, 1, 2, 1)


@pytest.mark.parametrize("labels", [list("xxxyyz"), pd.Series([1, 1, 0, 0, 0], list("edcba"))])
def test_a_model_against_a_list_or_a_series(labels):
    assert score_clusters(small(), labels).accuracy == 1


def test_a_near_miss_is_mentioned():
    with pytest.warns(InputWarning, match="'B', 'b'"):
        assert score_clusters(small(), {"a": 0, "B": 0, "d": 1}).nodes == 2


@pytest.mark.parametrize(("labels", "message"), [({"A": 1}, "spell the names"), ([0, 1], "2 labels for 6")])
def test_labels_that_do_not_fit(labels, message):
    with pytest.raises(InputError, match=message):
        score_clusters(small(), labels)
