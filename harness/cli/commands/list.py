"""`learnbench list`."""

import dataclasses
import shutil
import textwrap
from typing import Annotated, Any

import typer

from harness.cli import options


def command(
    name: Annotated[str | None, typer.Argument(help="Explain this one's parameters.")] = None,
    plugins: options.Plugins = None,
) -> None:
    """Show the algorithms, problems and suites, with their parameters."""
    from algorithms.parameters import suggest
    from algorithms.registry import rules
    from harness.families.contract import problems
    from harness.plugins import load_plugin
    from harness.suites import built_in

    for plugin in plugins or ():
        load_plugin(plugin)
    if name is not None:
        found = [registry[name] for registry in (rules, problems) if name in registry]
        if not found:
            raise ValueError(
                f"There is no algorithm or problem '{name}'. {suggest(name, [*rules, *problems])}"
            )
        for cls in found:
            _row(cls.name, cls.summary())
            for key, declared in cls.parameters().items():
                _row(f"  {_assignment(key, declared)}", declared.help, indent=28)
        return
    registries: Any = (rules, problems)
    for registry in registries:
        for family in dict.fromkeys(cls.family for cls in registry.values()):
            typer.echo(f"{registry.noun.capitalize()}s of the family {family}")
            for cls in (cls for cls in registry.values() if cls.family == family):
                budget = f" Budget: {cls.epochs:g} epochs." if registry is problems else ""
                _row(f"  {cls.name}", cls.summary() + budget)
                if assignments := [_assignment(*pair) for pair in cls.parameters().items()]:
                    _row("", ", ".join(assignments))
            typer.echo()
    typer.echo("Suites")
    for suite, path in built_in().items():
        _row(f"  {suite}", path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))


def _assignment(key: str, declared: Any) -> str:
    from algorithms.parameters import format_value

    return key if declared.default is dataclasses.MISSING else f"{key}={format_value(declared.default)}"


def _row(head: str, text: str, indent: int = 19) -> None:
    width, head = min(shutil.get_terminal_size().columns, options.WIDEST_TEXT), f"{head} ".ljust(indent)
    typer.echo(
        textwrap.fill(text, width, initial_indent=head, subsequent_indent=" " * indent) or head.rstrip()
    )
