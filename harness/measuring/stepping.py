"""One rule at work on one task, with the clock running only inside its `start` and `advance`."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from algorithms.contract import Array, CodePath, Rule, Setup
from algorithms.pca.protocols import with_protocols
from harness.measuring import returned
from harness.measuring.compilation import compiler
from harness.measuring.feed import Piece
from harness.measuring.task import Task, key

Clock = Callable[[], float]
Record = Callable[[], bool]
"""Called at a checkpoint, with the clock stopped. It says whether to go on."""

BLOW_UP = 1e6
"""A run has diverged when its weight norm or loss is this many times its start, or than 1 if that is more."""
_MOST_GROWTH = 4
"""Under a budget in seconds, a step is at most this many times the samples so far, whose pace may mislead."""
_FLOPS_A_CALL, _FEWEST_A_CALL, _UNKNOWN_FLOPS = 2e9, 8, 1e5
"""A call of an optimiser is kept to about a second, so that Ctrl-C is seen, but leaves room to iterate."""


class CompiledOnTheClock(RuntimeError):
    """Numba compiled while a rule was being timed."""


class Trial:
    """A started rule, and what it has cost. `flops` is NaN for a rule with no count."""

    state: Any
    flops_lower_bound = False
    """Whether the rule executes more flops than are counted."""

    def __init__(self, rule: Rule, task: Task, initial: Array, seed: int, budget: int, clock: Clock) -> None:
        self.rule, self.task, self.initial, self.seed, self.budget = rule, task, initial, seed, budget
        self.samples, self.flops, self.seconds = 0, 0.0, 0.0
        self.cpu_seconds = 0.0
        self.calls = 0
        """Of the rule's `advance`."""
        self.compiled = False
        """Whether Numba has compiled on the clock."""
        self.compile_seconds = 0.0
        """What any compiler took while the clock ran. It is left out of `seconds`."""
        self.wall_seconds = self.lost_seconds = 0.0
        """All the time on the clock, reruns included, and the part of it that was not processor time."""
        self.on_rerun: Callable[[], None] = lambda: None
        """Called whenever a rule that cannot go on is run again from its start."""
        self._compiler = compiler.totals  # this thread's, though a solver may stop the clock from another
        self.learner = with_protocols(rule)
        """What owns `state`."""
        self._advance: Any = getattr(self.learner, "advance", None)
        self._clock, self._tells_time = clock, clock is time.perf_counter
        self._norm_limit = BLOW_UP**2 * max(float(np.vdot(initial, initial)), 1.0)
        self._prepare()

    def _prepare(self) -> None:
        """Start the rule, and make ready off the clock what it is fed."""
        self._start(self._setup(epochs=self.budget / self.task.rows if self.rule.needs_budget else None))

    def _setup(self, kind: type[Setup] = Setup, epochs: float | None = None) -> Setup:
        task = self.task
        return kind(
            self.initial.copy(), task.rows, key(self.seed, "rule") >> 32, task.network, task.frozen, epochs
        )

    def _start(self, setup: Setup) -> None:
        self.samples, self.flops = 0, 0.0
        self.seconds = self.cpu_seconds = 0.0
        # A count of flops is that of `advance` alone, as a declared one is.
        self.state = self._timed(self.learner.start, setup) if self._tells_time else self.learner.start(setup)

    def advance_to(self, samples: int) -> None:
        """Learn until that many samples have been spent, or as near below as the rule can stop."""
        raise NotImplementedError

    def run(self, marks: Sequence[int], record: Record, seconds: float = math.inf) -> None:
        """Learn up to each mark in turn, or until the clock shows `seconds`. Record where more was spent."""
        recorded = 0
        for mark in marks:
            if seconds == math.inf:
                self.advance_to(mark)
            else:
                self._advance_within(mark, seconds)
            if self.compiled:
                raise CompiledOnTheClock
            is_last = mark == marks[-1] or self.seconds >= seconds or self.finished
            if self.samples > recorded or (is_last and not recorded):
                recorded = self.samples
                is_last |= not record()
            if is_last:
                return

    def _advance_within(self, mark: int, seconds: float) -> None:
        """Advance in steps that the pace so far would fit into the time that is left."""
        offered = self.samples
        while offered < mark and self.seconds < seconds and not self.finished:
            affordable = self.samples * (seconds - self.seconds) / (self.seconds or sys.float_info.epsilon)
            unspent = offered - self.samples
            offered = min(offered + max(int(min(affordable, _MOST_GROWTH * self.samples)), unspent, 1), mark)
            self.advance_to(offered)

    @property
    def finished(self) -> bool:
        """Whether the run can end within its budget."""
        return self.task.is_steady and bool(self.learner.finished(self.state))

    def diagnostics(self) -> dict[str, float]:
        """The rule's own numbers."""
        return returned.checked_diagnostics(self.rule, self.learner.diagnostics(self.state))

    def code_path(self) -> CodePath:
        """What runs the rule, if it is a formula."""
        return self.learner.code_path(getattr(self, "state", None))

    def weights(self) -> Any:
        """The weights as the rule gives them, unchecked."""
        return self.learner.weights(self.state)

    def read_out(self, out: Array) -> str:
        """Copy the weights to `out`. If they show divergence, say how."""
        returned.copy_weights(self.weights(), out, f"{self.rule.name}.weights must return")
        square = np.vdot(out, out)
        if square <= self._norm_limit:
            return ""
        if square < math.inf and self.task.loss(out) < self.task.loss(self.initial):
            return ""  # the answer merely lies far from the start
        how = "grew to a million times their starting norm" if np.isfinite(out).all() else "are not finite"
        return f"The weights {how} after {self.samples:,} samples."

    def loss_blew_up(self, loss: float, samples: float) -> str:
        """If that loss shows divergence, say how."""
        if loss <= BLOW_UP or loss <= BLOW_UP * abs(self.task.loss(self.initial)):
            return ""
        how = "grew to a million times its start" if math.isfinite(loss) else "is not finite"
        name = self.task.main_error.replace("_", " ") or "error"
        return f"The {name} {how} after {samples:,.0f} samples."

    def _timed(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        clock, compiling, kernels = self._clock, self._compiler.seconds, self._compiler.kernels
        used = time.process_time()
        began = clock()
        try:
            return operation(*arguments)
        finally:
            ended = clock()
            self._charge(ended - began, used, compiling, kernels)

    def _charge(self, elapsed: float, used: float, compiling: float, kernels: int) -> None:
        """Add a span of the clock, at whose start the processor's and compiler's totals were those."""
        used = time.process_time() - used
        self.wall_seconds += elapsed
        self.lost_seconds += elapsed - used
        if pause := self._compiler.seconds - compiling:
            elapsed, used = max(elapsed - pause, 0.0), max(used - pause, 0.0)
            self.compile_seconds += pause
            self.compiled |= self._compiler.kernels != kernels
        self.seconds += elapsed
        self.cpu_seconds += used

    def _learn(self, *work: Any) -> None:
        self.calls += 1
        self.flops += returned.checked_flops(self.rule, self._timed(self._advance, self.state, *work))


class StreamTrial(Trial):
    """A rule that is fed samples."""

    def _prepare(self) -> None:
        super()._prepare()
        source = (
            self.task.numbered_source
            if getattr(self.learner, "takes_row_numbers", False)
            else self.task.source
        )
        self._pieces = source(self.seed)(self.budget)
        self._piece: Piece = ()
        self._first = self._end = 0  # of the piece, in samples

    def advance_to(self, samples: int) -> None:
        while self.samples < samples:
            if self.samples == self._end:
                if self.samples and self.finished:
                    return
                self._piece = next(self._pieces)
                self._first, self._end = self._end, self._end + len(self._piece[0])
            stop = min(samples, self._end)
            span = slice(self.samples - self._first, stop - self._first)
            self._learn(*[array[span] for array in self._piece])
            self.samples = stop
            if stop == self.budget and type(self.learner).flush is not Rule.flush:
                self.flops += returned.checked_flops(self.rule, self._timed(self.learner.flush, self.state))


class BatchTrial(Trial):
    """An optimiser that is offered evaluations of the objective."""

    def _prepare(self) -> None:
        super()._prepare()
        self._objective = self.task.objective()
        self._most = max(int(_FLOPS_A_CALL / (self._objective.flops or _UNKNOWN_FLOPS)), _FEWEST_A_CALL)

    def advance_to(self, samples: int) -> None:
        rows = self.task.rows
        while (allowed := (samples - self.samples) // rows) > 0 and not self.finished:
            offered = min(allowed, self._most)
            if (spent := self._offer(offered)) > offered:
                raise RuntimeError(f"{self.rule.name} made {spent} evaluations when offered {offered}.")
            if offered == allowed:
                return
            if not spent:
                self._most *= 2

    def _offer(self, evaluations: int) -> int:
        """Let the optimiser make so many evaluations, and charge it those that it made."""
        objective = self._objective
        before, tally = objective.evaluations, objective.tally()
        self._learn(objective, evaluations)
        spent = objective.evaluations - before
        self.samples += spent * self.task.rows
        self.flops += objective.flops_since(tally)
        return spent
