"""What only streams have: a reference curve, and an error that rises and falls along them."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from harness.reports.axes import fixed_axes
from harness.reports.charts import Styles
from harness.statistics.attainment import ROUNDING

REFERENCE = "reference_error"
REFERENCE_STYLE: dict[str, Any] = {
    "color": "#000000",
    "linestyle": (0, (1, 1.2)),
    "linewidth": 1.6,
    "marker": "",
}


def _medians(curves: pd.DataFrame, column: str) -> pd.Series:
    """The median over seeds at each checkpoint."""
    values = curves.drop_duplicates(["seed", "samples"]).groupby("samples")[column].median()
    return values.dropna().clip(lower=ROUNDING)


def add_reference(figure: Figure, curves: pd.DataFrame, label: str) -> bool:
    """Draw one problem's reference on its figure of error against samples. Say whether it has one."""
    if REFERENCE not in curves or (line := _medians(curves, REFERENCE)).empty:
        return False
    figure.axes[0].plot(line.index, line, label=label, zorder=3, **REFERENCE_STYLE)
    return True


def along_the_stream(curves: pd.DataFrame, styles: Styles, error: str) -> Figure | None:
    """One problem's errors against samples on an even scale, where each change can be seen."""
    figure, axes = fixed_axes("samples", error, "y")
    for rule, own in curves[curves.algorithm.isin(list(styles))].groupby("algorithm"):
        line = _medians(own, "error")
        axes.plot(line.index, line, **styles[str(rule)], label=rule, markevery=0.3)
    return figure if axes.lines else None
