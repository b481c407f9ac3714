"""A `Learner` whose tasks are methods in Python."""

import ctypes
import itertools
import threading
import weakref
from typing import NamedTuple

import numpy as np

from algorithms.contract import Array
from algorithms.kernels.learner import BLOCK_LENGTH, LEARN, LOAD, Learner
from algorithms.kernels.simd import padded


class UnitRange(NamedTuple):
    """Which of a rule's units a task is for."""

    first: int
    m: int


class PythonLearner:
    """Its `learner` can be called for as long as it lives. Each method does the task of that name."""

    def __init__(self) -> None:
        number = next(_numbers)
        _living[number] = self
        self.learner = Learner(ADDRESS, np.array([number], np.float64))

    def block_length(self, m: int) -> int:
        raise NotImplementedError

    def load(self, units: UnitRange, block: Array, rows: Array, extra: Array) -> float:
        raise NotImplementedError

    def learn(self, units: UnitRange, block: Array, X: Array, extra: int) -> float:
        """`extra` is an address, since only a schedule has a use for it."""
        raise NotImplementedError

    def read(self, units: UnitRange, block: Array, rows: Array, covariance: Array) -> float:
        raise NotImplementedError


_numbers = itertools.count()
_living: "weakref.WeakValueDictionary[int, PythonLearner]" = weakref.WeakValueDictionary()
_raised = threading.local()  # keeps an exception alive until the kernel has raised it


def learner_with(table: Array) -> PythonLearner:
    """The one whose table that is."""
    if (found := _living.get(int(table[0]))) is None:
        raise RuntimeError("The rule that started this state no longer exists.")
    return found


def doubles_at(address: int, length: int) -> Array:
    """A view of memory."""
    return np.frombuffer(memoryview((ctypes.c_double * length).from_address(address)))


@ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, *[ctypes.c_void_p] * 4, *[ctypes.c_int64] * 5)
def _dispatch(
    task: int, block: int, table: int, rows: int, extra: int, first: int, m: int, n: int, pitch: int,
    count: int,
) -> float:  # fmt: skip
    try:
        learner, units = learner_with(doubles_at(table, 1)), UnitRange(first, m)
        if task == BLOCK_LENGTH:
            return learner.block_length(m)
        height = count if task == LEARN else m
        if not height:
            return 0.0
        arrays = (
            doubles_at(block, learner.block_length(m)),
            doubles_at(rows, height * pitch).reshape(-1, pitch),
        )
        if task == LEARN:
            return learner.learn(units, *arrays, extra)
        if task == LOAD:
            return learner.load(units, *arrays, doubles_at(extra, 1 + m))
        return learner.read(units, *arrays, doubles_at(extra, m * padded(m)).reshape(m, -1))
    except BaseException as error:
        _raised.error = error
        return -id(error)


ADDRESS: int = ctypes.cast(_dispatch, ctypes.c_void_p).value or 0
"""That of every such learner."""
