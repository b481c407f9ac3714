"""Run learning rules on problems, measure them fairly, and report what is found."""

from typing import TYPE_CHECKING

from harness import lazy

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
__getattr__ = lazy.exports(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
