"""Which stored runs a folder shows, and under which names.

It shows the latest finished cell of each rule and problem. Other runs that are not superseded, and cannot be
compared with the latest, are shown under names of their own.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from harness.sweeps.store.schema import BEST_LAST, Cell, Origin


class StoredRun(NamedTuple):
    """One attempt at a cell and seed."""

    id: int
    cell: int
    seed: int
    data_hash: str
    checkpoints: int
    status: str
    blamed: bool


class _Request(NamedTuple):
    sweep: int
    number: int
    cell: Cell
    origin: Origin
    seeds: dict[int, str]
    """Each with the hash of its data, if the problem is a user's."""
    is_finished: bool

    @property
    def problem(self) -> Hashable:
        """Runs can be compared if they share this."""
        return self.cell.problem, self.cell.data, self.cell.measurement


class Selection(NamedTuple):
    """The runs to show, in order."""

    runs: list[StoredRun]
    rows: dict[int, dict[str, Any]]
    """For each cell, the columns that its runs share. The cell that was asked for last comes last."""
    failures: dict[tuple[int, int], list[int]]
    """For a cell and seed, the ids of the attempts that failed through the rule's fault."""
    missing: int
    superseded: int


_Key = Callable[[_Request], Hashable]
_RULE: tuple[_Key, _Key] = (lambda r: r.cell.algorithm.partition("[")[0], lambda r: r.cell.source)
_DATA: tuple[_Key, _Key] = (lambda r: (r.cell.problem, r.origin, r.cell.measurement), lambda r: r.cell.data)
_CELL: tuple[_Key, _Key] = (lambda r: (r.cell.algorithm, r.cell.problem, r.origin), lambda r: r.number)
"""Each is a key and a version. Among requests with one key, a later version supersedes an earlier."""


def select(connection: sqlite3.Connection, sweep: int, only_requested: bool) -> Selection:
    """What the folder showed after that sweep, or only what the sweep asked for."""
    query = f"SELECT {', '.join(StoredRun._fields)} FROM runs WHERE sweep <= ? ORDER BY {BEST_LAST}"
    stored, failures = {}, defaultdict(list)
    for run in map(StoredRun._make, connection.execute(query, (sweep,))):
        stored[run.cell, run.seed, run.data_hash] = run
        if run.blamed:
            failures[run.cell, run.seed].append(run.id)
    everything = _requests(connection, sweep, stored)
    requests = everything
    for key, version in (_RULE, _DATA, _CELL):
        current = _current(everything, key, version)
        requests = [r for r in requests if (key(r), version(r)) in current]
    runs = _runs(requests, stored)
    superseded = len(stored) - sum(map(bool, runs))
    begun = {cell for cell, _, _ in stored}
    names = _names([request for request in requests if request.number in begun])
    if only_requested:
        requests, names = [request for request in everything if request.sweep == sweep], {}
        runs = _runs(requests, stored)
    rows = _rows(requests, names)
    problems = {
        name: place for place, name in enumerate(dict.fromkeys(rows[r.number]["problem"] for r in requests))
    }
    shown = sorted(filter(None, runs), key=lambda run: problems[rows[run.cell]["problem"]])
    return Selection(shown, rows, failures, len(runs) - len(shown), superseded)


def _requests(connection: sqlite3.Connection, sweep: int, stored: dict[Any, StoredRun]) -> list[_Request]:
    query = f"""SELECT sweep, cell, seeds, origin, {", ".join(Cell._fields)}
        FROM requests JOIN cells ON cell = cells.id WHERE sweep <= ? ORDER BY requests.id"""
    requests = []
    for asked, number, encoded, origin, *cell in connection.execute(query, (sweep,)):
        seeds = dict(json.loads(encoded))
        runs = (stored.get((number, *seed)) for seed in seeds.items())
        is_finished = all(run and (run.status != "failed" or run.blamed) for run in runs)
        requests.append(
            _Request(asked, number, Cell(*cell), Origin(**json.loads(origin)), seeds, is_finished)
        )
    return requests


def _current(requests: list[_Request], key: _Key, version: _Key) -> set[tuple[Hashable, Hashable]]:
    """For each key, the version of the last sweep that finished with it, and any asked for since."""
    unfinished = {(key(r), r.sweep) for r in requests if not r.is_finished}
    last_finished = {key(r): r.sweep for r in requests if (key(r), r.sweep) not in unfinished}
    return {(key(r), version(r)) for r in requests if r.sweep >= last_finished.get(key(r), 0)}


def _runs(requests: list[_Request], stored: dict[Any, StoredRun]) -> list[StoredRun | None]:
    """By cell and seed, each run on the data that its seed last had; None where it has not been done."""
    latest = {(r.problem, seed): data for r in requests for seed, data in r.seeds.items() if data}
    asked: dict[int, dict[int, str]] = defaultdict(dict)
    for r in requests:
        asked[r.number] |= {
            seed: data for seed, data in r.seeds.items() if data in ("", latest.get((r.problem, seed)))
        }
    return [stored.get((cell, *seed)) for cell, seeds in asked.items() for seed in sorted(seeds.items())]


def _rows(requests: list[_Request], names: dict[int, dict[str, str]]) -> dict[int, dict[str, Any]]:
    rounds = Counter((request.number, request.sweep) for request in requests)
    extended = {number for (number, _), count in rounds.items() if count > 1}
    rows = {}
    for r in sorted({request.number: request for request in requests}.values(), key=lambda r: r.sweep):
        row = {"algorithm": r.cell.algorithm, "problem": r.cell.problem, "auto_seeds": r.number in extended}
        rows[r.number] = row | json.loads(r.cell.details) | names.get(r.number, {})
    return rows


def _outdated(requests: list[_Request], key: _Key, version: _Key) -> set[int]:
    """The cells whose version is not one that was asked for last."""
    last = {key(r): r.sweep for r in requests}
    latest = {(key(r), version(r)) for r in requests if r.sweep == last[key(r)]}
    return {r.number for r in requests if (key(r), version(r)) not in latest}


def _names(requests: list[_Request]) -> dict[int, dict[str, str]]:
    """Name each cell's rule and problem, so that different ones never share a name."""
    last, files = {r.problem: r for r in requests}, defaultdict(set)
    for r in last.values():
        files[r.cell.problem].add(r.origin.file)
    titles = {key: _folders(r.origin.file, files[r.cell.problem]) + r.cell.problem for key, r in last.items()}
    old_problems = _outdated(requests, lambda r: titles[r.problem], lambda r: r.problem)
    old_rules = _outdated(requests, lambda r: (r.cell.algorithm, r.problem), lambda r: r.number)
    old_rules |= _outdated(requests, *_RULE)
    names = {}
    for r in requests:
        rule, problem = r.cell.algorithm, titles[r.problem]
        names[r.number] = {
            "algorithm": _dated(rule, r.sweep) if r.number in old_rules else rule,
            "problem": _dated(problem, last[r.problem].sweep) if r.number in old_problems else problem,
        }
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
