"""A table of fits over values of gamma and restarts."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jax_ranmf.core.arguments import check_gammas
from jax_ranmf.core.loop import Status
from jax_ranmf.errors import InputError
from jax_ranmf.estimator.model import Model
from jax_ranmf.inputs import as_network
from jax_ranmf.inputs.network import name_array
from jax_ranmf.pipeline import paper
from jax_ranmf.pipeline.candidates import loss_of_nothing
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.fitting import Progress, check_job
from jax_ranmf.pipeline.islands import mainland
from jax_ranmf.pipeline.options import make_options
from jax_ranmf.pipeline.padding import padded_graph, room_for
from jax_ranmf.pipeline.programs import in_use
from jax_ranmf.pipeline.result import Columns, Job
from jax_ranmf.stages.compose import sweep_clusters

FACTORS = 2.0 ** np.arange(-3, 4)  # of the automatic gamma


def sweep_gamma(
    X: Any,
    n_clusters: int,
    gammas: Sequence[float] | None = None,
    restarts: int = 4,
    *,
    progress: Progress | None = None,
    **parameters: Any,
) -> Columns:
    """`sweep_clusters`, or for the paper's method `sweep`, on anything that `RANMF` reads, as a table.

    The columns are `gamma`, `restart`, `loss`, `steps`, `status`, `score` and `best`, which marks the run
    that the method would keep for each gamma. Compare different gammas by the score. `parameters` are those
    of `RANMF`.
    """
    options = make_options(Model(n_clusters, restarts=restarts, **parameters))
    if options.k is None or (gammas is not None and (np.ndim(gammas) != 1 or len(gammas) == 0)):
        raise InputError("A sweep needs a number of clusters, and a flat list of at least one gamma.")
    check_gammas(1.0 if gammas is None else gammas)
    network = as_network(X)
    check_job(job := Job(network.adjacency, options, network.modes))
    if gammas is None:
        unit = paper.unit_of(job.adjacency)
        automatic = unit * paper.scaled_gamma(job, options.gamma) if options.paper else options.gamma
        gammas = [automatic * factor for factor in FACTORS]
    parts = []
    with jax.enable_x64(False):
        for done, gamma in enumerate(gammas):  # one at a time: they share a program, and progress can show
            if progress is not None:
                progress("sweeping", done, len(gammas))
            parts.append((_by_paper if options.paper else _by_default)(job, float(gamma)))
    loss, steps, status, score = (np.concatenate(column) for column in zip(*parts, strict=True))
    merit = np.nan_to_num(-loss if options.paper else score, nan=-np.inf).reshape(len(gammas), -1)
    return {
        "gamma": np.repeat(np.asarray(gammas, float), options.restarts),
        "restart": np.tile(np.arange(options.restarts), len(gammas)),
        "loss": loss.astype(np.float64),
        "steps": steps.astype(np.int64),
        "status": name_array([Status(each).name.lower() for each in status]),
        "score": score.astype(np.float64),
        "best": (merit.argmax(axis=1)[:, None] == np.arange(options.restarts)).ravel(),
    }


def _by_default(job: Job, gamma: float) -> tuple[np.ndarray, ...]:
    options = job.options
    main = mainland(job.adjacency, None, options.k)
    k = min(options.k or 1, len(main.rows))
    with in_use(room := room_for(len(main.rows), main.matrix.nnz, k)):
        key, method = jax.random.key(options.seed % 2**32), options.method._asdict()
        found = sweep_clusters(
            padded_graph(main.matrix, room)[0], k, [gamma], options.restarts, key, **method
        )
    loss, steps, status, score = jax.device_get(
        (found.fit.loss, found.fit.steps, found.fit.status, found.score)
    )
    padding = (room.nodes - job.adjacency.shape[0]) * loss_of_nothing(options.method.loss, gamma)
    return loss[0] - padding, steps[0], status[0], score[0]


def _by_paper(job: Job, gamma: float) -> tuple[np.ndarray, ...]:
    fits = jax.device_get(paper.runs(job, [paper.scaled_gamma(job, gamma)]))
    graph = Counting.plain(job.adjacency).graph(job.adjacency, job.modes)
    labels = [paper.labels_of(W, graph.totals.size > 0, job) for W in fits.W[0]]
    return (
        fits.loss[0],
        fits.steps[0],
        fits.status[0],
        np.array([graph.merged(each).terms.score() for each in labels]),
    )
