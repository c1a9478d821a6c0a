"""What the usual names of columns and attributes mean, in any letter case and spelling."""

import re
from collections.abc import Sequence
from decimal import Decimal
from unicodedata import normalize

import numpy as np


def _table(text: str) -> list[str]:
    return re.split(r",\s*", text.strip())


# Each pair is the source's name and then the target's, most telling first.
SURE_ENDS = _table("source target, src dst, src dest, src tgt, src trg, source destination, source dest")
_USUAL_ENDS = _table("""
    from to, origin destination, origin dest, orig dest, sender receiver, sender recipient, citing cited,
    presynaptic postsynaptic, follower followee, follower followed, exporter importer, caller callee,
    payer payee, parent child, source sink, ego alter, regulator target, tf target, quelle ziel, von nach,
    origen destino, source cible""")
_WEAK_ENDS = _table("pre post, start end, u v, i j, row col, row column, 1 2, a b")  # often mean other things
_FILLER = set(_table("id, ids, node, nodes, vertex, name, index, idx"))
_WEIGHTS = set(
    _table("""
    weight, weights, wt, wgt, w, value, values, val, count, counts, cnt, n, num, amount, strength, freq,
    frequency, flow, volume, score, rating, synapses, quantity, total, intensity, gewicht, poids, peso""")
)
_TIMES = set(
    _table("""
    time, timestamp, timeset, ts, t, date, datetime, year, month, week, day, hour, epoch, unixtime, created,
    updated, start, end, at""")
)
_IDS = set(_table("id, ids, uid, uuid, key, index, idx, unnamed, code, type, label, rowid, edgeid"))
NODE_NAMES = _table("node, nodeid, id, nodename, name, vertex, nodes")
LABEL_NAMES = _table("""
    cluster, class, community, group, modularityclass, category, truelabel, label, labels, truth, block,
    partition, type""")

_TOTALS = _table("total, totals, sum, grand total, all, gesamt, gesamtergebnis, summe, total général")

NO_STORED_VALUE = "=…"
SHEET_ERRORS = _table("""
    #N/A, #DIV/0!, #REF!, #VALUE!, #NAME?, #NUM!, #NULL!, #SPILL!, #CALC!, #FIELD!, #BLOCKED!, #CONNECT!,
    #UNKNOWN!, #BUSY!, #GETTING_DATA, #ERROR!""")
NO_VALUES = {
    "\\N": "a database's mark for a missing value. Fill it in, or remove its row",
    NO_STORED_VALUE: "a formula with no stored value. Open the workbook in a spreadsheet and save it again",
    **dict.fromkeys(SHEET_ERRORS, "a spreadsheet's error. Correct that cell, or remove its row"),
}
"""The cells that are neither names nor numbers, with what each is and what to do."""

DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")
_NUMBER = re.compile(r"[-+]?(\d+([., '\u00a0\u202f]\d{3})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def is_null(value: object) -> bool:
    """Whether a value is None, NaN, or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def text_of(value: object) -> str:
    """A typed value as a name: "" for a null, and "12" for the number 12 however it is stored."""
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, float | np.floating | Decimal) and abs(float(value)) < 1e30 and value == int(value):
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if is_null(value) else str(value)


def is_total(name: object) -> bool:
    """Whether a name is what pandas or a spreadsheet calls its totals."""
    return str(name).casefold().strip(" :") in _TOTALS


def loosely(name: object) -> object:
    """What is left of a node's name without its letter case, padding, Unicode form and a final ".0"."""
    return normalize("NFKC", name).casefold().strip().removesuffix(".0") if isinstance(name, str) else name


def words(name: object) -> list[str]:
    """Split "FromNodeId", "from_node_id" or "From node (id)" into the same words."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def end_columns(names: Sequence[str], only_sure: bool = False) -> tuple[list[int], list[int]]:
    """The columns that could be the source and the target, by the most telling pair of names present.

    "source" is preferred to "source_id", that to "from", and that to "source_airport".
    """
    marks = (":START_ID|^_start$", ":END_ID|^_end$")
    neo4j = [[i for i, name in enumerate(names) if re.search(mark, name)] for mark in marks]
    if all(neo4j):
        return neo4j[0], neo4j[1]
    split = [[] if is_number(name) else words(name) for name in names]
    pairs = SURE_ENDS if only_sure else SURE_ENDS + _USUAL_ENDS
    for qualified in (False, True):
        for pair in pairs:
            if found := _match(split, pair, qualified):
                return found
    for pair in [] if only_sure else _WEAK_ENDS:
        if pair == "1 2" and _match(split, "2 3", True) and _match(split, "3 4", True):
            continue  # numbered columns, as in a matrix
        if found := _match(split, pair, True):
            before = names[: min(found[0] + found[1])]
            if sum(not (is_weight(name) or is_id_or_time(name)) for name in before) < 2:
                return found
    return [], []


def _match(split: list[list[str]], pair: str, qualified: bool) -> tuple[list[int], list[int]] | None:
    """The columns named by a pair. A qualifier must be shared: "from_city" goes with "to_city"."""
    sides: list[dict[frozenset[str], list[int]]] = [{}, {}]
    for word, side in zip(pair.split(), sides, strict=True):
        for i, parts in enumerate(split):
            if len(parts) == 1 and parts[0] in (word + "id", word + "node", word + "nodeid"):
                parts = [word, "id"]
            if word in parts and parts not in (["a"], ["b"]):
                side.setdefault(frozenset(parts) - {word}, []).append(i)
    matches = [
        (len(rest) + len(other) + 10 * len(rest - _FILLER), "id" not in rest, sources, targets)
        for rest, sources in sides[0].items()
        for other, targets in sides[1].items()
        if rest - _FILLER == other - _FILLER and sources != targets
        if rest <= _FILLER or (qualified and rest.isdisjoint(_TIMES | _WEIGHTS))
    ]
    if not matches:
        return None
    best = [match for match in matches if match[:2] == min(matches)[:2]]
    return [i for match in best for i in match[2]], [i for match in best for i in match[3]]


def is_weight(name: object) -> bool:
    """Whether a name says "weight", as "Weight", "n_calls" and "amount (EUR)" do."""
    parts = words(name)
    return not _WEIGHTS.isdisjoint(parts) and not is_id_or_time(name)


def is_time(name: object) -> bool:
    return not _TIMES.isdisjoint(words(name))


def is_id_or_time(name: object) -> bool:
    """Whether a name marks numbers that measure nothing. A column without a name is a row index."""
    parts = words(name)
    return not parts or not (_IDS | _TIMES).isdisjoint(parts)


def best_weights(names: Sequence[object]) -> list[int]:
    """The positions of the names that say "weight" most plainly."""
    found = [i for i, name in enumerate(names) if is_weight(name)]
    plain = [i for i in found if words(names[i]) in (["weight"], ["weights"])]
    return plain or [i for i in found if "weight" in words(names[i])] or found


def find(names: Sequence[str], usual: Sequence[str]) -> list[int]:
    """The positions of the names that are among the usual ones, in the order of the usual ones."""
    keys = ["".join(words(name)) for name in names]
    return [keys.index(key) for key in usual if key in keys]
