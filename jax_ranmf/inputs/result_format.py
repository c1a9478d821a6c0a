"""What the writer and the reader of this package's delimited results agree on."""

import re

_HEADER = re.compile(rb"node([,\t])cluster\1confidence\1outlier_score")

_FORMULA_START = r"'*(?:\s*[=+\-@]|[\t\r])"
_HARMLESS = r"(?:[+-]|[+-](?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|@[\w.@-]*)\Z"  # signs, numbers and handles
_NEEDS_GUARD = re.compile(f"(?!{_HARMLESS}){_FORMULA_START}")
_GUARDED = re.compile(f"'{_FORMULA_START}")


def result_separator(data: bytes) -> str | None:
    """The separator of a node table, or None for any other text."""
    header = _HEADER.match(data)
    return header[1].decode() if header else None


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula, or that looks guarded."""
    return "'" + text if _NEEDS_GUARD.match(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if _GUARDED.match(text) else text
