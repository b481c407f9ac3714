"""Compiling a function of `self` and arrays by Numba, as it stands, with the plain functions that it calls.

`self` becomes a named tuple of the rule's attributes. They are arguments of the compiled code, so all values
of a parameter share it.
"""

import collections
import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numba
from numba.extending import overload_method

from algorithms.general import mixed_precision  # noqa: F401  # which extends Numba
from algorithms.general.copies import blank_copy, fill
from algorithms.kernels.code_key import CodeKey, is_followed, names_in
from algorithms.kernels.jit import formula_callee, formula_kernel
from algorithms.kernels.numba_internals import is_known_to_numba

_entries: dict[str, tuple[Any, CodeKey]] = {}
_failures: dict[tuple[str, Any], Exception] = {}
_methods: dict[str, dict[type, Any]] = {}
"""By name, the method of each class that stands for a rule."""


def package_of(rule: Any) -> str:
    """The package whose functions count as the rule's own, even if it is installed."""
    return type(rule).__module__.partition(".")[0]


def compiled(function: Any, rule: Any, *examples: Any) -> Callable[..., Any]:
    """`function(rule, …)` for arguments of the examples' types. If Numba cannot compile it, this raises."""
    methods, key = _methods_and_key(function, rule)
    if key.draws_random_numbers:
        raise ValueError("it draws random numbers")
    attributes = _attributes(rule, key.names - methods.keys())
    name = f"{key.digest}_{CodeKey(tuple(attributes)).digest}"
    if name not in _entries:
        _entries[name] = _Port(name, rule).entry(function, methods, list(attributes), key), key
    entry, values = _entries[name][0], (0, *attributes.values())  # Numba cannot build an empty named tuple
    signature = numba.typeof(values), numba.typeof(examples)
    if (name, signature) in _failures:
        raise _failures[name, signature].with_traceback(None)
    if signature not in entry.signatures:
        try:
            with warnings.catch_warnings(action="ignore"):  # of speed, about code that was not written for it
                entry.compile(signature)
        except Exception as error:
            _failures[name, signature] = error
            raise
    return lambda *arguments: entry(values, arguments)


def reading_key(rule: Any, *names: str) -> str:
    """A hash of the rule's methods of those names, and of all that they read. Empty if some has no hash."""
    methods, key = _methods_and_key(tuple(inspect.getattr_static(rule, name, None) for name in names), rule)
    values = ((name, getattr(rule, name, None)) for name in sorted(key.names - methods.keys()))
    whole = CodeKey(key.digest, *(each for each in values if each[1] is not None))
    return whole.digest if key.is_portable and whole.is_portable else ""


def _methods_and_key(function: Any, rule: Any) -> tuple[dict[str, Any], CodeKey]:
    """The rule's methods that the function may call, however indirectly, and the key of all that code."""
    methods: dict[str, Any] = {}
    while True:
        key = CodeKey(function, tuple(methods.items()), package=package_of(rule))
        named = {name: inspect.getattr_static(rule, name, None) for name in sorted(key.names)}
        named = {name: each for name, each in named.items() if isinstance(each, FunctionType)}
        if named == methods:
            return methods, key
        methods = named


def _attributes(rule: Any, names: set[str]) -> dict[str, Any]:
    """Those of the names that are the rule's parameters, constants or properties, where Numba has a type."""
    found = {}
    for name in sorted(names):
        with contextlib.suppress(Exception):
            if not isinstance(value := getattr(rule, name), list | set) and not callable(value):
                numba.typeof(value)
                found[name] = value
    return found


class _Port:
    """Makes the compiled copies. Their symbols are told from those of other code by `name`."""

    def __init__(self, name: str, rule: Any) -> None:
        self._name, self._package = name, package_of(rule)
        self._made: dict[Any, Any] = {}

    def entry(self, function: Any, methods: dict[str, Any], fields: list[str], key: CodeKey) -> Any:
        fields = ["placeholder_", *fields]
        kind = collections.namedtuple(f"Rule_{self._name}", fields, rename=True)  # type: ignore[misc]
        kind._fields = tuple(fields)  # type: ignore[assignment]  # with any that start with an underscore
        for name, method in methods.items():
            _overloaded(name)[kind] = self._stand_in(method, [])
        body = self._stand_in(function, [])

        def entry(values: Any, arguments: Any) -> Any:
            return body(kind(*values), *arguments)

        return formula_kernel(entry, self._name, is_kept=key.is_portable)

    def _stand_in(self, value: Any, names: list[str]) -> Any:
        """What compiled code that uses those names is to read in place of a value."""
        if isinstance(value, ModuleType) and is_followed(value, self._package):
            if (value, *names) not in self._made:
                module = self._made[value, *names] = ModuleType(value.__name__)
                used = {name: vars(value)[name] for name in names if name in vars(value)}
                vars(module).update({name: self._stand_in(each, names) for name, each in used.items()})
            return self._made[value, *names]
        if not is_followed(value, self._package) or is_known_to_numba(value):
            return value
        if value not in self._made:
            copy = blank_copy(value)
            self._made[value] = formula_callee(copy, f"{self._name}_{len(self._made)}")
            fill(copy, value, functools.partial(self._stand_in, names=names_in(value.__code__)))
        return self._made[value]


def _overloaded(name: str) -> dict[type, Any]:
    """The methods of that name, which Numba looks among from now on."""
    if name not in _methods:
        by_class = _methods[name] = {}

        @overload_method(numba.types.BaseNamedTuple, name)
        def resolve(self, *arguments):  # type: ignore[no-untyped-def]  # Numba compares the signatures
            if method := by_class.get(self.instance_class):
                return lambda self, *arguments: method(self, *arguments)
            return None

    return _methods[name]
