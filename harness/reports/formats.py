"""Tables as LaTeX and Markdown, and the formats in which figures and tables are exported."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

from harness.reports.text import cell

if TYPE_CHECKING:
    import pandas as pd

FIGURE_FORMATS = ("pdf", "svg", "png")
TABLE_SUFFIXES = {"latex": "tex", "markdown": "md", "csv": "csv"}

_NUMBER = re.compile(r"[-–∞≥≤±\d.,e/%× ()]*(to [-∞\d.,e%)]+|(?<= )([kMGTP]?flop|[μm]?s|million))?")
_GREEK = {
    chr(code): unicodedata.name(chr(code)).split()[-1].lower() for code in range(ord("α"), ord("ω") + 1)
}
_MATHS = {
    **{letter: "\\" + name for letter, name in _GREEK.items()},
    **{raised: f"^{{{sign}}}" for raised, sign in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", "0123456789-T", strict=True)},
    **{lowered: f"_{{{sign}}}" for lowered, sign in zip("₀₁₂₃₄₅₆₇₈₉₋ᵢₖₘ", "0123456789-ikm", strict=True)},
    **{"λ": r"\lambda", "ο": "o", "ς": r"\varsigma", "Δ": r"\Delta", "Σ": r"\Sigma", "′": "'", "−": "-"},
    **{"×": r"\times", "∞": r"\infty", "≥": r"\geq", "≤": r"\leq", "≠": r"\neq", "≈": r"\approx"},
    **{"≪": r"\ll", "‖": r"\|", "→": r"\to", "∓": r"\mp", "±": r"\pm"},
}
_LATEX = str.maketrans(
    {
        **{sign: f"${maths}$" for sign, maths in _MATHS.items()},
        **{sign: "\\" + sign for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},  # or the previous row's \\ takes them as its options
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    }
)


def check_formats(figures: str | Iterable[str], tables: str | Iterable[str]) -> tuple[list[str], list[str]]:
    """The formats of figures and of tables, each once, or a ValueError that names the valid ones."""
    return _known("figure", figures, FIGURE_FORMATS), _known("table", tables, TABLE_SUFFIXES)


def _known(noun: str, asked: str | Iterable[str], valid: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(name.lower() for name in ([asked] if isinstance(asked, str) else asked)))
    for name in names:
        if name not in valid:
            from algorithms.parameters import suggest  # which loads Numba

            raise ValueError(f"There is no {noun} format '{name}'. {suggest(name, valid)}")
    return names


def cells(frame: pd.DataFrame) -> tuple[list[str], list[list[str]], list[bool]]:
    """A table's headings, its rows as text, and whether each column holds numbers."""
    rows = [[cell(value) for value in row] for row in frame.itertuples(index=False, name=None)]
    numeric = [all(_NUMBER.fullmatch(row[place]) for row in rows) for place in range(frame.shape[1])]
    return [cell(name) for name in frame.columns], rows, numeric


def latex(frame: pd.DataFrame) -> str:
    """A `tabular` for `\\input`, which needs the booktabs package."""

    def line(row: list[str]) -> str:
        return " & ".join(re.sub(r"([-,'])(?=\1)", r"\1{}", text.translate(_LATEX)) for text in row) + r" \\"

    headings, rows, numeric = cells(frame)
    columns = "".join("r" if right else "l" for right in numeric)
    body = [r"\toprule", line(headings), r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", ""])


def markdown(frame: pd.DataFrame) -> str:
    """A pipe table, as GitHub reads it."""

    def line(row: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", text) for text in row) + " |"

    headings, rows, numeric = cells(frame)
    rule = "|" + "|".join("---:" if right else "---" for right in numeric) + "|"
    return "\n".join([line(headings), rule, *map(line, rows), ""])
