"""Counts and values as they appear in messages."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun: "1 edge", "2,000 edges"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(values: Sequence[object], most: int = 12) -> str:
    """Quote the first few values for a message."""
    return ", ".join(map(quoted, values[:most])) + (", …" if len(values) > most else "")


def quoted(value: object) -> str:
    """Quote a value for a message, on one short line."""
    return clipped(repr(value))


def clipped(value: object, most: int = 60) -> str:
    """A value as text of at most `most` characters, which ends in "…" if it was cut."""
    text = str(value)
    return text if len(text) <= most else text[: most - 1] + "…"
