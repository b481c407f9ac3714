"""A base's loop round a rule's methods, written once and run by Numba, by NumPy or with a count."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from algorithms.general.compiling import compiled, package_of
from algorithms.general.counting import FlopCount, counting
from algorithms.general.state import Values, copied

UNREPEATABLE = "it draws random numbers, or changes something that is not its state"
_BLOWN_UP = 1e30  # beyond the scale of any data, and the products in one update may overflow from here
_BLOWN_UP_FLOAT32 = 1e12
_running_count: contextvars.ContextVar[FlopCount | None] = contextvars.ContextVar("running", default=None)


class Diverged(Exception):
    """A formula raised an error only because its state had blown up, as LAPACK's routines do."""


@contextlib.contextmanager
def counting_as_it_runs() -> Iterator[FlopCount]:
    """Within the block every loop runs slowly, in NumPy, and gives the flops that it did execute."""
    token = _running_count.set(count := FlopCount())
    try:
        yield count
    finally:
        _running_count.reset(token)


class Loop:
    """`build(*methods)` gives `f(self, state, …)`, in Python that Numba can compile too.

    Each method takes `(self, state, …)`, as `state.with_state` makes it. The loop runs in NumPy until
    `compile` succeeds. Only the work within the methods is counted.
    """

    def __init__(self, rule: Any, build: Callable[..., Any], *methods: Any) -> None:
        self._rule, self._build, self._methods = rule, build, methods
        self._in_numpy = functools.partial(build(*map(_noticing_divergence, methods)), rule)
        self._compiled: Callable[..., Any] | None = None
        self.is_repeatable = True
        """If it is not, one run says nothing of the cost of another."""

    def compile(self, state: Values, *arguments: Any) -> None:
        """Compile it for arguments of these types, or raise why Numba cannot."""
        self._compiled = compiled(self._build(*self._methods), self._rule, state, *arguments)

    def run(
        self, state: Values, *arguments: Any, changes: Sequence[np.ndarray] = ()
    ) -> tuple[Any, float | None]:
        """Its result, and its flops if they are being counted as it runs. It may raise `Diverged`.

        It `changes` those arrays in place. Where compiled code raises, they are put back and NumPy does the
        work again, since Numba raises for more reasons than NumPy does, and names no line.
        """
        if total := _running_count.get():
            result, count = self.count(state, *arguments)
            total.unseen = total.unseen or count.unseen
            return result, count.executed
        if self._compiled:
            before = [each.copy() for each in changes]
            with contextlib.suppress(Exception):
                return self._compiled(copied(state), *arguments), None
            for array, saved in zip(changes, before, strict=True):
                array[...] = saved
        return self._in_numpy(state, *arguments), None

    def count(self, state: Values, *arguments: Any) -> tuple[Any, FlopCount]:
        """Its result in NumPy, and what that cost."""
        count = FlopCount(unseen="" if self.is_repeatable else UNREPEATABLE)
        methods = (_noticing_divergence(_counted(each, count, self._rule)) for each in self._methods)
        return self._build(*methods)(self._rule, state, *arguments), count


def _counted(method: Any, count: FlopCount, rule: Any) -> Callable[..., Any]:
    counted = counting(method, count, package_of(rule))

    def call(self: Any, state: Values, *arguments: Any) -> Any:
        try:
            return counted(self, copied(state), *copied(arguments))
        except Exception:
            count.add(None, "some of its work")  # if the fault is the formula's own, it is raised below
        return method(self, state, *arguments)

    return call


def _noticing_divergence(method: Any) -> Callable[..., Any]:
    def call(self: Any, state: Values, *arguments: Any) -> Any:
        try:
            return method(self, state, *arguments)
        except (ArithmeticError, ValueError) as error:
            arrays = [each for each in (state[0], *arguments) if isinstance(each, np.ndarray)]
            further = [each for each in state[1:] if isinstance(each, np.ndarray | float)]
            limit = _BLOWN_UP_FLOAT32 if any(each.dtype == np.float32 for each in arrays[:1]) else _BLOWN_UP
            if all((abs(each) < limit).all() for each in arrays) and not any(
                np.isnan(each).any() for each in further
            ):
                raise
            raise Diverged from error

    return call
