"""What the pictures share: the figure, the colours, the labels and saving."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from jax_ranmf.errors import import_extra
from jax_ranmf.outputs.destination import FilePath, suffix_of, writing
from jax_ranmf.outputs.level import Level
from jax_ranmf.wording import clipped

INK, ACCENT, FAINT = "#27496d", "#d1495b", "#8a94a0"

_DPI = 130


def matplotlib(module: str) -> ModuleType:
    """One of matplotlib's modules, imported when a picture is first asked for."""
    return import_extra(f"matplotlib.{module}", "plot", "Drawing a picture")


def new_figure(width: float, height: float) -> Any:
    figure = matplotlib("figure").Figure((width, height), dpi=_DPI, layout="constrained")
    figure._repr_png_ = partial(_png, figure)  # notebooks show only pyplot's figures by themselves
    return figure


def axes(ax: Any, title: str, size: tuple[float, float] = (6, 4)) -> Any:
    """The caller's axes, or those of a new figure, with a title."""
    ax = new_figure(*size).add_subplot() if ax is None else ax
    ax.set_title(title, loc="left", fontsize=11, fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=8)
    return ax


def cluster_colours(k: int) -> np.ndarray:
    """An RGB row for each cluster, the same in every picture. They repeat after twenty."""
    pairs = np.array(matplotlib("cm").tab20.colors)
    return np.concatenate([pairs[::2], pairs[1::2]])[np.arange(k) % len(pairs)]


def short(name: object, most: int = 24) -> str:
    """A name as one short line, with the dollar signs escaped that matplotlib would read as a formula."""
    text = "".join(character if character.isprintable() else " " for character in str(name))
    return clipped(text, most).replace("$", r"\$")


def cluster_title(view: Level, cluster: int, most: int = 24) -> str:
    """A cluster's number and its description."""
    return f"{cluster} {short(view.descriptions[cluster], most)}".rstrip()


def picture_format(path: FilePath) -> str:
    """The format that a path asks for, once it is sure that a picture can be drawn at all."""
    suffix = suffix_of(path, ("", ".png", ".svg", ".pdf"), "a picture")
    matplotlib("figure")
    return suffix[1:] or "png"


def save_figure(figure: Any, path: FilePath) -> None:
    kind = picture_format(path)
    with writing(path) as stream, ignoring_missing_glyphs():
        figure.savefig(stream, format=kind)


@contextmanager
def ignoring_missing_glyphs() -> Iterator[None]:
    """matplotlib warns once for every letter of a name that its font lacks."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _png(figure: Any) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png")
    return stream.getvalue()
