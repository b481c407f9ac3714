"""The figures of what was learned: images, and fitted curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from harness.reports.axes import new_axes
from harness.reports.charts import Styles, shortened
from harness.reports.style import PANEL

MAX_IMAGES = 8


def first_seeds(pictures: pd.DataFrame, name: str, styles: Styles) -> dict[str, np.ndarray]:
    """Each drawn rule's array of this name, from the lowest seed that most rules have."""
    own = pictures[(pictures["name"] == name) & pictures.algorithm.isin(list(styles))]
    own = own[own.seed == own.seed.mode().min()]
    arrays = dict(zip(own.algorithm, own["values"], strict=True))
    return {rule: np.asarray(arrays[rule], float) for rule in styles if rule in arrays}


def images(true: np.ndarray, learned: Mapping[str, np.ndarray], true_label: str) -> Figure:
    """The first true images, and under them those of each rule, each scaled to its largest pixel."""
    true = true[:MAX_IMAGES]
    count, height, width = true.shape
    strips = [(true_label, true)]
    for rule, found in learned.items():
        agreement = (found[:count] * true).sum(axis=(1, 2), keepdims=True)
        strips.append((rule, np.where(agreement < 0, -1, 1) * found[:count]))

    tile, title, edge = min(0.65, (PANEL[0] - 0.1) / count), 0.24, 0.05  # inches
    row = title + 0.92 * tile * height / width
    figure = Figure(figsize=(PANEL[0], row * len(strips) + edge))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, PANEL[0]), ylim=(figure.get_figheight(), 0))
    axes.set_axis_off()
    gap = max(1, width // 12)
    for place, (label, strip) in enumerate(strips):
        scaled = strip / np.maximum(np.abs(strip).max(axis=(1, 2), keepdims=True), 1e-300)
        mosaic = np.hstack(list(np.pad(scaled, ((0, 0), (0, 0), (0, gap)), constant_values=np.nan)))
        box = (edge, edge + tile * count, (place + 1) * row, place * row + title)
        axes.imshow(mosaic, cmap="RdBu_r", vmin=-1, vmax=1, extent=box, aspect="auto", interpolation="none")
        axes.text(edge, place * row + title - 0.05, shortened(label), fontsize=8)
    return figure


def fits(points: np.ndarray, curves: Mapping[str, np.ndarray], styles: Styles) -> Figure:
    """Fitted curves over the training points."""
    figure, axes = new_axes("input", "output")  # the data's units may need tick labels of any width
    for rule, curve in curves.items():
        axes.plot(*curve.T, **{**styles[rule], "marker": ""}, label=rule)  # markers would pass for data
    axes.plot(
        *points.T, "o", color="#555555", markerfacecolor="none", markersize=5 if len(points) < 50 else 3
    )
    return figure
