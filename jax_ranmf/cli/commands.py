"""The subcommands. Each checks its outputs, reads, calls the library and writes."""

import dataclasses
import os
import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from jax_ranmf.cli import report
from jax_ranmf.cli.cache import use_compilation_cache
from jax_ranmf.cli.terminal import instant_interrupt, progress_bar
from jax_ranmf.errors import InputError, InputWarning
from jax_ranmf.inputs import Network, ReadOptions, as_network, read_labels
from jax_ranmf.inputs.network import name_array
from jax_ranmf.outputs.destination import check_destinations, suffix_of
from jax_ranmf.outputs.level import cluster_network, level_of
from jax_ranmf.outputs.model_file import read_model, save_model
from jax_ranmf.outputs.results import check_names, check_network, result_suffix, write_result
from jax_ranmf.outputs.table_files import TABLE_SUFFIXES, write_table
from jax_ranmf.outputs.tables import cluster_columns, edge_columns, flow_columns, node_columns
from jax_ranmf.plots.canvas import picture_format, save_figure
from jax_ranmf.plots.curves import plot_gamma_sweep
from jax_ranmf.plots.overview import plot_overview
from jax_ranmf.report.page import check_report, write_report
from jax_ranmf.scoring import score_clusters
from jax_ranmf.wording import counted, listed

_DEMO: dict[str, Any] = {"n": 1200, "k": 6, "structure": "mixed", "degree": 16, "mixing": 0.2, "spam": 0.02}
_DEMO_TEAMS = ("Design", "Sales", "Support", "Research", "Finance", "Logistics")
_SURPRISING_EDGES = 100


def cluster(args: Namespace) -> None:
    args.output = args.output or ["-"]
    _check_outputs(args, [args.pin, args.warm_start, *(args.features or [])], args.save_model)
    if args.within is None:
        network = _read_network(args)
    else:
        level, number = args.within
        network = _joined(args, cluster_network(_read_model(args.file), number, level=level))
    given: dict[str, Any] = {"pinned": None if args.pin is None else _read_pins(args, network)}
    if args.features:
        given["features"] = _read_features(args, network)
    for path in args.output:
        check_network(network, path)
        check_names(name_array(set((given["pinned"] or {}).values())), path)

    model = _new_model(args)
    earlier = None if args.warm_start is None else _read_model(args.warm_start)
    with progress_bar(args.quiet) as progress:
        model.fit(network, warm_start=earlier, progress=progress, **given)
    _write_outputs(args, model, model.network_, args.save_model)


def show(args: Namespace) -> None:
    if not any([args.output, args.report, args.plot, *_tables(args)]):
        args.output = ["-"]
    args.output = args.output or []
    _check_outputs(args, [], None)
    model = _read_model(args.file)
    network = _joined(args, model.network_)
    for path in args.output:
        check_network(network, path)
    _write_outputs(args, model, network, None)


def _tables(args: Namespace) -> list[str | None]:
    return [args.summary, args.flows, args.surprising_edges, args.candidates]


def _check_outputs(args: Namespace, inputs: Sequence[str | None], model_path: str | None) -> None:
    for path in args.output:
        result_suffix(path)
    inputs = [args.file, *(args.nodes or []), *inputs]
    _check_paths(inputs, _tables(args), args.plot, [*args.output, model_path], args.report)


def _write_outputs(args: Namespace, model: Any, network: Network, model_path: str | None) -> None:
    view = dataclasses.replace(level_of(model, args.level), network=network)
    if args.stability:
        view = dataclasses.replace(view, stability=model.stability())
    if args.output:
        # Its scores are worked out here, while Ctrl-C still stops them at once.
        node_columns(view, args.memberships)
    if not args.quiet:
        report.note(report.fit_summary(view), args.quiet)
    _write(
        *((path, lambda path: write_result(view, path, args.memberships)) for path in args.output),
        (model_path, lambda path: save_model(model, path)),
        (args.summary, lambda path: write_table(cluster_columns(view), path)),
        (args.flows, lambda path: write_table(flow_columns(view), path)),
        (args.surprising_edges, lambda path: write_table(edge_columns(view, _SURPRISING_EDGES), path)),
        (args.candidates, lambda path: write_table(model.candidates_, path)),
        (args.plot, lambda path: save_figure(plot_overview(view), path)),
        (args.report, lambda path: write_report(view, path)),
    )


