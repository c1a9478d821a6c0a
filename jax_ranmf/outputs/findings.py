"""What was found and how far to trust it, in the sentences that the command and the report share."""

import numpy as np

from jax_ranmf.outputs.level import Level, level_of, list_levels
from jax_ranmf.wording import counted

WEAK_STRENGTH = 0.05  # nats an edge
LOW_AGREEMENT = 0.8

_KINDS = {
    "communities": "They are communities: groups whose nodes link to each other.",
    "flows": "They are roles in a flow: groups whose nodes send to and receive from the same groups.",
    "both": "The network has both communities and flows, and --structure communities or --structure flows "
    "gives either alone.",
    "none": "They show no more structure than chance would.",
}


def filled_sizes(view: Level) -> np.ndarray:
    """The sizes of the clusters that have nodes: after a warm start, some numbers are unused."""
    return view.sizes[view.sizes > 0]


def weight_inside(view: Level) -> float:
    return float(view.flows.trace() / (view.flows.sum() or 1))


def kind(view: Level) -> str:
    """What kind of clusters were found, or why there is only one."""
    if len(filled_sizes(view)) > 1:
        return _KINDS[view.model.structure_]
    if view.model.n_clusters == "auto" and view.is_chosen:
        return "No division of the nodes describes the edges better than one group. To divide them, give -k."
    return ""


def doubts(view: Level) -> list[str]:
    """The reasons not to rely on the result."""
    model, found = view.model, []
    if len(filled_sizes(view)) > 1 and model.strength_ < WEAK_STRENGTH:
        found.append(
            f"The structure is weak: knowing the clusters saves only {max(model.strength_, 0):.3f} "
            "nats an edge, so they may be little more than chance."
        )
    if len(filled_sizes(view)) > 1 and model.agreement_ < LOW_AGREEMENT:
        found.append(
            f"The result is unstable: another seed would give partly different clusters (expected agreement "
            f"{model.agreement_:.2f}, where 1 is the same). Rely on the nodes with high confidence."
        )
    return found


def further(view: Level) -> list[str]:
    """The levels, the changes since a warm start's model, and the resampled fits."""
    model, found = view.model, []
    if len(model.levels_) > 1:
        best = "" if view.is_chosen else f", and level {level_of(model).number} fits best"
        found.append(f"The clusters nest: {list_levels(model.levels_)}. This is level {view.number}{best}.")
    if (before := model.previous_labels_) is not None:
        moved = np.sum((before >= 0) & (before != model.labels_))
        came = np.sum((before < 0) & (model.labels_ >= 0))
        found.append(
            f"Since the earlier model, {counted(int(moved), 'node')} moved to another cluster, {came:,} came "
            f"and {model.departed_:,} went."
        )
    if view.stability is not None:
        ks, clustered = np.asarray(view.stability.k), model.labels_ >= 0
        spread = f"always {ks[0]}"
        if ks.min() < ks.max():
            spread = f"{ks.min()} to {ks.max()}, with median {np.median(ks):g}"
        found.append(
            f"In {counted(len(ks), 'resampled fit')}, k was {spread}, and nodes stayed with their cluster "
            f"{np.mean(view.stability.nodes[clustered]):.0%} of the time."
        )
    return found
