"""The worksheet's network and its SCG runs, and how a fitted curve is measured and drawn."""

import numpy as np
from matplotlib.figure import Figure

from algorithms.contract import Array
from harness.reports import add_legend
from harness.reports.axes import new_axes
from harness.reports.style import COLOURS
from harness.results import Results
from harness.studies.drawing import PREDICTIONS
from harness.studies.reading import Runs
from harness.studies.study import StudySweep

SMALL, SHORT, LONG = 0.01, 500, 5000
"""The worksheet's starting scale and length of training, and ten times that length."""
SCALES = (SMALL, 0.03, 0.1, 0.3, 1, 3, 10)
LENGTHS = (50, 150, SHORT, 1500, LONG)


def sine(hidden: int, scale: float = SMALL) -> str:
    """The worksheet's problem."""
    return f"sine[hidden={hidden},init_scale={scale},shuffle=false,standardize=false]"


def scg(iterations: int = SHORT, variant: str = "worksheet") -> str:
    """SCG, stopped after that many iterations."""
    return f"scg[iterations={iterations},variant={variant}]"


SCG_SWEEP = StudySweep(
    "",
    (*map(scg, LENGTHS), scg(SHORT, "default"), scg(LONG, "default")),
    (sine(1), sine(3), sine(4), *(sine(10, scale) for scale in SCALES)),
    epochs=2 * LONG + 1,
)


def _distance(curves: Array) -> Array:
    return np.sqrt(np.mean((curves[..., 1] - np.sin(2 * np.pi * curves[..., 0])) ** 2, axis=-1))


class Fits:
    """Each seed's E, its curve and that curve's distance from the sine; `noise` is the points' distance."""

    def __init__(self, results: Results, rule: str, problem: str) -> None:
        runs, samples = Runs(results, rule, problem), results.pictures.groupby("name")["values"].first()
        self.points, self.curves = samples["points"], runs.pictures("fit", samples["fit"].shape)
        self.E, self.flops = len(self.points) * runs.final("loss"), runs.final("flops")
        self.distance, self.noise = _distance(self.curves), float(_distance(self.points))

    def figure(self, label: str) -> Figure:
        """Every seed's curve, over the points and the sine."""
        figure, axes = new_axes("x", "y")
        x = np.linspace(0, 1, 101)
        lines = axes.plot(*self.curves.T, color=COLOURS[0], linewidth=0.8, alpha=0.5)
        lines[0].set_label(label)
        axes.plot(x, np.sin(2 * np.pi * x), **PREDICTIONS[0], label="sin 2πx")
        axes.plot(*self.points.T, "o", color=COLOURS[1])
        axes.set(ylim=(-2.1, 1.5), yticks=(-2, -1, 0, 1))
        add_legend(figure)
        return figure
