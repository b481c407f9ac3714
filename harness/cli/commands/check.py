"""`learnbench check`."""

import itertools
import shutil
import textwrap
from typing import Annotated

import typer

from harness.cli import options

_INDENT = " " * 26
_NARROWEST = 80  # in fewer columns, the indent would leave a message no room


def command(
    algorithms: options.Algorithms = None,
    plugins: options.Plugins = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The longest that one check may take.")
    ] = None,
) -> None:
    """Check that rules keep the contract, and that their flop counts are right.

    With no -a it checks the rules of the plug-ins, or with no plug-ins every rule. It exits 1 on a failure.
    """
    from harness.conformance.checking import TIMEOUT, findings

    found = findings(algorithms, plugins=plugins or (), timeout=TIMEOUT if timeout is None else timeout)
    width = min(max(shutil.get_terminal_size().columns, _NARROWEST), options.WIDEST_TEXT) - len(_INDENT)
    failures: dict[str, bool] = {}
    for spec, group in itertools.groupby(found, lambda finding: finding.algorithm):
        typer.echo(spec)
        for finding in group:
            failures[spec] = failures.get(spec, False) or finding.status == "failed"
            lines = [
                part
                for line in finding.message.splitlines()
                for part in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
            ]
            status = "FAILED" if finding.status == "failed" else finding.status
            typer.echo(f"  {finding.check:15}{status:9}{(chr(10) + _INDENT).join(lines)}".rstrip())
    failed = [spec for spec, has_failed in failures.items() if has_failed]
    typer.echo(f"{len(failures) - len(failed)} of {len(failures)} passed.")
    if failed:
        typer.echo(f"Failed: {', '.join(failed)}")
        raise typer.Exit(1)
