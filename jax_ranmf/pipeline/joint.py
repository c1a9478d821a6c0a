"""One fit with node features: the links alone first, then how far to trust each, then both together."""

from dataclasses import replace

import jax
import numpy as np

from jax_ranmf import tuning
from jax_ranmf.errors import InputError
from jax_ranmf.pipeline import features, fitting, islands, levels, memberships, pins, warm
from jax_ranmf.pipeline.candidates import Factoriser, draw_keys
from jax_ranmf.pipeline.exploration import WIDEST, first_width
from jax_ranmf.pipeline.features import Features, Trust
from jax_ranmf.pipeline.joint_search import JointSearch
from jax_ranmf.pipeline.ladder import Partition
from jax_ranmf.pipeline.padding import room_for, width_for
from jax_ranmf.pipeline.partitions import by_size, count, without_loops
from jax_ranmf.pipeline.programs import in_use
from jax_ranmf.pipeline.result import Clustering, Job, LastRun
from jax_ranmf.pipeline.screening import screen
from jax_ranmf.pipeline.search import CROWDED

MOST_ENTRIES = 2**24  # of nodes × clusters. Past both this and `WIDEST`, labels are corrected in chunks
CHUNKED_ROUNDS = 3
FEATURE_STARTS = 4
TRIAL_K = tuning.FIRST_K // 3  # with k automatic, trust goes by the features' coarse clusters


def fit(
    job: Job,
    earlier: warm.Earlier | None = None,
    progress: fitting.Progress | None = None,
) -> Clustering:
    """`fitting.fit`, with the job's features if it has any."""
    if job.features is None:
        return fitting.fit(job, earlier, progress)
    if job.options.paper:
        raise InputError("The paper's method takes no features. Leave out one of the two.")
    fitting.check_job(job)
    rng = np.random.default_rng([job.options.seed, 1])
    links = fitting.fit(job._replace(features=None, classes=None), None, progress)
    room = job.room or room_for(
        len(links.labels), without_loops(job.adjacency).nnz, first_width(job.options.k)
    )
    with jax.enable_x64(False), in_use(room):
        found = _joined(replace(links, job=job._replace(room=room)), job.features, earlier, rng)
        labels, of_classes, fine = found.labels, None, found.labels if found.finer is None else found.finer
        if job.classes is not None:
            points = job.features.points(job.features.rank_for(count(job.classes)))
            labels, of_classes = pins.follow(
                found.graph, labels, fine, job.classes, job.options.k, rng, points
            )
        if earlier is not None:
            labels, of_classes = warm.renumbered(labels, of_classes, earlier, job.options.k)
        if job.classes is None and earlier is None:
            return found
        finer = levels.nested(labels, fine)
        return replace(found, labels=labels, k=count(labels), finer=finer, of_classes=of_classes)


