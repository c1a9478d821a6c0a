"""Which attribute values mark a cluster: "90 of 95 are java.nio"."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from jax_ranmf.inputs.network import NEGATIVE_WEIGHTS, Network
from jax_ranmf.inputs.vocabulary import text_of
from jax_ranmf.pipeline.partitions import one_hot

DRAWING = ("x", "y", "z", "r", "g", "b", "size")
"""The attributes that say how a graph file draws a node."""

_MOST_MARKS = 3
_LEAST_SHARE = 0.15  # of a cluster
_CHANCE = 0.05  # that a cluster gets a mark from attributes that have nothing to do with it
_MOST_CODES = 30  # whole numbers with no more values than this are categories
_PATH = re.compile(r"[^\s@]*[^\W\d][./:\\][^\s@]+")
_STEP = re.compile(r"(?<=\w)[./:\\]")
_WORD = re.compile(r"[^\W\d_]{4,}|(?<=\w)@\S+")


class Term(NamedTuple):
    """Something that a node can be or have."""

    attribute: str
    short: str
    predicate: str
    is_range: bool = False


class Terms(NamedTuple):
    terms: list[Term]
    holders: sparse.csr_array
    """Nodes × terms."""


class Mark(NamedTuple):
    """A term that `holders` of a cluster's `size` nodes have. `term` is its column in `Terms.holders`."""

    attribute: str
    short: str
    predicate: str
    is_range: bool
    holders: int
    size: int
    term: int

    def __str__(self) -> str:
        return f"{self.holders:,} of {self.size:,} {self.predicate}"


def node_terms(network: Network) -> Terms:
    """The terms of the names and of every attribute that is not drawing."""
    is_drawn = {"x", "y"} <= network.attributes.keys() or {"r", "g", "b"} <= network.attributes.keys()
    skipped = NEGATIVE_WEIGHTS + DRAWING if is_drawn else NEGATIVE_WEIGHTS
    columns = [(name, values) for name, values in network.attributes.items() if name not in skipped]
    has_names = any(np.array_equal(values, network.nodes) for _, values in columns)
    if network.nodes.dtype == object and not has_names:
        columns.append(("name", network.nodes))
    terms: list[Term] = []
    blocks = [sparse.csr_array((len(network.nodes), 0))]
    for name, values in columns:
        for found, holders in _terms_of(name, values):
            terms += found
            blocks.append(holders)
    if network.mode_names and network.modes is not None:
        terms += [Term("mode", name, f"are {name}") for name in network.mode_names]
        blocks.append(one_hot(network.modes.astype(np.int32), 2))
    return Terms(terms, sparse.hstack(blocks, format="csr"))


def find_marks(terms: Terms, labels: np.ndarray, k: int) -> list[list[Mark]]:
    """For each cluster, the terms that are commoner in it than outside it, by the likelihood ratio.

    With a of its s nodes holding a term that t of all n hold, the evidence is half the G statistic of that
    2 × 2 table. It must exceed log(terms / 0.05), which allows for the number of terms that were tried.
    """
    members = one_hot(labels, k)
    counts = (members.T.tocsr() @ terms.holders).tocoo()
    sizes = members.sum(axis=0)
    a, s, t, n = counts.data, sizes[counts.row], counts.sum(axis=0)[counts.col], sizes.sum()
    cells, margins = [a, s - a, t - a, n - s - t + a], [s, n - s, t, n - t]
    evidence = xlogy(cells, cells).sum(axis=0) - xlogy(margins, margins).sum(axis=0) + xlogy(n, n)
    beyond_chance = evidence > np.log(max(len(terms.terms), 1) / _CHANCE)
    kept = np.flatnonzero(beyond_chance & (a * n > s * t) & (a >= np.maximum(_LEAST_SHARE * s, 2)))

    marks: list[list[Mark]] = [[] for _ in range(k)]
    for i in kept[np.lexsort((counts.col[kept], -evidence[kept].round(6)))].tolist():
        own, term = marks[counts.row[i]], int(counts.col[i])
        mark = Mark(*terms.terms[term], holders=int(a[i]), size=int(s[i]), term=term)
        if len(own) < _MOST_MARKS and not any(_repeats(mark, other) for other in own):
            own.append(mark)
    return marks


