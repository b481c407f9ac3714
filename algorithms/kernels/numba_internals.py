"""Every use of Numba beyond its documented API. Check this file against Numba's source before an upgrade."""

import contextlib
import functools
import gc
import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numba.extending
from llvmlite import binding, ir
from numba.core import caching
from numba.core.ccallback import CFunc
from numba.core.cgutils import alloca_once, for_range_slice, get_or_insert_function, unpack_tuple
from numba.core.codegen import CPUCodeLibrary, JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.core.runtime import _nrt_python, rtsys
from numba.core.serialize import dumps
from numba.core.typing.templates import builtin_registry
from numba.np.arrayobj import populate_array

from algorithms.sources import is_own

__all__ = ["alloca_once", "dumps", "for_range_slice", "get_or_insert_function", "unpack_tuple"]
"""The names that are passed on unchanged."""
_callees: dict[Callable[..., Any], Dispatcher] = {}
"""The compiled form of each, to which its type refers only weakly."""


def load_numba() -> None:
    """Load the parts of Numba that its first kernel would otherwise wait for."""
    cpu_target.target_context.refresh()


class DiskCache(caching.NullCache):
    """Numba's interface to one function's cache. Subclasses store the bytes that it makes."""

    def read(self, key: tuple[Any, ...]) -> bytes | None:
        """What was written under that key, which is a signature and a processor."""
        raise NotImplementedError

    def write(self, key: tuple[Any, ...], body: bytes) -> None:
        raise NotImplementedError

    def warn_uncachable(self) -> None:
        """Called for code that holds an address, and so is valid in this process only."""
        raise NotImplementedError

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        if (body := self.read((signature, context.codegen().magic_tuple()))) is None:
            return None
        try:
            stored_signature, parts = pickle.loads(body)
        except (ImportError, AttributeError):  # it names another program's class
            return None
        # Two types may print alike, and so share a key.
        return CompileResult._rebuild(context, *parts) if stored_signature == signature else None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals or compiled.lifted:
            self.warn_uncachable()
        else:
            self.write((signature, compiled.codegen.magic_tuple()), dumps((signature, compiled._reduce())))


