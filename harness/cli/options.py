"""The options that choose what to run, shared by the commands that run sweeps."""

import contextlib
import dataclasses
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.columns import UNMEASURED
from harness.console import command_text

if TYPE_CHECKING:
    from harness.results import Results
    from harness.suites import Suite

WIDEST_TEXT = 120
"""Longer lines are hard to read, however wide the terminal."""

SuiteName = Annotated[
    str | None,
    typer.Argument(
        metavar="[SUITE]",
        help="quick, full, streaming, networks, objectives, cardot_degras or a TOML file.",
        show_default=False,
    ),
]
Algorithms = Annotated[
    list[str] | None,
    typer.Option("-a", "--algorithm", metavar="SPEC", help="Such as sanger[rate=0.01]. Repeatable."),
]
Problems = Annotated[
    list[str] | None,
    typer.Option("-p", "--problem", metavar="SPEC", help="Such as spiked[n=[64,256]]. Repeatable."),
]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file of rules or problems. Repeatable."),
]
Seeds = Annotated[
    str | None,
    typer.Option(
        metavar="N|auto", help="Runs of each algorithm on each problem; auto adds runs until decided."
    ),
]
Epochs = Annotated[float | None, typer.Option(metavar="N", help="The budget; by default each problem's own.")]
Seconds = Annotated[
    float | None, typer.Option(metavar="S", help="A budget in seconds of learning, for each run.")
]
Checkpoints = Annotated[int | None, typer.Option(metavar="N", help="Scorings of each run.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for the results.")]
Jobs = Annotated[
    int, typer.Option("-j", "--jobs", metavar="N", help="Workers. More than one disturbs times.")
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="The longest that a run may take.")]
By = Annotated[
    str | None,
    typer.Option(metavar="MEASURE", help="Rank by a final measure, such as error, or by one cost."),
]
At = Annotated[
    str | None,
    typer.Option(metavar="best|end", help="Read held-out measures at the best checkpoint, or at the end."),
]
Names = Annotated[
    list[str] | None,
    typer.Option("--name", metavar="SPEC=NAME", help="A rule's or a problem's display name. Repeatable."),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder of results.")]
Figures = Annotated[
    list[str] | None, typer.Option(metavar="FORMAT", help="Also write the figures as pdf, svg or png.")
]
Tables = Annotated[
    list[str] | None, typer.Option(metavar="FORMAT", help="Also write the tables as latex, markdown or csv.")
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Do every run again, and reuse none from the folder.")]
NoReport = Annotated[bool, typer.Option("--no-report", help="Do not write report.html.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def choose_suite(
    name: str | None,
    algorithms: list[str] | None,
    problems: list[str] | None,
    plugins: list[str] | None,
    data: list[dict[str, Any]],
    **settings: Any,
) -> "Suite":
    """The suite that the options describe, its plug-ins loaded.

    Options replace what the named suite says. With no problems named, those of `quick` are used. With
    no algorithms named, the rules of --plugin files run beside the suite's.
    """
    from algorithms import rules
    from harness.plugins import load_plugin
    from harness.suites import Suite, read_suite

    suite = Suite() if name is None and (problems or data) else read_suite(name or "quick")
    for plugin in suite.plugins:
        load_plugin(plugin)
    added = [found for plugin in plugins or () for found in load_plugin(plugin) if found in rules]
    changes = {key: value for key, value in settings.items() if value is not None}
    if isinstance(seeds := changes.get("seeds"), str) and re.fullmatch(r"\s*[-+]?\d{1,20}\s*", seeds):
        changes["seeds"] = int(seeds)
    if "seconds" in changes and "epochs" not in changes:  # it replaces the suite's budget
        changes["epochs"] = None
    if algorithms or suite.algorithms:
        changes["algorithms"] = algorithms or [*suite.algorithms, *added]
    if problems or data:
        changes |= {"problems": problems or [], "data": data}
    if data and suite.seeds is None:
        changes.setdefault("seeds", "auto")
    return dataclasses.replace(suite, plugins=[*suite.plugins, *(plugins or ())], **changes)


def display_names(pairs: list[str] | None) -> dict[str, str]:
    """The names by spec, from each --name."""
    names = {}
    for pair in pairs or ():
        if not (found := re.fullmatch(r"([^=\[]+(?:\[.*?\])?)\s*=(.+)", pair)):
            raise ValueError(f"--name takes SPEC=NAME, as in 'sanger[rate=0.01]=GHA', not '{pair}'.")
        names[found[1].strip()] = found[2].strip()
    return names


def start_worker(scheduler: str | None) -> None:
    """Have a local worker do its imports while this command does its own."""
    from harness.sweeps.workers import pool

    if scheduler is None:
        pool.start_early()


def command_line() -> str:
    """This command, as it would be typed again."""
    return command_text(["learnbench", *sys.argv[1:]])


@contextlib.contextmanager
def sweeping(out: Path) -> Iterator[Callable[[int, int], None]]:
    """A `progress` for `harness.run` that shows the runs done and the time left, and an answer to Ctrl-C."""
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "runs,",
        progress.TimeElapsedColumn(),
        "gone,",
        progress.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        refresh_per_second=4,
        speed_estimate_period=600,
    )
    task = bar.add_task("", total=None)

    def update(done: int, total: int) -> None:
        if total and not done:
            bar.reset(task, total=total)
            bar.start()
        bar.update(task, completed=done, total=total or None)

    try:
        yield update
    except KeyboardInterrupt:
        bar.console.out(
            f"Stopped. Finished runs are in {out}; the same command does the rest.", highlight=False
        )
        raise typer.Exit(130) from None
    finally:
        if bar.live.is_started:
            bar.stop()


def say_reused(*sweeps: "Results") -> None:
    """Say how many of the runs came from the folder."""
    reused, total = sum(each.reused for each in sweeps), sum(len(each.runs) for each in sweeps)
    typer.echo(f"Reused {reused:,} of {total:,} runs.{' --fresh reuses none.' if reused else ''}")


def exit_if_unmeasured(*sweeps: "Results") -> None:
    """End with status 1 if a run failed or timed out."""
    if count := sum(results.runs.status.isin(UNMEASURED).sum() for results in sweeps):
        typer.echo(f"Runs that failed or timed out: {count:,}.", err=True)
        raise typer.Exit(1)
