"""A run's checkpoints, kept as they come and scored many at once, which leaves the rule's caches warm."""

import contextlib
import math
import pickle
from typing import IO, Any

import numpy as np

from algorithms.contract import Array, Rule
from harness.columns import COSTS
from harness.measuring.errors import check_same_names, score
from harness.measuring.returned import MOST_DIAGNOSTICS
from harness.measuring.task import Scores, Task

Costs = tuple[float, float, float]


class Curve:
    """The checkpoints so far. With a `journal` they are also written there, to outlive the process."""

    def __init__(
        self, rule: Rule, task: Task, seed: int, like: Array, most: int, journal: IO[bytes] | None = None
    ) -> None:
        self._rule, self._task, self._seed, self._journal = rule, task, seed, journal
        self._snapshots = np.empty((min(most, max(task.snapshot_bytes // like.nbytes, 1)), *like.shape))
        self.costs: list[Costs] = []
        self.scores: list[Scores] = []
        self._diagnostics: list[dict[str, float]] = []
        self._names: dict[str, float] = {}
        self._scored = 0
        self._restart_journal()

    @classmethod
    def recovered(cls, rule: Rule, task: Task, seed: int, journal: IO[bytes]) -> "Curve":
        """What another process had written to its journal when it died."""
        curve = cls(rule, task, seed, task.initial(seed), 64)
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            curve.costs, curve._diagnostics, curve.scores, curve._names = pickle.load(journal)
            curve._scored = len(curve.costs)
            while True:
                costs, diagnostics, weights = pickle.load(journal)
                curve.next_weights.flat[:] = np.frombuffer(weights)
                curve.add(costs, diagnostics)
        return curve

    @property
    def next_weights(self) -> Array:
        """Where the next checkpoint's weights go."""
        return self._snapshots[len(self.costs) - self._scored]

    def add(self, costs: Costs, diagnostics: dict[str, float]) -> None:
        """Keep a checkpoint, whose weights are in `next_weights`."""
        self._names |= diagnostics
        if len(self._names) > MOST_DIAGNOSTICS:
            raise ValueError(f"{self._rule.name} has more than {MOST_DIAGNOSTICS:,} diagnostics.")
        if self._journal:
            self._write((costs, diagnostics, self.next_weights.tobytes()))
        self.costs.append(costs)
        self._diagnostics.append(diagnostics)
        if len(self.costs) - self._scored == len(self._snapshots):
            self._score()
            self._restart_journal()

    def columns(self) -> dict[str, Array]:
        """The costs, errors and diagnostics at each checkpoint; nothing if there is no checkpoint."""
        self._score()
        if not self.costs:
            return {}
        errors = self.scores[0].errors
        if len(self.scores) > 1:
            errors = {name: np.concatenate([part.errors[name] for part in self.scores]) for name in errors}
        columns = dict(zip(COSTS, np.array(self.costs, np.float64).T, strict=True))
        # A rerun or a charged read-out that happened to be slow must not make time run backwards.
        columns["seconds"] = np.minimum.accumulate(columns["seconds"][::-1])[::-1]
        errors = errors | self._task.accumulated(columns["samples"], errors)
        columns |= {"error": next(iter(errors.values())), **errors}
        for name in self._names:
            column = name
            while column in columns or column in self._task.reserved:
                column = f"rule_{column}"
            columns[column] = np.array([each.get(name, math.nan) for each in self._diagnostics])
        return columns

    def _score(self) -> None:
        if waiting := self.costs[self._scored :]:
            weights, samples = self._snapshots[: len(waiting)], np.array([cost[0] for cost in waiting])
            self.scores.append(score(self._task, weights, samples, self._rule, self._seed))
            check_same_names(self.scores[0].errors, self.scores[-1].errors)
            self._scored = len(self.costs)

    def _restart_journal(self) -> None:
        """Weights that have been scored give way to their errors."""
        if self._journal:
            self._journal.seek(0)
            self._journal.truncate()
            self._write((self.costs, self._diagnostics, [Scores(s.errors) for s in self.scores], self._names))

    def _write(self, entry: Any) -> None:
        assert self._journal
        self._journal.write(pickle.dumps(entry))
        self._journal.flush()
