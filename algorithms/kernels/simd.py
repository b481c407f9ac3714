"""Explicit vector code, written as Python arithmetic.

A function decorated with `emitted` runs once, while its caller compiles. Its arguments are symbols, and
arithmetic on them emits LLVM's portable vector instructions, so its own `for` loops unroll and its lists
of values live in registers.

Every multiply and add pair may be fused, but nothing is reordered.

Code is written once for both precisions. Its vectors are float32 if its first argument is an array of those,
and otherwise float64. Whatever is loaded into a vector or stored is converted. Python's floats are doubles,
and a scalar is rounded only when it meets a vector, so schedules and running totals keep their digits.
"""

import contextlib
import ctypes
import inspect
import math
import os
import platform
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import config, types
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from algorithms.kernels.numba_internals import (
    alloca_once,
    for_range_slice,
    get_or_insert_function,
    unpack_array,
)


def _machine_lanes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


LANES = int(os.environ.get("LEARNBENCH_LANES") or _machine_lanes())
"""The doubles in one vector register. Results agree to rounding for 1, 2, 4 and 8."""
REGISTERS = 32 if LANES == 8 or platform.machine().lower() in ("arm64", "aarch64") else 16
"""The vector registers."""
CACHE_LINE = 8
"""The doubles in one line of the processor's cache."""

_IS_ZEN = (config.CPU_NAME or binding.get_host_cpu_name()).startswith("znver")

_DOUBLE, _SINGLE, _INDEX, _INT32 = ir.DoubleType(), ir.FloatType(), ir.IntType(64), ir.IntType(32)
_REALS = _DOUBLE, _SINGLE


def lanes_of(dtype: DTypeLike) -> int:
    """The numbers of that type in one vector register."""
    return LANES * 8 // np.dtype(dtype).itemsize


