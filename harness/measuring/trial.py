"""One rule at work on one task, with the clock running only inside its `start` and `advance`."""

import importlib
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from algorithms.contract import Array, Optimiser, Rule, Setup
from harness.measuring.compilation import compiler
from harness.measuring.feed import Piece
from harness.measuring.task import Task, key

Outcome = TypeVar("Outcome")
Clock = Callable[[], float]

BLOW_UP = 1e6
"""A run has diverged when its weight norm or loss is this many times its start, or than 1 if that is more."""


class CompiledOnTheClock(RuntimeError):
    """Numba compiled while a rule was being timed."""


class Trial:
    """A started rule, and what it has cost. `flops` is NaN for a rule with no count."""

    def __init__(self, rule: Rule, task: Task, initial: Array, seed: int, budget: int, clock: Clock) -> None:
        self.rule, self.task, self.initial, self.seed, self.budget = rule, task, initial, seed, budget
        self.samples, self.flops, self.seconds = 0, 0.0, 0.0
        self.compiled = False
        """Whether Numba has compiled on the clock."""
        self._advance: Any = rule.advance  # type: ignore[attr-defined]
        self._clock = clock
        self._norm_limit = BLOW_UP**2 * max(float(np.vdot(initial, initial)), 1.0)
        epochs = budget / task.rows if rule.one_shot else None
        setup = Setup(initial.copy(), task.rows, key(seed, "rule") >> 32, task.network, task.frozen, epochs)
        self.state = self._timed(rule.start, setup)
        self._prepare()

    def _prepare(self) -> None:
        """Make ready, off the clock, what the rule is fed."""

    def advance_to(self, samples: int) -> None:
        """Learn until that many samples have been spent, or as near below as the rule can stop."""
        raise NotImplementedError

    @property
    def finished(self) -> bool:
        """Whether the run can end within its budget."""
        return self.task.is_steady and self.rule.finished(self.state)

    def read_out(self, out: Array) -> str:
        """Copy the weights to `out`. If they show divergence, say how."""
        weights = self.rule.weights(self.state)
        if getattr(weights, "shape", None) != out.shape:
            found = getattr(weights, "shape", type(weights).__name__)
            raise TypeError(
                f"{self.rule.name}.weights must return an array of shape {out.shape}, not {found}."
            )
        out[...] = weights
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
        return f"The loss {how} after {samples:,.0f} samples."

    def _timed(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        clock, compiling = self._clock, compiler.seconds
        began = clock()
        result = operation(*arguments)
        ended = clock()
        self.seconds += ended - began
        if compiler.seconds != compiling:
            self.compiled = True
        return result

    def _learn(self, *work: Any) -> None:
        flops = self._timed(self._advance, self.state, *work)
        if flops is None:
            self.flops = math.nan
        elif isinstance(flops, int | float | np.number):
            self.flops += flops
        else:
            raise TypeError(
                f"{self.rule.name}.advance must change its state in place and return a count of flops "
                f"or None, not {type(flops).__name__}."
            )


class _Streamed(Trial):
    def _prepare(self) -> None:
        self._pieces = self.task.source(self.seed)(self.budget)
        self._piece: Piece = ()
        self._start = self._end = 0  # of the piece, in samples

    def advance_to(self, samples: int) -> None:
        while self.samples < samples:
            if self.samples == self._end:
                if self.samples and self.finished:
                    return
                self._piece = next(self._pieces)
                self._start, self._end = self._end, self._end + len(self._piece[0])
            stop = min(samples, self._end)
            span = slice(self.samples - self._start, stop - self._start)
            self._learn(*[array[span] for array in self._piece])
            self.samples = stop


class _Batch(Trial):
    _FLOPS_A_CALL = 2e9  # so that Ctrl-C is seen soon

    def _prepare(self) -> None:
        self._objective = self.task.objective()
        self._most = max(int(self._FLOPS_A_CALL / (self._objective.flops or 1e5)), 8)

    def advance_to(self, samples: int) -> None:
        objective, rows = self._objective, self.task.rows
        while (allowed := (samples - self.samples) // rows) > 0 and not self.finished:
            offered, before = min(allowed, self._most), objective.evaluations
            self._learn(objective, offered)
            spent = int(objective.evaluations - before)
            if spent > offered:
                raise RuntimeError(f"{self.rule.name} made {spent} evaluations when offered {offered}.")
            self.samples += spent * rows
            self.flops += spent * (math.nan if objective.flops is None else objective.flops)
            if offered == allowed:
                return
            if not spent:
                self._most *= 2


class _OneShot(Trial):
    def advance_to(self, samples: int) -> None:
        if isinstance(self.rule, Optimiser):
            objective = self.task.objective()
            before = objective.evaluations
            self._learn(objective, self.budget // self.task.rows)
            passes = float(objective.evaluations - before)
            self.flops += passes * (math.nan if objective.flops is None else objective.flops)
        else:
            self._learn(*self.task.whole(self.seed))
            passes = self.rule.passes(self.state)
        self.samples = round(passes * self.task.rows)

    @property
    def finished(self) -> bool:
        return self.samples > 0


def begin(
    rule: Rule,
    task: Task,
    seed: int,
    budget: int,
    initial: Array | None = None,
    clock: Clock = time.perf_counter,
) -> Trial:
    """Start a rule on a task, with a budget in samples."""
    kind = _OneShot if rule.one_shot else _Batch if isinstance(rule, Optimiser) else _Streamed
    return kind(rule, task, task.initial(seed) if initial is None else initial, seed, budget, clock)


def import_requirements(rule: Rule) -> None:
    """Import what the rule would otherwise import on the clock."""
    for module in rule.requires:
        importlib.import_module(module)


_warm: set[tuple[type, str, type]] = set()


def warm_up(rule: Rule, task: Task, seed: int, initial: Array | None = None) -> bool:
    """Run a rule briefly if it is new, so that all it needs is compiled and loaded. Say whether it was."""
    if (identity := (type(rule), rule.spec, type(task))) in _warm:
        return False
    budget = 4 * task.rows if rule.one_shot or isinstance(rule, Optimiser) else 4
    with np.errstate(all="ignore"):
        trial = begin(rule, task, seed, budget, initial)
        trial.advance_to(budget)
        trial.read_out(np.empty(trial.initial.shape))
    _warm.add(identity)
    return True


def until_compiled(attempt: Callable[[], Outcome]) -> Outcome:
    """Start again whenever `attempt` finds that something that the warm-up missed has been compiled."""
    for _ in range(8):
        try:
            return attempt()
        except CompiledOnTheClock:
            continue
    raise CompiledOnTheClock("The rule compiles in every run. Define its kernels once, outside its methods.")
