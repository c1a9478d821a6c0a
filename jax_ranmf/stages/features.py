"""Node features in the factorisation, the polish and the judge: each cluster has a Gaussian of its own."""

from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jax_ranmf.core.algebra import matmul

LEAST_VARIANCE = 1e-3  # of a direction within the clusters, as a share of its whole variance


class Points(NamedTuple):
    """Features in uncorrelated directions, with mean zero. Sums of rows stand for clusters."""

    values: Any  # a row for each node
    known: Any  # the share of each node's features that is not missing
    variances: Any  # of each direction, noise included; zero for one that is not in use


def unexplained(values: Array, W: Array, H: Array) -> Array:
    """The penalty `‖X − W Wᵀ X‖²` for unit columns of W, without its n × r residual."""
    sums = matmul(W.T, values)
    return jnp.sum(values**2) - 2 * jnp.sum(sums**2) + jnp.sum(matmul(W.T, W, sums) * sums)


def evidence(points: Points, weight: Array, posterior: Array) -> Array:
    """The log-probability of each node's features in each cluster, up to a constant for the node."""
    clusters = Points(matmul(posterior.T, points.values), matmul(points.known, posterior), points.variances)
    slopes, offsets = discriminant(clusters, jnp)
    return weight * (matmul(points.values, slopes.T) + points.known[:, None] * offsets[None])


def discriminant(clusters: Points, xp: ModuleType) -> tuple[Any, Any]:
    """Each cluster's log-probability per unit of each direction, and for a node with nothing missing."""
    means = clusters.values / (clusters.known[:, None] + 1)  # one more member at the mean of all
    within = clusters.variances * _left_over(clusters, xp)
    used = clusters.variances > 0
    slopes = means * (used / xp.where(used, within, 1))[None]
    return slopes, -xp.sum(slopes * means, axis=1) / 2


def saving(clusters: Points, xp: ModuleType) -> Any:
    """The nats that a mean for each cluster saves, less what a partition at random would."""
    chance = xp.sum(clusters.variances > 0) * (xp.sum(clusters.known > 0) - 1)
    return -(xp.sum(clusters.known) * xp.sum(xp.log(_left_over(clusters, xp))) + chance) / 2


def cost_of_means(clusters: Points, xp: ModuleType) -> Any:
    """The further nats that stating the means takes, under the Gaussian prior that fits each direction."""
    free = xp.maximum(xp.sum(clusters.known > 0) - 1, 1)
    over_chance = -xp.sum(clusters.known) * xp.log(_left_over(clusters, xp)) / free
    return free * xp.sum(xp.log(xp.maximum(over_chance, 1))) / 2


def _left_over(clusters: Points, xp: ModuleType) -> Any:
    """The share of each direction's variance that lies within the clusters."""
    between = xp.sum(clusters.values**2 / xp.maximum(clusters.known, 1)[:, None], axis=0)
    return xp.maximum(
        1 - between / xp.maximum(xp.sum(clusters.known) * clusters.variances, 1e-20), LEAST_VARIANCE
    )
