"""`OnlinePCA` with its default rule beside scikit-learn's IncrementalPCA, both through `partial_fit`."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.decomposition import IncrementalPCA

from algorithms import Array
from benchmarks.peers.timing import Comparison, Target
from harness import OnlinePCA

THROUGH_PARTIAL_FIT = Target("OnlinePCA", "IncrementalPCA", mean=5)
BATCHES = (10, 100, 1000)


def _components(kind: Any, m: int, batches: list[Array]) -> Array:
    """They are read on the clock, since ours are computed only then."""
    model = kind(n_components=m)
    for batch in batches:
        model.partial_fit(batch)
    return model.components_


def _tables() -> Iterator[tuple[str, Array, int]]:
    yield "digits", datasets.load_digits().data, 10
    yield "breast cancer", datasets.load_breast_cancer().data, 5
    random = np.random.default_rng(0)
    yield "random walks", random.normal(size=(5_000, 200)).cumsum(axis=1), 5
    X, labels = datasets.make_blobs(4_000, 300, centers=12, cluster_std=8, random_state=0)
    yield "clusters in turn", X[np.argsort(labels)], 8
    yield (
        "word counts",
        random.poisson(random.gamma(0.3, size=(3_000, 40)) @ _topics(random)).astype(float),
        10,
    )
    yield "low rank, offset", 1e6 + datasets.make_low_rank_matrix(5_000, 50, random_state=0), 5


def _topics(random: np.random.Generator) -> Array:
    return random.dirichlet(np.full(1_000, 0.05), 40) * 100 / np.arange(1, 41)[:, None]


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Each case gives both sides' subspace errors, and says if ours is the greater."""
    for label, X, m in _tables():
        truth = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:m]
        for size in BATCHES:
            batches = np.split(X, range(size, len(X), size))
            sides = [functools.partial(_components, kind, m, batches) for kind in (OnlinePCA, IncrementalPCA)]
            ours, theirs = (np.square((W := side()) - W @ truth.T @ truth).sum() / m for side in sides)
            errors = f"error {ours:.0e} against {theirs:.0e}{' (greater)' if ours > theirs else ''}"
            case = f"{label}, {len(X):,} × {X.shape[1]:,}, m={m}, batches of {size:,}: {errors}"
            yield Comparison(THROUGH_PARTIAL_FIT, case, sides[0], sides[1], "pass")
        if quick:
            return
