"""Checking what a rule hands back, so that nothing odd reaches a store or a ranking."""

import functools
import math
import numbers
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from algorithms.contract import Array, Rule

MOST_DIAGNOSTICS, _LONGEST_NAME = 1000, 200
"""More or longer names are a mistake, such as one for each step, and would fill the store."""


def as_number(value: Any) -> float | None:
    """`value` as a float, if it is one real number."""
    if isinstance(value, float | int) or isinstance(value, numbers.Real):  # noqa: SIM101  (the first is quick)
        return float(value)
    if hasattr(value, "dtype") and (array := np.asarray(value)).size == 1 and array.dtype.kind in "biuf":
        return float(array.item())
    return None


def _is_name(text: Any) -> bool:
    return isinstance(text, str) and text.isprintable() and len(text) <= _LONGEST_NAME


@functools.lru_cache(maxsize=MOST_DIAGNOSTICS)
def _plain_name(text: str) -> str:
    """Empty if the text is no name. A subclass of str may exist only in the worker."""
    return text.encode().decode() if _is_name(text) and text.strip() else ""


def declared(rule: Rule) -> dict[str, Any]:
    """The columns that a rule declares of itself."""
    if not _is_name(steps := rule.steps):
        raise TypeError(f"{rule.name}.steps must be a short line of text, not {reprlib.repr(steps)}.")
    return {"one_shot": bool(rule.one_shot), "schedule": steps, "safeguards": bool(rule.has_safeguards)}


def checked_flops(rule: Rule, flops: Any) -> float:
    """What `advance` returned, as a count of flops, which is NaN if uncounted."""
    if type(flops) is float and 0 <= flops < math.inf:  # the usual case, met at every call
        return flops
    if flops is None:
        return math.nan
    count = as_number(flops)
    if count is None or getattr(flops, "shape", ()) != ():
        raise TypeError(
            f"{rule.name}.advance must change its state in place and return a count of flops "
            f"or None, not {type(flops).__name__}."
        )
    if count < 0 or count == math.inf:
        raise ValueError(f"{rule.name}.advance returned {count:g} flops. Return a true count, or None.")
    return count


def checked_passes(rule: Rule, passes: Any) -> float:
    """What `passes` returned, as a number of epochs."""
    count = as_number(passes)
    if count is None or not 0 <= count < math.inf:
        raise ValueError(f"{rule.name}.passes must return the epochs spent, not {reprlib.repr(passes)}.")
    return count


def checked_diagnostics(rule: Rule, diagnostics: Any) -> dict[str, float]:
    """What `diagnostics` returned, as a new dict of floats under plain names. None stands for NaN."""
    if type(diagnostics) is not dict and not isinstance(diagnostics, Mapping):
        found = type(diagnostics).__name__
        raise TypeError(f"{rule.name}.diagnostics must return a dict of numbers by name, not {found}.")
    plain = {}
    for name, value in diagnostics.items():
        if not (isinstance(name, str) and (key := _plain_name(name))):
            raise TypeError(
                f"The names in {rule.name}.diagnostics must be lines of text of up to {_LONGEST_NAME} "
                f"characters, not {reprlib.repr(name)}."
            )
        number = value if type(value) is float else math.nan if value is None else as_number(value)
        if number is None:
            found = reprlib.repr(value)
            raise TypeError(f"The diagnostic '{name}' of {rule.name} must be one real number, not {found}.")
        plain[key] = number
    return plain


def copy_weights(weights: Any, out: Array, source: str) -> None:
    """Copy weights to `out`. `source` begins the message if they are not real numbers of its shape."""
    if getattr(weights, "shape", None) != out.shape:
        found = getattr(weights, "shape", type(weights).__name__)
        raise TypeError(f"{source} an array of shape {out.shape}, not {found}.")
    array = np.asarray(weights)
    if array.dtype.kind not in "biuf" and not np.can_cast(array.dtype, out.dtype):
        raise TypeError(f"{source} real numbers, not {array.dtype}.")
    out[...] = array
