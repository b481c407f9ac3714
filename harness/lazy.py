"""Names that a package imports on first use, so that the command line and the workers start quickly."""

import ast
import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any


def homes(package: str) -> dict[str, str]:
    """The submodule of each name that the package imports under `if TYPE_CHECKING`."""
    tree = ast.parse(Path(str(sys.modules[package].__file__)).read_bytes())
    imports: list[Any] = next(each.body for each in tree.body if isinstance(each, ast.If))
    return {name.name: each.module.removeprefix(f"{package}.") for each in imports for name in each.names}


def exports(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """A `__getattr__` for the package. `homes` gives the submodule that defines each name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        value = getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return find
