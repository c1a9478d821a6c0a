"""What a fit is asked, and what it finds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from jax_ranmf.pipeline.block_model import BlockModel
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.features import FeatureModel, Features, Trust
from jax_ranmf.pipeline.link_model import LinkModel
from jax_ranmf.pipeline.options import Options
from jax_ranmf.pipeline.padding import Room
from jax_ranmf.pipeline.quotient import Quotient

Columns = dict[str, np.ndarray]


class Job(NamedTuple):
    adjacency: sp.csr_array
    options: Options
    modes: np.ndarray | None = None  # of a two-mode network
    classes: np.ndarray | None = None  # each node's pinned class as a number, or -1
    room: Room | None = None  # the padded size to use, so that a resample compiles nothing
    features: Features | None = None


class Factors(NamedTuple):
    """A factorisation, with a row for every node of the network and a column for some of its clusters."""

    W: np.ndarray
    H: np.ndarray
    clusters: np.ndarray  # of the columns
    gamma: float
    history: np.ndarray
    left: np.ndarray | None = None  # with `right`, the low-rank matrix. Without them it is the network's own
    right: np.ndarray | None = None


class LastRun(NamedTuple):
    """The matrix to factorise from the final labels, when the factors are first asked for."""

    lean: float
    width: int


@dataclass(frozen=True, eq=False)
class Clustering:
    """A partition of a whole network. Everything else about it can be worked out from these fields."""

    job: Job
    labels: np.ndarray
    k: int
    counting: Counting
    factors: Factors | None = None  # none where the clusters have not been factorised
    last_run: LastRun | None = None
    finer: np.ndarray | None = None  # the level below `labels`
    candidates: Columns = field(default_factory=dict)
    k_scores: dict[int, float] = field(default_factory=dict)
    score: float = 0.0
    rivals: tuple[np.ndarray, ...] = ()  # the labels of other candidates that came close
    of_classes: np.ndarray | None = None  # the cluster of each pinned class
    drift: float = 0.0  # the share of the edges that warm starts have changed since the last full search
    trust: Trust | None = None  # with features

    @cached_property
    def graph(self) -> Quotient:
        return self.counting.graph(self.job.adjacency, self.job.modes)

    @cached_property
    def quotient(self) -> Quotient:
        return self.graph.merged(self.labels, self.k)

    @cached_property
    def block_model(self) -> BlockModel:
        return BlockModel.of(self.quotient, self.labels)

    @cached_property
    def link_model(self) -> LinkModel:
        return LinkModel.of(self.job.adjacency, self.labels, self.job.modes, self.job.options.seed)

    @cached_property
    def feature_model(self) -> FeatureModel:
        assert self.job.features is not None and self.trust is not None
        return FeatureModel.of(self.job.features, self.trust.rank, self.labels, self.k)
