"""Random numbers that compile at once, where `jax.random`'s take longer than a small fit."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

FIXED_KEY = np.zeros(2, np.uint32)  # for what must be the same under every key


def uniform(key: Array | np.ndarray, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Numbers from 0 to 1. Each is a hash of the key and its own index, so padding changes none."""
    words = jax.random.key_data(key) if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else jnp.asarray(key)
    bits = _mixed(_mixed(words[0]) + words[-1])
    for axis in range(len(shape)):
        bits = _mixed(bits + lax.broadcasted_iota(np.uint32, shape, axis))
    return (bits >> 8).astype(dtype) / 2**24


def _mixed(bits: Array) -> Array:
    """A step of a Weyl sequence, scrambled with the multipliers of MurmurHash3's last round."""
    bits = bits + np.uint32(0x9E3779B9)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        bits = (bits ^ (bits >> shift)) * np.uint32(factor)
    return bits ^ (bits >> 16)
