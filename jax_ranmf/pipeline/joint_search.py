"""Candidates that links and features shape together, and the judge's score with the features' term."""

from dataclasses import dataclass, replace
from functools import cached_property

import jax
import numpy as np
from jax.tree_util import Partial

from jax_ranmf import tuning
from jax_ranmf.core.low_rank import LowRankGraph
from jax_ranmf.pipeline import merging
from jax_ranmf.pipeline.candidates import Factoriser
from jax_ranmf.pipeline.features import Trust, summed
from jax_ranmf.pipeline.ladder import Partition
from jax_ranmf.pipeline.padding import padded_labels, width_for
from jax_ranmf.pipeline.programs import compiled
from jax_ranmf.pipeline.quotient import Quotient
from jax_ranmf.stages import judge
from jax_ranmf.stages.blocks import Observed, polish
from jax_ranmf.stages.factors import kmeans_labels
from jax_ranmf.stages.features import Points, cost_of_means, discriminant, evidence, saving, unexplained


@dataclass(frozen=True, eq=False)
class JointSearch:
    """The stages on a whole network, in which a node with features needs no edge."""

    factoriser: Factoriser
    points: Points
    trust: Trust
    columns: int  # of the points on the device, whatever the rank, so that every k shares its programs

    @cached_property
    def graph(self) -> Quotient:
        graph = self.factoriser.screened.graph
        size = np.maximum(graph.totals.size, self.points.known > 0)
        return replace(graph, table=np.column_stack([size, graph.table[:, 1:]]))

    def partition(self, labels: np.ndarray, start: str) -> Partition:
        """`labels`, where a node with neither edges nor features joins the first cluster of its kind."""
        labels = np.where(self.graph.totals.size > 0, labels, -1)
        for kind in np.unique(self.graph.kinds):
            own = labels[self.graph.kinds == kind]
            labels[(labels < 0) & (self.graph.kinds == kind)] = np.bincount(
                own[own >= 0], minlength=1
            ).argmax()
        return Partition.of(self.graph, labels, start)

    def explained(self, partition: Partition) -> float:
        """What the partition saves on the features."""
        return float(saving(summed(self.points, partition.labels), np))

    def score(self, partition: Partition) -> float:
        terms, options = partition.quotient.terms, self.factoriser.options
        links = terms.score(options.method.structure, sizes=False) + terms.labels
        return float(
            self.trust.links * links + self.trust.features * self.explained(partition) - terms.labels
        )

    def net_score(self, partition: Partition) -> float:
        """The score less the cost of the features' means, for comparing different numbers of clusters."""
        means = cost_of_means(summed(self.points, partition.labels), np)
        return float(self.score(partition) - self.trust.features * means)

    def kmeans(self, values: np.ndarray, k: int, key: np.ndarray, start: str) -> Partition:
        padded = self._padded(values)
        labels = compiled(kmeans_labels, 1)(LowRankGraph(padded, padded), self._width(k), key, k)
        return self.partition(np.asarray(labels)[: len(values)], start)

    def polished(self, partition: Partition) -> Partition:
        weight = np.float32(self.trust.features)
        labels = compiled(polish, 2)(
            self._observed,
            padded_labels(partition.labels, self._observed.graph.n),
            self._width(partition.k),
            self.factoriser.options.method.structure == "communities",
            tuning.POLISH_ROUNDS,
            Partial(evidence, self._points, weight),
        ).labels
        found = self.partition(np.asarray(labels)[: self.graph.k], partition.start)
        return replace(found, outcome="polished")

    def fitted(self, partition: Partition) -> Partition:
        """Factorised with the features as a penalty, and then polished."""
        factoriser, lean, k = self.factoriser, self.factoriser.options.method.leans[0], partition.k
        matrix = factoriser.matrix(factoriser.embedding([lean]), k, np.float32(lean))
        fit, labels = factoriser.fit(matrix, k, padded_labels(partition.labels, matrix.n), self.penalty)
        found = self.polished(self.partition(np.asarray(labels)[: self.graph.k], partition.start))
        return replace(found, outcome="fitted", loss=float(fit.loss))

    @cached_property
    def penalty(self) -> Partial:
        """The features' term in the factorisation.

        A typical row of the features has norm 1, as a column of the matrix has. At equal trust the
        penalty has the slope of the Cauchy loss at that norm.
        """
        odds = self.trust.features / max(self.trust.links, tuning.SHARED)
        weight = odds / (1 + self.factoriser.options.gamma**2) / max(self.points.variances.sum(), judge.TINY)
        return Partial(unexplained, self._padded(np.sqrt(weight) * self.points.values))

    def cuts(self, fine: Partition, fewest: int = 1) -> list[Partition]:
        """`fine`, and what each merge that loses the least score leaves of it."""
        found, structure = [fine], self.factoriser.options.method.structure
        while (last := found[-1]).k > fewest:
            quotient, clusters = last.quotient, summed(self.points, last.labels)
            sizes, counts = quotient.totals.size, quotient.counts.toarray()
            apart = judge.log_factorial(sizes, np)
            costs = apart[:, None] + apart - judge.log_factorial(sizes[:, None] + sizes, np)
            costs += self.trust.links * (
                merging.pair_costs(quotient, counts, quotient.table, structure, False) - costs
            )
            # Ward's cost, in the metric of the variance within the clusters.
            slopes, known = discriminant(clusters, np)[0], clusters.known + 1
            products = slopes @ (clusters.values / known[:, None]).T
            gaps = products.diagonal()[:, None] + products.diagonal() - 2 * products
            costs = costs + self.trust.features * gaps / (1 / known[:, None] + 1 / known) / 2
            allowed = (quotient.kinds[:, None] == quotient.kinds) & ~np.eye(last.k, dtype=bool)
            if not allowed.any():
                break
            first, second = np.argwhere(allowed)[np.nan_to_num(costs[allowed]).argmin()]
            names = np.arange(last.k) - (np.arange(last.k) > second)
            names[second] = names[first]
            found.append(
                replace(last, labels=names[last.labels], quotient=quotient.merged(names), outcome="merged")
            )
        return found

    def k_scores(self, partitions: list[Partition]) -> list[float]:
        """The net scores, less what every split must save for its cost, as in the search on links alone."""
        scores = np.array([self.net_score(each) for each in partitions])
        costs = np.array([each.quotient.terms.labels for each in partitions])
        rate = max(scores.max(), 0) / max(costs[scores.argmax()], 1)
        return list(scores - tuning.PARSIMONY * rate * costs)

    def _width(self, k: int) -> int:
        return max(self.factoriser.width, width_for(k))

    def _padded(self, values: np.ndarray) -> jax.Array:
        room = self.factoriser.observed.graph.n - len(values), self.columns - values.shape[1]
        return jax.device_put(np.pad(values.astype(np.float32), [(0, more) for more in room]))

    @cached_property
    def _points(self) -> Points:
        values, known, variances = self.points
        known = np.pad(known, (0, self.factoriser.observed.graph.n - len(known)))
        variances = np.pad(variances, (0, self.columns - len(variances)))
        return Points(self._padded(values), known.astype(np.float32), variances.astype(np.float32))

    @cached_property
    def _observed(self) -> Observed:
        """The graph for the polish, without its weights if the links are not trusted."""
        observed, kept = self.factoriser.observed, np.float32(self.trust.links > 0)
        nodes = jax.tree.map(lambda column: kept * np.asarray(column), observed.nodes)
        size = np.maximum(np.asarray(observed.nodes.size), self._points.known > 0)
        graph = observed.graph if self.trust.links else observed.graph.map_weights(lambda w: 0 * w)
        return observed._replace(graph=graph, nodes=nodes._replace(size=size))
