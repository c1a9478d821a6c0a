"""The graph regulariser `λ tr(Wᵀ (Deg − S) W)` of regularised ANMF (Tosyali et al. 2019).

S is applied through products and never formed. The term is taken at unit columns of W: otherwise
shrinking W and growing H would remove it without changing the model.
"""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jax_ranmf.core.algebra import safe_divide, safe_sqrt
from jax_ranmf.core.arguments import require_number
from jax_ranmf.core.graph import Graph, as_graph, require_nonnegative
from jax_ranmf.core.models import ModelOfW
from jax_ranmf.errors import InputError, choose


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Regulariser:
    graph: Graph
    strength: Array
    cosine: bool = field(metadata={"static": True})

    def value(self, Wt: Array) -> Array:
        return self._parts(Wt)[2].sum()

    def model(self, Wt: Array) -> ModelOfW:
        """A model whose `pull` and `ridge` are both non-negative."""
        neighbours, degrees, roughness = self._parts(Wt)
        scale = safe_divide(1.0, jnp.sum(Wt**2, axis=1))
        pull = scale[:, None] * (neighbours + roughness[:, None] * Wt)
        return ModelOfW(pull, jnp.zeros((len(Wt),) * 2, Wt.dtype), ridge=jnp.outer(scale, degrees))

    def _parts(self, Wt: Array) -> tuple[Array, Array, Array]:
        """`(λ S W)ᵀ`, the degrees of `λ S`, and each column's share of the term."""
        both = self.strength * self._similar(jnp.vstack([Wt, jnp.ones_like(Wt[:1])]).T).T
        neighbours, degrees = both[:-1], both[-1]
        roughness = jnp.sum(Wt * (degrees[None] * Wt - neighbours), axis=1)
        return neighbours, degrees, safe_divide(roughness, jnp.sum(Wt**2, axis=1))

    def _similar(self, dense: Array) -> Array:
        def one_way(graph: Graph) -> Array:
            if not self.cosine:
                return graph.dot(dense)
            scale = safe_divide(1.0, safe_sqrt(graph.row_squares()))[:, None]
            return scale * graph.dot(graph.T.dot(scale * dense))

        return one_way(self.graph) + one_way(self.graph.T)


def make_regulariser(graph: Graph, smoothness: ArrayLike, similarity: Any) -> Regulariser:
    require_number(smoothness, "smoothness")
    strength = require_nonnegative(smoothness, "smoothness").astype(graph.dtype)
    if similarity is None or isinstance(similarity, str):
        cosine = choose({"links": False, "cosine": True}, similarity or "links", "similarity")
        return Regulariser(graph, strength, cosine)
    similarity = as_graph(similarity)
    if similarity.n != graph.n:
        raise InputError(f"similarity has {similarity.n} nodes, and the graph has {graph.n}.")
    return Regulariser(similarity, strength, False)
