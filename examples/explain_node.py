"""Which edges hold a node in its cluster? Check the answer by removing them and fitting again."""

import jax
import numpy as np

import jax_ranmf as ranmf

A, _ = ranmf.planted_graph(600, 3, "cycle", degree=24, mixing=0.5)
graph, gamma, rng = ranmf.as_graph(A), 3.0, np.random.default_rng(0)
fit = ranmf.factorize(graph, *ranmf.random_start(graph, 3, jax.random.key(0)), gamma)


def leaves(node, why, removed):
    """Whether the node changes cluster without these edges."""
    weights = np.array(graph.weights)
    weights[removed] = 0
    return bool(
        ranmf.factorize(graph.with_weights(weights), fit.W, fit.H, gamma).W[node].argmax() != why.cluster
    )


by_rank, by_chance, shares = [], [], []
for node in rng.choice(graph.n, 20, replace=False):
    why = ranmf.explain_node(graph, fit.W, fit.H, gamma, node)
    # The fewest edges whose support adds up to the margin, and a tenth more.
    count = 1 + np.argmax(np.cumsum(why.support) > 1.1 * why.margin)
    own = why.edges[(why.sources == node) | (why.targets == node)]
    by_rank.append(leaves(node, why, why.edges[:count]))
    by_chance.append(leaves(node, why, rng.permutation(own)[:count]))
    shares.append(count / len(own))

print(f"Node {node} is in cluster {why.cluster}, ahead of {why.rival} by {why.margin:.3f}, through")
for source, target, support in zip(why.sources[:3], why.targets[:3], why.support[:3], strict=True):
    print(f"  {source} -> {target}: {support:.3f}")
print(f"Removing the top edges ({np.median(shares):.0%} of a node's own) moves {sum(by_rank)} of 20 nodes.")
print(f"Removing as many of its edges at random moves {sum(by_chance)}.")

assert sum(by_rank) >= 18 and sum(by_chance) <= 2
