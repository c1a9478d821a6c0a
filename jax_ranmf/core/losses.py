"""Losses of one node, as functions of its squared residual and the scale gamma.

Any elementwise function `loss(r2, gamma)` that rises and is concave in `r2` works in their place.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jax_ranmf.errors import choose

Loss = Callable[[Array, Array], Array]


def cauchy(r2: Array, gamma: Array) -> Array:
    """`ln(r² + γ²)`: the paper's loss."""
    return jnp.log(r2 + gamma**2)


def gaussian(r2: Array, gamma: Array) -> Array:
    """`r²`: plain ANMF (Wang et al. 2011). Gamma has no effect."""
    return r2


def l21(r2: Array, gamma: Array) -> Array:
    """`r`: the L2,1 norm, rounded off below `γ / 100` so that an exact fit has a finite weight."""
    return jnp.sqrt(r2 + (gamma / 100) ** 2)


LOSSES: dict[str, Loss] = {"cauchy": cauchy, "gaussian": gaussian, "l21": l21}


def get_loss(loss: str | Loss) -> Loss:
    return loss if callable(loss) else choose(LOSSES, loss, "loss")
