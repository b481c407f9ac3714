"""One pass through `harness.fit` over 20 to 40 MB of rows, beside JAX and beside the fit's own clock."""

import functools
from collections.abc import Iterator

import numpy as np

import harness
from benchmarks.peers.pca import data, fastest_in_jax
from benchmarks.peers.pca_in_jax import RATE
from benchmarks.peers.timing import Comparison, Target

AGAINST_JAX = Target("one pass of oja or sanger", "the same in JAX")
AS_GIVEN = Target("one pass over rows as given", "its own clock", least=1 / 1.4)
BY_DEFAULT = Target("one pass, centred and shuffled", "its own clock", least=1 / 1.4)

SHAPES = ((200_000, 20, 3), (40_000, 100, 10), (5_000, 784, 10), (1_500, 2_500, 20))


def comparisons(quick: bool) -> Iterator[Comparison]:
    """Both sides start from a NumPy array."""
    for rows, n, m in SHAPES[2:3] if quick else SHAPES:
        X, W = data(rows, n), np.linalg.qr(np.random.default_rng(1).normal(size=(n, m)))[0].T.copy()
        for name in ("oja", "sanger"):
            case, fit = f"{name}, {rows:,} × {n:,}, m={m}", functools.partial(harness.fit, X=X, epochs=1)
            ours = functools.partial(fit, f"{name}[rate={RATE}]", init=W, shuffle=False, center=False)
            peer = functools.partial(fastest_in_jax(name, W, X[: rows // 20], 1), W, X, 1)
            np.testing.assert_allclose(ours().weights, peer(), atol=1e-8, err_msg=case)
            yield Comparison(AGAINST_JAX, case, ours, lambda peer=peer: peer().block_until_ready(), "pass")  # type: ignore[misc]
            for target, timed in ((AS_GIVEN, ours), (BY_DEFAULT, functools.partial(fit, name, components=m))):
                timed()
                yield Comparison(target, case, timed, None, "pass")
