"""The default method at a given k, as pure functions that compose with `jit`, `vmap` and `grad`.

In their order:

    weights     read the weights on a common scale
    embedding   place the nodes by eigenvectors, and form the low-rank matrix to factorise
    robust      discount the nodes that are large and show no pattern
    factors     start `factorize` from labels, and read labels out of its result
    blocks      count a partition's edges, and polish its labels in a block model
    judge       score a partition
    compose     `cluster_graph` and `sweep_clusters`, which chain these

A node with no edges changes nothing for the others. `k` may be traced wherever a `width` fixes the shapes.
"""
