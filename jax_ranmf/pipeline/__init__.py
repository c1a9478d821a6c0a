"""The default method on the host: it chooses k, and composes the stages for any number of clusters.

In their order:

    options      check the estimator's parameters
    islands      set aside the nodes and the small components that the search does not see
    padding      round sizes up, so that graphs share compiled programs
    screening    read the weights, discount odd nodes, and see how many singular values stand out
    candidates   run the later stages: the matrices, k-means, factorisations and their polish
    quotient     the graph of a partition's clusters, which the judge scores
    coarsening   find any number of clusters from the bottom up
    block_model  a sparse block model, which corrects labels and gives memberships
    merging      join the clusters of a fine partition in pairs
    exploration  gather fine partitions from all these
    search       compare their cuts, at a given k or at the best one
    levels       coarser and finer partitions around the chosen one
    fitting      one fit, by the default method or the paper's, as a `Clustering`

The rest works from a `Clustering`: `memberships`, `factors`, `outliers`, `stability`, `warm`, `pins` with
its `voters`, and `link_model`. With node `features`, `joint` adds a `joint_search` to the fit of the links.
`programs` keeps what is compiled, and `threads` shares the host's work among the cores.
"""
