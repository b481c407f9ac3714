"""Display names that a user gives to rules, and names that tell siblings apart."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping

Names = Mapping[str, str]
"""Display names by spec."""


def matched(names: Names, specs: Iterable[str], strict: bool = False) -> dict[str, str]:
    """The names by canonical spec. One that names none of `specs` is dropped, or if `strict` refused."""
    if not isinstance(names, Mapping):
        raise ValueError(f"names must be a dict from specs to display names, not {names!r}.")
    specs, found = list(specs), {}
    for spec, name in names.items():
        if not isinstance(spec, str) or not isinstance(name, str) or not name.strip():
            raise ValueError(f"A display name and its spec must both be text, not {name!r} for {spec!r}.")
        if (canonical := spec if spec in specs else _canonical(spec)) in specs:
            found[canonical] = name
        elif strict:
            from algorithms.parameters import suggest  # which loads Numba

            raise ValueError(f"There is no rule '{spec}' here to name. {suggest(spec, specs)}")
    return found


def beside_siblings(defaults: Mapping[str, str]) -> dict[str, str]:
    """Each spec, with those of its `defaults` that another of the same name sets otherwise."""
    from algorithms.parameters import format_values
    from harness.specs import parse

    parsed, keys = {}, defaultdict(set)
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


def _canonical(spec: str) -> str:
    from algorithms.registry import rules
    from harness.specs import expand

    try:
        (rule,) = expand(spec, rules)
    except ValueError:  # a grid, or a plug-in's rule that is not loaded
        return spec.replace(" ", "")
    return rule.spec
