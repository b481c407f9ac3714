"""`learnbench new`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.console import command_text

_RIVALS = {"pca": "-a sanger -a ccipca -p digits", "network": "-a sgd -a adam -p teacher"}


def command(
    family: Annotated[str, typer.Argument(metavar="pca|network", help="The kind of rule.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as my_rule.py. It names the rule.")],
) -> None:
    """Write a short working rule to a new file, as a start for your own."""
    from harness.templates import write_rule

    name = write_rule(family, file)
    plugin = command_text(["--plugin", file.expanduser()])
    typer.echo(f"Wrote the rule {name} to {file}. Edit it, then:")
    typer.echo(f"  learnbench check {plugin}")
    typer.echo(f"  learnbench run {plugin} -a {name} {_RIVALS[family]}")
