"""`learnbench track`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.console import command_text


def command(
    action: Annotated[str, typer.Argument(metavar="init", help="Write asv's config and benchmarks.")],
    suite: options.SuiteName = None,
    plugins: options.Plugins = None,
) -> None:
    """Set asv up in this git repository, to catch commits that make your rules worse.

    With no suite, the rules run on your plug-ins' problems and those of quick. No file is overwritten.
    """
    if action != "init":
        raise ValueError(f"There is no command 'track {action}'. Use `learnbench track init`, and then asv.")
    from harness.tracking.case import is_built_in
    from harness.tracking.initialise import initialise

    done = initialise(suite, plugins or [])
    pairings = done.tracked.pairings
    typer.echo(f"Wrote {', '.join(map(Path.as_posix, done.files))} in {done.root}.")
    for rule in done.tracked.rules:
        if problems := [each.problem for each in pairings if each.rule == rule]:
            typer.echo(f"{rule} is tracked on {', '.join(problems)}.")
        else:
            typer.echo(f"{rule} is not tracked: none of the problems suits it.")
    for rule in done.tracked.unconfigured:
        typer.echo(f"{rule} is not tracked: a parameter has no default. Give its spec in a suite file.")
    for file in done.outside:
        typer.echo(f"{file} is outside the repository, so it is the same in every commit.")
    if all(is_built_in(type(each.case.rule)) for each in pairings):
        typer.echo(f"These rules are all built in. To track your own, list its file in {done.files[-1]}.")
    typer.echo("asv reads your rules from commits, so commit them. Then, in that folder:")
    typer.echo("  asv machine --yes\n  asv run")
    typer.echo(f"  {command_text(['asv', 'continuous', done.branch, 'HEAD'])}")
