"""Making an LLVM module count its own flops, as they are written and before any optimisation."""

import ctypes
import functools
import re
from collections.abc import Callable

from llvmlite import binding, ir

from algorithms.general import factorisations as lapack
from algorithms.kernels.numba_internals import add_ir_pass, get_or_insert_function


class Tally(ctypes.Structure):
    """What instrumented code writes to.

    `entries` counts the instrumented functions entered, so a call that leaves it unchanged went to foreign
    code. `unseen` describes the last work that could not be counted.
    """

    _fields_ = (("flops", ctypes.c_int64), ("entries", ctypes.c_int64), ("unseen", ctypes.c_char_p))


tally = Tally()
SYMBOL = "learnbench_flop_counters"
_FLOPS, _ENTRIES, _UNSEEN = range(3)
_WORD = ir.IntType(64)

_ARITHMETIC = {"fadd", "fsub", "fmul", "fdiv", "frem"}
_ONE_FLOP = "learnbench.one_flop."
_FUSED = re.compile(r"llvm\.(fma|fmuladd)\..*|fmaf?")
_ELEMENTARY = re.compile(
    r"(llvm\.|numba_|npy_)?"
    r"(sqrt|cbrt|hypot|powi?|fmod|exp(2|10|m1)?|log(2|10|1p)?|a?(sin|cos|tan)h?|atan2|erfc?|[lt]?gamma)"
    r"f?(\..*)?"
)
_NO_ARITHMETIC = re.compile(
    r"llvm\.(?!x86|aarch64|vp\.|matrix|experimental|vector\.reduce\.f(add|mul)).*"
    r"|(NRT_|nrt_|_?Py).*|mem(cpy|move|set|cmp)|(sn)?printf"
    r"|numba_(gil|rnd|get|dict|list|set|attempt_nocopy|unpickle|do_raise|runtime_build).*"
    r"|(numba_|npy_)?(floor|ceil|trunc|rint|round|fabs|fmin|fmax|copysign|signbit|frexp|ldexp|nextafter)f?"
    r"|[gs]et_(num_threads|parallel_chunksize|sched_size|thread_id)|(de)?allocate_sched|do_scheduling_.*"
)
_OBJECT_MODE = ("PyNumber_", "PyObject_Call")
_BLAS_DIMENSIONS = {
    "numba_xxdot": (2,),
    "numba_xxnrm2": (1,),
    "numba_xxgemv": (2, 3),
    "numba_xxgemm": (3, 4, 5),
}
"""The arguments whose product is the number of multiply-adds."""
_NO, _ALL = ord("N"), ord("A")  # LAPACK's letters for which vectors are wanted
_LAPACK: dict[str, Callable[..., int]] = {
    "numba_xxgetrf": lambda m, n, _: lapack.lu(m, n),
    "numba_ez_xxgetri": lambda n, *_: lapack.inverse_from_lu(n),
    "numba_xgesv": lambda n, columns, _: lapack.solve(n, columns),
    "numba_xxpotrf": lambda _, n, __: lapack.cholesky(n),
    "numba_ez_geqrf": lambda m, n, _: lapack.householder(m, n),
    "numba_ez_xxgqr": lapack.q_from_reflections,
    "numba_ez_xxxevd": lambda job, _, n: lapack.eigh(n, job != _NO),
    "numba_ez_rgeev": lambda left, right, n: lapack.eig(n, (left, right) != (_NO, _NO)),
    "numba_ez_cgeev": lambda left, right, n: lapack.eig(n, (left, right) != (_NO, _NO)),
    "numba_ez_gesdd": lambda job, m, n: lapack.svd(m, n, job != _NO, job == _ALL),
    "numba_ez_gelsd": lapack.least_squares,
}
"""The flops of Numba's wrappers, from the three arguments that follow the letter for the type."""
LAPACK_SYMBOL = "learnbench_lapack_flops"


@ctypes.CFUNCTYPE(*[ctypes.c_int64] * 6)
def lapack_flops(routine: int, kind: int, *arguments: int) -> int:
    """What instrumented code calls, with a routine's place in the table."""
    return list(_LAPACK.values())[routine](*arguments) * (4 if chr(kind) in "cz" else 1)


def install() -> None:
    """Make all that Numba compiles from now on count its work in `tally`. It cannot be undone."""
    binding.add_symbol(SYMBOL, ctypes.addressof(tally))  # by name, so that the code can be cached
    binding.add_symbol(LAPACK_SYMBOL, ctypes.cast(lapack_flops, ctypes.c_void_p).value)
    add_ir_pass(instrument)


def instrument(module: ir.Module) -> None:
    """Add the counting to every function that the module defines."""
    if SYMBOL in module.globals:
        return
    counters = ir.GlobalVariable(module, ir.ArrayType(_WORD, 3), SYMBOL)
    for function in list(module.functions):
        # Numba's reference counting must keep its form, for the pass that prunes it.
        if function.is_declaration or function.name.startswith((_ONE_FLOP, "NRT_", "nrt_")):
            continue
        editor = _Editor(counters)
        editor.builder.position_before(function.blocks[0].terminator)
        editor.add(_ENTRIES, _WORD(1))
        if _is_whole_power(function):
            editor.add(_FLOPS, _WORD(1))
        elif not function.name.startswith("_ZN7cpython"):  # which only unpacks Python's arguments
            for block in function.blocks:
                editor.count(block)