def padded(count: int, lanes: int = LANES) -> int:
    """`count` rounded up to whole vectors."""
    return -(-count // lanes) * lanes


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An array of zeros that starts on a cache line."""
    size, line = math.prod(shape), 8 * CACHE_LINE
    spare = np.zeros(size + line // 4, dtype)
    offset = -ctypes.addressof(ctypes.c_char.from_buffer(spare.data)) % line // spare.itemsize
    return spare[offset : offset + size].reshape(shape)


def _element(kind: ir.Type) -> ir.Type:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def suffix(kind: ir.Type) -> str:
    """How the names of LLVM's intrinsics spell a real type."""
    return (f"v{kind.count}" if isinstance(kind, ir.VectorType) else "") + _element(kind).intrinsic_name


def _operator(floats: str, integers: str = "", *, swap: bool = False) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        left, right = self.code.alike(*((other, self) if swap else (self, other)))
        if _element(left.type) in _REALS:
            return Value(self.code, getattr(self.code.builder, floats)(left, right, flags=("contract",)))
        return Value(self.code, getattr(self.code.builder, integers)(left, right))

    return apply


def _comparison(symbol: str) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        left, right = self.code.alike(self, other)
        builder = self.code.builder
        compare = builder.fcmp_ordered if _element(left.type) in _REALS else builder.icmp_signed
        return Value(self.code, compare(symbol, left, right))

    return apply


class Value:
    """An integer, a real or a vector of either. A scalar that meets a vector fills its lanes."""

    def __init__(self, code: "Code", raw: ir.Value) -> None:
        self.code, self.raw = code, raw

    __add__, __radd__ = _operator("fadd", "add"), _operator("fadd", "add", swap=True)
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __mul__, __rmul__ = _operator("fmul", "mul"), _operator("fmul", "mul", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", swap=True)
    __floordiv__, __mod__ = _operator("", "sdiv"), _operator("", "srem")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals = _comparison("==")

    @property
    def is_vector(self) -> bool:
        return isinstance(self.raw.type, ir.VectorType)

    def __neg__(self) -> "Value":
        return Value(self.code, self.code.builder.fneg(self.raw, flags=("contract",)))

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no truth value while compiling: use Code.when or Code.select")


class Memory:
    """A C-contiguous array of reals. Indexing reads and writes scalars; `load` and `store`, vectors."""

    def __init__(self, code: "Code", pointer: ir.Value, shape: tuple[Value, ...] = ()) -> None:
        self.code, self.pointer, self.shape = code, pointer, shape

    def at(self, offset: Value | int) -> "Memory":
        """The memory from a flat offset on."""
        return Memory(self.code, self.code.builder.gep(self.pointer, [self.code.raw(offset)], inbounds=True))

    def row(self, index: Value | int) -> "Memory":
        """One row of a matrix."""
        return Memory(self.code, self.at(self.shape[1] * index).pointer, self.shape[1:])

    def __getitem__(self, offset: Value | int) -> Value:
        return Value(self.code, self.code.builder.load(self.at(offset).pointer))

    def __setitem__(self, offset: Value | int, value: Value | float) -> None:
        raw = self.code.cast(self.code.raw(value), self.pointer.type.pointee)
        self.code.builder.store(raw, self.at(offset).pointer)

    def load(self, offset: Value | int) -> Value:
        """The vector at `offset`."""
        return self.code.splat(Value(self.code, self.code.builder.load(self._vector_at(offset), align=4)))

    def store(self, offset: Value | int, value: Value | float) -> None:
        """Write a vector at `offset`."""
        raw = self.code.cast(self.code.splat(value).raw, self.pointer.type.pointee)
        self.code.builder.store(raw, self._vector_at(offset), align=4)

    def load_first(self, offset: Value | int, count: Value) -> Value:
        """As `load`, but lanes from `count` on are zero, and their memory is not touched."""
        code, pointer = self.code, self._vector_at(offset)
        kind, mask = pointer.type.pointee, (code.lane_numbers() < count).raw
        arguments = [pointer, _INT32(4), mask, kind(None)]
        return code.splat(code.call(f"llvm.masked.load.{suffix(kind)}.p0", kind, arguments))

    def _vector_at(self, offset: Value | int) -> ir.Value:
        kind = ir.VectorType(self.pointer.type.pointee, self.code.lanes)
        return self.code.builder.bitcast(self.at(offset).pointer, kind.as_pointer())


class Variable:
    """A register that keeps its `value` from one turn of an emitted loop to the next."""

    def __init__(self, code: "Code", first: Value | float) -> None:
        self._code, self._slot = code, alloca_once(code.builder, code.raw(first).type)
        code.builder.store(code.raw(first), self._slot)

    @property
    def value(self) -> Value:
        return Value(self._code, self._code.builder.load(self._slot))

    @value.setter
    def value(self, value: Value) -> None:
        self._code.builder.store(self._code.cast(value.raw, _element(self._slot.type.pointee)), self._slot)


class Code:
    """The function being emitted: control flow, and operations that are not operators."""

    def __init__(self, builder: ir.IRBuilder, dtype: DTypeLike = np.float64) -> None:
        self.builder, self.lanes = builder, lanes_of(dtype)
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.real = _SINGLE if self.dtype == np.float32 else _DOUBLE

    def raw(self, value: Value | float) -> ir.Value:
        """LLVM's form of a symbol or a Python number."""
        if isinstance(value, Value):
            return value.raw
        return _INDEX(value) if isinstance(value, int) else _DOUBLE(value)

    def cast(self, raw: ir.Value, real: ir.Type) -> ir.Value:
        """A real scalar or vector with elements of that type. Anything else is left as it is."""
        if _element(raw.type) not in _REALS or _element(raw.type) == real:
            return raw
        kind = ir.VectorType(real, raw.type.count) if isinstance(raw.type, ir.VectorType) else real
        return (self.builder.fpext if real == _DOUBLE else self.builder.fptrunc)(raw, kind)

    def alike(self, *values: Value | float) -> list[ir.Value]:
        """The values' raw forms, all vectors if any is one, and otherwise all doubles if any is one."""
        raws = [self.raw(value) for value in values]
        if any(isinstance(raw.type, ir.VectorType) for raw in raws):
            return [self.splat(value).raw for value in values]
        return [self.cast(raw, _DOUBLE) for raw in raws] if _DOUBLE in [raw.type for raw in raws] else raws

    def splat(self, value: Value | float) -> Value:
        """A vector of this code's precision, with `value` in every lane."""
        raw = self.cast(self.raw(value), self.real)
        if not isinstance(raw.type, ir.VectorType):
            empty = ir.Constant(ir.VectorType(raw.type, self.lanes), ir.Undefined)
            raw = self._shuffle(self.builder.insert_element(empty, raw, _INT32(0)), empty, [0] * self.lanes)
        return Value(self, raw)

    def total(self, vector: Value) -> Value:
        """The sum of a vector's lanes."""
        raw, width = vector.raw, self.lanes
        while width > 1:
            width //= 2
            masks = [ir.VectorType(_INT32, width)(list(range(at, at + width))) for at in (0, width)]
            low, high = (self.builder.shuffle_vector(raw, raw, mask) for mask in masks)
            raw = self.builder.fadd(low, high, flags=("contract",))
        return Value(self, self.builder.extract_element(raw, _INT32(0)))

    def store_totals(self, out: Memory, vectors: list[Value], count: int) -> None:
        """Write each vector's total, then zeros up to `count`, a power of two. It beats `total` on each."""
        raws, lanes = [vector.raw for vector in vectors], self.lanes
        raws += [self.splat(0.0).raw] * (max(count, lanes) - len(raws))
        for span in (1 << level for level in range(lanes.bit_length() - 1)):
            low = [lane + (lanes - span if lane & span else 0) for lane in range(lanes)]
            masks = low, [lane + span for lane in low]
            raws = [
                self.builder.fadd(*(self._shuffle(*pair, mask) for mask in masks), flags=("contract",))
                for pair in zip(raws[::2], raws[1::2], strict=True)
            ]
        for index, raw in enumerate(raws):
            kept = self._shuffle(raw, raw, list(range(min(count, lanes))))
            target = self.builder.bitcast(out.at(index * lanes).pointer, kept.type.as_pointer())
            self.builder.store(kept, target, align=4)

    def for_adder(self, product: Value) -> Value:
        """Keep a product from fusing with the addition that follows, on processors where that is faster.

        On AMD's Zen, a loop of fused multiply-adds and stores falls well short of peak while the adders idle.
        """
        return self.math("arithmetic.fence", product) if _IS_ZEN else product

    def lane(self, vector: Value, index: int) -> Value:
        """One lane of a vector."""
        return Value(self, self.builder.extract_element(vector.raw, _INT32(index)))

    def lane_numbers(self) -> Value:
        """The vector 0, 1, 2, …"""
        return Value(self, ir.VectorType(_INDEX, self.lanes)(list(range(self.lanes))))

    def _shuffle(self, first: ir.Value, second: ir.Value, lanes: list[int]) -> ir.Value:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))

    def select(self, condition: Value, chosen: Value | float, otherwise: Value | float) -> Value:
        """`chosen` where the condition holds, lane by lane."""
        return Value(self, self.builder.select(*self.alike(condition, chosen, otherwise)))

    def call(self, name: str, result: ir.Type, arguments: list[ir.Value]) -> Value:
        """Call one of LLVM's intrinsics."""
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = get_or_insert_function(self.builder.module, kind, name)
        return Value(self, self.builder.call(function, arguments))

    def math(self, name: str, *values: Value | float) -> Value:
        """LLVM's function of that name, such as sqrt, fabs or copysign, on scalars or vectors."""
        raws = self.alike(*values)
        return self.call(f"llvm.{name}.{suffix(raws[0].type)}", raws[0].type, raws)

    @contextlib.contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """Emit `for i in range(start, stop, step)`, for a positive step."""
        with for_range_slice(self.builder, *map(self.raw, (start, stop, step))) as (index, _):
            yield Value(self, index)

    def when(self, condition: Value) -> contextlib.AbstractContextManager[Any]:
        """Emit `if condition`."""
        return self.builder.if_then(condition.raw)


