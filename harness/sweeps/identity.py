"""What a run is known by: the hashes of its rule, its problem and the harness."""

import hashlib
import pkgutil
import secrets
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np

from algorithms.contract import Rule
from algorithms.parameters import Configurable
from algorithms.sources import digest
from harness import specs
from harness.families.contract import Problem, cell_details
from harness.measuring import flops
from harness.sweeps.plan import Plan
from harness.sweeps.store.schema import Cell, Origin, Versions
from harness.sweeps.workers.fingerprint import Fingerprint, module_files
from harness.sweeps.workers.payload import Payload

Pair = tuple[int, int]
"""A problem and a rule, by their indices in the payload."""


def _hash(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def measuring_hash() -> str:
    """A hash of the code that measures a run and counts its flops, and of what compiles and does the work."""
    counter = (module.name for module in pkgutil.iter_modules(flops.__path__, f"{flops.__name__}."))
    return _hash(
        digest(module_files("harness.measuring.measure", *counter)), numba.__version__, np.__version__
    )


@dataclass(frozen=True)
class _Entry:
    """A rule or a problem, once it is in the payload."""

    index: int
    code: str
    """The hash of its class."""
    held: str
    """The hash of what the instance holds beyond its spec; empty if that is nothing."""
    state: str
    unique: str
    """New in every sweep if something was not seen, and otherwise empty."""

    @property
    def source(self) -> str:
        return _hash(self.code, self.held) if self.held else self.code


class Cells(dict[Pair, Cell]):
    """The store's cell for each problem and rule of a plan. Making them fills the payload."""

    def __init__(self, plan: Plan, payload: Payload) -> None:
        self.unseen: dict[str, str] = {}
        """The names of the rules and problems whose runs cannot be reused, each with the reason."""
        self._payload = payload
        self._entries: dict[int, _Entry] = {}
        self._classes: dict[type, Fingerprint] = {}
        measuring = measuring_hash()
        for problem, rules in plan.pairings:
            index = self._entry(problem).index
            for rule in rules:
                self[index, self._entry(rule).index] = self._cell(plan, problem, rule, measuring)

    def _cell(self, plan: Plan, problem: Problem, rule: Rule, measuring: str) -> Cell:
        of_problem, of_rule, epochs = self._entry(problem), self._entry(rule), plan.epochs_of(problem)
        in_time = {"budget_seconds": plan.seconds} if plan.seconds else {}
        data, context = (
            _hash(of_problem.held, epochs, *in_time.values()),
            _hash(measuring, of_problem.code, of_problem.state),
        )
        versions = Versions(
            code=of_rule.code,
            state=of_rule.state + of_rule.unique,
            data=data,
            context=context + of_problem.unique,
            seen=_hash(of_rule.source, of_rule.state, data, context),
        )
        conditions = _hash(versions.state, data, versions.context, plan.checkpoints)
        details = cell_details(problem, rule) | {"epochs": epochs, **in_time}
        origin = _origin(problem, of_problem.held)
        return Cell(rule.spec, problem.spec, of_rule.source, conditions, versions, origin, details)

    def _entry(self, entry: Configurable) -> _Entry:
        if id(entry) not in self._entries:
            cls = type(entry)
            if cls not in self._classes:
                self._classes[cls] = Fingerprint(cls, cls.__module__, getattr(cls, "requires", ()))
            held = specs.unspecified(entry)
            found = [self._classes[cls], *([Fingerprint(held, cls.__module__)] if held else [])]
            if unseen := [reason for each in found for reason in each.unseen]:
                self.unseen.setdefault(entry.name, unseen[0])
            self._entries[id(entry)] = _Entry(
                self._payload.add(entry, *found),
                found[0].hash,
                found[1].hash if held else "",
                _hash(*(each.state for each in found)),
                secrets.token_hex(8) if unseen else "",
            )
        return self._entries[id(entry)]


def _origin(problem: Problem, content: str) -> Origin:
    """Data with neither a file nor a name of their own can be told apart only by their content."""
    file, options = getattr(problem, "file", None), getattr(problem, "options", {})
    if not hasattr(problem, "contents"):
        return Origin()
    return Origin(file or "", _hash(sorted(options.items())) if file or "name" in options else content)
