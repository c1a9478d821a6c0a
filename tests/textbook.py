"""Families of graphs whose clusters are plain to see. Each returns a matrix and labels, -1 for none."""

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import adjusted_rand_score


def groups(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def drawn(rates, labels, rng):
    """Each pair is an edge with the rate of its two clusters."""
    A = rng.random((len(labels),) * 2) < np.asarray(rates)[np.ix_(labels, labels)]
    return sp.csr_array(A & ~np.eye(len(labels), dtype=bool))


def from_edges(sources, targets, n):
    apart = sources != targets
    return sp.csr_array((np.ones(apart.sum()), (sources[apart], targets[apart])), shape=(n, n)) > 0


def cliques(rng, sizes, ring=False):
    labels, starts = groups(sizes), np.cumsum(sizes) - sizes
    A = sp.block_diag([np.ones((size, size)) - np.eye(size) for size in sizes])
    bridges = from_edges(starts, np.roll(starts, -1) + 1, len(labels))
    return (A + ring * (bridges + bridges.T)).tocsr(), labels


def communities(rng, sizes, inside=10, outside=0.3):
    """A node sends about `inside` edges to its own group, if it is large enough, and `outside` anywhere."""
    labels, n = groups(sizes), sum(sizes)
    blocks = [rng.random((size, size)) < min(inside / size, 0.95) for size in sizes]
    return sp.csr_array(
        sp.block_diag(blocks) + from_edges(*rng.integers(n, size=(2, int(outside * n))), n)
    ), labels


def layers(rng, count, size, degree=10, reach=1, noise=0.0):
    """Each layer sends to the next `reach` layers."""
    labels, onward = (
        groups([size] * count),
        np.triu(np.ones((count, count)), 1) - np.triu(np.ones((count, count)), reach + 1),
    )
    return drawn(degree / size * (onward + noise), labels, rng), labels


def cycle(rng, count, size, degree=12, pairs=0):
    labels = groups([size] * count)
    A = drawn(degree / size * np.roll(np.eye(count), 1, axis=1), labels, rng)
    return sp.block_diag([A, *[[[0, 1], [1, 0]]] * pairs], "csr"), np.append(labels, [-1] * 2 * pairs).astype(
        int
    )


def core_periphery(rng, core, periphery, dense=0.5, degree=3, among=0.0):
    labels, rate = groups([core, periphery]), degree / core
    return drawn([[dense, rate], [rate, among * rate**2 / dense]], labels, rng), labels


def buyers_and_shops(rng, shops, buyers, picks=2):
    sources = np.repeat(shops + np.arange(buyers), picks)
    A = from_edges(sources, rng.integers(shops, size=len(sources)), shops + buyers)
    return A + A.T, groups([shops, buyers])


def dense_offset(rng, count, size, offset=50, signal=1.0):
    labels = groups([size] * count)
    A = offset + (1 + signal * (labels[:, None] == labels)) * rng.lognormal(0, 0.3, (len(labels),) * 2)
    return sp.csr_array(A * (1 - np.eye(len(labels)))), labels


def no_structure(rng, n, degree=8, tail=1.2, same=True):
    """Edges by popularity alone, which is the `same` for sending and receiving or independent."""
    popularity = 1 + rng.pareto(tail, (2, n))
    ends = [rng.choice(n, n * degree, p=each / each.sum()) for each in popularity[[0, 0 if same else 1]]]
    return from_edges(*ends, n), np.zeros(n, int)


def two_way_spam(rng, count, size, spam, edges=100):
    A, labels = communities(rng, [size] * count, 9, 1)
    n, spammers = len(labels), np.repeat(len(labels) + np.arange(spam), edges)
    victims = rng.integers(n, size=(2, len(spammers)))
    A.resize((n + spam,) * 2)
    return A + from_edges(
        np.append(spammers, victims[0]), np.append(victims[1], spammers), n + spam
    ), np.append(labels, [-1] * spam)


def nested(rng, coarse, parts, size, degrees=(15, 4.5, 1)):
    """The labels are the fine ones, and `labels // parts` the coarse."""
    count = coarse * parts
    labels, same = groups([size] * count), np.kron(np.eye(coarse), np.ones((parts, parts)))
    shares = np.eye(count), (same - np.eye(count)) / (parts - 1), (1 - same) / (count - parts)
    return drawn(sum(d * share for d, share in zip(degrees, shares, strict=True)) / size, labels, rng), labels


def is_right(A, truth, labels):
    """The true number of clusters, ARI of 0.95 with each node of -1 alone, and 80% of each class together."""
    apart = A - sp.diags_array(A.diagonal().astype(float))
    scored = (truth >= 0) & (apart.sum(axis=0) + apart.sum(axis=1) > 0)
    truth, labels = truth[scored], labels[scored]
    alone = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
    together = all(
        np.bincount(alone[truth == each]).max() >= 0.8 * np.sum(truth == each) for each in set(truth)
    )
    return (
        len(set(labels) - {-1}) == len(set(truth)) and together and adjusted_rand_score(truth, alone) >= 0.95
    )
