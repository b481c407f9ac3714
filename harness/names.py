"""Display names that a user gives to rules and problems, and names that tell siblings apart."""

import contextlib
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from harness.export import replacing

if TYPE_CHECKING:
    import pandas as pd

    from algorithms.parameters import Configurable

Names = Mapping[str, str]
"""Display names by spec."""
MATH = "math:"
"""A display name that starts with this may hold mathematics between `$` signs."""
FILE_NAME = "names.json"


def matched(names: Names, specs: Iterable[str] | Mapping[str, str], strict: bool = False) -> dict[str, str]:
    """The names by canonical spec. One that names none of `specs` is dropped, or if `strict` refused.

    `specs` may map each to the values that it leaves at their defaults, which may then be spelt out.
    """
    if not isinstance(names, Mapping):
        raise ValueError(f"names must be a dict from specs to display names, not {names!r}.")
    defaults, found = dict(specs) if isinstance(specs, Mapping) else dict.fromkeys(specs, ""), {}
    for spec, name in names.items():
        if not isinstance(spec, str) or not isinstance(name, str) or not shown(name).strip():
            raise ValueError(f"A display name and its spec must both be text, not {name!r} for {spec!r}.")
        if name.startswith(MATH) and (name.count("$") % 2 or name.count("{") != name.count("}")):
            raise ValueError(f"The name '{name}' has an unmatched $ or brace. Write it as 'math:GHA, $x_1$'.")
        if any(re.search(r"(?<!\\)[%#&]", each) for each in formulas({spec: name})):
            raise ValueError(f"In the mathematics of '{name}', LaTeX needs a backslash before %, # and &.")
        if (canonical := spec if spec in defaults else _canonical(spec, defaults)) in defaults:
            found[canonical] = name
        elif strict:
            from algorithms.parameters import suggest  # which loads Numba

            raise ValueError(f"There is no rule or problem '{spec}' here to name. {suggest(spec, defaults)}")
    return found


def specs_of(runs: "pd.DataFrame") -> dict[str, str]:
    """The runs' rules and problems, as `matched` takes them."""
    rules, problems = (runs.groupby(key)[f"{key}_defaults"].max() for key in ("algorithm", "problem"))
    return {**rules.to_dict(), **problems.to_dict()}


def defaults_of(entries: Iterable["Configurable"]) -> dict[str, str]:
    """The same for rules and problems that have not yet run."""
    from algorithms.parameters import format_values

    return {entry.spec: format_values(entry.parameters_at_default()) for entry in entries}


def shown(name: str) -> str:
    """A display name as readers see it."""
    return name.removeprefix(MATH).lstrip() if name.startswith(MATH) else name


def formulas(names: Names) -> set[str]:
    """The mathematics that these names ask for, each piece with its two `$`."""
    return {
        each for name in names.values() if name.startswith(MATH) for each in re.findall(r"\$[^$]+\$", name)
    }


def merged(old: Names, new: Names) -> dict[str, str]:
    """Both sets of names. One that is given again passes from its old spec to the new."""
    return {spec: name for spec, name in old.items() if name not in new.values()} | dict(new)


def remembered(folder: Path) -> dict[str, str]:
    """The names that a folder of results keeps."""
    try:
        names = json.loads((path := folder / FILE_NAME).read_text(encoding="utf-8"))
        return matched(names, names if isinstance(names, dict) else ())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise ValueError(f"'{path}' does not hold display names. Mend or delete it. {error}") from None


def remember(folder: Path, names: Names) -> None:
    """Add names, by canonical spec, to those that the folder keeps."""
    if (new := merged(old := remembered(folder), names)) != old:
        try:
            with replacing(folder / FILE_NAME) as draft:
                draft.write_text(json.dumps(new, indent=2) + "\n", encoding="utf-8")
        except OSError as error:  # a report may be made from a folder that can only be read
            logging.getLogger("learnbench").warning("The names are not remembered: %s", error)


def beside_siblings(defaults: Mapping[str, str]) -> dict[str, str]:
    """Each spec, with those of its `defaults` that another of the same name sets otherwise."""
    from algorithms.parameters import format_values
    from harness.specs import parse

    parsed = {}
    keys: dict[str, set[str]] = defaultdict(set)
    for spec, unsaid in defaults.items():
        with contextlib.suppress(ValueError):  # the name of a user's file need not be a spec
            name, values = parse(spec)
            keys[name].update(values)
            parsed[spec] = name, values, parse(f"_[{unsaid}]")[1]
    names = {spec: spec for spec in defaults}
    for spec, (name, values, left) in parsed.items():
        if telling := {key: left[key] for key in keys[name] & left.keys()}:
            full = f"{name}[{format_values(telling | values)}]"
            names[spec] = spec if full in names.values() else full  # as when a default has since changed
    return names


def _canonical(spec: str, defaults: Mapping[str, str]) -> str:
    """The spec as `runs` spell it."""
    from algorithms.registry import rules
    from harness.specs import expand, parse

    for known, unsaid in defaults.items():
        with contextlib.suppress(ValueError):  # the name of a user's file need not be a spec
            (name, values), (other, said), left = parse(spec), parse(known), parse(f"_[{unsaid}]")[1]
            if name == other and left | values == left | said:
                return known
    with contextlib.suppress(ValueError):  # old runs do not record their defaults
        (rule,) = expand(spec, rules)
        return rule.spec
    return spec
