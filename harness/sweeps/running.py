"""`harness.run`: check what a user asks for, and do it as a sweep."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from harness.arguments import checked_at, checked_path
from harness.origin import describe_repositories
from harness.sweeps.workers import pool

if TYPE_CHECKING:
    from harness.names import Names
    from harness.results import Results
    from harness.sweeps.plan import Plan
    from harness.sweeps.sweep import Progress

SEEDS = 5


def run(
    algorithms: Any,
    problems: Any,
    *,
    seeds: int | Iterable[int] | Literal["auto"] = SEEDS,
    seed_flops: float | None = None,
    epochs: float | None = None,
    seconds: float | None = None,
    checkpoints: int | Iterable[float] | None = None,
    out: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    timeout: float | None = None,
    scheduler: Any = None,
    plugins: Iterable[str | os.PathLike[str]] | None = None,
    count_flops: bool = False,
    fresh: bool = False,
    by: str | None = None,
    at: str = "best",
    names: Names | None = None,
    progress: Progress | None = None,
    command: str | None = None,
    suite: str | os.PathLike[str] | None = None,
) -> Results:
    """Run each algorithm on each problem of its family, once for each seed.

    `seeds` is a number of them, the seeds themselves, or "auto", which adds seeds for the rules in contention
    until each contest is decided, up to 100, while a rule's runs on a problem take at most `seed_flops`.
    `checkpoints` is a number of them or their epochs. With no
    `epochs`, each problem has its own budget. Runs are kept in the folder `out`, and those already there
    are not done again, unless it is `fresh`.
    `scheduler` is a Dask address or client. `progress(done, total)` hears of each new
    run, and `command` is recorded as the way to repeat the sweep. The results are ranked `by` a measure,
    which if held out is read `at` the "best" validation checkpoint or the "end". They are shown with the
    display `names` given for specs, which the folder remembers. `seconds` is a budget in time on each run's
    clock: with it, only `epochs` that are given limit a run too. `suite` is the file that the settings came
    from, whose repository's commit is recorded.
    """
    if scheduler is None:  # it does its imports while this process does the rest of its own
        pool.start_early()
    from algorithms.parameters import Parameter, checked
    from harness.names import defaults_of, matched, merged, remember
    from harness.plugins import load_plugin, plugin_files
    from harness.sweeps.auto_seeds import SEED_FLOPS, add_seeds
    from harness.sweeps.identity import Entries
    from harness.sweeps.plan import MAX_JOBS, make_plan, whole_number
    from harness.sweeps.store.writer import open_sweep
    from harness.sweeps.sweep import Sweep
    from harness.sweeps.workers import cluster
    from harness.sweeps.workers.local import LocalWorkers
    from harness.sweeps.workers.payload import Payload
    from harness.sweeps.workers.protocol import Settings
    from harness.sweeps.workers.worker import version

    folder = None if out is None else checked_path("out", out, "a folder")
    suite = None if suite is None else checked_path("suite", suite, "a suite file")
    jobs = whole_number("jobs", jobs, 1, MAX_JOBS)
    timeout = checked("timeout", timeout, float | None, Parameter(None, above=0, most=10**8))
    seed_flops = checked("seed_flops", seed_flops, float | None, Parameter(None, above=0))
    count_flops = checked("count_flops", count_flops, Literal[True, False], Parameter(None))
    fresh = checked("fresh", fresh, Literal[True, False], Parameter(None))
    by, at = checked("by", by, str | None, Parameter(None)), checked_at(at)
    command = checked("command", command, str | None, Parameter(None))
    if not (progress is None or callable(progress)):
        raise ValueError(f"progress must be a function of (done, total), not {progress!r}.")
    for plugin in (plugins := plugin_files(plugins)):
        load_plugin(plugin)
    plan = make_plan(algorithms, problems, seeds, epochs, checkpoints, seconds)
    plan.check_memory(min(jobs, plan.runs) if scheduler is None else 0)
    named = [*plan.rules, *(problem for problem, _ in plan.pairings)] if names is not None else []
    names = matched({} if names is None else names, defaults_of(named), strict=True)
    if by is not None:
        from harness.sweeps.measures import check_measure

        check_measure(by, plan, functools.partial(run, timeout=timeout, scheduler=scheduler))
    extras = {"jobs": jobs, "timeout": timeout, "plugins": plugins, "count_flops": count_flops}
    extras |= (
        {"seed_flops": seed_flops, "by": by, "at": at if at != "best" else None} if plan.auto_seeds else {}
    )
    settings = Settings(Payload(is_local=scheduler is None), timeout, count_flops, version())
    entries = Entries(plan, settings.payload)
    notes = "\n".join(
        f"{each.name}: {note}" for each, _ in plan.pairings for note in getattr(each, "notes", ())
    )
    if notes:
        logging.getLogger("learnbench").warning("%s", notes)
    with contextlib.ExitStack() as stack:
        workers: LocalWorkers | cluster.ClusterWorkers
        if scheduler is None:
            workers = LocalWorkers(settings, jobs)
        else:
            workers = cluster.ClusterWorkers(settings, stack.enter_context(cluster.connect(scheduler)))
        stack.callback(workers.close)
        writer = stack.enter_context(
            open_sweep(folder, settings, command or _python_call(plan, extras), notes)
        )
        remember(writer.folder, names)
        writer.repositories = describe_repositories(_users_files(plan, [*plugins, suite or ""]))
        sweep = Sweep(plan, entries, writer, workers, progress or (lambda done, total: None), fresh)
        sweep.measure(dict.fromkeys(entries.pairs, plan.seeds))
        if plan.auto_seeds:
            results = add_seeds(sweep, entries.pairs, by, at, seed_flops or SEED_FLOPS)
        else:
            results = sweep.results()
    return dataclasses.replace(results, by=by, at=at, names=merged(results.names, names))


def _users_files(plan: Plan, given: list[Any]) -> list[Any]:
    """The user's own among those given, the running script, and those that define the rules and problems."""
    from algorithms.sources import is_users

    entries = [*plan.rules, *(problem for problem, _ in plan.pairings)]
    modules = dict.fromkeys([*(type(entry).__module__ for entry in entries), "__main__"])
    sources = (getattr(sys.modules.get(name), "__file__", None) or "" for name in modules)
    files = [*map(os.path.expanduser, given), *(file for file in sources if file.endswith(".py"))]
    return [file for file in files if Path(file).is_file() and is_users(file)]


def _python_call(plan: Plan, extras: dict[str, Any]) -> str:
    rules = [rule.spec for rule in plan.rules]
    problems = ", ".join(getattr(problem, "call", None) or repr(problem.spec) for problem, _ in plan.pairings)
    seeds = len(plan.seeds) if isinstance(plan.seeds, range) else plan.seeds
    settings: dict[str, Any] = {
        "seeds": "auto" if plan.auto_seeds else seeds,
        "epochs": plan.epochs,
        "seconds": plan.seconds,
    }
    settings |= {"checkpoints": plan.checkpoints, **extras}
    given = ", ".join(f"{name}={value!r}" for name, value in settings.items() if value)
    return f"harness.run({rules}, [{problems}], {given})"
