"""The kinds of value that a fingerprint understands, each taken apart into simpler ones."""

import copyreg
import dataclasses
import enum
import functools
import hashlib
import types
from typing import Any

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.dispatcher import Dispatcher
from numba.experimental.jitclass.base import JitClassType
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(...), type(NotImplemented)})
"""The types whose repr says everything."""
LRU_CACHE = type(functools.cache(len))

PICKLED_WHOLE = frozenset(
    {"builtins", "array", "collections", "datetime", "decimal", "fractions", "functools", "itertools"}
    | {"logging", "operator", "pathlib", "random", "re", "types", "typing"}
    | {"numpy", "pandas", "pyarrow", "scipy", "sklearn"}
)
"""The packages whose own ways of pickling are known to leave out nothing that matters."""
_DESCRIPTORS = (
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, types.ClassMethodDescriptorType),
)


class Opaque(Exception):
    """A value cannot be seen into."""


def package_of(module: str | None) -> str:
    """The top-level package of a module; `operator` for its C half, `_operator`, too."""
    return (module or "").partition(".")[0].removeprefix("_")


def parts_of(value: Any) -> tuple[Any, ...] | None:
    """All that a container, an array or a wrapped function consists of; None for any other kind."""
    kind = type(value)
    if kind is list:
        return "list", *value
    if kind in (dict, types.MappingProxyType):
        return kind.__name__, *value.items()
    if kind in (set, frozenset):
        return kind.__name__, *sorted(value, key=repr)
    if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
        return _array(np.asarray(value)), kind.__name__
    if isinstance(value, enum.Enum):
        return kind, value.name, value.value, {k: v for k, v in vars(value).items() if not k.endswith("_")}
    if isinstance(value, np.dtype | numba.types.Type | numba.core.typing.Signature):
        return "type", repr(value)
    if kind is dataclasses.Field:
        return value.default, value.default_factory, value.init, value.compare, value.metadata
    return _wrapped(value) or _compiled(value)


def _array(array: np.ndarray) -> tuple[Any, ...]:
    if array.dtype.hasobject:
        return array.dtype, array.shape, array.tolist()
    hasher, in_order = hashlib.sha256(), np.atleast_1d(array.T if array.flags.fnc else array)
    step = max((8 << 20) // max(in_order[:1].nbytes, 1), 1)
    for start in range(0, len(in_order), step):
        hasher.update(np.ascontiguousarray(in_order[start : start + step]).view(np.uint8).data)
    return array.dtype, array.shape, array.flags.fnc, hasher.digest()


def _wrapped(value: Any) -> tuple[Any, ...] | None:
    kind = type(value)
    if kind in (staticmethod, classmethod):
        return kind, value.__func__
    if kind is property:
        return kind, value.fget, value.fset, value.fdel
    if kind is functools.cached_property:
        return kind, value.func
    if kind is LRU_CACHE:
        return kind, value.__wrapped__, value.cache_parameters()
    if kind is types.MethodType:
        return kind, value.__func__, value.__self__
    if kind in (types.BuiltinFunctionType, types.MethodWrapperType):
        return kind, value.__qualname__, value.__self__
    if kind in _DESCRIPTORS:
        return kind, value.__name__, value.__objclass__
    return None


def _compiled(value: Any) -> tuple[Any, ...] | None:
    """Numba's functions and classes. What one has been compiled for counts only if that was declared."""
    if isinstance(value, Dispatcher):
        declared = [] if value._can_compile else list(value.nopython_signatures)
        return "jit", value.py_func, value.targetoptions, value.locals, declared
    if isinstance(value, DUFunc):
        declared = value.types if value._frozen else []
        return "vectorize", value._dispatcher.py_func, value.targetoptions, value.identity, declared
    if isinstance(value, GUFunc):
        builder, declared = value.gufunc_builder, value.types if value._frozen else []
        return "guvectorize", builder.py_func, builder.signature, builder.targetoptions, declared
    if isinstance(value, CFunc):
        return "cfunc", value._pyfunc, value._sig, value._compiler.targetoptions
    if isinstance(value, JitClassType):
        return "jitclass", value.__bases__, value.class_type.struct
    return None


def pickling_modules(kind: type) -> set[str]:
    """The modules whose code decides what is kept when an instance is pickled."""
    methods = ("__reduce_ex__", "__reduce__", "__getstate__")
    return {next(base for base in kind.__mro__ if name in vars(base)).__module__ for name in methods}


def pickled_parts(value: Any) -> tuple[Any, ...]:
    """What a worker would rebuild the value from."""
    reducer = copyreg.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    if not isinstance(reduced, str):
        return *reduced[:3], *(list(items or ()) for items in reduced[3:5]), *reduced[5:]
    is_findable = reduced.replace(".", "").isidentifier()  # a ufunc made from a function has no such name
    if not is_findable or package_of(type(value).__module__) not in PICKLED_WHOLE:
        raise Opaque
    return type(value), getattr(value, "__module__", None), reduced
