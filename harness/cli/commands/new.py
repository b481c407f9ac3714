"""`learnbench new`."""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli import options
from harness.console import command_text

_KINDS = (
    "A base: Hebbian, Blockwise, PerWeight, PerLayer or PerBatch. Or a family: pca, network or a plug-in's."
)


def command(
    kind: Annotated[str, typer.Argument(metavar="KIND", help=_KINDS)],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as my_rule.py. It names the rule.")],
    plugins: options.Plugins = None,
) -> None:
    """Write a short working rule to a new file, as a start for your own."""
    from harness.families.templates import find_template, write_rule
    from harness.plugins import load_plugin

    for each in plugins or ():
        load_plugin(each)
    name = write_rule(kind, file)
    plugin = command_text(
        [word for each in (*(plugins or ()), file.expanduser()) for word in ("--plugin", each)]
    )
    typer.echo(f"Wrote the rule {name} to {file}. Edit it, then:")
    typer.echo(f"  learnbench check {plugin}")
    typer.echo(f"  learnbench run {plugin} -a {name} {find_template(kind)[0].rivals}".rstrip())
