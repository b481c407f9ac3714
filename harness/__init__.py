"""Run learning rules on problems, measure them fairly, and report what is found."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.results import Results

# Imported on first use, so that the command line and the workers start quickly.
_HOMES = {
    "Results": "harness.results",
}
__all__ = ["Results"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
