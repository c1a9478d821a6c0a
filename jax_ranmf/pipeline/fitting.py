"""One fit of a whole network by the default method: the search, and then its islands and pins."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jax_ranmf.errors import InputError
from jax_ranmf.limits import check_clusters
from jax_ranmf.pipeline import islands, levels, paper, pins, warm
from jax_ranmf.pipeline.candidates import Factoriser
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.exploration import explore, first_width
from jax_ranmf.pipeline.islands import Mainland
from jax_ranmf.pipeline.ladder import Partition
from jax_ranmf.pipeline.padding import LARGE, room_for
from jax_ranmf.pipeline.partitions import agreement, by_size, count
from jax_ranmf.pipeline.programs import in_use
from jax_ranmf.pipeline.result import Clustering, Columns, Job, LastRun
from jax_ranmf.pipeline.screening import screen
from jax_ranmf.pipeline.search import CLOSE, Search, candidates_at

Progress = Callable[[str, int, int], None]

STEPS = "weighing the nodes", "searching", "comparing candidates", "finishing"
MOST_RIVALS = 4


def fit(job: Job, earlier: warm.Earlier | None = None, progress: Progress | None = None) -> Clustering:
    """Cluster a network, afresh or from an `earlier` result."""
    check_job(job)

    def report(done: int) -> None:
        if progress is not None:
            progress(STEPS[min(done, len(STEPS) - 1)], done, len(STEPS))

    report(0)
    with jax.enable_x64(False):
        found = paper.fit(job, earlier) if job.options.paper else _by_default(job, earlier, report)
    report(len(STEPS))
    return found


def check_job(job: Job) -> None:
    adjacency, k = job.adjacency, job.options.k
    if k is None and job.options.paper:
        raise InputError("The paper's method does not choose the number of clusters. Give -k / n_clusters=.")
    check_clusters(k or 1, adjacency.shape[0])
    if adjacency.nnz == np.count_nonzero(adjacency.diagonal()):
        raise InputError(
            f"No edge joins two different nodes (n_samples = {adjacency.shape[0]:,}), so there is nothing to "
            "cluster. Check which columns are read as sources and targets."
        )
    if k == 1 and job.modes is not None:
        raise InputError(
            "No cluster mixes the two modes, so a two-mode network needs -k / n_clusters= 2 or more."
        )
    if k is not None and job.classes is not None and count(job.classes) > k:
        raise InputError(
            f"The pins have {count(job.classes):,} labels, which is more than the {k:,} clusters."
        )


def _by_default(job: Job, earlier: warm.Earlier | None, report: Callable[[int], None]) -> Clustering:
    options, rng = job.options, np.random.default_rng(job.options.seed)
    main = islands.mainland(job.adjacency, job.modes, options.k)
    if job.room is None or job.room.nodes < len(main.rows):  # another k can put other islands on the mainland
        job = job._replace(room=room_for(len(main.rows), main.matrix.nnz, first_width(options.k)))
    assert job.room is not None
    with in_use(job.room):
        screened = screen(main.matrix, main.kinds, options, job.room)
        counting = screened.counting.spread(main.rows, job.adjacency.shape[0])
        report(1)
        carried, drift = None, 0.0
        if earlier is not None:
            factoriser = Factoriser(screened, job.room.width, options)
            carried, drift = warm.carry(earlier, job.adjacency, main, factoriser, rng)
        searched = carried is None or drift > warm.MOST_DRIFT
        search = explore(screened, options, rng) if searched else warm.alone(factoriser, carried)
        report(2)

        k, kept = _share_out(search, main, job, counting, searched)
        candidates = candidates_at(search, k, rng) if searched else search.at(k)
        best = search.winner(candidates, k)
        if searched and carried is not None:
            candidates.append(carried)
            best = carried if warm.holds(search, carried, best, k) else best
        report(3)

        def whole(labels: np.ndarray) -> np.ndarray:
            numbers = np.full(count(main.islands) + 1, -1, np.int32)
            numbers[kept] = count(labels) + np.arange(len(kept))
            return np.where(main.islands >= 0, numbers[main.islands], main.spread(labels, -1))

        labels, fine, of_classes = by_size(whole(best.labels)), whole(search.finest.labels), None
        if job.classes is not None:
            labels, of_classes = pins.follow(
                counting.graph(job.adjacency, job.modes), labels, fine, job.classes, options.k, rng
            )
        if earlier is not None:
            labels, of_classes = warm.renumbered(labels, of_classes, earlier, options.k)
        lean = options.method.leans[0] if np.isnan(best.lean) else best.lean
        factorised = best.outcome == "fitted" or (searched and len(main.rows) <= LARGE)
        return Clustering(
            job,
            labels,
            count(labels),
            counting,
            last_run=LastRun(lean, search.factoriser.width) if factorised else None,
            finer=levels.nested(labels, fine) if searched else warm.finer(labels, earlier),
            candidates=table(search.score, candidates, best, varied=np.ptp(job.adjacency.data) > 0),
            k_scores={size + len(kept): score for size, score in search.k_scores().items()}
            if options.k is None
            else {k + len(kept): search.score(best)},
            score=search.score(best),
            rivals=tuple(whole(each.labels) for each in rivals(search.score, candidates, best)),
            of_classes=of_classes,
            drift=0.0 if searched else drift,
        )


def _share_out(
    search: Search, main: Mainland, job: Job, counting: Counting, searched: bool
) -> tuple[int, np.ndarray]:
    """The mainland's number of clusters, and the islands that get one each."""
    k, kept = job.options.k, np.zeros(0, int)
    if k is None:
        kept = islands.with_cycles(main.islands, job.adjacency) if main.islands.max() >= 0 else kept
        return (search.chosen if searched else search.ladders[0].fine).k, kept

    def rough(k: int) -> float:
        return search.score(search.at(k)[0])

    def careful(k: int) -> float:
        rng = np.random.default_rng(job.options.seed)
        return search.score(max(candidates_at(search, min(k, len(main.rows)), rng), key=search.rank(k)))

    if main.islands.max() >= 0:
        small = counting.graph(job.adjacency, None).merged(main.islands + 1)
        kept = islands.worth_a_cluster(
            small, k, count(main.kinds), search.finest.k, rough, careful if searched else rough
        )
    return min(k - len(kept), len(main.rows)), kept


def rivals(
    score: Callable[[Partition], float], candidates: list[Partition], best: Partition
) -> list[Partition]:
    return [each for each in candidates if each is not best and score(each) >= CLOSE * score(best)][
        :MOST_RIVALS
    ]


def table(
    score: Callable[[Partition], float], candidates: list[Partition], best: Partition, varied: bool
) -> Columns:
    columns: dict[str, list[Any]] = {
        "structure": [each.quotient.structure for each in candidates],
        "reading": ["weights" if varied else "pattern"] * len(candidates),
        "start": [each.start for each in candidates],
        "k": [each.k for each in candidates],
        "outcome": [each.outcome for each in candidates],
        "score": [score(each) for each in candidates],
        "handicap": [each.handicap for each in candidates],
        "loss": [each.loss for each in candidates],
        "agreement": [agreement(each.labels, best.labels) for each in candidates],
        "chosen": [each is best for each in candidates],
    }
    return {
        name: np.array(values, object if isinstance(values[0], str) else None)
        for name, values in columns.items()
    }
