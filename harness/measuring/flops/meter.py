"""A clock that tells flops, and notices arithmetic done outside Numba's code.

NumPy's ufuncs announce themselves. Anything else gives itself away by rounding a result, which sets the
processor's "inexact" flag. The flag is read after each bytecode, so the one that set it is known.
"""

import contextlib
import ctypes
import dis
import functools
import math
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from algorithms.general import factorisations
from algorithms.sources import is_users
from harness.measuring.compilation import compiler
from harness.measuring.flops import instrument, ufuncs
from harness.measuring.flops.instrument import tally

_OWN_MODULES = (__name__, ufuncs.__name__, instrument.__name__, factorisations.__name__)
_ALL_FLAGS = 0x3F
_CONVERSIONS = ("STORE_SUBSCR", "STORE_SLICE", "COMPARE_OP", "FORMAT_")
_SCALAR_BUILTINS = {"int", "float", "round", "pow", "divmod", "min", "max", "print"}
_MATH_ON_SEQUENCES = {"fsum", "prod", "sumprod", "dist", "hypot"}


class Meter:
    """Reads the flops so far. The interpreter is watched from each odd reading to the next."""

    def __init__(self) -> None:
        self.scalars = 0
        """Operations on single numbers in the interpreter. Python's own are noticed only if they round."""
        self.unseen = ""
        """The first work that could not be counted."""
        self._is_on = False
        self._entries = 0
        self._last: tuple[FrameType, int] | None = None
        c_library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
        self._test_flags, self._clear_flags = c_library.fetestexcept, c_library.feclearexcept
        self._clear_flags(_ALL_FLAGS)
        math.sqrt(2)
        self._inexact = self._test_flags(_ALL_FLAGS)  # its bit differs between processors
        ufuncs.listen(self._hear)

    @contextlib.contextmanager
    def afresh(self) -> Iterator[None]:
        """Start from zero, and stop watching however the block ends."""
        self.scalars, self.unseen = 0, ""
        threading.settrace(lambda *_: self._report("it starts threads of its own", None))
        sys._getframe().f_trace_opcodes = True  # or Python 3.12 reports none in any frame
        try:
            yield
        finally:
            self._is_on = False
            sys.settrace(None)
            threading.settrace(None)

    def __call__(self) -> int:
        self._is_on = not self._is_on
        tally.unseen, self._last = None, None
        sys.settrace(self._trace if self._is_on and not self.unseen else None)
        return tally.flops + self.scalars

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] == "jax":
            self._report("it calls JAX, whose work cannot be seen", frame)
        if compiler.depth or self.unseen or module in _OWN_MODULES:
            return None
        frame.f_trace = self._trace  # first, or Python 3.13 ignores the request for opcodes
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        if self._last:
            if tally.unseen:
                self._report(tally.unseen.decode(), self._last[0])
            elif tally.entries == self._entries and self._test_flags(self._inexact):
                self._account_for(*self._last)
        running = frame.f_back if event == "return" else frame
        self._last, self._entries = running and (running, running.f_lasti), tally.entries
        self._clear_flags(self._inexact)
        return self._trace

    def _hear(self, ufunc: str, values: float) -> None:
        if self._is_on and not compiler.depth:
            if values > 1:
                self._report(f"NumPy does arithmetic ({ufunc}) outside compiled code", sys._getframe())
            self.scalars += values == 1
            self._last = None  # this bytecode is accounted for

    def _account_for(self, frame: FrameType, offset: int) -> None:
        """Deal with a bytecode that rounded a result."""
        operation, names = _bytecode(frame.f_code, offset)
        if operation == "BINARY_OP" or _is_scalar_function(names, frame):
            self.scalars += 1
        elif not operation.startswith(_CONVERSIONS):
            self._report(f"{'.'.join(names) or 'a library'} does arithmetic outside compiled code", frame)

    def _report(self, reason: str, frame: FrameType | None) -> None:
        if self.unseen:
            return
        while frame and not (is_users(file := frame.f_code.co_filename) and not file.startswith("<")):
            frame = frame.f_back
        self.unseen = f"{reason} ({file}, line {frame.f_lineno})" if frame else reason
        sys.settrace(None)  # there is nothing more to learn, and tracing is slow


@functools.cache
def _bytecode(code: CodeType, offset: int) -> tuple[str, list[str]]:
    """The operation at an offset and, for a call, the dotted name of what is called."""
    *earlier, last = (each for each in dis.get_instructions(code) if each.offset <= offset)
    if "CALL" not in last.opname:
        return last.opname, []

    def start(instruction: Any) -> tuple[int, int]:
        return instruction.positions.lineno, instruction.positions.col_offset

    loads = (each for each in earlier if each.opname.startswith("LOAD_") and start(each) == start(last))
    return last.opname, [each.argval for each in loads if isinstance(each.argval, str)]


def _is_scalar_function(names: list[str], frame: FrameType) -> bool:
    if not names or names[-1] in _MATH_ON_SEQUENCES:
        return False
    found = frame.f_globals.get(names[0])
    if found is None:
        return names[0] in _SCALAR_BUILTINS
    return found is math or getattr(found, "__self__", None) is math
