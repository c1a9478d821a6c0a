"""The objective: its value, its hand-written gradient, and how far a point is from stationary.

The core works on W transposed, as `Wt` of shape (k, n); `wide` says why.
Nothing here is n × n. The loss on senders is the loss on receivers of (Aᵀ, Hᵀ), so each formula is
written once, for the columns of a *view*, and the objective is a sum over one or two views.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jax_ranmf.core.algebra import matmul, safe_divide, safe_sqrt
from jax_ranmf.core.graph import Graph, SparseGraph
from jax_ranmf.core.models import Model, ModelOfH, ModelOfW
from jax_ranmf.core.penalty import Penalty
from jax_ranmf.core.regulariser import Regulariser
from jax_ranmf.core.wide import by_node, inner, mix, sum_rows

PerView = tuple[Array, ...]

FAINTEST_ROW = 1e-10  # whose growth counts, relative to W. The solvers hold fainter ones at a floor.


class Point(NamedTuple):
    """Factors, with the products that every formula reuses. `Problem.at` makes one."""

    stored: Array  # W or its transpose
    H: Array
    gram: Array  # Wᵀ W
    P: PerView  # Aᵀ W

    @classmethod
    def of(cls, Wt: Array, H: Array, P: PerView) -> "Point":
        return cls(Wt.T if by_node(len(H), Wt.size) else Wt, H, inner(Wt, Wt), P)

    @property
    def Wt(self) -> Array:
        turned = by_node(self.H.shape[-1], self.stored.shape[-2] * self.stored.shape[-1])
        return self.stored.mT if turned else self.stored

    @property
    def W(self) -> Array:
        return self.Wt.mT


class _View(NamedTuple):
    """One side of the objective, turned so that it is a loss on columns."""

    flipped: bool
    parts: tuple[Graph, ...]  # they add up to A
    H: Array
    Pt: Array
    squares: Array


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Problem:
    """A graph and the objective to minimise on it. `make_problem` builds one."""

    graph: Graph
    gamma: Array
    squares: PerView  # squared column norms
    held_out: SparseGraph | None
    allowed: Array | None  # (k, n)
    regulariser: Regulariser | None
    loss: Partial
    flips: tuple[bool, ...] = field(metadata={"static": True})  # False for receivers, True for senders
    penalty: Penalty | None = None

    @property
    def unpenalised(self) -> "Problem":
        """The problem without the user's penalty. Its models' `push` and `pull` are both non-negative."""
        return replace(self, penalty=None)

    def at(self, Wt: Array, H: Array) -> Point:
        """The point for these factors. It costs one sparse product per view."""
        P = tuple(_turned(self.graph, not flipped).dot(Wt.T) for flipped in self.flips)
        return Point.of(Wt, H, P)

    def residuals(self, point: Point) -> PerView:
        """Each node's squared residual."""

        def residual(view: _View) -> Array:
            fitted = mix(matmul(view.H.T, point.gram, view.H), point.Wt)
            r2 = view.squares + sum_rows(point.Wt * (fitted - 2 * mix(view.H.T, view.Pt)))
            return jnp.where(r2 < 0, 0, r2)  # the expansion can round below zero

        return tuple(map(residual, self._views(point)))

    def node_weights(self, residuals: PerView) -> PerView:
        """The diagonal of D: the slope of the loss in each squared residual."""
        return jax.grad(self._total)(residuals)

    def value(self, point: Point) -> Array:
        """The objective."""
        return self._total(self.residuals(point)) + self.added_terms(point)

    def added_terms(self, point: Point) -> Array | float:
        """The graph regulariser's and the penalty's part of the objective."""
        total = 0.0 if self.regulariser is None else self.regulariser.value(point.Wt)
        return total if self.penalty is None else total + self.penalty.value(point.Wt, point.H)

    def model_of_W(self, point: Point, weights: PerView) -> ModelOfW:
        """The quadratic model in W, for node weights `weights`. It costs one sparse product per view."""
        pull, B, M = jnp.zeros_like(point.Wt), jnp.zeros_like(point.H), []
        for view, d in zip(self._views(point), weights, strict=True):
            DWt = d[None] * point.Wt
            Zt = sum(part.dot(DWt.T).T for part in view.parts)
            pull += mix(view.H, jnp.asarray(Zt)) + d[None] * mix(view.H.T, view.Pt)
            B += matmul(view.H, inner(point.Wt, DWt), view.H.T)
            M.append(matmul(view.H.T, point.gram, view.H))
        model = ModelOfW(pull, B, weights, tuple(M))
        if self.regulariser is not None:
            model = model.plus(self.regulariser.model(point.Wt))
        return model if self.penalty is None else model.plus(self.penalty.model_of_W(point.Wt, point.H))

    def model_of_H(self, point: Point, weights: PerView) -> ModelOfH:
        """The quadratic model in H, for node weights `weights`."""
        pull, sides = jnp.zeros_like(point.H), []
        for view, d in zip(self._views(point), weights, strict=True):
            DWt = d[None] * point.Wt
            # XLA's fast CPU kernel does not take this product in the other order.
            pull += _turned(lax.optimization_barrier(inner(DWt, view.Pt)), not view.flipped)
            weighted = inner(point.Wt, DWt)
            sides.append((weighted, point.gram) if view.flipped else (point.gram, weighted))
        left, right = zip(*sides, strict=True)
        model = ModelOfH(pull, left, right)
        return model if self.penalty is None else model.plus(self.penalty.model_of_H(point.Wt, point.H))

    def models(self, point: Point) -> tuple[ModelOfW, ModelOfH]:
        """Both quadratic models, with the point's own node weights."""
        weights = self.node_weights(self.residuals(point))
        return self.model_of_W(point, weights), self.model_of_H(point, weights)

    def gradient(self, point: Point) -> tuple[Array, Array]:
        """The gradient of the objective in `Wt` and in H."""
        of_W, of_H = self.unpenalised.models(point)
        slopes = 2 * (of_W.push(point.Wt) - of_W.pull), 2 * (of_H.push(point.H) - of_H.pull)
        if self.penalty is None:
            return slopes
        return jax.tree.map(jnp.add, slopes, jax.grad(self.penalty.inside, (0, 1))(point.Wt, point.H))

    def unrest(self, point: Point) -> tuple[Array, Array]:
        """The KKT residual, and the largest share by which its Newton step lengthens a row of W.

        The residual is the relative length of a projected diagonal Newton step, which is zero just at a KKT
        point. Lengths are weighted by the curvature, so neither the scale of W nor the unit of A matters.
        """

        def sums(x: Array, model: Model, allowed: Array | None) -> tuple[Array, Array, Array]:
            curvature = model.diagonal()
            move = -jnp.minimum(x, safe_divide(model.push(x) - model.pull, curvature))
            move = move if allowed is None else jnp.where(allowed, move, 0)
            return curvature * move**2, curvature * x**2, curvature * x * move

        of_W, of_H = self.models(point)
        (moved, size, growth), in_H = sums(point.Wt, of_W, self.allowed), sums(point.H, of_H, None)
        size, growth = sum_rows(size), sum_rows(growth)
        residual = jnp.maximum(
            safe_divide(moved.sum(), size.sum()), safe_divide(in_H[0].sum(), in_H[1].sum())
        )
        seen = size > FAINTEST_ROW**2 * size.sum()
        return safe_sqrt(residual), jnp.max(jnp.where(seen, growth / jnp.where(seen, size, 1), 0))

    def _total(self, residuals: PerView) -> Array:
        return jnp.asarray(sum(jnp.sum(self.loss(r2, self.gamma)) for r2 in residuals))

    def _views(self, point: Point) -> Iterator[_View]:
        """Held-out entries are filled in with the model's own values, so their residual is zero."""
        filling = None
        if self.held_out is not None:
            filling = self.held_out.sampled(matmul(point.W, point.H), point.W)
        for flipped, P, squares in zip(self.flips, point.P, self.squares, strict=True):
            parts: tuple[Graph, ...] = (_turned(self.graph, flipped),)
            if filling is not None:
                part = _turned(filling, flipped)
                parts, P, squares = (
                    (*parts, part),
                    P + part.T.dot(point.W),
                    squares + part.T.row_squares(),
                )
            yield _View(flipped, parts, _turned(point.H, flipped), P.T, squares)


def _turned(matrix: Any, flipped: bool) -> Any:
    return matrix.T if flipped else matrix
