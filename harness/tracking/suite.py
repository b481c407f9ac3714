"""A user's rules on a suite's problems, as asv's classes of benchmarks.

Rules and plug-ins come from the commit under test. The suite and its data come from the working tree, so
every commit gets the same test. Rule and problem are both in a class's name: asv passes parameters by
position, so in a commit with other rules or problems it would file a figure under another's name.
"""

import collections
import hashlib
import itertools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from algorithms.parameters import format_value
from algorithms.registry import Registry, rules
from harness import specs, suites
from harness.families.contract import problems
from harness.measuring.errors import score
from harness.measuring.measure import checked_epochs
from harness.plugins import load_plugin, plugin_files
from harness.sweeps.plan import checked_seeds
from harness.tracking.benchmarks import COST_VERSION, VERSION, RuleBenchmarks, Skipping, preload, tracker
from harness.tracking.case import SEEDS, Case, Workload, has_defaults, is_built_in
from harness.tracking.checkout import Checkout

_MAX_NAME_BYTES = 80  # a rule, a problem and a measure must fit in one file name of 255 bytes
_NAME_PREFIX = 20  # the characters that are kept of a longer name, so that it can be recognised
_HASH_DIGITS = 8  # a collision is unlikely even among thousands of benchmarks


@dataclass(frozen=True)
class Pairing:
    """A case, named as the suite writes it. A canonical spec would change with a commit's defaults."""

    rule: str
    problem: str
    case: Case
    data_digest: str = ""


class TrackedSuite:
    """What a suite and plug-ins track in one commit, and in `missing`, why it cannot run the rest."""

    def __init__(self, checkout: Checkout, name: str | None, plugins: Sequence[str]) -> None:
        self.missing: list[str] = []
        self._checkout = checkout
        is_file = name is not None and name not in suites.built_in()
        suite = suites.read_suite(str(checkout.root / str(name)) if is_file else name or "quick")
        self._load(suite.plugins)
        added = [each for each in self._load(plugin_files(plugins)) if each in rules]
        own = _users(rules)
        if suite.algorithms and (is_file or not own):
            named = {specs.parse(spec)[0] for spec in suite.algorithms}
            chosen = [*suite.algorithms, *(each for each in added if each in own and each not in named)]
        else:
            chosen = own or [key for key, rule in rules.items() if not rule.baseline and has_defaults(rule)]
        listed = suite.problems if name else [*_users(problems), *suite.problems]
        found = [(label, problem, "") for label, problem in self._expand(listed, problems).items()]
        found += [_data(entry) for entry in suite.data]
        seeds = checked_seeds(suite.seeds) if name and suite.seeds not in (None, "auto") else SEEDS
        self.rules = self._expand(chosen, rules)
        used = {rule.name for rule in self.rules.values()}
        self.unconfigured = [each for each in added if each not in used and not has_defaults(rules[each])]
        """The plug-ins' rules that are left out because a parameter has no value."""
        self.pairings: list[Pairing] = []
        for label, problem, digest in found:
            epochs = checked_epochs(problem.epochs if suite.epochs is None else suite.epochs)
            workload = Workload(problem, epochs, seeds)
            self.pairings += [
                Pairing(spec, label, Case(rule, workload), digest)
                for spec, rule in self.rules.items()
                if problem.accepts(rule)
            ]

    def check(self) -> None:
        """Raise ValueError unless all that is named is here, and there is something to track."""
        if self.missing:
            raise ValueError(self.missing[0])
        if not self.pairings:
            raise ValueError(
                f"There is nothing to track: no problem suits {', '.join(self.rules)}. "
                "Name a suite that has one. `learnbench list` shows which go together."
            )

    def _load(self, files: Iterable[str]) -> list[str]:
        names = []
        for file in files:
            if (path := self._checkout.path(file)).is_file():
                names += load_plugin(path)
            elif (self._checkout.root / file).is_file():
                self.missing.append(f"The plug-in '{file}' is not in the commit under test. Commit it.")
            else:
                self.missing.append(f"There is no plug-in file '{file}'.")
        return names

    def _expand(self, written: Iterable[str], registry: Registry[Any]) -> dict[str, Any]:
        found = {}
        for spec in written:
            name, values = specs.parse(spec)
            try:
                specs.expand(spec, registry)
            except ValueError as error:
                if name in registry and values.keys() <= registry[name].parameters().keys():
                    raise  # it is here, and broken
                self.missing.append(str(error))
                continue
            for point in itertools.product(*(x if isinstance(x, list) else [x] for x in values.values())):
                given = dict(zip(values, point, strict=True))
                found[_label(name, given)] = registry[name].configure(given)
        return found


