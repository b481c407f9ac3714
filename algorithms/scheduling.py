"""What the schedules of all families share: a formula that never reads `rate` has none."""

import dis
import functools
import inspect
from types import CodeType
from typing import Any, ClassVar

from algorithms.contract import Rule

_IGNORED = ("rate", "decay")
"""A formula with no schedule may be given these. Any other would put in its label steps that it lacks."""


class Scheduled(Rule):
    """A rule whose `update`, if it has one, is given its rate by a schedule."""

    _rate_position: ClassVar[int]
    """Of `rate` among the arguments of `update`, after `self`."""
    _schedule_parameters: ClassVar[tuple[str, ...]]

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
        return [name for name in self._schedule_parameters if name not in attributes]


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
