"""Doing a sweep: find what the store lacks, have workers measure it, and store each run as it ends."""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numba
import numpy as np

from algorithms.parameters import Parameter, checked
from algorithms.sources import digest
from harness.names import Names, matched
from harness.plugins import load_plugin
from harness.sweeps.plan import MAX_JOBS, Plan, make_plan, whole_number
from harness.sweeps.store.writer import Cell, Writer, open_sweep
from harness.sweeps.workers import cluster
from harness.sweeps.workers.fingerprint import Fingerprint, module_files
from harness.sweeps.workers.local import run_locally
from harness.sweeps.workers.payload import Payload
from harness.sweeps.workers.protocol import Job
from harness.sweeps.workers.runner import Settings

if TYPE_CHECKING:
    from harness.results import Results

SEEDS = 5

Progress = Callable[[int, int], None]


def run(
    algorithms: Any,
    problems: Any,
    *,
    seeds: int | Iterable[int] = SEEDS,
    epochs: float | None = None,
    checkpoints: int | Iterable[float] | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    timeout: float | None = None,
    scheduler: Any = None,
    plugins: Iterable[str | os.PathLike[str]] | None = None,
    count_flops: bool = False,
    by: str | None = None,
    names: Names | None = None,
    progress: Progress | None = None,
    command: str | None = None,
) -> "Results":
    """Run each algorithm on each problem of its family, once for each seed.

    `seeds` is a number of them or the seeds themselves, and `checkpoints` a number or their epochs. With no
    `epochs`, each problem has its own budget. Runs are kept in the folder `out`, and those already there
    are not done again. `scheduler` is a Dask address or client. `progress(done, total)` hears of each new
    run, and `command` is recorded as the way to repeat the sweep. The results are ranked `by` a measure,
    and shown with the display `names` given for specs.
    """
    plugins = [plugins] if isinstance(plugins, str | os.PathLike) else list(plugins or ())
    for plugin in plugins:
        load_plugin(plugin)
    if not isinstance(out, str | os.PathLike | None):
        raise ValueError(f"out must be the path of a folder, not {out!r}.")
    plan = make_plan(algorithms, problems, seeds, epochs, checkpoints)
    jobs = whole_number("jobs", jobs, 1, MAX_JOBS)
    timeout = checked("timeout", timeout, float | None, Parameter(None, above=0, most=10**8))
    plan.check_memory(min(jobs, plan.runs) if scheduler is None else 0)
    names = matched(names or {}, (rule.spec for rule in plan.rules), strict=True)
    if by is not None:
        from harness.sweeps.measures import check_measure

        check_measure(by, plan, functools.partial(run, timeout=timeout, scheduler=scheduler))
    notes = "\n".join(
        f"{each.name}: {note}" for each, _ in plan.pairings for note in getattr(each, "notes", ())
    )
    if notes:
        logging.getLogger("learnbench").warning("%s", notes)
    with contextlib.ExitStack() as stack:
        client = None if scheduler is None else stack.enter_context(cluster.connect(scheduler))
        work = _Work(plan, Settings(Payload(is_local=client is None), timeout, count_flops))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out).expanduser()
        extras = {
            "jobs": jobs,
            "timeout": timeout,
            "plugins": list(map(str, plugins)),
            "count_flops": count_flops,
        }
        writer = stack.enter_context(open_sweep(folder, command or _python_call(plan, extras), notes))
        work.do(writer, jobs, client, progress or (lambda done, total: None))
        from harness.sweeps.store.tables import read

        return dataclasses.replace(read(folder, writer.sweep, only_requested=True), by=by, names=names)


def _python_call(plan: Plan, extras: dict[str, Any]) -> str:
    rules = [rule.spec for rule in plan.rules]
    problems = ", ".join(getattr(problem, "call", None) or repr(problem.spec) for problem, _ in plan.pairings)
    seeds = len(plan.seeds) if isinstance(plan.seeds, range) else plan.seeds
    settings = {"seeds": seeds, "epochs": plan.epochs, "checkpoints": plan.checkpoints, **extras}
    given = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value)
    return f"harness.run({rules}, [{problems}], {given})"


