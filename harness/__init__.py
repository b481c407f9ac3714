"""Run learning rules on problems, measure them fairly, and report what is found."""

from typing import TYPE_CHECKING

from harness import lazy, notebook, shadowing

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

_HOMES = lazy.homes(__name__)
__all__ = list(_HOMES)
__getattr__ = lazy.exports(__name__, _HOMES)


def _notebook_view(results: "Results") -> str:
    from harness.reports.report import notebook_html

    return notebook_html(results)


notebook.view = _notebook_view


def __dir__() -> list[str]:
    return __all__
