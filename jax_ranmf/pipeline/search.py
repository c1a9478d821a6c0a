"""The search on the mainland: fine partitions are merged down to one k, and then factorised at that k."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jax_ranmf import tuning
from jax_ranmf.core.loop import Status
from jax_ranmf.errors import InputError
from jax_ranmf.pipeline import merging
from jax_ranmf.pipeline.candidates import Factoriser, Run, draw_keys
from jax_ranmf.pipeline.ladder import Ladder, Partition
from jax_ranmf.pipeline.options import Options
from jax_ranmf.pipeline.padding import DOUBLING, LARGE
from jax_ranmf.pipeline.partitions import edge_counts
from jax_ranmf.pipeline.quotient import MINOR

ALL_FAILED = "Every run ended in NaN or infinity. Check gamma, the loss and the solver."
CLOSE = 0.9  # of the best score, for a partition to count as a rival
CROWDED = 0.75  # the share of the clusters asked for that count as all of them


@dataclass(frozen=True, eq=False)
class Search:
    """Fine partitions of one graph, each with its coarser cuts."""

    factoriser: Factoriser
    ladders: list[Ladder]

    @property
    def options(self) -> Options:
        return self.factoriser.options

    def score(self, partition: Partition) -> float:
        """The judge's. Degree alone is structure only where k is given."""
        return float(
            partition.quotient.terms.score(self.options.method.structure, self.options.k is not None)
        )

    def at(self, k: int) -> list[Partition]:
        """Every ladder's cut at `k`, the best first."""
        return sorted((ladder.cut(k) for ladder in self.ladders), key=self.rank(k), reverse=True)

    def rank(self, k: int) -> Callable[[Partition], tuple[float, float]]:
        """The order of candidates for `k` clusters. One that has lost many answers another question."""
        return lambda each: (min(each.k, np.ceil(CROWDED * k)), self.score(each) - each.handicap)

    def winner(self, candidates: list[Partition], k: int) -> Partition:
        """The first in rank. If none pays for its labels, that would be the most lopsided, whose labels are
        cheapest, so the one that saves most on the edges wins instead."""

        def order(each: Partition) -> tuple[float, ...]:
            clusters, score = self.rank(k)(each)
            return clusters, max(score, 0), score + each.quotient.terms.labels

        return max(candidates, key=order)

    @cached_property
    def finest(self) -> Partition:
        """The cut of the highest score."""
        return self._best(self._plain)

    def k_score(self, partition: Partition) -> float:
        """The score, less what every split must save for the entropy that it adds.

        Where the model is not exact, some further split always saves a little. It belongs on a finer level.
        """
        best = self.finest.quotient.terms
        # A weak structure saves little beyond its labels, and the charge must not take all of that.
        saving = min(best.communities + best.flows, 2.5 * self._plain(self.finest))
        rate = max(saving, 0) / max(best.entropy, 1.0)
        return self._plain(partition) - float(tuning.PARSIMONY * rate * partition.quotient.terms.entropy)

    @cached_property
    def chosen(self) -> Partition:
        """The cut that sets an automatic k."""
        return self._best(self.k_score)

    def k_scores(self) -> dict[int, float]:
        """The `k_score` at each k that was tried on the ladder that won."""
        ladder = max(self.ladders, key=lambda ladder: self.k_score(ladder.best(self.k_score)))
        return {cut.k: self.k_score(cut) for cut in (ladder.fine, ladder.cut(1), *ladder.cuts.values())}

    def _plain(self, partition: Partition) -> float:
        """The score, less what any split pays once: ln n for its size and affinity, and the `saturation`."""
        score = partition.quotient.terms.score(self.options.method.structure, sizes=False)
        return float(score - (partition.k > 1) * (np.log(len(partition.labels)) + self.saturation))

    @cached_property
    def saturation(self) -> float:
        """What a partition could save merely because degrees predict more than one edge between two hubs."""
        graph = self.factoriser.screened.graph
        sent, received = edge_counts(graph.counts)
        if sent.max() * received.max() <= graph.counts.nnz:
            return 0.0
        predicted = np.repeat(sent, sent) * (received / graph.counts.nnz)[graph.counts.indices]
        predicted = predicted[predicted > 1]
        return 5 * float(np.sum(predicted - 1 - np.log(predicted))) / graph.repeats

    def _best(self, score: Callable[[Partition], float]) -> Partition:
        return max((ladder.best(score) for ladder in self.ladders), key=score)


def candidates_at(search: Search, k: int, rng: np.random.Generator) -> list[Partition]:
    """The partitions that compete at `k`: if a factorisation can hold that many, runs and the best cut."""
    factoriser, options, cuts = search.factoriser, search.options, search.at(k)
    if not 1 < k <= factoriser.width or cuts[0].k > k:
        return cuts
    structure = options.method.structure
    cut = max((without_crumbs(each, structure, k) for each in cuts if each.k <= k), key=search.rank(k))
    run = factoriser.polished(cut.labels)
    polished = from_run(factoriser, run, k, cut.start)
    found = [polished, replace(cut, handicap=polished.handicap)]
    # Where runs take long, they are made only if the block model fits too badly to be left to itself.
    cheap = len(polished.labels) <= (DOUBLING if options.k is None else LARGE)
    if cheap or polished.k < k or run.misfit > 1 + MINOR:
        leans = list(options.method.leans) * options.restarts
        runs = factoriser.fitted(k, leans, draw_keys(rng, len(leans)))
        if all(run.status == Status.NON_FINITE for run in runs):
            raise InputError(ALL_FAILED)
        found[:0] = [
            from_run(factoriser, run, k, "k-means", lean)
            for run, lean in zip(runs, leans, strict=True)
            if run.status != Status.NON_FINITE
        ]
    return [without_crumbs(each, structure, k) for each in found]


def without_crumbs(partition: Partition, structure: str, k: int) -> Partition:
    """Merge away the tiny clusters that save nothing. They would only make up the number."""
    quotient, sizes = partition.quotient, partition.quotient.totals.size
    tiny = sizes < max(2, sizes.sum() / k / 10)
    if not tiny.any():
        return partition
    tree = merging.dendrogram(quotient, structure, True)
    crumbs = tiny[tree.pairs].any(axis=1) & (tree.costs < np.log(sizes.sum()))
    names = replace(tree, pairs=tree.pairs[crumbs]).cut(1)
    return replace(partition, labels=names[partition.labels], quotient=quotient.merged(names))


def from_run(factoriser: Factoriser, run: Run, k: int, start: str, lean: float = np.nan) -> Partition:
    """The partition of a run, which has a `lean` if it was factorised.

    Any graph can be cut into loose communities, and where the block model fits badly the judge overrates that
    cut. So a partition that was not factorised has its saving as communities divided by its misfit squared.
    """
    graph, structure = factoriser.screened.graph, factoriser.options.method.structure
    partition = Ladder(Partition.of(graph, run.labels, start), structure).cut(k)
    if not np.isnan(lean):
        return replace(partition, outcome="fitted", lean=lean, loss=float(run.loss))
    saving = max(partition.quotient.terms.communities, 0) * (structure == "auto")
    handicap = saving * (1 - max(run.misfit, 1) ** -2)
    return replace(partition, outcome="polished", handicap=float(handicap))