def headline(marks: list[Mark]) -> list[Mark]:
    """The marks that describe a cluster, or none if they cover under a third of it.

    The best mark stands alone if it covers two thirds. Otherwise the next mark of its attribute joins it.
    """
    chosen = marks[:1]
    if marks and 3 * marks[0].holders < 2 * marks[0].size:
        alike = (mark for mark in marks if mark.attribute == marks[0].attribute)
        chosen += [mark for mark in alike if not _overlap(mark, marks[0])][:1]
    return chosen if marks and 3 * sum(mark.holders for mark in chosen) >= marks[0].size else []


def _overlap(mark: Mark, other: Mark) -> bool:
    """Whether one is a part of the other, as `java.nio.channels` is of `java.nio`."""
    shorter, longer = sorted((mark.short, other.short), key=len)
    return shorter == longer or (longer.startswith(shorter) and longer[len(shorter)] in "./:\\")


def _repeats(mark: Mark, better: Mark) -> bool:
    """Whether a mark adds nothing to a better one: it is wider, or nearly the same."""
    return _overlap(mark, better) and mark.holders > 0.8 * better.holders


def _terms_of(name: str, values: np.ndarray) -> Iterator[tuple[list[Term], sparse.csr_array]]:
    """A number gives its outer quarters, a category its values, and other text its prefixes or words."""
    if values.dtype.kind in "iuf":
        present = values[np.isfinite(values)]
        if len(np.unique(present)) > _MOST_CODES or (present % 1).any():
            low, high = np.quantile(present, [0.25, 0.75], method="nearest")
            for sign, bound, holds in (("≤", low, values <= low), ("≥", high, values >= high)):
                text = f"{name} {sign} {bound:.12g}" if bound % 1 == 0 else f"{name} {sign} {bound:.6g}"
                yield [Term(name, text, f"have {text}", True)], sparse.csr_array(holds[:, None].astype(float))
            return
    texts, codes = np.unique(np.array([*map(text_of, values.tolist())], object), return_inverse=True)
    is_category = 2 * np.count_nonzero(texts != "") <= np.count_nonzero((texts != "")[codes])
    numbers: dict[Term, int] = {}
    pairs = [
        (i, numbers.setdefault(term, len(numbers)))
        for i, text in enumerate(texts.tolist())
        for term in (_values(name, text) if is_category else _parts(name, text))
    ]
    rows, columns = np.array(pairs, np.int64).reshape(-1, 2).T
    holders = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(texts), len(numbers)))[codes]
    shared = np.flatnonzero(holders.sum(axis=0) > 1)
    terms = list(numbers)
    yield [terms[i] for i in shared], holders[:, shared]


def _values(name: str, text: str) -> Iterable[Term]:
    """A value that reads as a word stands alone. A code or a truth value needs its attribute's name."""
    if len(text) > 3 and re.search(r"[^\W\d_]{2}", text) and text.casefold() not in ("true", "false", "none"):
        return [Term(name, text, f"are {text}")]
    return [Term(name, f"{name} {text}", f"have {name} {text}")] if text else []


def _parts(name: str, text: str) -> Iterable[Term]:
    """`java.nio.Buffer` is `java.nio` and `java`, the longer first. Other text has its words."""
    if _PATH.fullmatch(text):
        prefixes = [text[: step.start()] for step in _STEP.finditer(text)]
        return [Term(name, prefix, f"are {prefix}") for prefix in reversed(prefixes)]
    words = dict.fromkeys(_WORD.findall(text.casefold()))
    return [Term(name, f"“{word}”", f"have “{word}” in their {name}") for word in words]
