"""How figures look. Nothing here uses pyplot or leaves Matplotlib's settings changed."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any

from harness.reports.text import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Style = Mapping[str, Any]

# Okabe and Ito's colours, less the yellow. The lengths are coprime, so 42 rules differ in colour or dashes.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#222222", "#56B4E9"]
DASHES = [(), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (8, 2), (3, 1, 1, 1, 1, 1)]
MARKERS = ["o", "s", "^", "D", "v"]
PANEL = (3.6, 2.7)
"""Inches. One panel fills the width of a phone with its text at full size."""

SETTINGS: dict[str, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e0e0e0",
    "grid.linewidth": 0.7,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.pad": 1,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "svg.hashsalt": "learnbench",
    "savefig.dpi": 200,
}


def house_style(extra: Mapping[str, Any] | None = None) -> AbstractContextManager[Any]:
    """A context with the report's Matplotlib settings in place of the user's."""
    import matplotlib.style

    return matplotlib.style.context(["default", SETTINGS, dict(extra or {})])


def rule_styles(rules: Iterable[str]) -> dict[str, Style]:
    """A colour, dashes and a marker for each rule, as keywords of `Axes.plot`.

    Call it once with all of a page's rules, so that each looks the same in every figure. For a dense curve,
    write `axes.plot(x, y, **styles[rule], markevery=0.2)`.
    """
    return {
        rule: {
            "color": COLOURS[place % len(COLOURS)],
            "linestyle": (0, dashes) if (dashes := DASHES[place % len(DASHES)]) else "-",
            "marker": MARKERS[place % len(MARKERS)],
        }
        for place, rule in enumerate(dict.fromkeys(rules))
    }


def literal(text: str) -> str:
    """A user's text for a label or title, which Matplotlib would read as mathematics between two `$`."""
    return printable(text).replace("$", r"\$")


def new_figure(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, as `pyplot.subplots` gives them, in the report's style.

    Prefer several figures of one panel: the page sets them side by side on a laptop and stacks them on a
    phone, where a wide figure has to scroll. `options` go to `Figure.subplots`.
    """
    from matplotlib.figure import Figure

    with house_style():
        figure = Figure(figsize=(PANEL[0] * columns, PANEL[1] * rows), layout="constrained")
        return figure, figure.subplots(rows, columns, **options)


def add_legend(
    figure: Figure, styles: Mapping[str, Style] | None = None, note: str = "", maths: Collection[str] = ()
) -> None:
    """Put a legend below the figure, clear of the data. It is included when the figure is saved.

    It lists `styles`, or by default the labelled artists of all the axes. Labels come out as typed, but for
    the pieces of `maths` in them that Matplotlib can set. A `note` goes above them.
    """
    from matplotlib.lines import Line2D
    from matplotlib.mathtext import MathTextParser

    with house_style():
        entries: dict[str, Any] = {label: Line2D([], [], **style) for label, style in (styles or {}).items()}
        for axes in figure.axes if styles is None else ():
            handles, labels = axes.get_legend_handles_labels()
            entries.update(zip(labels, handles, strict=True))
        if not entries and not note:
            return
        entry_inches = 0.65 + 0.07 * max(map(len, entries), default=0)
        legend = figure.legend(
            list(entries.values()),
            ["?"] * len(entries),  # a label that starts with an underscore would be dropped
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=max(1, int(figure.get_figwidth() / entry_inches)),
            handlelength=3,
            columnspacing=1,
            borderaxespad=0,
            title=textwrap.fill(literal(note), 60) or None,
            title_fontsize=8,
        )
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set(text=printable(label), parse_math=False)
        if any(each in label for each in maths):
            with suppress(ValueError):
                MathTextParser("path").parse(label)
                text.set_parse_math(True)
