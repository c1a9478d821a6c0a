"""Results in words and aligned columns, for people to read."""

import json
import sys
from collections.abc import Mapping, Sequence

from jax_ranmf.outputs import findings
from jax_ranmf.outputs.destination import writing
from jax_ranmf.outputs.level import Level
from jax_ranmf.outputs.tables import cluster_columns
from jax_ranmf.wording import counted

_MOST_SIZES = 12


def note(text: str, quiet: bool) -> None:
    if not quiet:
        print(text, file=sys.stderr)


def show(text: str) -> None:
    with writing("-") as stream:
        stream.write(f"{text}\n".encode())


def show_figures(figures: Mapping[str, float], as_json: bool, digits: str) -> None:
    """Print named numbers. `digits` is the format of those that are not counts."""
    cells = [(name, format(value, "," if type(value) is int else digits)) for name, value in figures.items()]
    show(json.dumps(figures, indent=2) if as_json else aligned(cells))


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def fit_summary(view: Level) -> str:
    """A line of figures, and then whatever the user should know about them."""
    model, sizes = view.model, findings.filled_sizes(view).tolist()
    chosen = " (k chosen automatically)" if model.n_clusters == "auto" and view.is_chosen else ""
    shown = ", ".join(map(str, sizes[:_MOST_SIZES])) + (", …" if len(sizes) > _MOST_SIZES else "")
    parts = [f"{counted(len(sizes), 'cluster')}{chosen} of {shown} nodes"]
    if alone := len(view.labels) - sum(sizes):
        parts.append(f"{counted(alone, 'node')} in no cluster, labelled -1")
    if len(sizes) > 1:
        parts.append(f"{findings.weight_inside(view):.0%} of the weight stays inside clusters")
        if model.agreement_ >= 0:
            parts.append(f"expected agreement between seeds {model.agreement_:.2f}")
    if odd := int(model.outliers_.sum()):
        parts.append(counted(odd, "outlier"))
    kind = findings.kind(view) if model.structure_ == "both" or len(sizes) == 1 else ""
    return "\n".join(filter(None, ["; ".join(parts), kind, *findings.doubts(view), *findings.further(view)]))


def cluster_overview(view: Level) -> str:
    columns = cluster_columns(view)
    rows = [("cluster", "nodes", "kept inside", "sends most to", "marks")]
    for cluster, size in enumerate(columns["size"]):
        lists = (", ".join(map(str, columns[key][cluster])) for key in ("main_destinations", "marks"))
        rows.append((str(cluster), str(size), f"{columns['share_inside'][cluster]:.0%}", *lists))  # type: ignore[arg-type]
    return aligned(rows)
