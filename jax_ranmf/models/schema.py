"""What a saved model holds: results, in sections of named fields. docs/command.md lists them."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from jax_ranmf.estimator.feature_codes import Code, Codes
from jax_ranmf.estimator.fitted import adopt
from jax_ranmf.estimator.model import Model
from jax_ranmf.inputs import Network
from jax_ranmf.pipeline.counting import Counting
from jax_ranmf.pipeline.features import Features, Trust
from jax_ranmf.pipeline.options import make_options
from jax_ranmf.pipeline.result import Clustering, Factors, Job

Fields = dict[str, Any]

# Attributes that are saved as they stand. One that a file lacks is worked out on first use.
RESULTS = (
    "levels_", "memberships_", "confidence_", "outlier_scores_", "outliers_", "agreement_", "structure_",
    "strength_", "previous_labels_", "departed_",
)  # fmt: skip
MOST_MEMBERSHIPS = 64  # clusters. With more, the memberships are saved only if they were asked for


def sections(model: Model) -> Iterator[tuple[str, Fields]]:
    """What may turn out not to be storable comes first, before any result is worked out."""
    found, options = model.clustering_, model.clustering_.job.options
    yield "parameters", {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    network = {field.name: getattr(model.network_, field.name) for field in dataclasses.fields(Network)}
    del network["document"]  # the input file itself, which can hold far more than the network
    yield "network", network | {"nodes": model.nodes_}
    yield (
        "fit",
        {
            "n_clusters": options.k or "auto",
            "method": "paper" if options.paper else "default",
            "structure": options.method.structure,
            "robust": options.method.robust,
            "gamma": "auto" if np.isnan(options.gamma) else options.gamma,
            "random_state": options.seed,
        },
    )
    yield (
        "clusters",
        {
            "labels": model.labels_,
            "count": found.k,
            "names": model.cluster_names_,
            "pins": found.job.classes,
            "score": found.score,
            "drift": found.drift,
            "candidates": model.candidates_,
            "k_scores": model.k_scores_,
        },
    )
    yield "counting", found.counting._asdict()
    factors = model._factorised.factors
    yield "factors", {} if factors is None else factors._asdict()
    if model.feature_codes_ is not None and found.job.features is not None and found.trust is not None:
        codes = model.feature_codes_._asdict() | {
            "parts": [part._asdict() for part in model.feature_codes_.parts]
        }
        yield "features", found.job.features._asdict() | {"codes": codes, "trust": found.trust._asdict()}
    dense = found.k <= MOST_MEMBERSHIPS or "memberships_" in vars(model)
    yield "results", {name: getattr(model, name) for name in RESULTS if dense or name != "memberships_"}


def restore[T: Model](saved: dict[str, Fields], model: T) -> T:
    """Fit `model` with what was saved."""
    network, clusters, results = Network(**saved["network"]), saved["clusters"], saved["results"]
    counting, factors = (
        Counting(**saved["counting"]),
        Factors(**saved["factors"]) if saved["factors"] else None,
    )
    labels, k, n = clusters["labels"], clusters["count"], len(network.nodes)
    codes, features, trust = _features(dict(saved["features"])) if "features" in saved else (None, None, None)
    if unknown := results.keys() - set(RESULTS):
        raise ValueError(f"{unknown.pop()!r} is not a result")
    per_node = {
        name: results.get(name)
        for name in ("confidence_", "outlier_scores_", "outliers_", "previous_labels_")
    }
    shapes = {
        name: (value, (n,)) for name, value in (per_node | {"labels": labels, "modes": network.modes}).items()
    } | {
        "adjacency": (network.adjacency, (n, n)),
        "features": (features and features.values, features and (n, len(features.noise))),
        "known": (features and features.known, (n,)),
        "names": (clusters["names"], (k,)),
        "robust": (counting.robust, (2, n)),
        "scales": (counting.scales, (2, n)),
        "memberships_": (results.get("memberships_"), (n, k)),
        "levels_": (results["levels_"][-1], (n,)),
        "W": (factors and factors.W, factors and (n, len(factors.clusters))),
    }
    for name, (value, shape) in shapes.items():
        if value is not None and value.shape != shape:
            raise ValueError(f"{name} does not have the shape {shape}")
    for each, most in ((labels, k), (results["levels_"], max(n, k))):
        if not -1 <= each.min() <= each.max() < most:
            raise ValueError("a label is out of range")

    finest = results["levels_"][-1]
    clustering = Clustering(
        Job(
            network.adjacency,
            make_options(Model(**saved["fit"])),
            network.modes,
            clusters["pins"],
            features=features,
        ),
        labels,
        k,
        counting,
        factors,
        finer=None if np.array_equal(finest, labels) else finest,
        candidates=clusters["candidates"],
        k_scores=dict(
            zip(clusters["k_scores"]["k"].tolist(), clusters["k_scores"]["score"].tolist(), strict=True)
        ),
        score=clusters["score"],
        drift=clusters["drift"],
        trust=trust,
    )
    adopt(model, clustering, network, clusters["names"], feature_codes_=codes, **results)
    return model


def _features(section: Fields) -> tuple[Codes, Features, Trust]:
    codes, trust = section.pop("codes"), Trust(**section.pop("trust"))
    return Codes(**codes | {"parts": [Code(**part) for part in codes["parts"]]}), Features(**section), trust