def _is_whole_power(function: ir.Function) -> bool:
    """Whether it is Numba's loop for a real `x**2` and the like, most of which is optimised away."""
    operations = (each.opname for block in function.blocks for each in block.instructions)
    return function.name.startswith("_ZN5numba7cpython7numbers14int_power_impl") and "fmul" in operations


def _is_idiom(instruction: ir.Instruction) -> bool:
    """Numba writes −x as −0.0 − x, and tests whether x is finite by x − x."""
    first, second = instruction.operands
    is_minus_zero = isinstance(first, ir.Constant) and str(first.constant) == "-0.0"
    return instruction.opname == "fsub" and (is_minus_zero or first is second)


def _lanes(value: ir.Value) -> int:
    return value.type.count if isinstance(value.type, ir.VectorType) else 1


class _Editor:
    def __init__(self, counters: ir.GlobalVariable) -> None:
        self._counters, self.builder = counters, ir.IRBuilder()

    def _field(self, field: int) -> ir.Value:
        return self.builder.gep(self._counters, [_WORD(0), _WORD(field)], inbounds=True)

    def _read(self, field: int) -> ir.Value:
        return self.builder.load(self._field(field))

    def add(self, field: int, amount: ir.Value) -> None:
        self.builder.store(self.builder.add(self._read(field), amount), self._field(field))

    def count(self, block: ir.Block) -> None:
        flops = 0
        for instruction in list(block.instructions):
            if isinstance(instruction, ir.CallInstr):
                flops += self._call(instruction) * _lanes(instruction)
            elif instruction.opname in _ARITHMETIC and not _is_idiom(instruction):
                flops += _lanes(instruction)
        if flops:
            self.builder.position_before(block.terminator)
            self.add(_FLOPS, _WORD(flops))

    def _call(self, call: ir.CallInstr) -> int:
        """The call's flops in each lane. Where only running it can tell, add the code for that."""
        callee = call.callee
        name = callee.name if isinstance(callee, ir.Function) else ""
        if name.startswith(_ONE_FLOP):
            return 1
        if (name and not callee.is_declaration) or (isinstance(callee, ir.InlineAsm) and not callee.asm):
            return 0
        if _FUSED.fullmatch(name):
            return 2
        if _ELEMENTARY.fullmatch(name):
            return 1
        self.builder.position_before(call)
        if name in _BLAS_DIMENSIONS:
            self._count_blas(name, call.args)
        elif name in _LAPACK:
            self._count_lapack(name, call.args)
        elif name.startswith(_OBJECT_MODE):
            self.builder.store(self._text("it runs in Numba's object mode"), self._field(_UNSEEN))
        elif not _NO_ARITHMETIC.fullmatch(name):
            called = f" ({name})" if name and not name.startswith("_Z") else ""  # a mangled name helps nobody
            self._report_if_foreign(call, f"it calls code that Numba did not compile{called}")
        return 0

    def _count_blas(self, name: str, arguments: list[ir.Value]) -> None:
        builder, kind = self.builder, arguments[0]
        is_complex = builder.or_(*(builder.icmp_signed("==", kind, kind.type(ord(code))) for code in "cz"))
        is_norm = name == "numba_xxnrm2"
        each = builder.select(is_complex, _WORD(4 if is_norm else 8), _WORD(2))
        flops = functools.reduce(builder.mul, (arguments[place] for place in _BLAS_DIMENSIONS[name]), each)
        self.add(_FLOPS, builder.add(flops, _WORD(int(is_norm))))

    def _count_lapack(self, name: str, arguments: list[ir.Value]) -> None:
        builder, kind = self.builder, ir.FunctionType(_WORD, [_WORD] * 5)
        words = [
            builder.zext(each, _WORD) if isinstance(each.type, ir.IntType) else _WORD(0)
            for each in arguments[:4]
        ]
        function = get_or_insert_function(builder.module, kind, LAPACK_SYMBOL)
        self.add(_FLOPS, builder.call(function, [_WORD(list(_LAPACK).index(name)), *words]))

    def _report_if_foreign(self, call: ir.CallInstr, reason: str) -> None:
        builder, before = self.builder, self._read(_ENTRIES)
        builder.position_after(call)
        is_foreign = builder.icmp_signed("==", before, self._read(_ENTRIES))
        unseen = builder.select(is_foreign, self._text(reason), self._read(_UNSEEN))
        builder.store(unseen, self._field(_UNSEEN))

    def _text(self, text: str) -> ir.Value:
        """The address of a C string."""
        module, data = self._counters.parent, bytearray(f"{text}\0".encode())
        kind = ir.ArrayType(ir.IntType(8), len(data))
        constant = ir.GlobalVariable(module, kind, module.get_unique_name("learnbench.unseen"))
        constant.linkage, constant.global_constant, constant.initializer = "internal", True, kind(data)
        return self.builder.ptrtoint(constant, _WORD)
