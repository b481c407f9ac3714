"""What all families' schedules share: their shape, and that a formula which never reads `rate` has none."""

import copy
import dis
import functools
import inspect
from types import CodeType
from typing import Any, ClassVar, Self

from algorithms.contract import Rule, Setup
from algorithms.parameters import param
from algorithms.step_shapes import StepShape

_IGNORED = ("rate", "decay")
"""A formula with no schedule may be given these. Any other would put in its label steps that it lacks."""


class Scheduled(Rule):
    """A rule whose `update`, if it has one, is given its rate by a schedule."""

    _rate_position: ClassVar[int]
    """Of `rate` among the arguments of `update`, after `self`."""
    _schedule_parameters: ClassVar[tuple[str, ...]]
    _run_shape: ClassVar[StepShape | None] = None

    exponent: float | None = param(
        None, "a falling step is rate/(1 + t/decay)^exponent", above=0, gives_way=True
    )
    warmup: float | None = param(
        None, "the steps rise linearly over this many epochs", least=0, gives_way=True
    )

    @property
    def _decays(self) -> bool:
        """Whether its steps fall as 1/t, unless an exponent says otherwise."""
        raise NotImplementedError

    def in_run(self, setup: Setup) -> Self:
        """The rule with its `step_shape` for that run. It is a copy if the shape depends on the run."""
        warmup, descent = (self._shared("warmup") or 0.0) * setup.samples, 0.0
        if self.needs_budget:
            if setup.epochs is None:
                raise ValueError(f"{self.spec} needs its budget, as Setup.epochs.")
            descent = max(setup.epochs * setup.samples - warmup, 1.0)
        if not (warmup or descent):
            return self
        rule = copy.copy(self)
        vars(rule)["_run_shape"] = StepShape(self._shared("exponent") or 1.0, warmup, descent)
        return rule

    @property
    def step_shape(self) -> StepShape:
        """How the steps rise and fall."""
        if not self._run_shape and (self._shared("warmup") or self.needs_budget):
            raise RuntimeError(f"The steps of {self.spec} depend on the run. Take them from in_run(setup).")
        return self._run_shape or StepShape(self._shared("exponent") or 1.0)

    @property
    def has_schedule(self) -> bool:
        """False for a formula that sets its own steps."""
        update = getattr(self, "update", None)
        code = getattr(update, "__code__", None)
        return code is None or _may_read(code, self._rate_position + inspect.ismethod(update))

    def ignores(self, name: str) -> bool:
        """Whether that parameter is of a schedule that the rule does not have."""
        return name in self._idle_parameters()

    def validate(self) -> None:
        for name in self._idle_parameters():
            if name in _IGNORED:
                continue
            if (value := getattr(self, name)) is not False and value != self.parameters()[name].default:
                raise ValueError(
                    f"its update never reads rate, so it has no schedule and no safeguards. Drop {name}, or "
                    "use rate in the formula, which can then take a schedule such as schedule=plain."
                )
        if self._shared("exponent") and not self._decays:
            raise ValueError("exponent needs steps that decay, as in rate=0.01,decay=1000,exponent=0.5.")
        if self.needs_budget and getattr(self, "decay", None):
            raise ValueError("schedule=cosine and decay both make the steps fall. Give only one.")

    def search_space(self) -> dict[str, Any]:
        idle = self._idle_parameters()
        return {name: where for name, where in super().search_space().items() if name not in idle}

    def parameters_at_default(self) -> dict[str, Any]:
        unused = ["schedule", *self._idle_parameters()]  # a rate overrides `schedule`, and `steps` tells
        return {name: value for name, value in super().parameters_at_default().items() if name not in unused}

    def _idle_parameters(self) -> list[str]:
        """Those of a schedule that the rule does not have, unless the formula reads them from `self`."""
        if self.has_schedule:
            return []
        attributes = self.update.__code__.co_names  # type: ignore[attr-defined]
        shared = [name for name in ("exponent", "warmup", "schedule") if self._shared(name) is not None]
        return [name for name in self._schedule_parameters if name not in attributes] + shared


@functools.cache
def _may_read(code: CodeType, position: int) -> bool:
    """False if the code never names that argument, or always overwrites it first.

    A trial run could not tell, as it may miss a branch.
    """
    if position >= code.co_argcount or (name := code.co_varnames[position]) in code.co_cellvars:
        return True
    has_branched = bool(code.co_exceptiontable)
    for instruction in dis.get_instructions(code):
        has_branched = has_branched or instruction.opcode in dis.hasjrel
        if instruction.opcode not in dis.haslocal:
            continue
        # From Python 3.13 one instruction may do two things, as STORE_FAST_LOAD_FAST does.
        actions = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE", "DELETE")]
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        for action, each in zip(actions, names, strict=True):
            if each == name and (action == "LOAD" or not has_branched):
                return action == "LOAD"
    return False
