"""The figures of what was learned: images, and fitted curves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from harness.description import Description
from harness.reports.chart import Axis, Chart, Text
from harness.reports.charts import Styles
from harness.reports.section import Plot
from harness.reports.style import PANEL

MAX_IMAGES = 8
_SHADES = np.array([(5, 48, 97), (90, 160, 205), (247, 247, 247), (222, 115, 90), (103, 0, 31)])
"""The red, green and blue of pixels from −1 to 1."""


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


def images(true: np.ndarray, learned: Mapping[str, np.ndarray], true_label: str) -> Chart:
    """The first true images, and under them those of each rule, each scaled to its largest pixel."""
    true = true[:MAX_IMAGES]
    count, height, width = true.shape
    strips = [(true_label, true)]
    for rule, found in learned.items():
        agreement = (found[:count] * true).sum(axis=(1, 2), keepdims=True)
        strips.append((rule, np.where(agreement < 0, -1, 1) * found[:count]))

    tile, title, edge = min(0.65, (PANEL[0] - 0.1) / count), 0.24, 0.05  # inches
    row = title + 0.92 * tile * height / width
    size = PANEL[0], row * len(strips) + edge
    chart = Chart(Axis(limits=(0, size[0])), Axis(limits=(size[1], 0), ticks={}), size, drawn=set(learned))
    for place, (label, strip) in enumerate(strips):
        scaled = strip / np.maximum(np.abs(strip).max(axis=(1, 2), keepdims=True), 1e-300)
        gaps = (0, 0), (0, 0), (0, max(1, width // 12))
        mosaic = np.hstack(list(np.pad(scaled, gaps, constant_values=np.nan)))
        shades = [np.interp(mosaic, np.linspace(-1, 1, len(own)), own) for own in _SHADES.T]
        pixels = np.nan_to_num(np.dstack(shades), nan=255).astype(np.uint8)
        chart.images.append((pixels, (edge, edge + tile * count, (place + 1) * row, place * row + title)))
        chart.texts.append(Text(edge, 1 - (place * row + 0.6 * title) / size[1], label))
    return chart


def fits(points: np.ndarray, curves: Mapping[str, np.ndarray], styles: Styles) -> Chart:
    """Fitted curves over the training points."""
    chart = Chart(Axis("input"), Axis("output"))
    for rule, (x, y) in ((rule, curve.T) for rule, curve in curves.items()):
        chart.plot(x, y, {**styles[rule], "label": rule}, marker="")  # markers would pass for data
    look = {"color": "#555555", "linestyle": "", "marker": "o", "markerfacecolor": "none"}
    chart.plot(points[:, 0], points[:, 1], look, markersize=5 if len(points) < 50 else 3)
    return chart
