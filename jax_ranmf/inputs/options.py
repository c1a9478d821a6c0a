"""The options that settle what an input leaves open."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from jax_ranmf.errors import InputError
from jax_ranmf.wording import listed

TABLE_FORMATS = ("text", "parquet", "feather", "xlsx", "json")
READERS = {
    **dict.fromkeys(TABLE_FORMATS, "table_files"),
    **dict.fromkeys(["mtx", "npz", "npy", "mat"], "matrix_files"),
    **dict.fromkeys(["graphml", "gexf"], "xml_files"),
    **dict.fromkeys(["adjlist", "lgl"], "list_files"),
    **{"json": "json_files", "gml": "gml", "pajek": "pajek"},
}
"""The module that reads each format."""
CHOICES = {
    "format": tuple(READERS),
    "layout": ("edges", "matrix"),
    "negative": ("drop", "absolute"),
    "decimal": (".", ","),
}

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input. `None` means "work it out"; `CHOICES` lists the fixed sets of values."""

    source: Hashable = None
    """The column where edges start: its name, or its position from 1."""
    target: Hashable = None
    """The column where edges end."""
    weight: Hashable = None
    """The column or edge attribute with the weights. `False` gives every listed edge the weight 1."""
    negative: str | None = None
    """The way through for signed data: "drop" the negative edges, or take "absolute" values."""
    undirected: bool = False
    """Count every edge in both directions."""
    select: str | None = None
    """Which matrix, sheet, network, relations or archive member to read. Commas separate several."""
    names: str | None = None
    """The node attribute that names the nodes of a graph."""
    format: str | None = None
    """The file format, in place of the one that the content shows."""
    layout: str | None = None
    """Whether a table lists "edges" or is an adjacency "matrix"."""
    header: bool | None = None
    """Whether the first row of a table holds column names."""
    separator: str | None = None
    """The character between fields, or "tab" or "space"."""
    decimal: str | None = None
    """The decimal mark of numbers written as text."""
    encoding: str = "utf-8"
    """The encoding of a text file."""
    two_mode: bool | None = None
    """Whether sources and targets are different kinds of node, even where they have the same name."""

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"--{name} / {name}= must be one of {listed(allowed, 20)}, not {value!r}.")
        if self.weight is True:
            object.__setattr__(self, "weight", None)
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(separator.encode()) != 1 or separator in '"\r\n\0':
                raise InputError(
                    f"--separator / separator= must be one character, 'tab' or 'space', not {separator!r}."
                )
            object.__setattr__(self, "separator", separator)

    def for_readers(self) -> "ReadOptions":
        """The options to read with. Ignored weights are still read if their signs decide which edges stay."""
        return replace(self, weight=None) if self.weight is False and self.negative == "drop" else self

    def selects(self, *names: str) -> bool:
        """Whether `select` gives one of these names, alone or in a list."""
        parts = [] if self.select is None else [str(self.select), *str(self.select).split(",")]
        return any(name in (part, part.strip(" :")) for name in names for part in parts)

    def choose(
        self, present: Sequence[str], noun: str, likely: Sequence[str] = (), only_is_enough: bool = False
    ) -> str:
        """The part of a file to read: the selected one, or else the only likely one, or else the only one.

        With `only_is_enough`, `select` may be meant for something inside the only part.
        """
        if self.select in present:
            return str(self.select)
        if len(chosen := list(filter(self.selects, present))) == 1:
            return chosen[0]
        if not present:
            raise InputError(f"The file holds no {noun}. Check that it is the right file.")
        candidates = likely or present
        if (self.select is None or only_is_enough) and len(candidates) == 1:
            return candidates[0]
        cause = f"more than one {noun}" if self.select is None else f"no {noun} called {self.select!r}"
        raise InputError(f"The file holds {cause}. Choose from {listed(candidates)} with --select / select=.")
