"""The parts of a page. All text is plain text: it is escaped wherever it is written."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from harness.reports.chart import Chart

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Table:
    """A table, exported as `tables/NAME.*`. Column names are the headings, and the index is left out."""

    name: str
    frame: pd.DataFrame
    """What readers see. Floats are shown to three significant figures, and NaN as a dash."""
    caption: str = ""
    data: pd.DataFrame | None = None
    """What the CSV file holds, where `frame` has numbers turned into text."""
    folded: bool = False
    """The page shows only the caption until it is clicked."""
    bold: Collection[tuple[int, int]] = ()
    """The row and column of each cell that is set in bold."""
    extra: bool = False
    """It is exported only with `everything`."""


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, exported as `figures/NAME.*`."""

    name: str
    figure: Figure | Chart
    caption: str = ""
    note: str = ""
    """What the figure leaves out. It follows the caption, and heads an exported legend."""
    extra: bool = False
    """It is exported only with `everything`."""


@dataclass(frozen=True, eq=False)
class Section:
    """A heading with its paragraphs, then its tables, then its figures, then its subsections.

    Section("Drift", ["Frozen units fall behind."], [Table("drift", frame)], [Plot("drift", figure, "…")])
    """

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Plot] = ()
    subsections: Sequence[Section] = ()
    legend: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Styles by label, shown once above the figures. An exported figure lists those that label its lines."""
