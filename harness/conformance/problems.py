"""The small problems on which a rule is checked, which its family chooses."""

import dataclasses

from algorithms.contract import Rule
from harness import specs
from harness.families.contract import problems
from harness.families.family import Checks, find


def checks_of(rule: Rule) -> Checks:
    """The family's choice, or else its first registered problem. Specs come out as problems."""
    family = find(rule.family)
    if family.checks:
        chosen = family.checks(rule)
    elif own := [cls for cls in problems.values() if cls.family == family.name]:
        chosen = Checks([own[0].name], epochs=own[0].epochs)
    else:
        raise ValueError(f"The family '{family.name}' has no problem to check {rule.name} on. Register one.")
    easy = specs.expand(chosen.easy, problems)
    return dataclasses.replace(chosen, easy=easy, sized=specs.expand(chosen.sized, problems) or easy)
