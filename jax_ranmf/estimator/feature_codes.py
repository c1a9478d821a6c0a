"""Reduce numbers, categories and text to principal directions, and encode new rows in the same way."""

import re
from collections import Counter
from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from jax_ranmf.errors import InputError
from jax_ranmf.inputs.counts import are_counts
from jax_ranmf.inputs.network import name_array
from jax_ranmf.pipeline.features import Features

RANK = 64  # the most directions
SPARE, ROUNDS = 16, 5  # the subspace iteration's further directions, and its rounds


class Table(NamedTuple):
    """Features with a row for each node. NaN and None are missing."""

    numbers: Any  # a dense or sparse matrix
    others: dict[str, np.ndarray]  # columns of objects
    names: list[str] | None = None  # of the numbers' columns


class Code(NamedTuple):
    """How the numbers, or one other column, become directions."""

    kind: str  # "numbers", "counts", "category" or "words"
    column: str
    terms: np.ndarray  # the categories or the words
    scales: np.ndarray  # for each column of the encoded matrix: see `_scaled`
    centre: np.ndarray
    axes: np.ndarray


class Codes(NamedTuple):
    """How a whole table becomes directions."""

    names: list[str] | None  # of the columns of numbers
    parts: list[Code]
    from_attributes: bool  # whether the fit was given names of node attributes

    @property
    def others(self) -> list[str]:
        """The names of the columns of categories and text."""
        return [part.column for part in self.parts if part.column]


def learn(table: Table, from_attributes: bool) -> tuple[Codes, Features]:
    """Reduce each kind by itself, so that none drowns another, and then all of them together."""
    parts, values, noise = [], [], []
    for kind, column, terms in _kinds(table):
        matrix, present = _matrix(table, kind, column, terms)
        if not matrix.shape[1] or not present.any():
            continue
        scales = _scales(matrix, kind, present)
        matrix = _scaled(matrix, kind, scales)
        centre, axes = _principal(matrix, present)
        if not axes.size:
            continue
        own = _projected(matrix, present, centre, axes)
        variances = np.sum(own**2, axis=0) / present.sum()
        scale = 1 if kind == "numbers" else 1 / np.sqrt(variances.max())
        parts.append(Code(kind, column, terms, scales, centre, scale * axes))
        values.append(scale * own)
        noise.append(scale**2 * variances * _coarseness(own[present > 0]))
    if not parts:
        n = table.numbers.shape[0]
        nothing = Features(np.zeros((n, 1), np.float32), np.zeros(n), np.zeros(1), False)
        return Codes(table.names, parts, from_attributes), nothing
    turn = _principal(np.hstack(values), np.ones(len(values[0])))[1]
    turns = np.split(turn, np.cumsum([each.shape[1] for each in values])[:-1])
    parts = [
        part._replace(axes=(part.axes @ each).astype(np.float32))
        for part, each in zip(parts, turns, strict=True)
    ]
    codes = Codes(table.names, parts, from_attributes)
    words = all(part.kind in ("counts", "words") for part in parts)
    found, total_noise = encode(codes, table), np.concatenate(noise) @ turn**2
    if words:  # their rows are used at unit length, so the noise shrinks with them
        total_noise /= np.sum(found.values**2) / found.known.sum()
    return codes, found._replace(noise=total_noise, words=words)


def encode(codes: Codes, table: Table) -> Features:
    """The rows of `table` in the directions that were learnt. An unknown category or word is missing."""
    n, rank = table.numbers.shape[0], max((part.axes.shape[1] for part in codes.parts), default=1)
    values, known = np.zeros((n, rank)), np.zeros(n)
    for part in codes.parts:
        matrix, present = _matrix(table, part.kind, part.column, part.terms)
        if matrix.shape[1] != len(part.centre):
            raise InputError(
                f"The model was fitted with {len(part.centre):,} columns of numbers, and these features have "
                f"{matrix.shape[1]:,}."
            )
        values += _projected(_scaled(matrix, part.kind, part.scales), present, part.centre, part.axes)
        known += present / len(codes.parts)
    return Features(values.astype(np.float32), known, np.zeros(rank), False)


def _kinds(table: Table) -> Iterable[tuple[str, str, np.ndarray]]:
    """The kind, the name and the terms of each part: first all the numbers, and then each other column.

    A column is a category if most of its cells recur whole, and it has at least four cells for each category.
    """
    yield "counts" if are_counts(table.numbers) else "numbers", "", name_array([])
    for name, cells in table.others.items():
        categories, uses = _recurring(cells, "category")
        if 2 * sum(uses[term] for term in categories) > uses.total() >= 4 * len(categories):
            yield "category", name, categories
        else:
            yield "words", name, _recurring(cells, "words")[0]


def _recurring(cells: np.ndarray, kind: str) -> tuple[np.ndarray, Counter[str]]:
    """The terms that more than one node has, and how many nodes have each term."""
    uses = Counter(term for cell in cells for term in dict.fromkeys(_terms(cell, kind)))
    return name_array(sorted(term for term, count in uses.items() if count > 1)), uses


