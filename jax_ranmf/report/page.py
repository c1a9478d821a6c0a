"""Fill the templates: the whole page, or the short form that a notebook shows."""

import base64
import hashlib
import io
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from jax_ranmf.outputs.destination import FilePath, suffix_of, writing
from jax_ranmf.outputs.level import Level, level_of
from jax_ranmf.plots.adjacency import plot_adjacency
from jax_ranmf.plots.canvas import cluster_colours, ignoring_missing_glyphs, matplotlib
from jax_ranmf.plots.flows import plot_flows
from jax_ranmf.report import content, drawings
from jax_ranmf.report.index import search_index
from jax_ranmf.wording import clipped, counted

_MOST_BYTES = 9_500_000
_SEARCH_SHARE = 0.35  # of those bytes is kept free for the search
_MOST = {"cards": 2500, "branches": 6000, "drawings": 50, "ring": 32, "flows": 10, "odd": 25, "edges": 10}
_NOTEBOOK_ROWS = 10


def write_report(model: Any, path: FilePath, *, level: int | None = None) -> None:
    """Write one HTML page that needs no network and no other file. It holds names and attributes."""
    check_report(path)
    page = report_html(level_of(model, level))
    with writing(path) as stream:
        stream.write(page.encode(errors="replace"))


def check_report(path: FilePath) -> None:
    """Refuse a name that is not a page's, or a machine without matplotlib."""
    suffix_of(path, ("", ".html", ".htm"), "a report")
    matplotlib("figure")


def report_html(view: Level) -> str:
    """The whole page. Cards are dropped until they fit, and the search gets the room that is left."""
    drawn = content.largest_clusters(view, _MOST["drawings"])
    branches, levels_shown = content.tree(view, _MOST["branches"]) if len(view.model.levels_) > 1 else ([], 1)
    script = files(__package__).joinpath("templates/page.js").read_text("utf-8")
    values: dict[str, Any] = {
        "view": view,
        "chosen": view.at(level_of(view.model).number),
        "opening": content.opening(view),
        "colours": list(map(matplotlib("colors").to_hex, cluster_colours(20))),
        "ring": _image(
            plot_flows(view, _bare_axes(4.8), most=_MOST["ring"]), xlim=(-1.3, 1.3), ylim=(-1.3, 1.3)
        ),
        "matrix": _image(plot_adjacency(view, _bare_axes(4.6))),
        "flows": content.heaviest_flows(view, _MOST["flows"]),
        "branches": branches,
        "levels_shown": levels_shown,
        "odd_nodes": content.odd_nodes(view, _MOST["odd"]),
        "odd_edges": content.odd_edges(view, _MOST["edges"]),
        "drawn": drawn,
        "drawings": drawings.draw_all(view, drawn),
        "canvas": (drawings.WIDTH, drawings.HEIGHT),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    template, cards = _templates().get_template("page.html"), content.cards(view, _MOST["cards"])
    while True:
        size = len(template.render(values, cards=cards, index=None).encode(errors="replace"))
        if size <= (1 - _SEARCH_SHARE) * _MOST_BYTES or not cards:
            break
        cards = cards[: len(cards) // 2]
    return template.render(values, cards=cards, index=search_index(view, max(_MOST_BYTES - size, 10**5)))


def notebook_html(model: Any) -> str:
    """The finding and the largest clusters, with no script and no picture."""
    view = level_of(model)
    values = {"view": view, "opening": content.opening(view), "cards": content.cards(view, _NOTEBOOK_ROWS)}
    return _templates().get_template("notebook.html").render(values)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}",
        number=lambda value: f"{value:,.0f}" if value >= 1000 else f"{value:.3g}",
        counted=lambda count, noun: counted(int(count), noun),
        clip=clipped,
    )
    return environment


def _bare_axes(inches: float) -> Any:
    """Axes that fill their figure. Saving adds the room for their labels."""
    return matplotlib("figure").Figure((inches, inches)).add_axes((0, 0, 1, 1))


def _image(figure: Any, **limits: tuple[float, float]) -> str:
    """A figure as SVG in a data address. As an image it runs nothing, and has the browser's fonts."""
    stream = io.BytesIO()
    figure.axes[0].set_title("", loc="left")
    figure.axes[0].set(**limits)
    with (
        matplotlib("style").context({"svg.fonttype": "none", "svg.hashsalt": "ranmf"}),
        ignoring_missing_glyphs(),
    ):
        figure.savefig(stream, format="svg", metadata={"Date": None}, bbox_inches="tight")
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
