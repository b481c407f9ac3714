"""The vector compiler, unguarded, on random formulas with state of every shape."""

import random

import numpy as np
import pytest

from algorithms import Hebbian, Setup
from algorithms.pca import paths
from tests.pca.test_formulas import case

LEAVES = {
    "s": ["t", "0.7", "rate"],
    "m": ["y", "u", "np.linspace(0.5, 1, len(y))"],
    "n": ["x", "c", "np.linspace(0.5, 1, len(x))"],
    "M": ["C", "np.eye(len(y))", "np.tri(len(y))"],
    "W": ["W", "V"],
}
"""By shape: a number, vectors of m and n, and matrices of m×m and m×n."""
FORMS = {
    "s": ["{m} @ {m}", "np.mean({n})", "np.mean({W})", "np.trace({M})", "np.linalg.norm({W})"],
    "m": [
        *("{W} @ {n}", "{M} @ {m}", "{m} @ {M}", "np.diag({M})", "np.cumsum({m})", "{W}.sum(axis=1)"),
        *(
            "{M}.mean(axis=0)",
            "0 * y + {s}",
            "np.linalg.solve(2 * len(y) * np.eye(len(y)) + np.tanh({M}), {m})",
        ),
    ],
    "n": ["{m} @ {W}", "{W}.mean(axis=0)", "0 * x + {s}"],
    "M": [
        *("np.outer({m}, {m})", "{W} @ {W}.T", "{M}.T", "np.tril({M})", "np.triu({M}, 1)", "np.diag({m})"),
        *("{M} @ {M}", "{M} * {m}", "0 * C + {m}", "0 * C + {m}[:, None]"),
    ],
    "W": [
        *("np.outer({m}, {n})", "{M} @ {W}", "{m}[:, None] * {W}", "{W} * {n}", "np.cumsum({W}, axis=0)"),
        *("0 * W + {n}", "0 * W + {m}[:, None]", "0 * W + {s}", "{W} @ np.outer({n}, {n})"),
    ],
}
OF_ANY_SHAPE = ["{_} + {_}", "{_} - {_}", "{_} * {_}", "{s} * {_}", "np.tanh({_})", "np.cos({_})"]
OF_ANY_SHAPE += ["{_} / (2 + np.sin({_}))", "np.maximum({_}, {_})"]


def expression(rng, shape, depth):
    if not depth:
        return rng.choice(LEAVES[shape])

    class Operands(dict):
        def __missing__(self, key):
            return f"({expression(rng, shape if key == '_' else key, rng.randrange(depth))})"

    return rng.choice(rng.choice([FORMS[shape], FORMS[shape], OF_ANY_SHAPE])).format_map(Operands())


def source_of(seed):
    rng = random.Random(seed)
    change, *state = (expression(rng, shape, 3 if place else 4) for place, shape in enumerate("WsmnMW"))
    seen = "np.outer(u + C @ y + V.sum(axis=1), c + t + c.sum()) + V"
    return f"W + rate * np.tanh({change} + 0.1 * ({seen})), " + ", ".join(
        f"np.tanh({each})" for each in state
    )


def initial(self, W, power):
    m, n = W.shape
    return {"t": 0.5, "u": np.ones(m), "c": W.sum(axis=0), "C": W @ W.T, "V": W / n}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_random_formula_is_its_numpy_run(seed, monkeypatch):
    monkeypatch.setattr(paths.Guard, "check", lambda *_: None)
    update = eval(f"lambda self, W, x, y, rate, t, u, c, C, V: ({source_of(seed)})")
    rule = type("Random", (Hebbian,), {"update": update, "initial": initial})(rate=0.02)
    for n, m in [(1, 1), (9, 1), (7, 7), (37, 10)]:
        W, X = case(n, m)
        X = X[:8]
        state = rule.start(Setup(W.copy(), len(X)))
        rule.advance(state, X)
        assert rule.code_path(state).reason == ""
        np.testing.assert_allclose(rule.weights(state), rule.reference(W, X), rtol=0, atol=1e-8)