def sweep(args: Namespace) -> None:
    _check_paths([args.file], [args.output], args.plot)
    network = _read_network(args)
    parameters = _given(args, _new_model(args))
    from jax_ranmf.estimator.gamma_sweep import sweep_gamma

    gammas = args.gammas and [gamma for group in args.gammas for gamma in group]
    with progress_bar(args.quiet) as progress:
        runs = sweep_gamma(network, gammas=gammas, progress=progress, **parameters)
    values = counted(len(set(runs["gamma"])), "value")
    report.note(f"{counted(len(runs['gamma']), 'run')} over {values} of gamma; compare by score", args.quiet)
    _write(
        (args.output, lambda path: write_table(runs, path)),
        (args.plot, lambda path: save_figure(plot_gamma_sweep(runs), path)),
    )


def demo(args: Namespace) -> None:
    _check_paths([], [args.edges, args.labels, args.nodes], args.plot, ["-"], args.report)
    model = _new_model(args)
    from jax_ranmf import planted_graph

    adjacency, truth = planted_graph(**_DEMO, seed=args.random_state)
    honest, spam = np.flatnonzero(truth >= 0), np.flatnonzero(truth < 0)
    report.note(
        f"Generated {len(truth):,} nodes and {adjacency.nnz:,} edges, with {_DEMO['k']} hidden clusters "
        f"and {len(spam)} spam nodes.",
        args.quiet,
    )
    people = _demo_people(truth, args.random_state)
    with progress_bar(args.quiet) as progress:
        model.fit(as_network(adjacency, nodes=people), progress=progress)
    view = level_of(model)
    report.note(report.fit_summary(view), args.quiet)

    edges = adjacency.tocoo()
    pairs = {"source": edges.row, "target": edges.col, "weight": edges.data}
    _write(
        (args.edges, lambda path: write_table(pairs, path)),
        (args.labels, lambda path: write_table({"node": honest, "label": truth[honest]}, path)),
        (args.nodes, lambda path: write_table(people, path)),
        (args.plot, lambda path: save_figure(plot_overview(view), path)),
        (args.report, lambda path: write_report(view, path)),
    )
    scores = score_clusters(model, {node: truth[node] for node in honest.tolist()})
    caught = np.isin(np.argsort(-model.outlier_scores_)[: len(spam)], spam).sum()
    report.show(
        f"{report.cluster_overview(view)}\n\n"
        f"Against the hidden clusters: AMI {scores.ami:.3f}, accuracy {scores.accuracy:.1%}.\n"
        f"Of the {len(spam)} highest outlier scores, {caught} belong to spam nodes."
    )
    if args.report is None:
        report.note("For a page to explore, run `ranmf demo --report demo.html`.", args.quiet)


