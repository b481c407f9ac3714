"""Run learning rules on problems, measure them fairly, and report what is found."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.conformance import check as check
    from harness.fitting import fit as fit
    from harness.fitting import minimize as minimize
    from harness.fitting.common import DivergedError as DivergedError
    from harness.plugins import load_plugin as load_plugin
    from harness.problems.contract import NetworkProblem as NetworkProblem
    from harness.problems.contract import ObjectiveProblem as ObjectiveProblem
    from harness.problems.contract import PCAProblem as PCAProblem
    from harness.problems.contract import register as register
    from harness.problems.data import Data as Data
    from harness.results import Results as Results
    from harness.store.tables import load as load
    from harness.sweeps.running import run as run
    from harness.tuning import tune as tune

# Imported on first use, so that the command line and the workers start quickly.
_HOMES = {
    "check": "conformance",
    "fit": "fitting",
    "minimize": "fitting",
    "DivergedError": "fitting.common",
    "load_plugin": "plugins",
    "NetworkProblem": "problems.contract",
    "ObjectiveProblem": "problems.contract",
    "PCAProblem": "problems.contract",
    "register": "problems.contract",
    "Data": "problems.data",
    "Results": "results",
    "load": "store.tables",
    "run": "sweeps.running",
    "tune": "tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
    globals()[name] = getattr(importlib.import_module(f"harness.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
