"""A class of benchmarks for each rule in the registry, named as `pca_sanger` and `network_scg` are.

The rule is in the name, and is not a parameter. asv passes parameters by position, so in a commit with
other rules it would record one rule's figures under another's name.
"""

import contextlib
import dataclasses
import gc
import sys
from typing import Any, ClassVar

from algorithms import rules

from .cases import SEEDS, SIZES, Case, task_of
from .compiling import compile_seconds
from .plugins import load_plugins
from .timing import SelfTimed, attributes


class _Benchmarks(SelfTimed):
    version = "1"  # raise it with any change that moves the figures, here or in cases.py
    params: ClassVar = [SIZES]
    param_names: ClassVar = ["size"]
    name: str
    family: str

    def setup(self, *size: str) -> None:
        if self.name not in rules or rules[self.name].family != self.family:
            raise NotImplementedError(f"This commit has no {self.family} rule '{self.name}'.")
        self.rule = rules[self.name]()

    def time_learning(self, size: str) -> None:
        self.seconds += Case(self.rule, size).seconds()

    @attributes(params=[], param_names=[], rounds=3)
    def time_compiling(self) -> None:
        self.seconds += compile_seconds(self.name)

    @attributes(unit="flops")
    def track_flops(self, size: str) -> float:
        return Case(self.rule, size).flops()

    @attributes(unit="bytes")
    def track_memory(self, size: str) -> int:
        return Case(self.rule, size).peak_bytes()

    @attributes(unit="samples")
    def track_samples_to_target(self, size: str) -> float:
        return Case(self.rule, size).cost_to_target("samples")

    @attributes(unit="flops")
    def track_flops_to_target(self, size: str) -> float:
        return Case(self.rule, size).cost_to_target("flops")

    @attributes(unit="relative squared distance")
    def track_weight_error(self, size: str) -> float:
        return Case(self.rule, size).error("weight_error")


class _PCA(_Benchmarks):
    @attributes(unit="mean squared sine")
    def track_subspace_error(self, size: str) -> float:
        return Case(self.rule, size).error("subspace_error")

    @attributes(unit="relative error")
    def track_eigenvalue_error(self, size: str) -> float:
        return Case(self.rule, size).error("eigenvalue_error")


class _Network(_Benchmarks):
    @attributes(unit="half mean squared error")
    def track_loss(self, size: str) -> float:
        return Case(self.rule, size).error("loss")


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


def _tracked() -> list[str]:
    """The rules that can run with no parameters given."""
    return [
        name
        for name, rule in rules.items()
        if all(each.default is not dataclasses.MISSING for each in rule.parameters().values())
    ]


def _preload() -> None:
    """Load every kernel and problem once, for all the benchmarks that asv will fork from this process."""
    for name in _tracked():
        with contextlib.suppress(Exception):  # the rule's own benchmarks will report it
            Case(rules[name](), SIZES[0]).run(0, 1)
    for family in _FAMILIES:
        for size in SIZES:
            task_of(family, size, SEEDS[0])
    gc.freeze()


load_plugins()
globals().update({title: __getattr__(title) for title in (f"{rules[n].family}_{n}" for n in _tracked())})
if "run_server" in sys.argv:
    _preload()