def emitted(returns: int = 0) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(code, *symbols)` into a function that kernels can call, giving `returns` doubles.

    Arrays and pointers of reals arrive as `Memory`, numbers as `Value`, and None as None.
    """
    result = types.void if returns == 0 else types.float64
    if returns > 1:
        result = types.UniTuple(types.float64, returns)

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, raws: Any) -> Any:
            is_single = bool(raws) and getattr(signature.args[0], "dtype", None) == types.float32
            code = Code(builder, np.float32 if is_single else np.float64)
            pairs = zip(signature.args, raws, strict=True)
            out = emit(code, *(_symbol(context, code, kind, raw) for kind, raw in pairs))
            if returns > 1:
                return context.make_tuple(builder, result, [code.cast(value.raw, _DOUBLE) for value in out])
            return code.cast(out.raw, _DOUBLE) if returns else context.get_dummy_value()

        def typer(_context: Any, *kinds: Any) -> Any:
            return result(*map(types.unliteral, kinds)), generate

        typer.__name__, typer.__module__ = emit.__name__, emit.__module__
        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return decorate


def _symbol(context: Any, code: Code, kind: Any, raw: ir.Value) -> Memory | Value | None:
    if isinstance(kind, types.Array):
        if kind.dtype not in types.real_domain or kind.layout != "C":
            raise TypeError(f"vector code takes C-contiguous float64 or float32 arrays, not {kind}")
        data, shape = unpack_array(context, code.builder, kind, raw)
        return Memory(code, data, tuple(Value(code, extent) for extent in shape))
    if isinstance(kind, types.CPointer) and kind.dtype in types.real_domain:
        return Memory(code, raw)
    if isinstance(kind, types.Integer):
        return Value(code, context.cast(code.builder, raw, kind, types.int64))
    return None if kind == types.none else Value(code, raw)
