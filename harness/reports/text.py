"""Numbers and names as readers see them."""

import decimal
import math
import numbers
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

DASH = "–"
UNITS = {
    "samples": [(1.0, ""), (1e6, "million")],
    "flops": [(1000.0**power, f"{prefix}flop") for power, prefix in enumerate(["", *"kMGTP"])],
    "seconds": [(1e-6, "μs"), (1e-3, "ms"), (1.0, "s")],
}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line of text, with control characters spelt out so that a terminal does not obey them."""
    line = re.sub(r"\s*\n\s*", " ", text)
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], line)


def number(value: float, digits: int = 3) -> str:
    """A number to a few significant figures."""
    if math.isnan(value):
        return DASH
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    rounded = float(f"{value:.{digits}g}")
    if rounded == 0 or 1e-3 <= abs(rounded) < 1e6:
        return f"{rounded:,.15g}"
    return re.sub(r"\.?0*e\+?(-?)0*", r"e\1", f"{rounded:.{digits - 1}e}")


def measured(value: float, measure: str) -> str:
    """A value in the unit that suits it, as in `205 μs` or `3.1%`."""
    if not math.isfinite(value):
        return DASH
    units = UNITS.get(measure, [(0.01, "%") if measure.endswith("error_rate") else (1.0, "")])
    size, unit = next((unit for unit in reversed(units) if float(f"{value:.3g}") >= unit[0]), units[0])
    return f"{number(value / size)} {unit}".strip().replace(" %", "%")


def rounded_up(bound: float) -> str:
    """An upper bound, which rounding must not lower."""
    return number(float(decimal.Context(3, decimal.ROUND_CEILING).create_decimal(f"{bound:.9g}")))


def span(low: float, high: float) -> str:
    """An interval."""
    return DASH if math.isnan(low) or math.isnan(high) else f"{number(low)} to {number(high)}"


def p_value(p: float) -> str:
    """A p-value, with no more certainty than a few seeds can give."""
    if p < 0.05 and number(p, 2) == "0.05":  # rounding must not take it to the level that it is under
        return "p<0.05"
    return "p<0.001" if p < 0.001 else f"p={number(p, 2)}"


def counted(count: int, noun: str) -> str:
    """As in `1 run` and `1,200 runs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[Any], most: int = 8) -> str:
    """The first few of some names, and how many more there are."""
    words = [str(name) for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most:,} more" if len(words) > most else "")


def joined(names: Iterable[Any], most: int = 4, conjunction: str = "and") -> str:
    """As `listed`, for a sentence: `a, b and c`."""
    *others, last = names = [str(name) for name in names]
    if len(names) > most:
        return listed(names, most - 1)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def words(column: str) -> str:
    """A column's name in a sentence."""
    return column.replace("_", " ")


def cell(value: Any) -> str:
    """Any value of a table."""
    if isinstance(value, str):
        return printable(value)
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if isinstance(value, numbers.Real):
        return number(float(value))
    return DASH if value is None or value is pd.NA else printable(str(value))


def unique_slug(name: str, taken: set[str]) -> str:
    """A name that is safe for a file or a link, and not yet in `taken`, to which it is added."""
    stem = re.sub(r"[^a-z0-9_]+", "-", name.lower()).strip("-")[:100] or "untitled"
    slug, copies = stem, 1
    while slug in taken:
        copies += 1
        slug = f"{stem}-{copies}"
    taken.add(slug)
    return slug
