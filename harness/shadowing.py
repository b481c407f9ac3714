"""A user's own module named `algorithms`, which clashes with learnbench's package of that name."""

import importlib.util
import sys
from importlib.machinery import PathFinder
from pathlib import Path

_PACKAGE = "algorithms"
_OWN_FILE = (Path(__file__).parents[1] / _PACKAGE / "__init__.py").resolve()


def name_clash(folder: Path | None = None) -> str:
    """What to tell a user whose own module is in that folder, or else is the one imported; or nothing."""
    spec = PathFinder.find_spec(_PACKAGE, [str(folder)]) if folder else importlib.util.find_spec(_PACKAGE)
    if spec is None or spec.origin is None or Path(spec.origin).resolve() == _OWN_FILE:
        return ""
    if spec.submodule_search_locations:
        culprit, new_name = f"folder '{spec.submodule_search_locations[0]}'", f"my_{_PACKAGE}"
    else:
        culprit, new_name = f"file '{spec.origin}'", f"my_{_PACKAGE}.py"
    return (
        f"The {culprit} has the same name as learnbench's package '{_PACKAGE}', and Python can import only "
        f"one of them. Rename it, say to {new_name}, and change your imports of it."
    )


def refuse_name_clash() -> None:
    """Stop if learnbench's package is hidden: as bad input on the command line, or else by an ImportError."""
    if not (message := name_clash()):
        return
    # The command imports `harness` before any of its own code can catch an error.
    program = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else Path(sys.argv[0]).name
    if program in ("harness", "learnbench", "learnbench.exe"):
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)
    restart = " In a notebook, restart the kernel too." if _PACKAGE in sys.modules else ""
    raise ImportError(message + restart)
