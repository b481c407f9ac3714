"""A sweep under way: find what the store lacks, have workers measure it, and store each run as it ends."""

import contextlib
import dataclasses
import importlib
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from harness.sweeps import replay
from harness.sweeps.identity import Entries, Pair
from harness.sweeps.plan import Plan
from harness.sweeps.store.writer import Writer
from harness.sweeps.workers.cluster import ClusterWorkers
from harness.sweeps.workers.local import LocalWorkers, Outcome
from harness.sweeps.workers.protocol import NOTHING, Job

if TYPE_CHECKING:
    from harness.results import Results

Progress = Callable[[int, int], None]
_NOT_MADE = "not made"
"""In place of the hash of data that could not be made."""
_QUICKLY_MADE_BYTES = 20e6
"""A problem under this size may be made once more, for a warm-up."""


class Sweep:
    """One command's runs, which may be asked for in several rounds."""

    def __init__(
        self,
        plan: Plan,
        entries: Entries,
        writer: Writer,
        workers: LocalWorkers | ClusterWorkers,
        progress: Progress,
        fresh: bool,
    ) -> None:
        self._plan, self._entries, self._writer = plan, entries, writer
        self._workers, self._progress, self._fresh = workers, progress, fresh
        self._asked: dict[Pair, set[int]] = {pair: set() for pair in entries.pairs}
        self._cells: dict[Pair, int] = {}
        self._observed: dict[tuple[int, int], str] = {}
        """By user's problem and seed, the hash of its data."""
        self._compile_seconds: dict[int, float] = {}
        """By rule, what its warm-up took, until its first run records that."""
        self._done = self._total = 0

    def measure(self, wanted: Mapping[Pair, Sequence[int]]) -> None:
        """Ask for these seeds of each cell, and measure and store those that the store lacks."""
        self._observe(wanted)
        self._cells = self._cells or self._find_cells()
        lacking: dict[int, list[Pair]] = defaultdict(list)
        for pair, seeds in wanted.items():
            new = {seed: self._data_hash(pair[0], seed) for seed in seeds if seed not in self._asked[pair]}
            self._asked[pair].update(new)
            for seed in self._writer.request(self._cells[pair], new, self._entries.origin(pair[0])):
                lacking[seed].append(pair)
        self._writer.commit()
        if not self._total:
            self._warm_up(lacking)
        self._total += (count := sum(map(len, lacking.values())))
        self._progress(self._done, self._total)
        # Seed by seed, so that an unfinished sweep is balanced and the time left can be foreseen.
        jobs = (self._job("measure", *pair, seed) for seed in sorted(lacking) for pair in lacking[seed])
        for outcome in self._outcomes(jobs, count):
            if "compile_seconds" in outcome.answer.row:
                outcome.answer.row["compile_seconds"] += self._compile_seconds.pop(outcome.job.rule, 0.0)
            self._writer.add(self._cells[outcome.job.problem, outcome.job.rule], outcome)
            self._done += 1
            self._progress(self._done, self._total)
        self._writer.commit()

    def _warm_up(self, lacking: Mapping[int, list[Pair]]) -> None:
        """Have the built-in rules loaded or compiled before any clock runs, while a second core can help."""
        entries = self._entries
        jobs: dict[type, Job] = {}
        for seed in sorted(lacking)[:1]:
            for pair in itertools.filterfalse(entries.runs_users_code, lacking[seed]):
                if entries.problems[pair[0]].memory() < _QUICKLY_MADE_BYTES:
                    jobs.setdefault(type(entries.rules[pair[1]]), self._job("warm", *pair, seed))
        if isinstance(self._workers, LocalWorkers) and len(jobs) > 1:
            for job, answer in self._workers.warm_up(list(jobs.values()), self._import_ahead):
                self._compile_seconds[job.rule] = answer.row.get("compile_seconds", 0.0)
        self._import_ahead()

    def _import_ahead(self) -> None:
        """What reads the results is imported while a worker gets ready, and not once the runs are over."""
        importlib.import_module("harness.sweeps.store.tables")
        if self._plan.auto_seeds:
            importlib.import_module("harness.statistics.contention")

    def _data_hash(self, problem: int, seed: int) -> str:
        return self._observed.get((problem, seed), "")

    def _job(self, action: Any, problem: int, rule: int, seed: int) -> Job:
        plan, data_hash = self._plan, self._data_hash(problem, seed)
        epochs = plan.epochs_of(self._entries.problems[problem])
        return Job(action, problem, rule, seed, epochs, plan.checkpoints, plan.seconds, data_hash)

    def _outcomes(self, jobs: Iterable[Job], count: int) -> Iterator[Outcome]:
        if count:
            with contextlib.closing(self._workers.run(iter(jobs), count)) as outcomes:
                for outcome in outcomes:
                    if outcome:
                        yield outcome
                    self._writer.commit(now=False)

    def _observe(self, wanted: Mapping[Pair, Sequence[int]]) -> None:
        """Have users' problems make their data, which every run must then get."""
        own = [pair for pair in wanted if self._entries.makes_own_data(pair[0])]
        new = {(pair[0], seed) for pair in own for seed in (0, *wanted[pair])} - self._observed.keys()
        jobs = [self._job("observe", problem, NOTHING, seed) for problem, seed in sorted(new)]
        for job, answer, *_ in self._outcomes(jobs, len(jobs)):
            self._observed[job.problem, job.seed] = answer if isinstance(answer, str) else _NOT_MADE

    def _problem_versions(self) -> dict[int, str]:
        """For each problem, a hash of what a user's code made of seed 0 and of its measures, if anything."""
        problems = self._entries.problems
        versions = {index: self._data_hash(index, 0) for index in problems}
        measured = (index for index, each in problems.items() if versions[index] and each.has_measures)
        jobs = [self._job("probe", index, NOTHING, 0) for index in measured]
        for job, answer, *_ in self._outcomes(jobs, len(jobs)):
            versions[job.problem] += answer if isinstance(answer, str) else ""
        return versions

    def _find_cells(self) -> dict[Pair, int]:
        """Each pair's cell: the stored one, unless its runs would not come out the same."""
        entries, writer, versions = self._entries, self._writer, self._problem_versions()
        cells = {pair: entries.cell(pair, versions[pair[0]]) for pair in entries.pairs}
        found = {pair: None if self._fresh else writer.find_cell(cell) for pair, cell in cells.items()}
        jobs, stored = [], {}
        for pair, number in found.items():
            if number and entries.runs_users_code(pair) and (run := writer.first_run(number)):
                stored[pair] = run
                jobs.append(
                    self._job("replay", *pair, run.row["seed"])._replace(until=replay.replay_until(run))
                )
        for job, replayed, *_ in self._outcomes(jobs, len(jobs)):
            pair = job.problem, job.rule
            runs = f"The stored runs of {cells[pair].algorithm} on {cells[pair].problem}"
            if replayed.row["status"] == "failed" and not replayed.is_blamed:
                raise OSError(f"{runs} could not be checked. {replayed.row['message']} --fresh reuses none.")
            if column := replay.difference(stored[pair], replayed):
                logging.getLogger("learnbench").warning(
                    "%s are not reused: a replay differed in its %s.", runs, column
                )
                found[pair] = None
        return {pair: found[pair] or writer.add_cell(cell) for pair, cell in cells.items()}

    def results(self) -> "Results":
        """Every run that has been asked for so far."""
        from harness.sweeps.store.tables import read

        results = read(self._writer.folder, self._writer.sweep, only_requested=True)
        asked, found = sum(map(len, self._asked.values())), len(results.runs)
        if found != asked or results.missing:
            raise AssertionError(f"The sweep asked for {asked:,} runs, and the store gave {found:,}.")
        return dataclasses.replace(results, reused=asked - self._total)
