"""`learnbench tune`."""

import contextlib
import dataclasses
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.cli import data_options, options
from harness.names import defaults_of, matched


@data_options.expanded
def command(
    suite: options.SuiteName = None,
    algorithms: options.Algorithms = None,
    problems: options.Problems = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="Trials for each rule; 16.")] = None,
    tuning_seeds: Annotated[int | None, typer.Option(metavar="N", help="Seeds for each trial; 3.")] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="KEY=LOW:HIGH", help="Where to search, or KEY=A,B,C. Repeatable."),
    ] = None,
    cost: Annotated[str, typer.Option(metavar="KIND", help="samples, flops or seconds.")] = "samples",
    by: options.By = None,
    at: options.At = None,
    seeds: options.Seeds = None,
    epochs: options.Epochs = None,
    seconds: options.Seconds = None,
    checkpoints: options.Checkpoints = None,
    out: options.Out = None,
    data: data_options.Entries | None = None,
    plugins: options.Plugins = None,
    jobs: options.Jobs = 1,
    timeout: options.Timeout = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    no_report: options.NoReport = False,
) -> None:
    """Tune each rule with the same number of trials, then compare the winners on other seeds.

    The winners are written to DIR/tuned.toml, a suite that `run` takes.
    """
    options.start_worker(scheduler)

    from rich.console import Console

    from harness import reports
    from harness.export import replacing
    from harness.reports.sensitivity import section
    from harness.suites import moved
    from harness.sweeps import tuning
    from harness.sweeps.plan import checked_seeds
    from harness.sweeps.running import run

    given = {"seeds": seeds, "epochs": epochs, "seconds": seconds, "timeout": timeout, "by": by, "at": at}
    chosen = options.choose_suite(
        suite, algorithms, problems, plugins, data or [], checkpoints=checkpoints, **given
    )
    out, where = out or Path("results", "tune"), chosen.all_problems()
    if chosen.seeds is not None and max(checked_seeds(chosen.seeds)) >= tuning.FIRST_SEED:
        raise ValueError(f"Seeds from {tuning.FIRST_SEED} up are kept for tuning. Report on smaller ones.")
    shared = {"jobs": jobs, "scheduler": scheduler, "command": options.command_line(), **chosen.settings()}
    shared["fresh"] = fresh
    search: dict[str, Any] = shared | {
        "trials": tuning.TRIALS if trials is None else trials,
        "seeds": tuning.TUNING_SEEDS if tuning_seeds is None else tuning_seeds,
        "ranges": dict(map(_range, ranges or ())),
        "fresh_seeds": 0,  # the comparison is on fresh ones
    }
    with options.sweeping(out) as progress:
        found = tuning.tune(
            chosen.algorithms or None, where, cost=cost, out=out / "trials", progress=progress, **search
        )
    tuned = dataclasses.replace(
        chosen,
        algorithms=list(found.winners.best.unique()),
        names=_names_of_winners(chosen.names, found, where),
        plugins=[_path_from(out, plugin) for plugin in chosen.plugins],
        data=[moved(entry, lambda file: _path_from(out, file)) for entry in chosen.data],
    )
    with replacing(out / "tuned.toml") as draft:
        draft.write_text(tuned.to_toml(), encoding="utf-8")
    with options.sweeping(out) as progress:
        results = run(
            tuned.algorithms, where, out=out, progress=progress, names=tuned.names, suite=suite, **shared
        )
    found = found.checked_against(results)

    reports.print_ranking(results, Console())
    typer.echo()
    labels = reports.rule_labels(found.results)
    for winner in found.winners.itertuples():
        best = labels[winner.best]
        typer.echo(f"{winner.rule}: the best of {winner.trials} is {best}. {winner.note}".rstrip())
    options.say_reused(found.results, results)
    typer.echo(f"Suite: {out / 'tuned.toml'}")
    if not no_report:
        page = reports.write_report(results, out, title="Tuned rules compared", sections=[section(found)])
        typer.echo(f"Report: {page}")
    options.exit_if_unmeasured(found.results, results)


def _range(text: str) -> tuple[str, Any]:
    """A key, with (low, high) or a list of choices."""
    from harness import specs

    key, _, values = text.partition("=")
    with contextlib.suppress(ValueError):
        found = specs.parse(f"_[values=[{values.replace(':', ',')}]]")[1]["values"]
        if found and (":" not in values or len(found) == 2):
            return key.strip(), tuple(found) if ":" in values else found
    raise ValueError(f"--range takes KEY=LOW:HIGH or KEY=A,B,C, as in rate=1e-4:1, not '{text}'.")


def _names_of_winners(names: dict[str, str], found: Any, where: Any) -> dict[str, str]:
    """Each rule's display name passes to its best trial, and each problem keeps its own."""
    from harness.sweeps.plan import expand_problems

    best = dict(zip(found.winners.rule, found.winners.best, strict=True))
    problems = matched(names, defaults_of(expand_problems(where)))
    return {best[rule]: name for rule, name in matched(names, best).items()} | problems


def _path_from(folder: Path, file: str) -> str:
    """The file as a suite in the folder names it: by a relative path, unless it is on another drive."""
    folder, path = folder.expanduser().resolve(), Path(file).expanduser()
    path = path.parent.resolve() / path.name
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()
