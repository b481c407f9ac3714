"""A sweep under way: find what the store lacks, have workers measure it, and store each run as it ends."""

import contextlib
import itertools
import queue
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from harness.sweeps.identity import Cells, Pair
from harness.sweeps.plan import Plan
from harness.sweeps.store.writer import Writer
from harness.sweeps.workers import cluster
from harness.sweeps.workers.local import Outcome, run_locally
from harness.sweeps.workers.protocol import Job
from harness.sweeps.workers.runner import Settings

if TYPE_CHECKING:
    from harness.results import Results

Progress = Callable[[int, int], None]
Outcomes = Iterator[Outcome | None]
_JOBS_AT_ONCE = 64


class Sweep:
    """One command's runs, which may be asked for in several rounds. Close it to end its workers."""

    def __init__(
        self,
        plan: Plan,
        cells: Cells,
        settings: Settings,
        writer: Writer,
        workers: int,
        client: Any,
        progress: Progress,
    ) -> None:
        """The runs are done on the Dask `client`'s cluster, or with None by so many local `workers`."""
        self._plan, self._cells, self._settings, self._writer = plan, cells, settings, writer
        self._workers, self._client, self._progress = workers, client, progress
        self._asked: dict[Pair, set[int]] = {pair: set() for pair in cells}
        self._done = self._total = 0
        self._rounds: queue.SimpleQueue[Iterator[list[Job]] | None] = queue.SimpleQueue()
        self._local: Any = None

    def measure(self, wanted: Mapping[Pair, Sequence[int]]) -> None:
        """Ask for these seeds of each cell, and measure and store those that the store lacks."""
        settings, numbers, lacking = self._settings, {}, {}
        for pair, seeds in wanted.items():
            new = [seed for seed in seeds if seed not in self._asked[pair]]
            self._asked[pair].update(new)
            numbers[pair], lacking[pair] = self._writer.request(
                self._cells[pair], new, settings.timeout, settings.count_flops
            )
        self._writer.commit()
        count = sum(map(len, lacking.values()))
        self._total += count
        self._progress(self._done, self._total)
        if not count:
            return
        with self._start(lacking, count) as outcomes:
            for outcome in outcomes:
                if outcome:
                    self._store(numbers[outcome.job.problem, outcome.rule], outcome)
                    self._done += 1
                    self._progress(self._done, self._total)
                self._writer.commit(now=False)
                if self._done == self._total:
                    break
        self._writer.commit()

    def _store(self, cell: int, outcome: Outcome) -> None:
        settings = self._settings.timeout, self._settings.count_flops
        self._writer.add(
            cell, outcome.job.seed, outcome.measurement, *settings, outcome.machine, outcome.workers
        )

    def _start(
        self, lacking: dict[Pair, list[int]], count: int
    ) -> contextlib.AbstractContextManager[Outcomes]:
        """Hand the runs to workers, and give their outcomes."""
        if self._client is not None:  # runs that are compared stay together, on one machine
            outcomes: Any = cluster.run_on_cluster(self._jobs(lacking, count), self._settings, self._client)
            return contextlib.closing(outcomes)
        workers = min(self._workers, count)
        if self._local is None:  # they wait for further rounds, and so keep what they have compiled
            batches = itertools.chain.from_iterable(iter(self._rounds.get, None))
            self._local = run_locally(batches, self._settings, workers)
        size = max(count // (16 * workers), 1) if workers > 1 else count  # small jobs balance the load
        jobs, at_once = self._jobs(lacking, size), _JOBS_AT_ONCE if workers == 1 else 1
        self._rounds.put(iter(lambda: list(itertools.islice(jobs, at_once)), []))
        return contextlib.nullcontext(self._local)

    def _jobs(self, lacking: dict[Pair, list[int]], size: int) -> Iterator[Job]:
        """Seed by seed, so that an unfinished sweep is balanced and the time left can be foreseen."""
        rules: dict[int, dict[int, list[int]]] = {}
        for (problem, rule), seeds in lacking.items():
            for seed in seeds:
                rules.setdefault(seed, {}).setdefault(problem, []).append(rule)
        for seed in sorted(rules):
            for problem, left in rules.pop(seed).items():
                epochs = self._cells[problem, left[0]].details["epochs"]
                for start in range(0, len(left), size):
                    yield Job(
                        problem,
                        seed,
                        tuple(left[start : start + size]),
                        epochs,
                        self._plan.checkpoints,
                        self._plan.seconds,
                    )

    def results(self) -> "Results":
        """Every run that has been asked for so far."""
        from harness.sweeps.store.tables import read

        results = read(self._writer.folder, self._writer.sweep, only_requested=True)
        asked, found = sum(map(len, self._asked.values())), len(results.runs)
        if found != asked or results.missing:
            raise AssertionError(f"The sweep asked for {asked:,} runs, and the store gave {found:,}.")
        return results

    def close(self) -> None:
        """Let the workers go, or kill them if they still have runs to do."""
        if self._local is not None:
            if self._done < self._total:
                self._local.close()
            self._rounds.put(None)
            with contextlib.closing(self._local):
                for _ in self._local:
                    pass
