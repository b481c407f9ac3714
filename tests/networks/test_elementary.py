import numpy as np
from numpy.testing import assert_array_equal
from scipy.special import expit

from algorithms import kernel
from algorithms.kernels.elementary import exp, logistic, tanh
from algorithms.kernels.simd import emitted, lanes_of, padded


def on_arrays(function, dtype=float):
    @emitted()
    def in_place(code, x):
        with code.loop(0, x.shape[0], code.lanes) as j:
            x.store(j, function(code, x.load(j)))

    compiled = kernel(lambda x: in_place(x))

    def apply(values):
        x = np.resize(np.array(values, dtype), padded(len(values), lanes_of(dtype)))
        compiled(x)
        return x[: len(values)]

    return apply


def test_tanh_is_within_a_few_ulp_and_keeps_special_values():
    ours, rng = on_arrays(tanh), np.random.default_rng(0)
    sizes = np.concatenate(
        [rng.uniform(0, 1, 200_000), rng.uniform(0, 25, 200_000), np.logspace(-307, 308, 9999)]
    )
    x = np.concatenate([sizes, -sizes])
    assert np.max(np.abs(ours(x) - np.tanh(x)) / np.spacing(np.abs(np.tanh(x)))) <= 6
    assert np.abs(ours(x)).max() == 1
    assert_array_equal(ours([0, 5e-324, np.inf, -np.inf, np.nan]), [0, 5e-324, 1, -1, np.nan])


def test_exp_is_within_a_few_ulp_and_keeps_special_values():
    ours, x = on_arrays(exp), -np.geomspace(1e-20, 700, 200_000)
    assert np.max(np.abs(ours(x) / np.exp(x) - 1) / (1 - x)) <= 3 * 2.0**-52
    assert_array_equal(ours([0, -701, -1e308, -np.inf, np.nan]), [1, 0, 0, 0, np.nan])


def test_logistic_is_within_a_few_ulp_and_keeps_special_values():
    ours, sizes = on_arrays(logistic), np.geomspace(1e-20, 300, 100_000)
    x = np.concatenate([sizes, -sizes])
    assert np.max(np.abs(ours(x) / expit(x) - 1) / (1 + np.abs(x))) <= 4 * 2.0**-52
    assert_array_equal(ours([0, 1e308, np.inf, np.nan]), [0.5, 1, 1, np.nan])
    assert 0 <= ours([-np.inf])[0] < 1e-130
    assert ours(x).max() == 1


def test_float32_has_as_few_ulp():
    sizes, ulp = np.geomspace(1e-20, 40, 100_000, dtype=np.float32).astype(float), 2.0**-23
    x = np.concatenate([sizes, -sizes])
    for ours, exact, where in ((tanh, np.tanh, x), (logistic, expit, x), (exp, np.exp, -sizes)):
        found = on_arrays(ours, np.float32)([*where, np.nan])
        assert np.max(np.abs(found[:-1] / exact(where) - 1) / (1 + np.abs(where))) <= 4 * ulp
        assert np.isnan(found[-1])
