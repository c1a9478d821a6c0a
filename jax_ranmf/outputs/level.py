"""A fitted model at one of its levels: what every table, picture and report is made from."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from jax_ranmf.errors import InputError, require_fitted
from jax_ranmf.inputs.network import Network, name_array
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.outputs.marks import Mark, Terms, find_marks, headline, node_terms
from jax_ranmf.pipeline.partitions import between_clusters
from jax_ranmf.wording import counted

_OF_THE_NETWORK = ("degrees", "shown_names", "terms")  # cached values that every level shares


@dataclass(frozen=True, eq=False)
class Level:
    """One partition of a model's network. Nothing here is as large as nodes × clusters."""

    model: Any
    network: Network
    """The model's network, perhaps with further attributes."""
    number: int
    """The row of `levels_`."""
    stability: Any = None
    """What `model.stability()` returned, if it was asked for."""

    @cached_property
    def is_chosen(self) -> bool:
        """Whether this level is `labels_`, which confidence, outliers and memberships refer to."""
        return bool(np.array_equal(self.labels, self.model.labels_))

    @property
    def labels(self) -> np.ndarray:
        return self.model.levels_[self.number]

    @cached_property
    def sizes(self) -> np.ndarray:
        least = self.model.n_clusters_ if self.is_chosen else 1
        return np.bincount(self.labels[self.labels >= 0], minlength=least)

    @cached_property
    def flows(self) -> sparse.csr_array:
        """The weight from each cluster to each cluster."""
        flows = between_clusters(self.network.adjacency, self.labels, len(self.sizes))
        flows.sum_duplicates()
        return flows

    @cached_property
    def share_inside(self) -> np.ndarray:
        sent = self.flows.sum(axis=1)
        return self.flows.diagonal() / np.where(sent > 0, sent, 1)

    @cached_property
    def degrees(self) -> dict[str, np.ndarray]:
        """Each node's edges and weight, out and in."""
        adjacency = self.network.adjacency
        return {
            "edges_out": np.diff(adjacency.indptr).astype(np.int64),
            "edges_in": np.bincount(adjacency.indices, minlength=len(self.labels)),
            "weight_out": adjacency.sum(axis=1),
            "weight_in": adjacency.sum(axis=0),
        }

    @property
    def node_edges(self) -> np.ndarray:
        """How many edges each node sends and receives."""
        return self.degrees["edges_out"] + self.degrees["edges_in"]

    @property
    def node_weights(self) -> np.ndarray:
        """The weight that each node sends and receives."""
        return self.degrees["weight_out"] + self.degrees["weight_in"]

    @cached_property
    def shown_names(self) -> np.ndarray:
        return self.network.shown_names()

    @cached_property
    def largest(self) -> list[np.ndarray]:
        """The rows of each cluster, by the weight that they send and receive."""
        return self._members(self.node_weights)

    @cached_property
    def typical(self) -> list[np.ndarray]:
        """The rows of each cluster, the most typical first.

        A typical node is confident, no outlier, and has many edges: confidence alone favours those with one.
        """
        fit = self.model.confidence_ * ~self.model.outliers_
        return self._members(fit**2 * np.log1p(self.node_edges))

    @cached_property
    def pinned_names(self) -> np.ndarray:
        """Each cluster's pinned label, if all its nodes are under the same one, and else None."""
        if self.is_chosen:
            return name_array(list(self.model.cluster_names_))
        of_nodes = name_array([*self.model.cluster_names_, None])[self.model.labels_]
        found = (set(of_nodes[rows]) for rows in self.largest)
        return name_array([names.pop() if len(names) == 1 else None for names in found])

    @cached_property
    def terms(self) -> Terms:
        return node_terms(self.network)

    @cached_property
    def marks(self) -> list[list[Mark]]:
        """The attribute values that set each cluster apart, the most telling first."""
        return find_marks(self.terms, self.labels, len(self.sizes))

    @cached_property
    def descriptions(self) -> list[str]:
        """A few words for each cluster. Clusters that would have the same are told apart in brackets."""
        texts = list(map(self._describe, range(len(self.sizes))))
        uses = Counter(texts)
        return [
            f"{text} ({self._qualify(i)})" if text and uses[text] > 1 else text
            for i, text in enumerate(texts)
        ]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The mean over each cluster's nodes, or 0 for an empty cluster."""
        totals = np.bincount(self.labels + 1, values, len(self.sizes) + 1)[1:]
        return totals / self.sizes.clip(1)

    def at(self, number: int) -> "Level":
        """Another level of the same model."""
        if number == self.number:
            return self
        other = replace(self, number=number)
        vars(other).update({name: getattr(self, name) for name in _OF_THE_NETWORK})
        return other

    def _describe(self, cluster: int) -> str:
        """Its pinned label, its main marks, or its largest members. Names say more than a range does."""
        marks, rows = self.marks[cluster], self.largest[cluster]
        names = self._names(rows[np.argsort(self.model.outliers_[rows], kind="stable")[:2]])
        are_words = not all(name.isdecimal() for name in names)
        main = [mark.short for mark in headline(marks) if not (are_words and mark.is_range)]
        if text := text_of(self.pinned_names[cluster]) or ", ".join(main):
            return text
        if are_words or not names:
            return ", ".join(names)
        return f"partly {marks[0].short}" if marks else f"around {names[0]}"

    def _qualify(self, cluster: int) -> str:
        """What tells a cluster from others with the same description.

        That is a narrower mark that at least half of the best mark's holders have, or else a large member.
        """
        marks, rows = self.marks[cluster], self.largest[cluster]
        if headline(marks):
            holds = self.terms.holders[rows][:, [mark.term for mark in marks]].toarray().T > 0
            for mark, holders in zip(marks, holds, strict=True):
                if holds[0][holders].all() and marks[0].holders / 2 <= mark.holders < marks[0].holders:
                    return mark.short.removeprefix(f"{marks[0].short}.")
            rows = rows[holds[0]]
        [name] = self._names(rows[:1])
        if name.isdecimal():
            return f"around {name}"
        return name.removeprefix(f"{marks[0].short}.") if marks else name

    def _names(self, rows: np.ndarray) -> list[str]:
        return list(map(text_of, self.shown_names[rows].tolist()))

    def _members(self, priority: np.ndarray) -> list[np.ndarray]:
        order = np.lexsort((-priority, self.labels))
        return np.split(order[self.labels[order] >= 0], np.cumsum(self.sizes)[:-1])