def _terms(cell: Any, kind: str) -> list[str]:
    if cell is None:
        return []
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):  # tags
        return [] if kind == "category" else [str(tag) for tag in cell]
    text = f"{float(cell):.17g}" if isinstance(cell, Real) else str(cell).strip()
    if kind == "category":
        return [text] if text else []
    return re.findall(r"\w+", text.casefold())


def _matrix(table: Table, kind: str, column: str, terms: np.ndarray) -> tuple[Any, np.ndarray]:
    """The raw matrix of one kind, and the share of each row that is present."""
    if kind == "numbers":
        dense = table.numbers.toarray() if sp.issparse(table.numbers) else table.numbers
        return dense, np.isfinite(dense).sum(axis=1) / max(dense.shape[1], 1)
    if kind == "counts":
        matrix = sp.csr_array(table.numbers, copy=True)
        matrix.data[np.isnan(matrix.data)] = 0
        matrix.eliminate_zeros()
    else:
        numbers = {term: number for number, term in enumerate(terms)}
        cells = table.others[column]
        pairs = [(i, numbers[t]) for i, cell in enumerate(cells) for t in _terms(cell, kind) if t in numbers]
        ends = np.array(pairs, np.int32).reshape(-1, 2).T
        matrix = sp.csr_array((np.ones(len(pairs)), tuple(ends)), shape=(len(cells), len(terms)))
    return matrix, (np.diff(matrix.indptr) > 0).astype(float)


def _scales(matrix: Any, kind: str, present: np.ndarray) -> np.ndarray:
    """What `_scaled` needs for each column.

    For numbers the rows are the median, the inverse spread, and the mean and inverse standard deviation after
    `arcsinh`. For the other kinds, the one row is each term's rarity over the root of its typical count.
    """
    if kind == "numbers":
        masked = np.ma.masked_invalid(matrix)
        middle = np.ma.median(masked, axis=0)
        spread = 3 * abs(masked - middle).mean(axis=0)  # masked division leaves out the constant columns
        squashed = np.ma.arcsinh((masked - middle) / spread)
        return np.ma.stack([middle, 1 / spread, squashed.mean(axis=0), 1 / squashed.std(axis=0)]).filled(0)
    uses = np.bincount(matrix.indices, minlength=matrix.shape[1])
    typical = np.bincount(matrix.indices, np.abs(matrix.data), matrix.shape[1]) / np.maximum(uses, 1)
    rarity = 1 + np.log((1 + present.sum()) / (1 + uses))
    return np.divide(rarity, np.sqrt(typical), out=np.zeros(len(uses)), where=uses > 1)[None]


def _scaled(matrix: Any, kind: str, scales: np.ndarray) -> Any:
    """Draw in the tails of numbers and standardise them. Other kinds become TF-IDF of roots, in unit rows."""
    if kind == "numbers":
        return np.nan_to_num((np.arcsinh((matrix - scales[0]) * scales[1]) - scales[2]) * scales[3])
    matrix = matrix.sign().multiply(abs(matrix).sqrt()) @ sp.diags_array(scales[0])
    return sp.diags_array(1 / np.maximum(np.sqrt(matrix.power(2).sum(axis=1)), 1e-30)) @ matrix


def _projected(matrix: Any, present: np.ndarray, centre: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """The centred rows along `axes`. Centring after the product keeps a sparse matrix sparse."""
    return matrix @ axes - np.outer(present, centre @ axes)


def _principal(matrix: Any, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row, and the leading axes around it."""
    centre, columns = matrix.sum(axis=0) / present.sum(), matrix.shape[1]
    axes = np.random.default_rng(0).normal(size=(columns, min(columns, RANK + SPARE)))
    for _ in range(ROUNDS if columns > RANK + SPARE else 0):
        rows = _projected(matrix, present, centre, axes)
        axes = np.linalg.qr(matrix.T @ rows - np.outer(centre, present @ rows))[0]
    axes = np.linalg.qr(axes)[0]
    rows = _projected(matrix, present, centre, axes)
    squares, turn = np.linalg.eigh(rows.T @ rows)
    return centre, (axes @ turn)[:, squares > 1e-9 * present.sum()][:, ::-1][:, :RANK]


def _coarseness(values: np.ndarray) -> float:
    """The noise, over the variance, at which explaining rows that recur saves just their entropy.

    Without it a Gaussian would save without bound on a category, whose rows are a few points.
    """
    probe = np.random.default_rng(0).normal(size=values.shape[1])
    uses = np.unique_counts(np.round(np.dot(values, probe), 9)).counts
    entropy = -np.sum(uses * np.log(uses / len(values))) / len(values)
    recurring = uses[uses > 1].sum() / len(values)
    return float(recurring / np.expm1(2 * max(entropy, 1e-3) / max(values.shape[1], 1)))
