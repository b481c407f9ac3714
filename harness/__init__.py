"""Run learning rules on problems, measure them fairly, and report what is found."""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import notebook, shadowing

if TYPE_CHECKING:
    from harness.conformance import check as check
    from harness.description import Picture as Picture
    from harness.description import Size as Size
    from harness.families.contract import Problem as Problem
    from harness.families.contract import register as register
    from harness.families.data import Data as Data
    from harness.families.data_task import DataTask as DataTask
    from harness.families.family import Checks as Checks
    from harness.families.family import Family as Family
    from harness.families.fit import fit as fit
    from harness.families.fitting import DivergedError as DivergedError
    from harness.families.fitting import NotConvergedError as NotConvergedError
    from harness.families.networks.problem import NetworkProblem as NetworkProblem
    from harness.families.objectives.fit import least_squares as least_squares
    from harness.families.objectives.fit import minimize as minimize
    from harness.families.objectives.problem import ObjectiveProblem as ObjectiveProblem
    from harness.families.pca.covariance import Covariance as Covariance
    from harness.families.pca.estimator import OnlinePCA as OnlinePCA
    from harness.families.pca.problem import PCAProblem as PCAProblem
    from harness.families.pca.stream import PCAStream as PCAStream
    from harness.measuring.task import Scores as Scores
    from harness.measuring.task import Task as Task
    from harness.plugins import load_plugin as load_plugin
    from harness.results import Results as Results
    from harness.sweeps.running import run as run
    from harness.sweeps.store.tables import load as load
    from harness.sweeps.tuning import tune as tune

shadowing.refuse_name_clash()

# Those names are imported on first use, so that the command line and the workers start quickly.
_imports: Any = next(each for each in ast.parse(Path(__file__).read_bytes()).body if isinstance(each, ast.If))
_HOMES = {name.name: each.module for each in _imports.body for name in each.names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harness' has no attribute '{name}'")
    return globals().setdefault(name, getattr(importlib.import_module(_HOMES[name]), name))


def _notebook_view(results: "Results") -> str:
    from harness.reports.report import notebook_html

    return notebook_html(results)


notebook.view = _notebook_view


def __dir__() -> list[str]:
    return __all__
