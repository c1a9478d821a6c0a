"""The functional core: pure functions on pytrees that compose with `jit`, `vmap` and `grad`."""
