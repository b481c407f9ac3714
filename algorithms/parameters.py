"""Typed parameters, declared once as class attributes and checked in one place."""

import contextlib
import dataclasses
import difflib
import functools
import numbers
import re
import types
import typing
from collections.abc import Hashable, Iterable
from typing import Any, ClassVar, Literal

import numpy as np

_BARE_WORD = re.compile(r"(?!(?i:true|false|none)\Z)[^\W\d]\w*(-\w+)*")
"""Text that a spec writes without quotes, such as tanh or L-BFGS-B."""
_MAX_NUMBER = 1e308  # a larger integer may overflow as a float
_MIN_SIMILARITY = 0.4  # below difflib's own 0.6, which one slip in a short name can miss


@dataclasses.dataclass(frozen=True)
class Parameter:
    """What a class declares about one of its parameters."""

    default: Any
    help: str = ""
    above: float | None = None
    least: float | None = None
    below: float | None = None
    most: float | None = None
    search: tuple[float, float] | list[Any] | None = None
    gives_way: bool = False


def param(
    default: Any,
    help: str = "",
    *,
    above: float | None = None,
    least: float | None = None,
    below: float | None = None,
    most: float | None = None,
    search: tuple[float, float] | list[Any] | None = None,
    gives_way: bool = False,
) -> Any:
    """Declare a parameter with its bounds.

    `search` is where `learnbench tune` looks: a (low, high) range on a log scale, or a list of choices.
    One that `gives_way` is off in a subclass that defines its name, which then means what the subclass likes.
    """
    declared = Parameter(default, help, above, least, below, most, search, gives_way)
    return dataclasses.field(default=default, metadata={"parameter": declared})


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest valid choice, then all of them."""
    choices = sorted(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=_MIN_SIMILARITY)
    hint = f"Did you mean '{nearest[0]}'? " if nearest else ""
    return f"{hint}Choose from: {', '.join(choices)}." if choices else "There are none."


def format_value(value: Any) -> str:
    """A parameter's value as a spec writes it."""
    if isinstance(value, tuple):
        items = ",".join(map(format_value, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str) and not _BARE_WORD.fullmatch(value):
        return repr(value)
    return str(value)


def format_values(values: dict[str, Any]) -> str:
    """Parameters as a spec writes them between its brackets."""
    return ",".join(f"{key}={format_value(values[key])}" for key in sorted(values))


def _convert(value: Any, kind: Any) -> Any:
    """`value` as the annotated type; TypeError where it is not one."""
    if kind in (float, int):
        return _convert_number(value, kind)
    if type(value) is kind:
        return value
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        for option in options:
            with contextlib.suppress(TypeError):
                return _convert(value, option)
    elif origin is Literal:
        if isinstance(value, Hashable) and value in options:
            return options[options.index(value)]
    elif origin is tuple:
        if isinstance(value, tuple) and value:
            return tuple(_convert(item, options[0]) for item in value)
    elif kind is Any or isinstance(value, origin or kind):
        return value
    raise TypeError


def _convert_number(value: Any, kind: type) -> Any:
    """`value` as a finite float or int, with no fraction lost; TypeError where it is not one."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and -_MAX_NUMBER < value < _MAX_NUMBER) or (kind is int and value != int(value)):
        raise TypeError
    return kind(value)


def _describe(kind: Any) -> str:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return " or ".join(map(_describe, options))
    if origin is Literal:
        return " or ".join(map(repr, options))
    if origin is tuple:
        return "several in parentheses"
    words = {float: "a finite number", int: "a whole number", bool: "true or false", type(None): "none"}
    return words.get(kind) or f"of type {getattr(kind, '__name__', kind)}"


def checked(label: str, value: Any, kind: Any, declared: Parameter) -> Any:
    """`value` converted to `kind` and within its bounds, or a ValueError that starts with `label`."""
    try:
        value = _convert(bool(value) if isinstance(value, np.bool_) else value, kind)
    except TypeError:
        options = (kind, *typing.get_args(kind))
        choices = [word for each in options for word in typing.get_args(each) if isinstance(word, str)]
        hint = f" {suggest(value, choices)}" if choices and isinstance(value, str) else ""
        raise ValueError(f"{label} must be {_describe(kind)}, not {value!r}.{hint}") from None
    for item in value if isinstance(value, tuple) else (value,):
        if not isinstance(item, numbers.Real):
            continue
        number = float(item)
        for words, bound, broken in (
            ("greater than", declared.above, number.__le__),
            ("at least", declared.least, number.__lt__),
            ("less than", declared.below, number.__ge__),
            ("at most", declared.most, number.__gt__),
        ):
            if bound is not None and broken(bound):
                raise ValueError(f"{label} must be {words} {bound:,}, not {format_value(item)}.")
    return value


@functools.cache
def _field_types(cls: type) -> dict[str, Any]:
    return typing.get_type_hints(cls)


def _redeclare_inherited(cls: type) -> None:
    """A plain new default for an inherited parameter keeps that one's help, bounds and search space."""
    bases = (base for base in cls.__bases__ if issubclass(base, Configurable) and base is not Configurable)
    for base in bases:
        for name, inherited in base.parameters().items():
            default = vars(cls).get(name, dataclasses.field())
            if inherited.gives_way:
                if name in vars(cls):  # if it is a constant or a method, it is no parameter at all
                    cls.__annotations__.setdefault(name, ClassVar[Any])
            elif not isinstance(default, dataclasses.Field) and not hasattr(default, "__get__"):
                cls.__annotations__.setdefault(name, typing.get_type_hints(base)[name])
                setattr(cls, name, param(**vars(inherited) | {"default": default}))


@typing.dataclass_transform(frozen_default=True, kw_only_default=True)
class Configurable:
    """Base of rules and problems. Each annotated class attribute is a checked, immutable parameter."""

    name: ClassVar[str]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.name = cls.__name__  # until it is registered
        _redeclare_inherited(cls)
        dataclasses.dataclass(cls, frozen=True, kw_only=True)

    def __post_init__(self) -> None:
        kinds = _field_types(type(self))  # type: ignore[arg-type]
        for key, declared in self.parameters().items():
            value = getattr(self, key)
            if value is not declared.default or type(value) is int:  # an int may stand for a float
                object.__setattr__(self, key, checked(f"{self.name}: {key}", value, kinds[key], declared))
        try:
            self.validate()
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from None

    def validate(self) -> None:
        """Raise ValueError where parameters contradict one another."""

    @classmethod
    @functools.cache
    def parameters(cls) -> dict[str, Parameter]:
        """The declared parameters, by name."""
        fields = dataclasses.fields(cls)
        return {field.name: field.metadata.get("parameter") or Parameter(field.default) for field in fields}

    def _shared(self, name: str) -> Any:
        """The value of a parameter that gives way, or None if the class has taken its name."""
        declared = self.parameters().get(name)
        return getattr(self, name) if declared and declared.gives_way else None

    @classmethod
    def summary(cls) -> str:
        """The first line of the class's own docstring."""
        text = (cls.__doc__ or "").strip()
        return "" if text.startswith(f"{cls.__name__}(") else text.partition("\n")[0]

    @classmethod
    def configure(cls, values: dict[str, Any]) -> typing.Self:
        """An instance from values that a user typed."""
        known = cls.parameters()
        for key in values:
            if key not in known:
                raise ValueError(f"{cls.name} has no parameter '{key}'. {suggest(key, known)}")
        for key, declared in known.items():
            if declared.default is dataclasses.MISSING and key not in values:
                raise ValueError(f"{cls.name} needs a value for {key}, as in {cls.name}[{key}=...].")
        return cls(**values)

    def parameters_at_default(self) -> dict[str, Any]:
        """The numbers, words and flags that the spec leaves unsaid."""
        return {
            key: declared.default
            for key, declared in sorted(self.parameters().items())
            if isinstance(declared.default, int | float | str | tuple)
            and np.all(getattr(self, key) == declared.default)
        }

    @functools.cached_property
    def spec(self) -> str:
        """The canonical spec: the name, and the values that differ from their defaults."""
        changed = {
            key: getattr(self, key)
            for key, declared in self.parameters().items()
            if np.any(getattr(self, key) != declared.default)
        }
        return f"{self.name}[{format_values(changed)}]" if changed else self.name
