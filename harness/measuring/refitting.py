"""A one-shot rule on a stream. At each checkpoint it runs afresh on all the samples so far."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from harness.measuring.one_shot import OneShotTrial
from harness.measuring.stepping import Record, Trial
from harness.memory import available_memory

FEWEST = 256
"""A library may refuse fewer samples than this."""
MOST_BYTES = 256 << 20
"""Of samples held under a budget in seconds, in which a quick rule would otherwise fill the memory."""
_PIECES_A_CHECK = 256
"""Free memory is slow to read, and so many pieces add only 64 MB."""


class RefittingTrial(OneShotTrial):
    """Its samples are those drawn from the stream, and its other costs are the last run's alone."""

    def _prepare(self) -> None:
        super()._prepare()
        self._pieces = self.task.source(self.seed)(self.budget)
        self._drawn: list[list[np.ndarray]] = []
        self._count = self._bytes = 0

    def advance_to(self, samples: int) -> None:
        self._draw(samples)
        self.on_rerun()
        try:
            self._start(dataclasses.replace(self._setup(epochs=1), samples=samples))
            self._learn(*(np.concatenate(parts)[:samples] for parts in zip(*self._drawn, strict=True)))
        except Exception:
            if samples >= min(max(FEWEST, 2 * len(self.initial)), self.budget):
                raise
            return
        self._take_answer()
        self.samples = samples

    def _draw(self, samples: int) -> None:
        while self._count < samples:
            self._drawn.append([array.copy() for array in next(self._pieces)])
            self._count += len(self._drawn[-1][0])
            self._bytes += sum(array.nbytes for array in self._drawn[-1])
            if len(self._drawn) % _PIECES_A_CHECK == 0 and 2 * self._bytes > available_memory():
                raise ValueError(
                    f"{self.rule.name} takes all its samples at once, and {samples:,} do not fit in memory. "
                    "Give it fewer epochs."
                )

    def run(self, marks: Sequence[int], record: Record, seconds: float = np.inf) -> None:
        if seconds < np.inf and self.task.is_steady:
            self._draw(1)
            most = MOST_BYTES * self._count // self._bytes
            marks = [mark for mark in marks if mark <= most] or marks[:1]
        Trial.run(self, marks, record, seconds)

    def _advance_within(self, mark: int, seconds: float) -> None:
        self.advance_to(mark)

    @property
    def finished(self) -> bool:
        return False
