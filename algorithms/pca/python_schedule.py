"""A schedule that the vector compiler does not take, as a `Learner` that runs in NumPy."""

import numpy as np

from algorithms.contract import Array
from algorithms.general.counting import FlopCount, counting
from algorithms.general.state import Packing, as_floats, settled
from algorithms.kernels.jit import tracing
from algorithms.kernels.python_learner import PythonLearner, UnitRange, doubles_at
from algorithms.kernels.simd import padded
from algorithms.pca.formula import made_up, scheduled
from algorithms.pca.schedules import Schedule, State


class PythonSchedule(PythonLearner):
    """It takes and gives what `traced.schedule_learner`'s does."""

    def __init__(self, schedule: Schedule, n: int) -> None:
        super().__init__()
        self._schedule, self._n = schedule, n
        self._layouts: dict[int, tuple[list[str], Packing, float]] = {}

    def block_length(self, m: int) -> int:
        return self._layout(m)[1].length

    def load(self, units: UnitRange, block: Array, rows: Array, extra: Array) -> float:
        self._write(units.m, block, self._schedule.initial(extra[0], extra[1:].copy()))
        return 0.0

    def learn(self, units: UnitRange, block: Array, X: Array, extra: int) -> float:
        m, side, n = units.m, padded(units.m), self._n
        y, rates, term = np.split(doubles_at(extra, 2 * side + m * padded(n)), [side, 2 * side])
        arguments = self._counts(m, block), X[0].copy(), y[:m].copy(), lambda: term.reshape(m, -1)[:, :n]
        rate, counts = scheduled(self._schedule, *arguments)
        rates[:m] = np.ravel(rate)
        self._write(m, block, counts)
        return self._layout(m)[2]

    def read(self, units: UnitRange, block: Array, rows: Array, covariance: Array) -> float:
        if "products" not in (counts := self._counts(units.m, block)):
            return 0.0
        covariance[:, : units.m] = counts["products"] * self._schedule.at(counts["t"])
        return units.m**2

    def _counts(self, m: int, block: Array) -> State:
        names, packing, _ = self._layout(m)
        return dict(zip(names, packing.read(block), strict=True))

    def _write(self, m: int, block: Array, counts: State) -> None:
        names, packing, _ = self._layout(m)
        packing.write(block, tuple(counts[name] for name in names))

    def _layout(self, m: int) -> tuple[list[str], Packing, float]:
        """The names and places of its state, and the flops of a step."""
        if m not in self._layouts:
            with tracing():
                (W, (x,)), count = made_up(m, self._n, 1), FlopCount()
                first = self._schedule.initial(0.0, np.ones(m))
                later = scheduled(self._schedule, first, x, W @ x, lambda: W)[1]
                try:
                    counting(scheduled, count)(self._schedule, first, x, W @ x, lambda: W)
                except Exception:
                    count.add(None, "its schedule")
                like = as_floats(
                    settled(tuple(first.values()), tuple(later[name] for name in first), list(first))
                )
                self._layouts[m] = list(first), Packing(like, list(first)), count.for_any_data
        return self._layouts[m]
