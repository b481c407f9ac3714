"""A class of benchmarks for each rule in the registry, named as `pca_sanger` and `network_scg` are.

The rule is in the name, and is not a parameter. asv passes parameters by position, so in a commit with
other rules it would record one rule's figures under another's name.
"""

import sys
from typing import Any, ClassVar

from algorithms import rules
from harness.tracking import benchmarks
from harness.tracking.benchmarks import error_benchmark
from harness.tracking.case import Case, has_defaults
from harness.tracking.timing import attributes

from .compiling import compile_seconds
from .plugins import load_plugins
from .workloads import SIZES, case_of


def _skip_older_targets(size: str) -> None:
    if not hasattr(sys.modules.get("harness.targets"), "HOLD"):
        raise NotImplementedError("This commit has version 1's definition of reaching a target.")


class _Benchmarks(benchmarks.RuleBenchmarks):
    params: ClassVar = [SIZES]
    param_names: ClassVar = ["size"]
    name: str
    family: str

    def case(self, *size: str) -> Case:
        if self.name not in rules or rules[self.name].family != self.family:
            raise NotImplementedError(f"This commit has no {self.family} rule '{self.name}'.")
        case = case_of(rules[self.name](), size[0] if size else SIZES[0])
        if not case.workload.problem.accepts(case.rule):
            raise NotImplementedError(f"{self.name} cannot run on {case.workload.problem.spec}.")
        return case

    @attributes(params=[], param_names=[], rounds=3)
    def time_compiling(self) -> None:
        self.seconds += compile_seconds(self.name)

    @attributes(unit="samples", version="2", setup=_skip_older_targets)
    def track_samples_to_target(self, *size: str) -> float:
        return super().track_samples_to_target(*size)

    @attributes(unit="flops", version="2", setup=_skip_older_targets)
    def track_flops_to_target(self, *size: str) -> float:
        return super().track_flops_to_target(*size)

    track_weight_error = error_benchmark("weight_error", "relative squared distance")


class _PCA(_Benchmarks):
    track_subspace_error = error_benchmark("subspace_error", "mean squared sine")
    track_eigenvalue_error = error_benchmark("eigenvalue_error", "relative error")


class _Network(_Benchmarks):
    track_loss = error_benchmark("loss", "half mean squared error")


_FAMILIES = {"pca": _PCA, "network": _Network}


def __getattr__(title: str) -> Any:
    """The class of that name, even for a rule that this commit lacks: asv then skips it."""
    family, _, name = title.partition("_")
    if family not in _FAMILIES:
        raise AttributeError(title)
    members: dict[str, Any] = {"name": name, "family": family}
    if name in rules and rules[name].baseline:
        members["time_compiling"] = None  # a library routine has no kernels
    return type(title, (_FAMILIES[family],), members)


load_plugins()
_TRACKED = {name: rule for name, rule in rules.items() if rule.family in _FAMILIES and has_defaults(rule)}
globals().update({title: __getattr__(title) for title in (f"{r.family}_{n}" for n, r in _TRACKED.items())})
benchmarks.preload(case_of(rule(), SIZES[0]) for rule in _TRACKED.values())
