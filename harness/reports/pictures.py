"""The figures of what was learned: images, and fitted curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from harness.description import Description
from harness.reports.axes import new_axes
from harness.reports.charts import Styles
from harness.reports.section import Plot
from harness.reports.style import PANEL, literal

MAX_IMAGES = 8


def plots(arrays: pd.DataFrame, problem: str, family: Description, styles: Styles) -> list[Plot]:
    """The family's pictures of one problem's arrays."""
    found = []
    for picture in family.pictures if len(arrays) else ():
        own, references = (_first_seeds(arrays, name) for name in (picture.name, picture.reference))
        for reference in list(references.values())[:1] if own else ():
            if picture.kind == "images":
                caption = f"{picture.caption} Up to {MAX_IMAGES} are shown. Red is positive, blue negative."
                found.append(
                    Plot(f"images {problem}", images(reference, own, picture.reference_label), caption)
                )
            else:
                found.append(Plot(f"{picture.name} {problem}", fits(reference, own, styles), picture.caption))
    return found


def _first_seeds(arrays: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    """Each rule's array of this name, from the lowest seed that most rules have."""
    own = arrays[arrays["name"] == name]
    own = own[own.seed == own.seed.mode().min()].sort_values("algorithm")
    return {
        rule: np.asarray(values, float) for rule, values in zip(own.algorithm, own["values"], strict=True)
    }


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
        image = axes.imshow(
            mosaic, "RdBu_r", vmin=-1, vmax=1, extent=box, aspect="auto", interpolation="none"
        )
        if place:
            image.set_label(label)
        axes.text(edge, place * row + title - 0.05, literal(label), fontsize=8, clip_on=True)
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