def _demo_people(truth: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Made-up attributes: a team that mostly follows the hidden cluster, and an office that does not."""
    random, n = np.random.default_rng(seed), len(truth)
    teams = np.where((truth < 0) | (random.random(n) < 0.1), random.integers(_DEMO["k"], size=n), truth)
    return {
        "node": np.arange(n),
        "label": name_array([f"{'bot' if hidden < 0 else 'p'}{i}" for i, hidden in enumerate(truth)]),
        "team": name_array(_DEMO_TEAMS)[teams],
        "office": name_array(["North", "South"])[random.integers(2, size=n)],
    }


def info(args: Namespace) -> None:
    from jax_ranmf.inputs.statistics import describe

    report.show_figures(describe(_read_network(args)), args.json, ",.12g")


def score(args: Namespace) -> None:
    if args.labels is None and (args.label is None or args.result == "-"):
        raise InputError("Give a file of LABELS, or a saved RESULT and its attribute with --label.")
    _check_one_pipe([args.result, args.labels])
    labels = read_labels(
        args.labels or args.result,
        node=args.node,
        label=args.label,
        mode=args.mode,
        **_given(args, ReadOptions),
    )
    scores = score_clusters(read_labels(args.result, mode=args.mode), labels)
    report.note(
        f"{counted(scores.nodes, 'node')} compared; left out: {scores.unclustered:,} in cluster -1, "
        f"{scores.unlabelled:,} without a label, {scores.missing:,} labelled but not in the result",
        args.quiet,
    )
    report.show_figures(dataclasses.asdict(scores), args.json, ".4f")


def _given(args: Namespace, options: Any) -> dict[str, Any]:
    """The flags that were given for the fields of a dataclass."""
    values = {field.name: getattr(args, field.name, None) for field in dataclasses.fields(options)}
    return {name: value for name, value in values.items() if value is not None}


def _new_model(args: Namespace) -> Any:
    use_compilation_cache()
    from jax_ranmf.estimator.model import Model

    return Model(**_given(args, Model))


def _read_model(path: str) -> Any:
    use_compilation_cache()
    from jax_ranmf.estimator.model import Model

    return read_model(path, Model)


def _read_network(args: Namespace) -> Network:
    with warnings.catch_warnings():
        if not args.quiet:
            warnings.simplefilter("ignore", InputWarning)  # the summary says the same
        return _joined(args, as_network(args.file, **_given(args, ReadOptions)))


def _joined(args: Namespace, network: Network) -> Network:
    """The network with the tables of --nodes. Its summary is shown."""
    for table in getattr(args, "nodes", None) or []:
        network = as_network(network, nodes=table, join_on=args.join_on, encoding=_encoding(args))
    report.note(network.summary, args.quiet)
    return network


def _encoding(args: Namespace) -> str:
    return args.encoding or ReadOptions.encoding


def _read_features(args: Namespace, network: Network) -> Any:
    """One file as a matrix, or else the names of attributes."""
    first, *others = args.features
    if not others and first not in network.attributes and _is_readable(first):
        from jax_ranmf.inputs.features import read_features

        return read_features(first, network, _encoding(args))
    names = [x for text in args.features for x in ([text] if text in network.attributes else text.split(","))]
    for name in names:
        if name not in network.attributes:
            raise InputError(_neither(name, network, "--features"))
    return names


def _is_readable(path: str) -> bool:
    return path == "-" or os.path.exists(os.path.expanduser(path))


def _neither(name: str, network: Network, option: str) -> str:
    attributes = listed(list(network.attributes)) or "none"
    return f"{option} {name} is neither a file nor a node attribute. The nodes' attributes are {attributes}."


def _read_pins(args: Namespace, network: Network) -> dict[Any, Any]:
    if args.pin in network.attributes and not os.path.isfile(args.pin):
        return network.labels_from(args.pin)
    if not _is_readable(args.pin):
        raise InputError(_neither(args.pin, network, "--pin"))
    try:
        pins = read_labels(args.pin, encoding=_encoding(args))
    except InputError as error:
        raise InputError(f"{error} For --pin, a table with the header node,label needs no option.") from error
    if network.nodes.dtype == object:
        return dict(pins)
    return {int(node) if node.isdecimal() else node: label for node, label in pins.items()}


def _check_one_pipe(inputs: Sequence[str | None]) -> None:
    if inputs.count("-") > 1:
        raise InputError("Only one input can come from standard input. Give the other as a file.")


def _check_paths(
    inputs: Sequence[str | None],
    tables: Sequence[str | None],
    picture: str | None,
    others: Sequence[str | None] = (),
    page: str | None = None,
) -> None:
    _check_one_pipe(inputs)
    for path in _present(tables):
        suffix_of(path, TABLE_SUFFIXES, "a table")
    if picture is not None:
        picture_format(picture)
    if page is not None:
        check_report(page)
    with instant_interrupt(False):
        check_destinations(_present([*others, *tables, picture, page]), _present(inputs))


def _present(paths: Iterable[str | None]) -> list[str]:
    return [path for path in paths if path is not None]


def _write(*outputs: tuple[str | None, Any]) -> None:
    """Call each writer that has a path. Standard output comes last, since its reader may stop early."""
    with instant_interrupt(False):
        for path, write in sorted(outputs, key=lambda output: output[0] in ("-", "/dev/stdout")):
            if path is not None:
                write(path)
