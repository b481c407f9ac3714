"""A solver that owns its loop. Its checkpoints are recorded from inside its own calls of the objective."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from algorithms.contract import Array, Solver, Training
from harness.measuring import returned
from harness.measuring.stepping import CompiledOnTheClock, Record, Trial


class _Stop(BaseException):
    """Unwinds a solver whose run is over. `except Exception` lets it through."""


class SolverTrial(Trial):
    """As for any optimiser, a checkpoint has all the evaluations made so far, and the latest iterate."""

    def _prepare(self) -> None:
        self.flops_lower_bound = isinstance(self.rule, Solver)
        self._iterate, self._iterations, self._returned = self.initial.copy(), 0, False
        self._least = math.inf
        self._lock = threading.RLock()  # the solver may call from several threads

    def advance_to(self, samples: int) -> None:
        """Solve from the start, with that budget."""
        self._solve([samples], lambda: True, math.inf)

    def run(self, marks: Sequence[int], record: Record, seconds: float = math.inf) -> None:
        self._solve(marks, lambda: not self.compiled and record(), seconds)
        if self.compiled:
            raise CompiledOnTheClock

    def _solve(self, marks: Sequence[int], record: Record, seconds: float) -> None:
        rows = self.task.rows
        self._prepare()
        self._due = sorted({mark // rows for mark in marks if mark >= rows} or {0}, reverse=True)
        self._record, self._limit, self._passes = record, seconds, 0
        self._is_over = False
        self._error: BaseException | None = None
        self._flops_each, given = self._problem()
        self._start(self._setup())
        try:
            self._resume()
            answer = self.rule.solve(given, self.state, self._report)  # type: ignore[attr-defined]
        except (Exception, _Stop):
            if not self._is_over:  # once it is over, a library may turn the stop into any error
                raise
        finally:
            if not self._is_over:
                self._pause()
        if self._error:
            raise self._error
        if not self._is_over:
            self._is_over = self._returned = True
            if hasattr(answer := getattr(answer, "x", answer), "shape"):
                returned.copy_weights(answer, self._iterate, f"{self.rule.name}.solve must return nothing or")
            self._checkpoint()

    def _problem(self) -> tuple[float, Any]:
        """The flops of one pass, and what the solver is given."""
        if not isinstance(self.rule, Solver):
            assert self.task.network
            X, T = self.task.whole(self.seed)
            return math.nan, Training(self.task.network, X, T, self._count_pass)
        objective = self.task.objective()

        def evaluate(w: Any) -> tuple[float, Array]:
            with self._lock:
                self._count_pass()
                value, gradient = objective(w)
                if not self._iterations and value < self._least:
                    self._interrupt(self._keep_best, w, value)
                return value, gradient

        return math.nan if objective.flops is None else objective.flops, evaluate

    def _count_pass(self) -> None:
        with self._lock:
            if self._is_over or self._passes == self._due[-1]:
                self._interrupt(self._reach_mark)
            elif self._limit < math.inf and self._clock() - self._began + self.seconds >= self._limit:
                self._interrupt(lambda: self.seconds < self._limit or self._end())
            self._passes += 1

    def _report(self, w: Any, *_: Any) -> None:
        with self._lock:
            self._interrupt(self._keep, w)

    def _interrupt(self, work: Callable[..., bool], *arguments: Any) -> None:
        """Do the harness's work with the clock stopped. It says whether the solver may go on."""
        if self._is_over:
            raise _Stop
        self._pause()
        try:
            self._is_over = not work(*arguments)
        except BaseException as error:  # kept out of the solver's reach
            self._error, self._is_over = error, True
        if self._is_over:
            raise _Stop
        self._resume()

    def _keep(self, w: Any) -> bool:
        point = np.asarray(getattr(w, "x", w))
        returned.copy_weights(point, self._iterate, f"{self.rule.name} must report")
        self._iterations += 1
        return True

    def _keep_best(self, w: Any, value: float) -> bool:
        """Until a solver reports, its iterate is the best point that it has evaluated."""
        self._iterate[:], self._least = w, value
        return True

    def _reach_mark(self) -> bool:
        self._due.pop()
        return self._checkpoint() and bool(self._due) and self.seconds < self._limit

    def _end(self) -> bool:
        self._checkpoint()
        return False

    def _checkpoint(self) -> bool:
        self.samples, self.flops = self._passes * self.task.rows, self._passes * self._flops_each
        return self._record()

    def _resume(self) -> None:
        self._totals = time.process_time(), self._compiler.seconds, self._compiler.kernels
        self._began = self._clock()

    def _pause(self) -> None:
        self._charge(self._clock() - self._began, *self._totals)

    @property
    def finished(self) -> bool:
        return self._returned

    def loss_blew_up(self, loss: float, samples: float) -> str:
        """Some libraries report the trial points of a line search, so only a lasting blow-up counts."""
        message = super().loss_blew_up(loss, samples)
        return message if message and super().loss_blew_up(self.task.loss(self._iterate), samples) else ""

    def weights(self) -> Any:
        return self._iterate

    def diagnostics(self) -> dict[str, float]:
        return {"iterations": float(self._iterations), **super().diagnostics()}
