"""One rule's runs on one problem, as arrays with a row for each seed, and NaN where a run diverged."""

import functools

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from algorithms.contract import Array
from algorithms.registry import rules
from harness import specs
from harness.families.contract import problems
from harness.reports.labels import with_steps
from harness.results import Results
from harness.statistics.attainment import SOUND


@functools.cache
def _canonical(rule: str, problem: str) -> tuple[str, str]:
    return specs.expand(rule, rules)[0].spec, specs.expand(problem, problems)[0].spec


class Runs:
    """The runs of a rule on a problem, both given by specs that need not be canonical."""

    def __init__(self, results: Results, rule: str, problem: str) -> None:
        self._results, self._key = results, _canonical(rule, problem)
        self._runs = self._own(results.runs).set_index("seed").sort_index()
        self.diverged = ~self._runs.status.isin(SOUND).to_numpy()

    @property
    def steps(self) -> str:
        """Those that the rule ran with; empty if it has no schedule."""
        return self._runs.schedule.iloc[0]

    def label(self, name: str) -> str:
        """The rule's name for a legend or a caption, with its steps."""
        return with_steps(name, self.steps)

    def final(self, column: str) -> Array:
        """A column of `runs`."""
        return self._aligned(self._runs.reindex(columns=[column]))[:, 0]

    def components(self, column: str) -> Array:
        """A column of `components`, as seeds × components."""
        table = self._own(self._results.components).pivot(index="seed", columns="component", values=column)
        return self._aligned(table.reindex(columns=range(1, int(self._runs.components.max()) + 1)))

    def at(self, column: str, epochs: ArrayLike) -> Array:
        """A column of `curves` at the checkpoints of those epochs, as seeds × epochs."""
        table = self._curves.pivot(index="seed", columns="samples", values=column)
        return self._aligned(table.reindex(columns=np.asarray(epochs) * self._runs.rows.max()))

    def within(self, column: str, cost: str, budgets: Array) -> Array:
        """A column of `curves` at each run's last checkpoint that cost no more than its seed's budget."""
        limit = self._curves.seed.map(dict(zip(self._runs.index, budgets, strict=True)))
        return self._aligned(self._curves[self._curves[cost] <= limit].groupby("seed")[[column]].last())[:, 0]

    def pictures(self, name: str, shape: tuple[int, ...]) -> Array:
        """The arrays of that name and shape in `pictures`."""
        own = self._own(self._results.pictures).query("name == @name")
        arrays = dict(zip(own.seed, own["values"], strict=True))
        return np.array([arrays.get(seed, np.full(shape, np.nan)) for seed in self._runs.index])

    @functools.cached_property
    def _curves(self) -> pd.DataFrame:
        return self._own(self._results.curves)

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[(table.algorithm == self._key[0]) & (table.problem == self._key[1])]

    def _aligned(self, table: pd.DataFrame) -> Array:
        return np.where(self.diverged[:, None], np.nan, table.reindex(self._runs.index).to_numpy(float))
