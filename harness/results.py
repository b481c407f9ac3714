"""The tables that a sweep gives. Statistics and reports read these and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from harness import notebook
from harness.columns import COSTS as COSTS
from harness.columns import KEYS as KEYS
from harness.columns import ORIGIN_COLUMNS, RESERVED, conformed, with_columns
from harness.description import Description


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The results of a sweep. docs/results.md describes every column."""

    runs: pd.DataFrame
    """A row per algorithm × problem × seed, failures included."""
    curves: pd.DataFrame
    """A row per checkpoint."""
    components: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row per run × principal component."""
    pictures: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row per array that is kept for figures."""
    origin: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row per sweep × machine that measured any of the runs."""
    missing: int = 0
    """The runs that were asked for and have not been done."""
    superseded: int = 0
    """The runs left out because a later sweep changed their rule, data or budget."""
    families: Mapping[str, Description] = field(default_factory=dict)
    """What was stored of each family. Those left out are taken to be the built-in ones."""
    by: str | None = None
    """The measure that statistics and reports rank by unless told otherwise; None is the costs to target."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Display names of rules and problems by spec, for reports."""
    reused: int = 0
    """The runs that `harness.run` took from its folder and did not do again."""
    at: str = "best"
    """Where held-out measures are read unless told otherwise: the "best" checkpoint, or the "end"."""

    def __post_init__(self) -> None:
        if not RESERVED.issubset(self.runs.columns):
            object.__setattr__(self, "runs", conformed(self.runs))
        if not set(ORIGIN_COLUMNS).issubset(self.origin.columns):
            object.__setattr__(self, "origin", with_columns(self.origin, ORIGIN_COLUMNS))

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in self.runs.status.value_counts().items())
        return f"<Results of {len(self.runs)} runs: {counts or 'none'}>"

    def _repr_html_(self) -> str:
        return notebook.view(self)
