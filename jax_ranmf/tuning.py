"""The constants that the default method was tuned by. `scripts/quality.py` can vary each."""

GAMMA = 2.0
"""The size, in typical nodes, past which a node whose edges show no pattern is discounted."""

COHERENCE = 0.05
"""How alike a node's neighbours must be, as a share of the average node's, for it to count in full."""

RELIANCE = 0.25
"""The share of its neighbours' weight that a node must supply to count in full, whatever they are like."""

SPREADS = 0.25, 4.0
"""How much the logarithms of the weights vary once they are read gently, and strongly."""

KNEE = 3.5
"""How far above a typical weight, in logarithms as they are read, the reading reaches half its bound."""

CLEARER = 2.0
"""How many times further the singular values must stand out under the strong reading for it to be taken."""

WALK_STEPS = 4
"""The steps of the random walk that places nodes for communities."""

WALK_TAU = 0.2
"""The share of the mean degree that is added to every degree in that walk."""

FLOW_ODDS = 4.0
"""How many times more the second matrix leans to flows than the first."""

SPECTRAL_ROUNDS = 4
"""The rounds of subspace iteration for each set of vectors."""

STEPS = 10
"""The steps of each factorisation."""

POLISH_ROUNDS = 10
"""The most rounds of message passing."""

PRIOR_EDGES = 10.0
"""The edges that a pair of clusters needs for its own affinity to count half against the common one."""

LOYALTY = 0.15
"""The nats per edge that the factorisation's label is worth, per unit of the block model's misfit."""

PROFILE_FLOOR = 0.1
"""The variance of a node's balance, or of the logarithm of its size, that no partition gets credit for."""

FIRST_K = 24
"""The clusters of the first factorisation, which are then merged."""

PARSIMONY = 0.25
"""With k automatic, the share of the best partition's saving per nat of entropy that a split must match."""

DIRECTIONS = 4
"""The principal directions of words, or other sparse counts, that are used for each cluster."""

SHARED = 0.15
"""The share of the features' own structure that the links' clusters must show for them to count in full."""

AGREEMENT = 0.05
"""The modularity that the features' own clusters must surely have for features and links to agree."""

MODULARITY = 0.2
"""The modularity from which clusters are communities, so that pins are expected to spread along links."""

PIN_VOTERS = {
    "far": 2,
    "near": 1,
    "roles": 1,
    "cluster": 1.5,
    "finer": 1,
    "degrees": 0.5,
    "blocks": 1,
    "features": 1,
}
"""The weight of each way in which pins speak for other nodes, until held-out pins correct it."""
