"""Fine partitions, with too many clusters: from the eigenvectors, from the bottom up and from the degrees."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from jax_ranmf import tuning
from jax_ranmf.core.batching import in_threads
from jax_ranmf.pipeline import block_model, coarsening, merging
from jax_ranmf.pipeline.candidates import Factoriser, draw_keys
from jax_ranmf.pipeline.ladder import Ladder, Partition
from jax_ranmf.pipeline.options import Options
from jax_ranmf.pipeline.padding import LARGE, width_for
from jax_ranmf.pipeline.partitions import compact, count, intersection
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.pipeline.screening import Screened
from jax_ranmf.pipeline.search import CLOSE, CROWDED, Search
from jax_ranmf.stages.embedding import Embedding

WIDEST = 64  # the most clusters that are factorised
ROUGH_ROUNDS = 4  # of polishing on a large graph, for clusters that are still to be merged
ONE_WAY = 0.02  # the share of the weight that, running one way, can be the trace of unseen flows
CLEAR = 1.5  # the score of a partition that needs no rival, over the cost of its labels


def first_width(k: int | None) -> int:
    """The clusters of the first k-means, which leave room to merge down to `k`."""
    return tuning.FIRST_K if k is None or k > WIDEST else max(tuning.FIRST_K, width_for(k + k // 8))


def explore(screened: Screened, options: Options, rng: np.random.Generator) -> Search:
    """A small graph gets every source of partitions. A large one gets them in turn, until one is enough."""
    sources = _Sources(Factoriser(screened, screened.room.width, options), *rng.spawn(2))
    search = Search(sources.factoriser, [])
    if screened.graph.k <= LARGE:
        above, below = in_threads(lambda source: source(), [sources.from_above, sources.from_below], 2)
        search = replace(search, ladders=above + below)
    else:
        order: list[Callable[[], list[Ladder]]] = [sources.from_below, sources.from_above]
        if screened.shows_few_clusters and (options.k or 0) <= WIDEST:
            order.insert(0, sources.from_rough_vectors)
        for source in order:
            search = replace(search, ladders=search.ladders + source())
            if _is_conclusive(search):
                break
    if options.k is None and _is_crowded(search):
        sources = replace(sources, factoriser=replace(sources.factoriser, width=2 * screened.room.width))
        search = Search(sources.factoriser, sources.from_above() + search.ladders)
    if _may_hide_flows(search):
        search = replace(search, ladders=search.ladders + sources.flows_from_below(search))
    return search


def _is_conclusive(search: Search) -> bool:
    """Whether the best partition leaves little doubt, and explains what the degrees and the spectrum show."""
    best, k, screened = search.chosen, search.options.k, search.factoriser.screened
    return (
        search.score(best) > CLEAR * best.quotient.terms.labels
        and (k is None or max(ladder.fine.k for ladder in search.ladders) >= k)
        and all(
            search.score(ladder.fine) <= best.quotient.terms.balance
            for ladder in search.ladders
            if ladder.fine.start == "degrees"
        )
        and screened.is_explained_by(best.labels)
    )


def _is_crowded(search: Search) -> bool:
    """Whether k-means may have run out of clusters, and coarsening cannot stand in for it."""
    best = search.finest
    return (
        best.start == "joined"
        and best.k > CROWDED * search.factoriser.width
        and all(
            search.score(ladder.fine) < CLOSE * search.score(best)
            for ladder in search.ladders
            if ladder.fine.start == "coarsened"
        )
    )


def _may_hide_flows(search: Search) -> bool:
    """Whether there are more clusters than k-means holds, and weight runs one way between them."""
    k, best = search.options.k, search.finest
    most = search.factoriser.width if best.start == "joined" else tuning.FIRST_K
    return (best.k > CROWDED * most if k is None else k > WIDEST) and best.quotient.one_way > ONE_WAY


@dataclass(frozen=True, eq=False)
class _Sources:
    """Each has random numbers of its own, so that two can run at once and still repeat."""

    factoriser: Factoriser
    above: np.random.Generator
    below: np.random.Generator

    @property
    def graph(self) -> Quotient:
        return self.factoriser.screened.graph

    def from_rough_vectors(self) -> list[Ladder]:
        """k-means on the singular vectors that the robust weights have already paid for."""
        return self._by_kmeans(Embedding(None, self.factoriser.screened.rough), (np.inf,), ROUGH_ROUNDS)

    def from_above(self) -> list[Ladder]:
        leans = self.factoriser.options.method.leans
        return self._by_kmeans(self.factoriser.embedding(leans), leans, tuning.POLISH_ROUNDS)

    def from_below(self) -> list[Ladder]:
        k, levels = self.factoriser.options.k, coarsening.coarsen(self.graph, self.below)
        found = [
            self._ladder(self._settled(levels[0]), "coarsened"),
            self._ladder(_by_degree(self.graph, k is not None), "degrees"),
        ]
        if k is not None and k > found[0].fine.k:
            enough = [level for level in levels[1:] if count(level) >= k]
            if enough or k > WIDEST:
                found.append(self._ladder(enough[-1] if enough else np.arange(self.graph.k), "coarsened"))
        return found

    def flows_from_below(self, search: Search) -> list[Ladder]:
        """Correcting these labels costs far more than finding them, so they must first come close."""
        rough = Partition.of(self.graph, coarsening.coarsen_flows(self.graph, self.below), "coarsened")
        if search.score(rough) < CLOSE * search.score(search.finest):
            return []
        return [self._ladder(block_model.refine(self.graph, rough.labels, self.below), "coarsened")]

    def _by_kmeans(self, embedding: Embedding, leans: tuple[float, ...], rounds: int) -> list[Ladder]:
        k = min(self.factoriser.width, max(self.graph.k // 2, self.factoriser.options.k or 1))
        runs = self.factoriser.started(embedding, k, leans, draw_keys(self.above, len(leans)), rounds)
        return [self._ladder(run.labels, "joined") for run in runs]

    def _settled(self, labels: np.ndarray) -> np.ndarray:
        """Correct single labels, merge what then turns out to be one community, and split what is two."""
        labels = self._corrected(intersection(labels, self.graph.kinds))
        merged = merging.community_tree(self.graph.merged(labels), highest=0).cut(1)[labels]
        split = coarsening.bisected(self.graph, merged, self.below)
        return labels if count(labels) == count(merged) == count(split) else self._corrected(split)

    def _corrected(self, labels: np.ndarray) -> np.ndarray:
        # For few clusters of a large graph, the dense model is faster.
        if self.graph.k > LARGE and count(labels) <= self.factoriser.width:
            return intersection(self.factoriser.polished(labels, ROUGH_ROUNDS).labels, self.graph.kinds)
        return block_model.refine(self.graph, labels, self.below)

    def _ladder(self, labels: np.ndarray, start: str) -> Ladder:
        options = self.factoriser.options
        return Ladder(
            Partition.of(self.graph, labels, start), options.method.structure, options.k is not None
        )


def _by_degree(graph: Quotient, sizes: bool) -> np.ndarray:
    """Classes of balance, which hold layers, and with `sizes` of size, which hold a core and periphery."""
    profile = graph.totals.scale, graph.totals.balance
    scale, balance = (np.digitize(x, np.linspace(x.min(), x.max(), 5)[1:-1] + 1e-3) for x in profile)
    return compact(4 * sizes * scale + balance)
