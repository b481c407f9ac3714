"""The `learnbench` command.

Each module in `commands` is one subcommand, with a function `command`. These modules import nothing heavy
until they are called. A ValueError or OSError is bad input: its message is shown, and the status is 2.
"""

import sys

_GC_THRESHOLD = 100_000
"""At the default, a fifth of the time spent in imports goes on collecting garbage."""


def main() -> None:
    """Run the subcommand that the arguments name."""
    try:
        from harness.cli.interrupts import QuietInterrupts

        with QuietInterrupts():
            _run()
    except KeyboardInterrupt:
        sys.exit(130)
    except (ValueError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _skip_last_collection() -> None:
    """It takes half a second to free what the system will. Only a plug-in's open files need it."""
    import gc

    if not any("__plugin__" in getattr(module, "__dict__", ()) for module in list(sys.modules.values())):
        gc.freeze()


def _run() -> None:
    import atexit
    import gc
    import importlib
    import pkgutil

    import typer

    from harness.cli import commands
    from harness.console import allow_any_character

    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(_skip_last_collection)
    allow_any_character()
    app = typer.Typer(
        name="learnbench",
        help="Benchmark and compare learning rules.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # specs are full of square brackets
    )
    app.callback()(lambda: None)
    for found in pkgutil.iter_modules(commands.__path__):
        app.command(found.name)(importlib.import_module(f"{commands.__name__}.{found.name}").command)
    app(prog_name="learnbench", windows_expand_args=False)  # a spec is not a pattern for file names