def level_of(model: Any, level: int | None = None) -> Level:
    """A model at a row of its `levels_`, by default the one that is `labels_`. A `Level` stays as it is."""
    if isinstance(model, Level):
        return model
    require_fitted(model)
    levels = model.levels_
    if level is None:
        level = next(i for i, labels in enumerate(levels) if np.array_equal(labels, model.labels_))
    if not isinstance(level, Integral) or not -len(levels) <= level < len(levels):
        raise InputError(f"There is no level {level}. The model has {list_levels(levels)}.")
    return Level(model, model.network_, int(level) % len(levels))


def list_levels(levels: np.ndarray) -> str:
    counts = (np.count_nonzero(np.bincount(labels + 1)[1:]) for labels in levels)
    return ", ".join(f"level {i} with {counted(int(count), 'cluster')}" for i, count in enumerate(counts))


def cluster_network(model: Any, cluster: int, *, level: int | None = None) -> Network:
    """One cluster's nodes with their attributes, and the edges among them, to be fitted on their own."""
    view = level_of(model, level)
    if not isinstance(cluster, Integral) or not 0 <= cluster < len(view.sizes) or not view.sizes[cluster]:
        raise InputError(
            f"Level {view.number} has no cluster {cluster}. The cluster table lists those it has."
        )
    whole, rows = view.network, np.flatnonzero(view.labels == cluster)
    adjacency = whole.adjacency[rows][:, rows]
    adjacency.sort_indices()
    if adjacency.nnz == np.count_nonzero(adjacency.diagonal()):
        raise InputError(
            f"Cluster {cluster} has no edges among its own nodes, so it cannot be split alone. "
            "Take a finer level, or cluster the whole network with a larger k."
        )
    which = (
        f"cluster {cluster} of level {view.number}" if len(view.model.levels_) > 1 else f"cluster {cluster}"
    )
    sizes = f"{counted(len(rows), 'node')}, {counted(adjacency.nnz, 'edge')}"
    return replace(
        whole,
        adjacency=adjacency,
        nodes=whole.nodes[rows],
        summary=f"{whole.summary}; only {which}: {sizes}",
        modes=None if whole.modes is None else whole.modes[rows],
        attributes={name: values[rows] for name, values in whole.attributes.items()},
        document=None,
    )
