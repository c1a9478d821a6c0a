"""Two relations share one W. Each tells only half of the story, and each has flows of its own."""

import jax
import numpy as np
from sklearn.metrics import adjusted_mutual_info_score as ami

import jax_ranmf as ranmf

rng, labels = np.random.default_rng(0), np.arange(400) % 4
friends, advice = (  # friends keep to their own half, and advice crosses between odd and even
    rng.random((400, 400)) < np.where(linked, 0.1, 0.01)
    for linked in (labels[:, None] // 2 == labels // 2, labels[:, None] % 2 != labels % 2)
)


def advice_loss(W, H):
    """The same loss on the second relation, with the flows that fit best if the clusters do not overlap."""
    return ranmf.cauchy_loss(advice, W, W.T @ (advice @ W), 5.0)


start = ranmf.spectral_start(ranmf.as_graph(friends | advice), 4, jax.random.key(0))
alone, both = (
    ami(labels, ranmf.factorize(friends, *start, 5.0, penalty=penalty).W.argmax(axis=1))
    for penalty in (None, advice_loss)
)
print(f"AMI {alone:.2f} from one relation, {both:.2f} from both")
assert both > alone + 0.3
