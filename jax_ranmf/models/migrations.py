"""From the sections of an earlier format version to those of today's."""

import numpy as np

from jax_ranmf.models.schema import Fields
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.wording import counted

_KEPT = "memberships_", "confidence_", "outlier_scores_", "agreement_", "structure_"


def from_version_1(saved: dict[str, Fields]) -> dict[str, Fields]:
    """Version 1 held every attribute. Its `rule_` is dropped, since the labels give the block model again."""
    parameters, old = dict(saved["parameters"]), saved["fitted"]
    if parameters["method"] == "quick":
        parameters["method"] = "default"
    adjacency, k, candidates = old["adjacency_"], old["n_clusters_"], old["candidates_"]
    counting, paper = Counting.plain(adjacency), "hessian" in old["rule_"] and "posterior" not in old["rule_"]
    if not paper:  # the robust weights, as targets and as sources, over the noise
        ends = old["rule_"]["ends"][::-1]
        counting = counting._replace(robust=np.where(ends > 0, ends / ends.max(), 1))
    summary = f"{counted(adjacency.shape[0], 'node')}, {counted(adjacency.nnz, 'edge')}"
    return {
        "parameters": parameters,
        "network": {"adjacency": adjacency, "nodes": old["nodes_"], "summary": summary},
        "fit": {"n_clusters": k, "method": "paper" if paper else "default"},
        "clusters": {
            "labels": old["labels_"],
            "count": k,
            "names": old["cluster_names_"],
            "pins": None,
            "score": float(candidates["score"][candidates["chosen"]][0]),
            "drift": np.inf,  # so that a warm start from it searches afresh too
            "candidates": candidates,
            "k_scores": old["k_scores_"],
        },
        "counting": counting._asdict(),
        "factors": {
            "W": old["W_"],
            "H": old["H_"],
            "clusters": np.arange(k),
            "gamma": old["gamma_"],
            "history": old["history_"],
        },
        "results": {name: old[name] for name in _KEPT} | {"levels_": old["labels_"][None]},
    }
