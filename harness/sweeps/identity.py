"""What a cell is known by: its rule's code, its problem's data, and how it is measured."""

import hashlib
import json
from typing import NamedTuple

from algorithms.contract import Rule
from algorithms.parameters import Configurable
from algorithms.sources import is_own
from harness import specs
from harness.families.contract import Problem, cell_details
from harness.measuring.measure import MEASUREMENT_VERSION
from harness.sweeps.plan import Plan
from harness.sweeps.store.schema import Cell, Origin, data_version
from harness.sweeps.workers.hashing import CodeHash, value_hash
from harness.sweeps.workers.payload import Payload

Pair = tuple[int, int]
"""A problem and a rule, by their indices in the payload."""


class _Hashes(NamedTuple):
    code: str
    """Of the class."""
    held: str
    """Of what the instance holds beyond its spec, such as a user's data; empty if that is nothing."""
    libraries: str


class Entries:
    """A plan's rules and problems, hashed and packed for workers."""

    def __init__(self, plan: Plan, payload: Payload) -> None:
        self.problems: dict[int, Problem] = {}
        self.rules: dict[int, Rule] = {}
        self.pairs: list[Pair] = []
        self._plan, self._payload = plan, payload
        self._classes: dict[type, CodeHash] = {}
        self._hashes: dict[int, _Hashes] = {}
        indices = {rule.spec: self._add(rule) for rule in plan.rules}
        for problem, rules in plan.pairings:
            self.problems[index := self._add(problem)] = problem
            self.rules |= {indices[rule.spec]: rule for rule in rules}
            self.pairs += [(index, indices[rule.spec]) for rule in rules]

    def _add(self, entry: Configurable) -> int:
        cls, held = type(entry), specs.unspecified(entry)
        if cls not in self._classes:
            self._classes[cls] = CodeHash(cls, cls.__module__, getattr(cls, "requires", ()))
        codes = [self._classes[cls], *(CodeHash(value, cls.__module__) for value in held.values())]
        index = self._payload.add(entry, *codes)
        content = value_hash(list(held), [code.hash for code in codes[1:]]) if held else ""
        self._hashes[index] = _Hashes(codes[0].hash, content, value_hash([code.libraries for code in codes]))
        return index

    def makes_own_data(self, problem: int) -> bool:
        """Whether a user's code makes the problem's data, which must then be observed."""
        return not is_own(type(self.problems[problem]).__module__)

    def runs_users_code(self, pair: Pair) -> bool:
        """Whether the pair's runs may depend on something that no hash has seen."""
        return self.makes_own_data(pair[0]) or bool(self._payload.entries[pair[1]].owner)

    def cell(self, pair: Pair, observed: str) -> Cell:
        """The pair's cell. `observed` is a hash of what a user's problem made."""
        plan, problem, rule = self._plan, self.problems[pair[0]], self.rules[pair[1]]
        of_problem, of_rule, epochs = self._hashes[pair[0]], self._hashes[pair[1]], plan.epochs_of(problem)
        version = problem.version if isinstance(problem.version, int) else 1  # a user's may mean anything
        data = data_version(observed or of_problem.held, epochs, plan.seconds, version)
        key = value_hash(
            rule.spec, problem.spec, of_rule, of_problem, data, plan.checkpoints, MEASUREMENT_VERSION
        )
        details = cell_details(problem, rule) | {"epochs": epochs, "budget_seconds": plan.seconds}
        details["source"] = value_hash(of_rule.code, of_rule.held) if of_rule.held else of_rule.code
        source = "" if is_own(type(rule).__module__) else of_rule.code
        return Cell(rule.spec, problem.spec, source, data, str(MEASUREMENT_VERSION), key, json.dumps(details))

    def origin(self, index: int) -> Origin:
        """Data with neither a file nor a name of their own can be told apart only by their content."""
        problem = self.problems[index]
        if not hasattr(problem, "contents"):
            return Origin()
        file, options = getattr(problem, "file", None), getattr(problem, "options", {})
        if not (file or "name" in options):
            return Origin("", self._hashes[index].held)
        return Origin(file or "", hashlib.sha256(ascii((sorted(options.items()),)).encode()).hexdigest()[:16])
