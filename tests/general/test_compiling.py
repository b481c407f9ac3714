"""What makes our kernels quick to compile changes nothing else in the process."""

import gc

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numba.core.registry import cpu_target

from algorithms.kernels import numba_internals
from algorithms.kernels.jit import helper


def quick(function):
    return numba_internals.quick_njit(function, None, True)


@helper
def twice(x):
    return 2 * x


@pytest.mark.slow
def test_constant_arguments_share_one_compilation():
    inner = quick(lambda k: twice(k) + 1)
    assert quick(lambda: inner(1) + inner(2) + twice(3))() == 3 + 5 + 6
    assert len(inner.signatures) == 1
    assert twice(4) == 8


@pytest.mark.slow
def test_what_a_kernel_compiles_on_its_way_can_be_called_by_others():
    plain, ufunc = numba.njit(lambda x: twice(x) + 1), numba.vectorize(lambda x: x - 1)
    assert quick(lambda x: plain(x) + ufunc(x))(2.0) == 6
    assert (plain(2.0), *ufunc(np.array([2.0]))) == (5, 1)


def test_a_failed_compilation_leaves_numba_and_the_collector_as_they_were():
    codegen = cpu_target.target_context.codegen()
    before = codegen._library_class, gc.isenabled()
    with pytest.raises(TypingError):
        quick(lambda x: x.missing)(1.0)
    assert (codegen._library_class, gc.isenabled()) == before