def _joined(
    links: Clustering, given: Features, earlier: warm.Earlier | None, rng: np.random.Generator
) -> Clustering:
    """The clusters of both sources."""
    job, options, n = links.job, links.job.options, len(links.labels)
    rank = given.rank_for(options.k or TRIAL_K)
    if not (points := given.points(rank)).variances.any():
        return replace(links, trust=Trust(1.0, 0.0, rank))
    assert job.room is not None
    whole = islands.everything(job.adjacency, job.modes)
    screened = screen(whole.matrix, whole.kinds, options, job.room)
    factoriser = Factoriser(screened, job.room.width, options)
    search = JointSearch(factoriser, points, Trust(0.0, 1.0, rank), width_for(given.values.shape[1]))

    def roomy(k: int) -> bool:
        return k <= WIDEST or n * k <= MOST_ENTRIES

    def kmeans(k: int, smooth: bool = False) -> Partition:
        values = (
            features.smoothed(search.points.values, search.graph.counts) if smooth else search.points.values
        )
        values = features.unit_rows(values) if given.words else values
        return search.kmeans(values, k, draw_keys(rng, 1)[0], "smoothed" if smooth else "features")

    many = min(factoriser.width, max(n // 4, options.k or 2))
    if options.k is not None and options.k > 1:
        own = kmeans(options.k if roomy(options.k) else many)
    else:
        cuts = search.cuts(kmeans(min(many, TRIAL_K)), 2)
        own = cuts[int(np.argmax(search.k_scores(cuts)))]
    search = replace(search, trust=_trust(search, links, own, rng))
    if not search.trust.features:
        return _placed(replace(links, trust=search.trust), 1)
    if not roomy(options.k or links.k) and (options.k is not None or search.trust.links):
        return _placed(replace(links, trust=search.trust, last_run=None), CHUNKED_ROUNDS)

    # Where the features' own clusters are communities, a node's neighbours say what its features miss.
    smooth = search.trust.links > 0 and features.keep_together(own.quotient)
    starts = [search.partition(links.labels, "links")] if search.trust.links else []
    fine = [search.polished(each) for each in (kmeans(many, smooth), *starts)]
    ladders = [search.cuts(each, options.k or 1) if each.k <= WIDEST else [each] for each in fine]
    cuts = [cut for ladder in ladders for cut in ladder]
    k_scores = dict(sorted(zip((cut.k for cut in cuts), search.k_scores(cuts), strict=True)))
    k, finest = options.k or max(k_scores, key=k_scores.__getitem__), max(cuts, key=search.net_score)

    rank = given.rank_for(k)
    search = replace(search, points=given.points(rank), trust=search.trust._replace(rank=rank))
    starts = [cut for cut in cuts if cut.k == k] or starts[: links.k <= k]
    starts += [kmeans(k, smooth) for _ in range(FEATURE_STARTS * options.restarts)]
    if earlier is not None:
        starts.append(search.partition(earlier.moved(earlier.clustering.labels), "warm"))
    candidates = [search.polished(start) for start in starts]
    if search.trust.links and k <= factoriser.width:
        candidates += [search.fitted(start) for start in starts[-2:] if start.k <= k]
    candidates = [search.cuts(each, k)[-1] for each in candidates]

    def order(each: Partition) -> tuple[float, float]:
        score = search.score(each)
        return min(each.k, np.ceil(CROWDED * k)), score + warm.MARGIN * abs(score) * (each.start == "warm")

    best, present = max(candidates, key=order), search.graph.totals.size > 0
    labels = by_size(np.where(present, best.labels, -1))
    finer = levels.nested(labels, np.where(present, finest.labels, -1))
    return Clustering(
        job,
        labels,
        count(labels),
        screened.counting,
        last_run=LastRun(options.method.leans[0], factoriser.width),
        finer=links.finer if finer is None and search.trust.links else finer,
        candidates=fitting.table(search.score, candidates, best, varied=np.ptp(job.adjacency.data) > 0),
        k_scores=k_scores if options.k is None else {k: search.score(best)},
        score=search.score(best),
        rivals=tuple(each.labels for each in fitting.rivals(search.score, candidates, best)),
        drift=np.inf,  # so that a warm start without the features searches afresh
        trust=search.trust,
    )


def _trust(search: JointSearch, links: Clustering, own: Partition, rng: np.random.Generator) -> Trust:
    """How far to trust each source, from the clusters that each has by itself: `links` and `own`.

    Clusters are real if they save more than their labels cost. Shuffled features still have real clusters,
    so only association with the links earns them a weight, unless the links have none.
    """
    rank, terms = search.trust.rank, links.quotient.terms
    of_links = (terms.communities + terms.flows) / max(terms.labels, 1)
    of_features = max(search.explained(own), 1) / max(own.quotient.terms.labels, 1)
    if not features.associated(search.points, search.graph, links.labels, rng):
        lead = bool(of_links > min(of_features, 1))
        return Trust(float(lead), float(not lead), rank)
    if of_links <= 1:
        return Trust(1.0, 1.0, rank)
    shared = search.explained(search.partition(links.labels, "links")) / terms.labels / of_features
    odds = float(np.clip(shared, 0, 1) / tuning.SHARED) ** 2
    # Real clusters of features that cut across the links' are a second answer, and the one asked for.
    across = odds > 1 and of_features > 1 and not features.keep_together(own.quotient)
    return Trust(1 / odds if across else 1.0, min(odds, 1.0), rank)


def _placed(clustering: Clustering, rounds: int) -> Clustering:
    """Move nodes to their likeliest clusters: all of them if features are trusted, else those with none."""
    assert clustering.job.features is not None and clustering.trust is not None
    known = clustering.job.features.known > 0
    for _ in range(rounds):
        labels = clustering.labels.copy()
        rows = np.flatnonzero(known & ((labels < 0) | (clustering.trust.features > 0)))
        labels[rows] = memberships.likeliest(clustering, rows)
        labels = by_size(labels) if clustering.trust.features else labels
        finer = None if clustering.finer is None else levels.nested(labels, clustering.finer)
        clustering = replace(clustering, labels=labels, k=count(labels), finer=finer)
    return clustering
