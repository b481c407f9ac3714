"""Which stored runs a folder shows, and under which names.

A later command supersedes only an earlier version of the same thing, and only once it has finished with it.
Runs that are neither superseded nor comparable with the latest are shown under names of their own.
"""

import itertools
import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from harness.columns import UNMEASURED
from harness.sweeps.store.schema import Origin, Versions


class Run(NamedTuple):
    """One attempt at a cell and seed."""

    id: int
    cell: int
    seed: int
    checkpoints: int
    status: str
    crashed: bool
    """It failed after its problem had been made, and so through the rule's fault."""


@dataclass
class _Request:
    sweep: int
    cell: int
    algorithm: str
    problem: str
    source: str
    details: str
    versions: Versions
    origin: Origin
    seeds: set[int]
    is_finished: bool


@dataclass(frozen=True)
class Selection:
    """The runs to show, in order."""

    runs: list[Run]
    cells: dict[int, dict[str, Any]]
    """For each cell, the last `sweep` that asked for it and the `row` that its runs share."""
    crashes: dict[int, list[int]]
    """For the id of a run, those of the other attempts at it that crashed."""
    missing: int
    superseded: int


_Key = Callable[[_Request], Hashable]
_RULE_VERSIONS: list[tuple[_Key, _Key]] = [
    (lambda r: r.algorithm.partition("[")[0], lambda r: r.versions.code),
    (lambda r: r.algorithm, lambda r: r.source),
]
_VERSIONS: list[tuple[_Key, _Key]] = [
    *_RULE_VERSIONS,
    (lambda r: (r.problem, r.origin, r.versions.context), lambda r: r.versions.data),
    (lambda r: (r.algorithm, r.problem, r.origin), lambda r: (r.versions.state, r.versions.context)),
]
"""Each is a thing, and its version. A new version of a thing supersedes the old."""


def select(connection: sqlite3.Connection, sweep: int, only_requested: bool) -> Selection:
    """What the folder showed after that sweep, or only what the sweep asked for."""
    query = """SELECT id, cell, seed, checkpoints, status,
        status = 'failed' AND instr(row, '"budget": ') FROM runs WHERE sweep <= ? ORDER BY id"""
    attempts = list(map(Run._make, connection.execute(query, (sweep,))))
    stored: dict[int, dict[int, Run]] = defaultdict(dict)
    for run in attempts:
        _keep_better(stored[run.cell], run)
    everything = list(_requests(connection, sweep, stored))
    requests = _not_superseded(everything)
    names = _names([request for request in requests if stored[request.cell]])
    runs, missing = _gather(requests, stored, names)
    superseded = sum(map(len, stored.values())) - len(runs)
    if only_requested:
        requests, names = [request for request in everything if request.sweep == sweep], {}
        runs, missing = _gather(requests, stored, names)
    rounds = Counter((request.cell, request.sweep) for request in requests)
    extended = {cell for (cell, _), count in rounds.items() if count > 1}
    cells = {}
    for request in {request.cell: request for request in requests}.values():
        algorithm, problem = names.get(request.cell, (request.algorithm, request.problem))
        row: dict[str, Any] = {"algorithm": algorithm, "problem": problem, "source": request.source}
        row["auto_seeds"] = request.cell in extended
        cells[request.cell] = {"sweep": request.sweep, "row": row | json.loads(request.details)}
    return Selection(runs, cells, _crashes(runs, attempts, everything), missing, superseded)


def _keep_better(by_seed: dict[int, Run], later: Run) -> None:
    """The later run counts, unless only the earlier was measured."""
    earlier = by_seed.get(later.seed)
    if earlier is None or earlier.status in UNMEASURED or later.status not in UNMEASURED:
        by_seed[later.seed] = later


def _requests(
    connection: sqlite3.Connection, sweep: int, stored: dict[int, dict[int, Run]]
) -> Iterable[_Request]:
    query = """SELECT sweep, cell, algorithm, problem, source, details, versions, origin, seeds
        FROM requests JOIN cells ON cell = cells.id WHERE sweep <= ? ORDER BY requests.id"""
    for asked, cell, algorithm, problem, source, details, *encoded in connection.execute(query, (sweep,)):
        versions, origin, seeds = map(json.loads, encoded)
        yield _Request(
            *(asked, cell, algorithm, problem, source, details),
            versions=Versions(**versions),
            origin=Origin(**origin),
            seeds=set(seeds),
            is_finished=stored[cell].keys() >= set(seeds),
        )


