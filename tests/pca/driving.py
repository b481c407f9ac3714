"""Data, a driver and an error measure for the PCA tests, independent of the harness."""

import functools

import numpy as np

from algorithms import Setup, rules

PARALLEL = ("oja", "sanger", "foldiak", "apex", "ccipca", "fsm", "past", "krasulina")
ONLINE = (*PARALLEL, "aprl")


def orthonormal(m, n, seed=0):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(n, m)))[0].T.copy()


def gaussian(eigenvalues, rows=600, seed=1):
    n = len(eigenvalues)
    X = np.random.default_rng(seed).normal(size=(rows, n)) * np.sqrt(eigenvalues) @ orthonormal(n, n, 99)
    return X - X.mean(axis=0)


def geometric(n=16, rows=600, ratio=0.6):
    return gaussian(ratio ** np.arange(n), rows)


@functools.cache
def _instance(kind, **parameters):
    """One for all runs, since each new instance of a user's formula is traced again."""
    return kind(**parameters)


def train(name, X, W, epochs, *, seed=None, frozen=0, **parameters):
    """The rule and its state. The rows are shuffled if there is a seed."""
    rule = _instance(rules[name], **parameters)
    state = rule.start(Setup(W.copy(), len(X), seed or 0, frozen=frozen))
    order = np.tile(np.arange(len(X)), (epochs, 1))
    if seed is not None:
        order = np.random.default_rng(seed).permuted(order, axis=1)
    for rows in order:
        rule.advance(state, X[rows])
    return rule, state


def learned(*arguments, **options):
    rule, state = train(*arguments, **options)
    return rule.weights(state).copy()


def eigenvectors(X, m):
    return np.linalg.svd(X, full_matrices=False)[2][:m]


def missed(W, truth):
    """The mean share of each true direction that lies outside the span of W."""
    basis = np.linalg.qr(W.T)[0]
    return ((truth - truth @ basis @ basis.T) ** 2).sum() / len(truth)