class _CalleeLibrary(JITCodeLibrary):
    """Code that only compiled code can call. It is optimised and made into machine code in its callers alone.

    Numba would do both for the function itself, and again for each caller, and each caller of those.
    """

    def _optimize_functions(self, module: binding.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        defined = [each for each in self._final_module.functions if not each.is_declaration]
        exported = [each for each in defined if each.linkage == binding.Linkage.external]
        names = [each.name.removeprefix("cfunc.") for each in exported]
        if all(name.startswith("_ZN") and not name.startswith("_ZN7cpython") for name in names):
            for each in exported:
                each.linkage = binding.Linkage.linkonce_odr  # so LLVM drops it here, where nothing calls it
            self._shared_module = self._final_module.clone()
        super()._optimize_final_module()


class _PausingCompiler(Compiler):
    """It pauses the garbage collector, which would take an eighth of the time.

    A user's function is optimised as by `numba.njit`, since a `_CalleeLibrary` can slow it by a tenth.
    """

    def compile_extra(self, function: Callable[..., Any]) -> CompileResult:
        is_callee = self.state.flags.no_cpython_wrapper and not self.state.library
        if is_callee and is_own(function.__module__ or ""):
            self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        resume = gc.enable if gc.isenabled() else gc.disable
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            resume()


class _QuickCompiler(_PausingCompiler):
    """For our own kernels: what they call of Numba's, such as `np.zeros`, gets a `_CalleeLibrary` too."""

    def compile_extra(self, function: Callable[..., Any]) -> CompileResult:
        codegen = self.state.targetctx.codegen()
        self.state.library = JITCodeLibrary(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        usual, codegen._library_class = codegen._library_class, _CalleeLibrary
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual


def njit(function: Callable[..., Any], cache: DiskCache | None, allocates: bool, **options: Any) -> Any:
    """`numba.njit` with our own cache, and without reference counting unless the function `allocates`."""
    options = {"pipeline_class": _PausingCompiler, "no_cfunc_wrapper": True, "_nrt": allocates} | options
    compiled = numba.njit(function, **options)
    if cache:
        compiled._cache = cache
    return compiled


def inner_njit(function: Callable[..., Any], allocates: bool, **options: Any) -> Any:
    """The same with no entry for Python, which must not call it."""
    return njit(function, None, allocates, no_cpython_wrapper=True, **options)


def quick_njit(function: Callable[..., Any], cache: DiskCache, allocates: bool, **options: Any) -> Any:
    """The same for our own kernels."""
    return _without_literals(njit(function, cache, allocates, pipeline_class=_QuickCompiler, **options))


def _without_literals(compiled: Any) -> Any:
    """A caller's constant argument does not make it compile again."""
    template, unliteral = compiled.get_call_template, numba.types.unliteral
    compiled.get_call_template = lambda given, named: template(tuple(map(unliteral, given)), named)
    return compiled


def cfunc(
    function: Callable[..., Any], signature: Any, cache: DiskCache, allocates: bool, **options: Any
) -> Any:
    """`numba.cfunc`, compiled as by `quick_njit`."""
    options |= {"_nrt": allocates}
    compiled = CFunc(function, (signature.args, signature.return_type), {}, options, _QuickCompiler)
    compiled._cache = cache
    compiled.compile()
    return compiled


def callee(function: Callable[..., Any], allocates: bool, **options: Any) -> Any:
    """Let compiled code call a plain function. `register_jitable` compiles it for each kind of caller."""
    if function not in _callees and not numba.config.DISABLE_JIT:
        _callees[function] = _without_literals(inner_njit(function, allocates, **options))
        builtin_registry.register_global(function, numba.types.Dispatcher(_callees[function]))
    return function


def is_known_to_numba(function: Callable[..., Any]) -> bool:
    """Whether compiled code can call this Python function, as it can one with an `@overload`."""
    return id(function) in _known_ids(len(builtin_registry.globals))


@functools.lru_cache(maxsize=1)
def _known_ids(count: int) -> set[int]:
    """Numba's registries hold thousands of entries, and only grow."""
    return {id(known) for known, _ in builtin_registry.globals[:count]}


def overload_files() -> set[str]:
    """The files in which an `@overload` or one of its kin has been written."""
    return _overload_files(len(builtin_registry.functions))


@functools.lru_cache(maxsize=1)
def _overload_files(count: int) -> set[str]:
    functions = (getattr(each, "_overload_func", None) for each in builtin_registry.functions[:count])
    return {each.__code__.co_filename for each in functions if hasattr(each, "__code__")}  # type: ignore[union-attr]


def uses_fastmath(compiled: Any) -> bool:
    """Whether an `@njit` function was given any of the flags of `fastmath`."""
    return bool(compiled.targetoptions.get("fastmath"))


@contextlib.contextmanager
def without_numba_cache() -> Iterator[None]:
    """Ignore `cache=True` on what is defined here: it serves stale code once a helper file has changed."""
    originals = {cls: cls.enable_caching for cls in (Dispatcher, CFunc)}
    try:
        for cls in originals:
            cls.enable_caching = lambda _: None
        yield
    finally:
        for cls, original in originals.items():
            cls.enable_caching = original


@contextlib.contextmanager
def counting_allocations() -> Iterator[Callable[[], int]]:
    """Gives a function that, within the block, tells how many arrays compiled code has made in it."""
    was_counting = _nrt_python.memsys_stats_enabled()
    _nrt_python.memsys_enable_stats()
    try:
        before = rtsys.get_allocation_stats().alloc
        yield lambda: rtsys.get_allocation_stats().alloc - before
    finally:
        if not was_counting:
            _nrt_python.memsys_disable_stats()


def add_ir_pass(transform: Callable[[ir.Module], None]) -> None:
    """From now on, change each module that Numba makes, before it is optimised. It cannot be undone."""
    add_ir_module = CPUCodeLibrary.add_ir_module

    def add_transformed_module(library: Any, module: ir.Module) -> None:
        transform(module)
        add_ir_module(library, module)

    CPUCodeLibrary.add_ir_module = add_transformed_module


def unpack_array(context: Any, builder: ir.IRBuilder, kind: Any, raw: ir.Value) -> tuple[ir.Value, list[Any]]:
    """In an intrinsic, the pointer to an array's data, and its shape."""
    array = context.make_array(kind)(context, builder, raw)
    shape = unpack_tuple(builder, array.shape)
    return array.data, shape


def array_at(
    context: Any, builder: ir.IRBuilder, kind: Any, address: ir.Value, shape: Sequence[ir.Value]
) -> ir.Value:
    """In an intrinsic, a C-contiguous view of the memory at a pointer or an integer address."""
    array = context.make_array(kind)(context, builder)
    cast = builder.inttoptr if isinstance(address.type, ir.IntType) else builder.bitcast
    item_size = ir.IntType(64)(kind.dtype.bitwidth // 8)
    strides = list(itertools.accumulate(shape[:0:-1], builder.mul, initial=item_size))[::-1]
    populate_array(array, cast(address, array.data.type), shape, strides, item_size, None)
    return array._getvalue()


@numba.extending.intrinsic
def raise_exception_at(_typing: Any, address: Any) -> Any:
    """In a kernel, raise the Python exception that lives at an address."""

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, raws: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        error = builder.inttoptr(raws[0], python.pyobj)
        python.err_set_object(python.get_type(error), error)
        python.gil_release(lock)
        context.call_conv.return_exc(builder)
        builder.position_at_end(builder.append_basic_block("unreached"))
        return context.get_dummy_value()

    return numba.types.void(address), generate
