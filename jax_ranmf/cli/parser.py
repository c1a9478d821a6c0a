"""The command's arguments. A flag that is left out stays None, so that the library's default applies."""

import argparse
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.options import CHOICES

_PLOT = "draw an overview (.png, .svg or .pdf)"
_REPORT = "write a page to explore and to send on (.html)"
_READING = {
    "source": ("COLUMN", "where edges start: a column's name, or its position from 1"),
    "target": ("COLUMN", "where edges end"),
    "weight": ("COLUMN", "the column or edge attribute with the weights"),
    "negative": (None, "for signed data: drop the negative edges, or take absolute values"),
    "undirected": (None, "count every edge in both directions"),
    "two_mode": (None, "whether sources and targets are different kinds of node, such as users and films"),
    "select": ("NAME", "the matrix, sheet, network, relation or zip member, if there are several"),
    "names": ("ATTRIBUTE", "the node attribute that names a graph's nodes"),
    "format": ("FORMAT", f"in place of the one that the content shows: {', '.join(CHOICES['format'])}"),
    "layout": (None, "whether a table lists edges or is a matrix"),
    "header": (None, "whether the first row holds column names"),
    "separator": ("CHARACTER", "one character, 'tab' or 'space'"),
    "decimal": ("MARK", "'.' or ',', for numbers such as 1,234 that could be either"),
    "encoding": ("NAME", "the text's encoding (default: utf-8)"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> NoReturn:  # type: ignore[override]
        from importlib.metadata import version

        print("ranmf", version("jax-ranmf"))
        parser.exit()


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="ranmf",
        description="Cluster a directed network by robust asymmetric non-negative matrix factorisation.",
        epilog="Try `ranmf demo`, and then `ranmf cluster FILE`. Every command has its own --help.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, title="commands", metavar="COMMAND")
    for name, add_arguments, purpose in (
        ("demo", _demo, "generate a network, cluster it and show the result"),
        ("cluster", _cluster, "give each node of a network a cluster, a confidence and an outlier score"),
        ("show", _show, "write tables, pictures or a report from a saved model, with no new fit"),
        ("sweep", _sweep, "tabulate fits over values of gamma and restarts"),
        ("info", _info, "show how a file is read, with its sizes and weights"),
        ("score", _score, "compare a result with known labels"),
    ):
        description = f"{purpose.capitalize()}."
        command = commands.add_parser(name, help=purpose, description=description, allow_abbrev=False)
        add_arguments(command)
        command.add_argument("-q", "--quiet", action="store_true", help="show no progress and no summary")
    return parser.parse_args(argv)


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plot", metavar="FILE", help=_PLOT)
    parser.add_argument("--report", metavar="FILE", help=_REPORT)
    parser.add_argument("--edges", metavar="FILE", help="save the network, to try the other commands on")
    parser.add_argument("--labels", metavar="FILE", help="save its true clusters")
    parser.add_argument("--nodes", metavar="FILE", help="save its table of node attributes")
    _add_seed(parser)


def _cluster(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [-k K] [-o FILE] [options]"
    model = parser.add_argument_group("model")
    model.add_argument(
        "-k", dest="n_clusters", metavar="K", type=_or_auto(int), help="how many clusters (default: auto)"
    )
    _add_model(model)
    model.add_argument(
        "--gamma",
        type=_or_auto(float),
        help="the size, in typical nodes, past which an odd node counts for less (default: 2)",
    )
    model.add_argument(
        "--pin", metavar="FILE", help="a table of nodes with labels that they must keep, or a node attribute"
    )
    model.add_argument(
        "--features",
        metavar="NAME",
        action="append",
        help="node attributes to cluster by as well, with commas between them, or a file of numbers",
    )
    model.add_argument("--warm-start", metavar="MODEL", help="continue from a saved model's clusters")
    model.add_argument(
        "--within",
        metavar="[LEVEL:]CLUSTER",
        type=cluster,
        help="FILE is a saved model: cluster the nodes of this cluster of it on their own",
    )
    _add_attributes(parser)
    output = _add_outputs(parser)
    output.add_argument(
        "--save-model", metavar="FILE", help="the fitted model, for show, --within and --warm-start"
    )
    _add_network(parser)


def _show(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [--level N] [-o FILE] [--report FILE] [options]"
    parser.add_argument("file", metavar="MODEL", help="a model that --save-model saved")
    _add_reading(_add_attributes(parser), ["encoding"])
    _add_outputs(parser)


def _add_attributes(parser: argparse.ArgumentParser) -> Any:
    group = parser.add_argument_group("node attributes")
    group.add_argument(
        "--nodes",
        metavar="TABLE",
        action="append",
        help="a table of attributes to join by name; can be repeated",
    )
    group.add_argument("--join-on", metavar="COLUMN", help="its column of node names, if not found unaided")
    return group


def _add_outputs(parser: argparse.ArgumentParser) -> Any:
    output = parser.add_argument_group("output", "A table can be .csv, .tsv, .json or .parquet.")
    output.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        action="append",
        help="the table of nodes (default: CSV on standard output), or the whole graph for Gephi as "
        ".gexf or .graphml; can be repeated",
    )
    output.add_argument("--memberships", action="store_true", help="add each node's share in every cluster")
    output.add_argument(
        "--stability", action="store_true", help="refit 20 resampled networks, and add how often nodes stay"
    )
    output.add_argument(
        "--level",
        metavar="N",
        type=int,
        help="the level to write, from 0 for the coarsest (default: the best)",
    )
    for flag, purpose in (
        ("--report", _REPORT),
        ("--summary", "a table of clusters: size, destinations, members and what marks them"),
        ("--flows", "a table of the weight from each cluster to each cluster"),
        ("--surprising-edges", "a table of the 100 edges that the clusters explain least"),
        ("--candidates", "a table of the fits that were compared, with their scores"),
        ("--plot", _PLOT),
    ):
        output.add_argument(flag, metavar="FILE", help=purpose)
    return output


def _sweep(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE -k K [--gammas GAMMA ...] [options]"
    model = parser.add_argument_group("model")
    model.add_argument(
        "-k", dest="n_clusters", metavar="K", type=int, required=True, help="how many clusters"
    )
    model.add_argument(
        "--gammas",
        metavar="GAMMA",
        type=numbers,
        nargs="+",
        help="the values to try (default: a range around the automatic one)",
    )
    _add_model(model)
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        default="-",
        help=".csv, .tsv, .json or .parquet (default: CSV on standard output)",
    )
    output.add_argument("--plot", metavar="FILE", help="draw the scores (.png, .svg or .pdf)")
    _add_network(parser)


def _info(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--json] [options]"
    parser.add_argument("--json", action="store_true", help="print JSON")
    _add_attributes(parser)
    _add_network(parser)


def _score(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s RESULT [LABELS] [--label NAME] [--json] [options]"
    parser.add_argument("result", metavar="RESULT", help="a table from `ranmf cluster`, or - to pipe it in")
    parser.add_argument(
        "labels",
        metavar="LABELS",
        nargs="?",
        help="a table or graph file with known labels (default: the result's own column --label)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    group = parser.add_argument_group("reading the labels")
    group.add_argument("--node", metavar="COLUMN", help="the nodes: a column's name, or its position from 1")
    group.add_argument("--label", metavar="COLUMN", help="the column or node attribute with the labels")
    group.add_argument("--mode", metavar="NAME", help="the kind of node to score, in a two-mode result")
    _add_reading(group, ("select", "format", "header", "separator", "encoding"))


def _add_model(group: Any) -> None:
    for flag, choices, purpose in (
        ("--structure", "auto communities flows", "groups that link inside, or that send and receive alike"),
        ("--method", "default paper", "the full search, or the paper's rules alone"),
        ("--robust", "auto both receivers senders none", "whose odd edges count for less"),
        ("--loss", "cauchy gaussian l21", "the loss (default: cauchy)"),
        ("--solver", "auto accelerated multiplicative optax", "what minimises the loss"),
    ):
        group.add_argument(flag, choices=choices.split(), help=purpose)
    group.add_argument("--smoothness", type=float, help="the strength of the graph regulariser (default: 0)")
    group.add_argument("--restarts", metavar="N", type=int, help="how many starts to try")
    group.add_argument("--max-steps", metavar="N", type=int, help="the most steps of one run")
    _add_seed(group)


def _add_seed(group: Any) -> None:
    group.add_argument("--seed", dest="random_state", metavar="N", type=seed, default=0, help="default: 0")


def _add_network(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an edge list, matrix or graph; - is standard input")
    _add_reading(parser.add_argument_group("reading", "Needed only where a file is ambiguous."), _READING)


def _add_reading(group: Any, names: Collection[str]) -> None:
    for name in names:
        metavar, purpose = _READING[name]
        if name in ("undirected", "header", "two_mode"):
            action = "store_true" if name == "undirected" else argparse.BooleanOptionalAction
            group.add_argument(f"--{name.replace('_', '-')}", action=action, help=purpose)
        elif name == "weight":
            either = group.add_mutually_exclusive_group()
            either.add_argument("--weight", metavar=metavar, help=purpose)
            either.add_argument(
                "--no-weights", dest=name, action="store_const", const=False, help="give every edge weight 1"
            )
        else:
            group.add_argument(f"--{name}", metavar=metavar, choices=CHOICES.get(name), help=purpose)


def _or_auto(convert: Callable[[str], float]) -> Callable[[str], float | str]:
    def number(text: str) -> float | str:
        return text if text == "auto" else convert(text)

    return number


# argparse names these functions in its messages: "invalid seed value".
def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def cluster(text: str) -> tuple[int | None, int]:
    level, _, number = text.rpartition(":")
    return int(level) if level else None, int(number)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"a seed is from 0 to {2**32 - 1}, not {text}")
    return int(text)
