"""One pass of `isvd`, with its defaults, beside scikit-learn's IncrementalPCA."""

import functools
from collections.abc import Iterator

import numpy as np
from sklearn import datasets
from sklearn.decomposition import IncrementalPCA

import harness
from algorithms import Array
from benchmarks.peers.pca import data
from benchmarks.peers.timing import Comparison, Target, seconds

AGAINST_SKLEARN = Target("one pass of isvd", "IncrementalPCA", mean=5, least=2)
EQUAL_ERRORS = 1e-6  # smaller ones count as equal


def _against_sklearn(label: str, X: Array, m: int) -> Comparison:
    """IncrementalPCA takes its fastest batch size up to a quarter of the rows. More is batch PCA."""
    truth = np.linalg.eigh(np.cov(X.T))[1][:, -m:]

    def error(components: Array) -> float:
        return float(((components - components @ truth @ truth.T) ** 2).sum()) / m

    models = [
        IncrementalPCA(m, batch_size=size) for size in (25, 50, 100, 200, 400, 800) if size <= len(X) / 4
    ]
    models[0].fit(X[:100])  # a first call is slow
    model = min(models, key=lambda each: seconds(lambda: each.fit(X[:2400])))
    ours, theirs = (
        functools.partial(harness.fit, "isvd", X, components=m, epochs=1),
        functools.partial(model.fit, X),
    )
    our_error, their_error = error(ours().components), error(theirs().components_)
    errors = f"error {our_error:.0e} against {their_error:.0e}"
    assert our_error <= max(their_error, EQUAL_ERRORS), f"{label}: {errors}"
    return Comparison(
        AGAINST_SKLEARN, f"{label}, {len(X):,} × {X.shape[1]}, m={m}: {errors}", ours, theirs, "fit"
    )


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Each case gives both sides' subspace errors, and checks that ours is no greater."""
    yield _against_sklearn("digits", datasets.load_digits().data, 5)
    if quick:
        return
    random = np.random.default_rng(0)
    yield _against_sklearn("breast cancer", datasets.load_breast_cancer().data, 5)
    yield _against_sklearn("random walks", random.normal(size=(20_000, 100)).cumsum(axis=1), 5)
    spikes = random.normal(size=(4_000, 8)) @ random.normal(size=(8, 300))
    yield _against_sklearn("spikes in noise", spikes + 2 * random.normal(size=spikes.shape), 8)
    yield _against_sklearn("eigenvalues 1/i", data(5_000, 784), 10)
    yield _against_sklearn("eigenvalues 1/i", data(60_000, 784), 10)
