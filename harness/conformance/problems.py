"""The small problems on which a rule is checked, which its family chooses."""

import dataclasses
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from algorithms.contract import Rule
from harness import specs
from harness.families.contract import problems
from harness.families.family import Checks, add, built_in, find
from harness.sweeps.workers.hashing import CodeHash
from harness.sweeps.workers.payload import Payload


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


def packed_family(rule: Rule, payload: Payload) -> bytes:
    """The rule's family if it is a user's, which a worker may not come upon by importing the rule."""
    if rule.family in built_in():
        return b""
    chosen = checks_of(rule)
    for problem in (*chosen.easy, *chosen.sized):
        payload.add(problem, CodeHash(problem, type(problem).__module__))  # for the files behind it
    return cloudpickle.dumps(dataclasses.replace(find(rule.family), checks=lambda _: chosen))


def with_family(packed: bytes, check: Callable[[Rule], Any], rule: Rule) -> Any:
    """In a worker: do the check, once the family from `packed_family` is known."""
    if packed:
        add(pickle.loads(packed))
    return check(rule)
