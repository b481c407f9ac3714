"""Display names that a user gives to rules."""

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


def _canonical(spec: str) -> str:
    from algorithms.registry import rules
    from harness.specs import expand

    try:
        (rule,) = expand(spec, rules)
    except ValueError:  # a grid, or a plug-in's rule that is not loaded
        return spec.replace(" ", "")
    return rule.spec