def _versions(modules: Iterable[str]) -> list[str]:
    """The installed versions of the libraries that hold these modules."""
    if not (tops := sorted({module.partition(".")[0] for module in modules})):
        return []
    homes = metadata.packages_distributions()
    return [metadata.version(home) for top in tops for home in homes.get(top, ())]


class _Work:
    """A plan, packed for workers. Problems and rules are known by their indices in the payload."""

    def __init__(self, plan: Plan, settings: Settings) -> None:
        self._plan, self._settings = plan, settings
        self._cells: dict[tuple[int, int], Cell] = {}
        self._packed: dict[int, tuple[int, str]] = {}
        self._class_prints: dict[type, Fingerprint] = {}
        harness_source = digest(module_files("harness.measuring.measure")), numba.__version__, np.__version__
        for problem, rules in plan.pairings:
            index, data = self._pack(problem)
            epochs = plan.epochs_of(problem)
            conditions = repr((harness_source, data, epochs, plan.checkpoints, settings.count_flops))
            conditions = hashlib.sha256(conditions.encode()).hexdigest()[:16]
            for rule in rules:
                rule_index, source = self._pack(rule)
                details = problem.columns(rule) | {"epochs": epochs}
                self._cells[index, rule_index] = Cell(rule.spec, problem.spec, source, conditions, details)

    def _pack(self, entry: Any) -> tuple[int, str]:
        """The entry's index and hash."""
        if id(entry) not in self._packed:
            cls = type(entry)
            holds_data = bool(vars(entry).keys() - entry.parameters().keys() - {"spec"})
            if holds_data or cls not in self._class_prints:
                libraries = _versions(getattr(entry, "requires", ()))
                self._class_prints[cls] = Fingerprint((entry, libraries), cls.__module__)
            found = self._class_prints[cls]
            self._packed[id(entry)] = self._settings.payload.add(entry, found), found.hash
        return self._packed[id(entry)]

    def do(self, writer: Writer, workers: int, client: Any, progress: Progress) -> None:
        """Measure and store the runs that the store lacks."""
        seeds, timeout = self._plan.seeds, self._settings.timeout
        requests = {pair: writer.request(cell, seeds, timeout) for pair, cell in self._cells.items()}
        writer.commit()
        total = sum(seed not in stored for _, stored in requests.values() for seed in seeds)
        progress(done := 0, total)
        if not total:
            return
        if client is None:
            workers = min(workers, total)
            # Small jobs balance the load. On a cluster, runs that are compared stay together on one machine.
            size = max(total // (16 * workers), 1) if workers > 1 else total
            outcomes = run_locally(self._jobs(requests, size), self._settings, workers)
        else:
            outcomes = cluster.run_on_cluster(self._jobs(requests, total), self._settings, client)
        with contextlib.closing(outcomes):  # type: ignore[type-var]
            for outcome in outcomes:
                if outcome:
                    cell = requests[outcome.job.problem, outcome.rule][0]
                    writer.add(
                        cell, outcome.job.seed, outcome.measurement, timeout, outcome.machine, outcome.workers
                    )
                    progress(done := done + 1, total)
                writer.commit(now=False)
        writer.commit()

    def _jobs(self, requests: dict[tuple[int, int], tuple[int, set[int]]], size: int) -> Iterator[Job]:
        """Seed by seed, so that an unfinished sweep is balanced and the time left can be foreseen."""
        plan = self._plan
        for seed in plan.seeds:
            for problem, rules in plan.pairings:
                index = self._packed[id(problem)][0]
                indices = (self._packed[id(rule)][0] for rule in rules)
                left = tuple(rule for rule in indices if seed not in requests[index, rule][1])
                for start in range(0, len(left), size):
                    yield Job(
                        index, seed, left[start : start + size], plan.epochs_of(problem), plan.checkpoints
                    )
