"""Control flow for emitted code: subroutines, calls by address, and loops over blocks."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir

from algorithms.kernels.simd import Code, Memory, Value, Variable, suffix

DOUBLE, INDEX = ir.DoubleType(), ir.IntType(64)
Symbol = Memory | Value | float


def _raws(code: Code, symbols: Sequence[Symbol]) -> list[ir.Value]:
    return [symbol.pointer if isinstance(symbol, Memory) else code.raw(symbol) for symbol in symbols]


def _outlined(prefix: str, attributes: tuple[str, ...], emit: Callable[..., Any]) -> Callable[..., Any]:
    inlined = "alwaysinline" in attributes

    @functools.wraps(emit)
    def call(code: Code, *symbols: Symbol, **fixed: Any) -> Value:
        raws, module = _raws(code, symbols), code.builder.module
        name = prefix + emit.__name__ + (f".{getattr(raws[0].type, 'count', 0)}" if inlined else "")
        if name not in module.globals:
            kind = ir.FunctionType(raws[0].type if inlined else ir.VoidType(), [raw.type for raw in raws])
            function = ir.Function(module, kind, name)
            function.linkage = "internal"
            for attribute in attributes:
                function.attributes.add(attribute)
            inner = Code(ir.IRBuilder(function.append_basic_block()), code.dtype)
            kinds = (Memory if isinstance(symbol, Memory) else Value for symbol in symbols)
            arguments = (kind(inner, raw) for kind, raw in zip(kinds, function.args, strict=True))
            result = emit(inner, *arguments, **fixed)
            if inlined:
                inner.builder.ret(result.raw)
            else:
                inner.builder.ret_void()
        return Value(code, code.builder.call(module.globals[name], raws))

    return call


def subroutine(emit: Callable[..., None]) -> Callable[..., Any]:
    """Emit `emit(code, *symbols)` once, however often it is called. LLVM leaves its loops as written.

    Keyword arguments are Python values, which must be the same throughout a kernel.
    """
    return _outlined("learnbench.", ("noinline", "optsize"), emit)


def one_flop(emit: Callable[[Code, Value], Value]) -> Callable[[Code, Value], Value]:
    """Mark an elementary function of a vector, which the flop counter takes as one operation a lane."""
    return _outlined("learnbench.one_flop.", ("alwaysinline",), emit)


def call_address(code: Code, address: Value, *symbols: Symbol) -> Value:
    """Call the C function at `address`, which returns a double."""
    raws = _raws(code, symbols)
    function = code.builder.inttoptr(
        address.raw, ir.FunctionType(DOUBLE, [raw.type for raw in raws]).as_pointer()
    )
    return Value(code, code.builder.call(function, raws))


def as_memory(code: Code, symbol: Memory | Value) -> Memory:
    """The reals of an array, or the doubles at a C pointer or an integer address."""
    if isinstance(symbol, Memory):
        return symbol
    cast = code.builder.inttoptr if symbol.raw.type == INDEX else code.builder.bitcast
    return Memory(code, cast(symbol.raw, DOUBLE.as_pointer()))


def as_doubles(code: Code, symbol: Memory | Value) -> Memory:
    """The same, for a C function that would take any memory for doubles."""
    memory = as_memory(code, symbol)
    if memory.pointer.type != DOUBLE.as_pointer():
        raise TypeError("the arrays must be float64")
    return memory


def as_double(code: Code, integer: Value) -> Value:
    """An integer's value as a double."""
    return Value(code, code.builder.sitofp(integer.raw, DOUBLE))


def integer_at(code: Code, memory: Memory, offset: Value | int) -> Value:
    """The int64 at that place, where the memory is read as int64s."""
    integers = Memory(code, code.builder.bitcast(memory.pointer, INDEX.as_pointer()))
    return Value(code, code.builder.load(integers.at(offset).pointer))


def store_first(code: Code, memory: Memory, offset: Value, count: Value, vector: Value) -> None:
    """As `memory.store`, but the memory of lanes from `count` on is not touched."""
    target = code.builder.bitcast(memory.at(offset).pointer, vector.raw.type.as_pointer())
    arguments = [vector.raw, target, ir.IntType(32)(4), (code.lane_numbers() < count).raw]
    code.call(f"llvm.masked.store.{suffix(vector.raw.type)}.p0", ir.VoidType(), arguments)


def pinned(code: Code, memory: Memory, offset: Value) -> Memory:
    """As `memory.at`, by a pointer that LLVM must keep. It would derive each row's from the one before."""
    pointer = code.builder.gep(memory.pointer, [offset.raw])
    kind = ir.FunctionType(pointer.type, [pointer.type])
    return Memory(code, code.builder.asm(kind, "", "=r,0", [pointer], False))


def prefetch(code: Code, memory: Memory, offset: Value) -> None:
    """Ask for memory to be brought into the cache. An offset past the array's end is harmless."""
    pointer = code.builder.bitcast(code.builder.gep(memory.pointer, [offset.raw]), DOUBLE.as_pointer())
    to_read, to_keep, as_data = map(ir.IntType(32), (0, 3, 1))
    code.call("llvm.prefetch.p0", ir.VoidType(), [pointer, to_read, to_keep, as_data])


def minimum(code: Code, first: Value, second: Value | int) -> Value:
    """The smaller of two integers."""
    return code.select(first < second, first, second)


def until(code: Code, at: Variable, stop: Value | int) -> Iterator[Value]:
    """Emit `while at < stop`. The body, which is that of the `for`, moves `at` on."""
    builder = code.builder
    test, body, end = (builder.append_basic_block(name) for name in ("test", "body", "end"))
    builder.branch(test)
    builder.position_at_end(test)
    start = at.value
    builder.cbranch((start < stop).raw, body, end)
    builder.position_at_end(body)
    yield start
    builder.branch(test)
    builder.position_at_end(end)


def steps(code: Code, at: Variable, stop: Value | int, step: Value | int) -> Iterator[Value]:
    """Emit `while at + step <= stop`, with `at += step` after the body."""
    for start in until(code, at, stop - step + 1):
        yield start
        at.value = start + step


def blocks(code: Code, stop: Value, sizes: Sequence[int], unit: int = 1) -> Iterator[tuple[Value, int]]:
    """Cover 0 to `stop` with blocks of each size in turn, in units of `unit`, giving (start, size).

    The body of the `for` is emitted once for each size, so it can hold a whole block in registers.
    """
    at = Variable(code, 0)
    for size in sizes:
        for start in steps(code, at, stop, size * unit):
            yield start, size


def shuffle(code: Code, first: Value, second: Value, lanes: Sequence[int]) -> Value:
    """The chosen lanes of two vectors laid end to end."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return Value(code, code.builder.shuffle_vector(first.raw, second.raw, mask))


def gather(code: Code, scalars: Sequence[Value | float]) -> Value:
    """The vector with one of the scalars in each lane."""
    vector = code.splat(scalars[0]).raw
    for lane, scalar in enumerate(scalars[1:], 1):
        vector = code.builder.insert_element(vector, code.cast(code.raw(scalar), code.real), INDEX(lane))
    return Value(code, vector)
