"""`learnbench run`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from harness.cli import data_options, options
from harness.names import matched, merged, remember, specs_of


@data_options.expanded
def command(
    suite: options.SuiteName = None,
    algorithms: options.Algorithms = None,
    problems: options.Problems = None,
    seeds: options.Seeds = None,
    seed_flops: Annotated[
        float | None, typer.Option(metavar="N", help="The most that auto spends on a rule and problem; 1e11.")
    ] = None,
    epochs: options.Epochs = None,
    seconds: options.Seconds = None,
    checkpoints: options.Checkpoints = None,
    by: options.By = None,
    at: options.At = None,
    names: options.Names = None,
    out: options.Out = None,
    data: data_options.Entries | None = None,
    plugins: options.Plugins = None,
    jobs: options.Jobs = 1,
    timeout: options.Timeout = None,
    scheduler: options.Scheduler = None,
    count_flops: Annotated[
        bool, typer.Option("--count-flops", help="Measure the flops of Numba rules that declare none.")
    ] = False,
    fresh: options.Fresh = False,
    no_report: options.NoReport = False,
) -> None:
    """Run algorithms on problems, rank them and write a report.

    With no arguments it runs the quick suite. Runs that are already in the folder are not done again.
    """
    options.start_worker(scheduler)

    from rich.console import Console

    from harness.sweeps.running import run

    settings = {
        "seeds": seeds,
        "seed_flops": seed_flops,
        "epochs": epochs,
        "seconds": seconds,
        "checkpoints": checkpoints,
        "timeout": timeout,
        "by": by,
        "at": at,
    }
    chosen = options.choose_suite(suite, algorithms, problems, plugins, data or [], **settings)
    out = out or Path("results", Path(suite or ("run" if algorithms or problems or data else "quick")).stem)
    with options.sweeping(out) as progress:
        results = run(
            chosen.algorithms or None,
            chosen.all_problems(),
            **chosen.settings(),
            names=options.display_names(names),
            out=out,
            jobs=jobs,
            scheduler=scheduler,
            count_flops=count_flops,
            fresh=fresh,
            progress=progress,
            command=options.command_line(),
            suite=suite,
        )

    from harness import reports
    from harness.sweeps.store.tables import load

    specs = specs_of(results.runs)
    named = merged(matched(chosen.names, specs), matched(options.display_names(names), specs))
    reports.print_ranking(results, Console(), names=named)
    remember(out.expanduser(), named)
    options.say_reused(results)
    if results.superseded:
        typer.echo(
            f"{results.superseded:,} earlier runs are superseded. They are kept, and "
            f"harness.load({str(out)!r}, sweep=N) shows the folder as it was after its Nth command."
        )
    typer.echo(f"Results: {out}")
    if not no_report:
        everything = dataclasses.replace(load(out), by=results.by, at=results.at)
        if others := len(everything.runs) - len(results.runs):
            typer.echo(f"The report also has {others:,} runs that earlier commands left in this folder.")
        typer.echo(f"Report: {reports.write_report(everything, out)}")
    options.exit_if_unmeasured(results)