def _users(registry: Registry[Any]) -> list[str]:
    return [name for name, each in registry.items() if not is_built_in(each) and has_defaults(each)]


def _label(name: str, values: dict[str, Any]) -> str:
    words = ",".join(f"{key}={format_value(value)}" for key, value in sorted(values.items()))
    return f"{name}[{words}]" if words else name


def _data(entry: dict[str, Any]) -> tuple[str, Any, str]:
    """A data file's label, its problem, and a hash of its contents."""
    (problem,) = suites.Suite(data=[entry]).all_problems()
    options = {key: value for key, value in entry.items() if key not in ("file", "name")}
    digest = ""
    if (path := Path(entry["file"])).is_file():
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
    return _label(problem.name, options), problem, digest


def _hash(*values: Any) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:_HASH_DIGITS]


def _identifier(text: str) -> str:
    """asv splits names at dots and hyphens, and names files after them."""
    plain = re.sub(r"\W+", "_", text).strip("_")
    if 0 < len(plain.encode()) <= _MAX_NAME_BYTES:
        return plain
    return f"{plain[:_NAME_PREFIX]}_{_hash(text)}".lstrip("_")


def by_title(pairings: Sequence[Pairing]) -> dict[str, Pairing]:
    """The pairings by the names of their classes. Names that would be alike end in a hash."""
    titles = [f"{_identifier(each.rule)}_on_{_identifier(each.problem)}" for each in pairings]
    counts = collections.Counter(titles)
    return {
        title if counts[title] == 1 else f"{title}_{_hash(each.rule, each.problem, each.data_digest)}": each
        for title, each in zip(titles, pairings, strict=True)
    }


def _errors(case: Case) -> list[str]:
    """The columns in which less is better. Only scoring tells the names of a problem's own measures."""
    seed = case.workload.seeds[0]
    task = case.workload.task(seed)
    with np.errstate(all="ignore"):
        scored = score(task, task.initial(seed)[None].copy(), np.ones(1), case.rule, seed).errors
    return [name for name in scored if name not in case.workload.problem.declared_family().higher_is_better]


def _class_of(title: str, pairing: Pairing) -> type:
    workload = pairing.case.workload
    test = _hash(pairing.rule, pairing.problem, pairing.data_digest, workload.epochs, list(workload.seeds))
    members: dict[str, Any] = {"case": pairing.case, "version": f"{VERSION}-{test}"}
    members["track_flops"] = tracker(Case.flops, unit="flops")
    members["track_memory"] = tracker(Case.peak_bytes, unit="bytes")
    for cost in ("samples", "flops"):
        version = f"{COST_VERSION}-{test}"
        members[f"track_{cost}_to_target"] = tracker(Case.cost_to_target, cost, unit=cost, version=version)
    for column in _errors(pairing.case):
        name = f"track_{_identifier(column)}"
        name += f"_{_hash(column)}" if name in members else ""
        members[name] = tracker(Case.error, column, unit=_identifier(column).replace("_", " "))
    return Skipping(title, (RuleBenchmarks,), members)


def add_benchmarks(module: dict[str, Any], root: Path, suite: str | None, plugins: Sequence[str]) -> None:
    """Give the module a class for each rule on each problem, and one that skips for any other name."""
    checkout = Checkout(root, os.environ.get("ASV_ENV_DIR"))
    checkout.import_first()
    tracked = TrackedSuite(checkout, suite, plugins)
    mode = "".join(sys.argv[1:2])  # what asv started this process to do
    if mode in ("discover", "check"):  # asv then asks another commit, and fails if none has it all
        tracked.check()
    pairings = by_title(tracked.pairings)

    def find(title: str) -> type:
        if title in pairings:
            return _class_of(title, pairings[title])
        if title.startswith("_") or "_on_" not in title:
            raise AttributeError(title)
        return Skipping(title, (), {})

    module["__getattr__"] = find
    if mode != "run":  # which wants one class, and need not wait for the others' data
        module.update({title: find(title) for title in pairings})
    if mode == "run_server":
        preload(each.case for each in tracked.pairings)
    checkout.check_imports(Path(module["__file__"]).resolve().parent)
