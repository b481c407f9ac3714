"""A rule that cannot stop and go on. Its curve comes from running it afresh at growing budgets."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from algorithms.contract import Optimiser, Rule, Setup
from harness.measuring import returned
from harness.measuring.stepping import BatchTrial, CompiledOnTheClock, Record

_RETRY_GROWTH = 1.25
"""A budget that a library refuses grows by this factor, so that few are tried."""
_FAR_WITHIN = 4
"""A rule that stops within this fraction of its budget will stop there again, so the next budget doubles."""


class _WatchedSetup(Setup):
    """Notices whether the rule looks at its budget."""

    budget_was_read = False

    def __getattribute__(self, name: str) -> Any:
        if name == "epochs":
            object.__setattr__(self, "budget_was_read", True)
        return object.__getattribute__(self, name)


class OneShotTrial(BatchTrial):
    """Each `advance_to` is a whole new run with that budget, and the costs are that run's alone."""

    def _prepare(self) -> None:
        self._answer = self.initial
        self.heeds_budget = True
        """False once the rule has run without asking for its budget, so that any budget gives the same."""
        if isinstance(self.rule, Optimiser):
            self._objective = self.task.objective()

    def advance_to(self, samples: int) -> None:
        rule, rows = self.rule, self.task.rows
        before, last_answer = self.samples, self._answer
        self.on_rerun()
        self._start(setup := self._setup(_WatchedSetup, samples / rows))
        if isinstance(rule, Optimiser):
            self._offer(samples // rows)
            self._take_answer()
            return
        self._learn(*self.task.whole(self.seed))
        self._take_answer()
        self.heeds_budget = setup.budget_was_read  # type: ignore[attr-defined]
        self.samples = round(returned.checked_passes(rule, rule.passes(self.state)) * rows)
        is_unsaid = type(rule).passes is Rule.passes
        is_understated = 0 < self.samples <= before and not np.array_equal(self._answer, last_answer)
        if self.heeds_budget and (is_unsaid or is_understated):
            self.samples = max(self.samples, samples)

    def _take_answer(self) -> None:
        """The weights are read once, as part of the run. A count of flops leaves read-outs out."""
        answer = np.empty(self.initial.shape)
        weights = self._timed(self._converted_weights) if self._tells_time else self._converted_weights()
        returned.copy_weights(weights, answer, f"{self.rule.name}.weights must return")
        self._answer = answer.astype(np.result_type(np.asarray(weights).dtype, np.float32), copy=False)

    def _converted_weights(self) -> Any:
        """Another library's array may put off its work until it is converted."""
        weights = self.rule.weights(self.state)
        return np.asarray(weights) if hasattr(weights, "__array__") else weights

    def run(self, marks: Sequence[int], record: Record, seconds: float = math.inf) -> None:
        rows, recorded, next_worth_trying = self.task.rows, 0, 0
        whole_epochs = {min(max(round(mark / rows), 1) * rows, marks[-1]) for mark in marks}
        for mark in sorted({*whole_epochs, marks[-1]}):
            is_last = mark == marks[-1]
            if mark < next_worth_trying and not is_last:
                continue
            try:
                self.advance_to(mark)
            except Exception:
                if is_last or recorded:
                    raise
                next_worth_trying = int(_RETRY_GROWTH * mark)
                continue  # a library may refuse a very small budget
            if self.compiled:
                raise CompiledOnTheClock
            is_last |= self.seconds >= seconds or not self.heeds_budget
            if self.samples > recorded or (is_last and not recorded):
                recorded = self.samples
                is_last |= not record()
            elif 0 < _FAR_WITHIN * self.samples < mark:
                next_worth_trying = 2 * mark
            if is_last:
                return

    @property
    def finished(self) -> bool:
        return not self.heeds_budget or 0 < self.samples <= self.budget - self.task.rows

    def weights(self) -> Any:
        return self._answer
