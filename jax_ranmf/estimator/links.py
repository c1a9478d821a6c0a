"""Which links are likely, by node name."""

from typing import Any

import numpy as np

from jax_ranmf.core.arguments import whole_number
from jax_ranmf.errors import InputError
from jax_ranmf.estimator import names
from jax_ranmf.estimator.fitted import Fitted
from jax_ranmf.pipeline.result import Columns


def link_scores(model: Fitted, sources: Any, targets: Any) -> np.ndarray:
    first = names.require(model.nodes_, sources, "sources", model.network_)
    second = names.require(model.nodes_, targets, "targets", model.network_)
    if len(first) != len(second) and 1 not in (len(first), len(second)):
        raise InputError(f"{len(first):,} sources and {len(second):,} targets do not pair up.")
    return model.clustering_.link_model.scores(*np.array(np.broadcast_arrays(first, second)))


def top_links(model: Fitted, nodes: Any, count: int) -> Columns:
    rows = names.require(model.nodes_, nodes, "nodes", model.network_)
    count = min(whole_number(count, "count", 1), len(model.nodes_))
    targets, scores = model.clustering_.link_model.top(rows, count)
    found = scores > 0
    return {
        "source": model.nodes_[rows[found.nonzero()[0]]],
        "target": model.nodes_[targets[found]],
        "score": scores[found],
    }
