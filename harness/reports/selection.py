"""Which problems and rules a report draws, and in what styles."""

from collections.abc import Iterable
from typing import Any

from harness.reports.overview import Overview
from harness.reports.section import Plot
from harness.reports.style import Style, rule_styles
from harness.statistics.attainment import families_of

MAX_PROBLEMS = 24
MAX_RULES = 12
"""Caps on what is drawn: problems, and rules in a figure."""
MAX_OPEN = 12
"""With more problems than this, each one's part is folded away."""


def drawn_plots(figures: Iterable[tuple[str, Any, str]]) -> list[Plot]:
    """Of these names, figures and captions, those that have a figure."""
    return [Plot(name, figure, caption) for name, figure, caption in figures if figure is not None]


class FigureSelection:
    """What is drawn of one set of results, with a fixed style for each rule."""

    def __init__(self, overview: Overview) -> None:
        results, board, runs = overview.results, overview.board, overview.results.runs
        self.results, self.overview = results, overview
        self.families = families_of(results)
        self.styles = rule_styles(
            rule
            for _, rules in runs.groupby("family", sort=False).algorithm
            for rule in sorted(rules.unique())
        )
        self.problems = list(runs.problem.unique()[:MAX_PROBLEMS])
        self.is_long = len(self.problems) > MAX_OPEN
        self.places = board[["problem", "rule"]].assign(place=board.groupby("problem").cumcount())

    def legend(
        self, problems: Iterable[str], among: Iterable[str] | None = None
    ) -> tuple[dict[str, Style], list[str]]:
        """The styles of the rules that rank best on these problems, and a note if others are left out."""
        places = self.places[self.places.problem.isin(list(problems))]
        if among is not None:
            places = places[places.rule.isin(list(among))]
        rules = places.groupby("rule").place.mean().sort_values(kind="stable").index
        note = [f"The best {MAX_RULES} of {len(rules):,} rules are drawn."] if len(rules) > MAX_RULES else []
        return {rule: self.styles[rule] for rule in sorted(rules[:MAX_RULES])}, note

    def cap_note(self) -> list[str]:
        """A sentence, if some problems are left out."""
        count = self.results.runs.problem.nunique()
        note = f"Only the first {MAX_PROBLEMS} of {count:,} problems are drawn."
        return [note] if count > MAX_PROBLEMS else []