def _not_superseded(requests: list[_Request]) -> list[_Request]:
    kept = requests
    for thing, version in _VERSIONS:
        unfinished = {(thing(r), r.sweep) for r in requests if not r.is_finished}
        last_finished = {thing(r): r.sweep for r in requests if (thing(r), r.sweep) not in unfinished}
        current = {(thing(r), version(r)) for r in requests if r.sweep >= last_finished.get(thing(r), 0)}
        kept = [r for r in kept if (thing(r), version(r)) in current]
    return kept


def _outdated(requests: list[_Request], thing: _Key, version: _Key) -> set[int]:
    """The cells whose version of the thing is not one that was asked for last."""
    last = {thing(r): r.sweep for r in requests}
    latest = {(thing(r), version(r)) for r in requests if r.sweep == last[thing(r)]}
    return {r.cell for r in requests if (thing(r), version(r)) not in latest}


def _names(requests: list[_Request]) -> dict[int, tuple[str, str]]:
    """Name each cell's rule and problem, so that different ones never share a name."""

    def of_problem(request: _Request) -> Hashable:
        return request.problem, request.versions.data, request.versions.context

    def of_rule(request: _Request) -> Hashable:
        return request.algorithm, request.source, request.versions.state

    problems, rules = {of_problem(r): r for r in requests}, {of_rule(r): r for r in requests}
    files = defaultdict(set)
    for request in problems.values():
        files[request.problem].add(request.origin.file)
    titles = {key: _folders(r.origin.file, files[r.problem]) + r.problem for key, r in problems.items()}
    old_problems = _outdated(requests, lambda r: titles[of_problem(r)], of_problem)
    old_rules = _outdated(requests, lambda r: (r.algorithm, of_problem(r)), of_rule)
    old_rules = old_rules.union(*(_outdated(requests, *pair) for pair in _RULE_VERSIONS))
    names = {}
    for r in requests:
        title = titles[of_problem(r)]
        names[r.cell] = (
            _dated(r.algorithm, rules[of_rule(r)].sweep) if r.cell in old_rules else r.algorithm,
            _dated(title, problems[of_problem(r)].sweep) if r.cell in old_problems else title,
        )
    return names


def _dated(spec: str, sweep: int) -> str:
    name, bracket, rest = spec.partition("[")
    return f"{name} (sweep {sweep}){bracket}{rest}"


def _folders(file: str, namesakes: set[str]) -> str:
    """The fewest of the file's last folders that tell it from the others."""
    own, *others = (PureWindowsPath(each).parts[:-1] for each in (file, *namesakes - {file, ""}))
    for count in range(1, len(own) + 1) if others else ():
        if all(other[-count:] != own[-count:] for other in others):
            return "".join(f"{folder}/" for folder in own[-count:]).replace("\\", "")
    return ""


def _gather(
    requests: list[_Request], stored: dict[int, dict[int, Run]], names: dict[int, tuple[str, str]]
) -> tuple[list[Run], int]:
    """A run for each rule, problem and seed, by problem; and the number that were asked for and not done."""
    runs: dict[str, dict[str, dict[int, Run]]] = defaultdict(lambda: defaultdict(dict))
    asked: dict[Hashable, set[int]] = defaultdict(set)
    held: dict[Hashable, set[int]] = defaultdict(set)
    for request in requests:
        algorithm, problem = names.get(request.cell, (request.algorithm, request.problem))
        by_seed, done = runs[problem][algorithm], stored[request.cell]
        for seed in request.seeds & done.keys():
            _keep_better(by_seed, done[seed])
        version = request.algorithm, request.problem, request.source, request.versions
        asked[version] |= request.seeds
        held[version] |= done.keys()
    missing = sum(len(seeds - held[version]) for version, seeds in asked.items())
    groups = itertools.chain.from_iterable(by_rule.values() for by_rule in runs.values())
    return [by_seed[seed] for by_seed in groups for seed in sorted(by_seed)], missing


def _crashes(shown: list[Run], attempts: list[Run], requests: list[_Request]) -> dict[int, list[int]]:
    alike = {r.cell: (r.algorithm, r.problem, r.versions.seen) for r in requests}
    crashed = defaultdict(list)
    for run in attempts:
        if run.crashed:
            crashed[alike[run.cell], run.seed].append(run.id)
    others = {run.id: crashed.get((alike[run.cell], run.seed), ()) for run in shown if crashed}
    return {own: [each for each in ids if each != own] for own, ids in others.items() if ids}
