"""A formula's state: a tuple of the weights and then further arrays or numbers, of types that stay fixed."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from algorithms.contract import Array

Values = tuple[Any, ...]


class FormulaError(ValueError):
    """A formula breaks the contract of its base, so that no path can run it."""


def with_state(method: Any, arguments: int, names: Sequence[str], only: Sequence[str] | None = None) -> Any:
    """`f(self, state, …)`, which calls the method on the weights, so many arguments, and the rest by name.

    `only` limits the names that are passed. It is written out since Numba cannot expand a dict into keywords.
    """
    middle = "".join(f"a{place}, " for place in range(arguments))
    by_name = {name: f"state[{place}]" for place, name in enumerate(names, 1) if only is None or name in only}
    is_spelt = all(name.isidentifier() for name in names)
    keywords = ", ".join(f"{k}={v}" if is_spelt else f"**{{{k!r}: {v}}}" for k, v in by_name.items())
    owner = "" if isinstance(method, staticmethod) else "self, "
    source = f"lambda self, state, {middle}: method({owner}state[0], {middle}{keywords})"
    return _written_out(source, method=getattr(method, "__func__", method))


def with_zeros(is_cleared: Sequence[bool]) -> Any:
    """`f(self, state)`, which gives a copy of the state with zeros in those of its arrays."""
    parts = (f"zeros(state[{k}].shape)" if each else f"state[{k}] * 1" for k, each in enumerate(is_cleared))
    return _written_out(f"lambda self, state: ({', '.join(parts)},)", zeros=np.zeros)


def _written_out(source: str, **scope: Any) -> Any:
    return eval(compile(source, __file__, "eval"), scope | {"__name__": __name__})


def method_of(rule: Any, name: str) -> Any:
    """A method as its class holds it."""
    return inspect.getattr_static(rule, name)


def conformed(new: Any, like: Values, names: str) -> Values:
    """What an update returned, as the state that follows `like`. `names` lists its parts for an error."""
    new = tuple(new) if isinstance(new, tuple) or (isinstance(new, list) and len(like) > 1) else (new,)
    if len(new) != len(like) or new[0] is None:
        raise FormulaError(f"update must end with `return {names}`, giving the new values")
    if np.shape(new[0]) != like[0].shape:
        shapes = f"{like[0].shape}, but comes out as {np.shape(new[0])}"
        raise FormulaError(f"{names.partition(',')[0]} must have shape {shapes}")
    if not isinstance(like[0], np.ndarray):
        return new
    if like[0].dtype == np.float32:
        return np.asarray(new[0], np.float32), *map(_narrowed, new[1:])
    return np.asarray(new[0], np.float64), *new[1:]


def _narrowed(value: Any) -> Any:
    """Beside float32 weights, arrays are kept in float32. Single numbers keep their digits."""
    is_wide = isinstance(value, np.ndarray) and value.ndim and value.dtype == np.float64
    return value.astype(np.float32) if is_wide else value


@overload(conformed)
def _conformed(new, like, names):  # type: ignore[no-untyped-def]
    if not isinstance(new, numba.types.BaseTuple):
        return lambda new, like, names: conformed((new,), like, names)
    if len(new) != len(like):
        return None
    if len(new) == 1:
        return lambda new, like, names: (_as_type_of(new[0], like[0]),)
    return lambda new, like, names: (_as_type_of(new[0], like[0]),) + conformed(new[1:], like[1:], names)  # noqa: RUF005


def _as_type_of(new: Any, like: Any) -> Any:
    """Only compiled code calls this, as its loops need one type for each variable."""
    raise NotImplementedError


@overload(_as_type_of)
def _typed(new, like):  # type: ignore[no-untyped-def]
    if not isinstance(like, numba.types.Array):
        is_exact = new == like or (
            like == numba.float64 and isinstance(new, numba.types.Integer | numba.types.Float)
        )
        return (lambda new, like: type(like)(new)) if is_exact else None
    if not isinstance(new, numba.types.Array) or new.ndim != like.ndim:
        return None
    if new.dtype != like.dtype and (new.dtype, like.dtype) != (numba.float64, numba.float32):
        return None
    is_same = new == like

    def as_array(new, like):  # type: ignore[no-untyped-def]
        if new.shape != like.shape:
            raise ValueError("A state changed its shape.")
        return new if is_same else np.ascontiguousarray(new.astype(like.dtype))

    return as_array


def as_floats(values: Values) -> Values:
    """With whole numbers as floats, which neither overflow nor refuse a division by zero."""
    return tuple(
        np.array(each, np.float64)[()] if _is_real(each) and np.asarray(each).dtype != bool else each
        for each in values
    )


def with_floats_or_as_given(run: Callable[[Callable[[Values], Values]], Any]) -> Callable[[Values], Values]:
    """How a first state is to be taken: `as_floats`, unless `run` shows that it is needed as an index."""
    try:
        run(as_floats)
    except (TypeError, IndexError):
        return tuple
    except Exception:  # it is for the guard to raise
        pass
    return as_floats


def _is_real(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray | np.generic | float | int)
    return is_array and np.asarray(value).dtype.kind in "biuf"


def settled(first: Values, later: Values, names: Sequence[str]) -> Values:
    """The first state in the shapes and types of a later one, as where a sum starts from 0."""
    found = []
    for name, before, after in zip(names, first, later, strict=True):
        try:
            if not (_is_real(before) and _is_real(after)):
                raise ValueError
            kind = np.result_type(np.asarray(before), np.asarray(after))
            kind = after.dtype if np.ndim(after) and after.dtype == np.float32 else kind
            found.append(np.array(np.broadcast_to(before, np.shape(after)), kind, order="C")[()])
        except ValueError:
            raise FormulaError(f"{name} must be a real number or array, and keep its shape") from None
    return tuple(found)


def copied(values: Values) -> Values:
    """With arrays of its own, which a formula may change in place."""
    return tuple(each.copy() if isinstance(each, np.ndarray) else each for each in values)


class Packing:
    """A state of the shapes and types of `like`, end to end in a block of doubles."""

    def __init__(self, like: Values, names: Sequence[str]) -> None:
        ends = np.cumsum([0, *map(np.size, like)]).tolist()
        self._parts = [
            (name, slice(start, end), np.shape(each), np.asarray(each).dtype)
            for name, each, start, end in zip(names, like, ends, ends[1:], strict=False)
        ]
        self._flags = ends[-1]
        """Then, for each part, whether it is a whole number turned float, as a sum that starts late is."""
        self.length = ends[-1] + len(like)

    def read(self, block: Array) -> Values:
        return tuple(
            block[span].reshape(shape).astype(np.float64 if block[flag] else kind)[()]
            for flag, (_, span, shape, kind) in enumerate(self._parts, self._flags)
        )

    def write(self, block: Array, values: Values) -> None:
        for flag, (name, span, shape, kind), value in zip(
            range(self._flags, self.length), self._parts, values, strict=True
        ):
            given = np.asarray(value).dtype
            block[flag] = has_turned = not shape and kind.kind == "i" and given.kind == "f"
            if np.shape(value) not in (shape, ()) or not (
                has_turned or np.can_cast(given, kind, "same_kind")
            ):
                raise FormulaError(f"{name} must stay of shape {shape} and type {kind}")
            block[span].reshape(shape)[...] = value
