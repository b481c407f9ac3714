"""Tables laid out to a width, and as LaTeX and Markdown; and the formats that can be exported."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

from harness.reports.section import Table
from harness.reports.text import cell

FIGURE_FORMATS = ("pdf", "svg", "png")
TABLE_FORMATS = ("latex", "markdown", "csv")

_NUMBER = re.compile(r"[-–∞≥≤±*†‡\d.,e/%× ()]*(to [-∞\d.,e%)]+|(?<= )([kMGTP]?flop|[μm]?s|million))?")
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
_TYPESET = re.compile(r"[ -~ßøØæÆœŒłŁ–—…†‡§°·‘’“”µ]|[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
"""The characters, decomposed, that pdfLaTeX sets with no package."""
_LATEX_WIDTH, _LATEX_LINES = 77, 36
"""The digits across, and the lines down, that fit the text of LaTeX's `article` at `\\footnotesize`."""
_GAP, _NARROWEST, _WORD = 2, 24, 12
"""In characters: between columns, the least for long text, and the longest unbroken word."""


def check_formats(figures: str | Iterable[str], tables: str | Iterable[str]) -> tuple[list[str], list[str]]:
    """The formats of figures and of tables, each once, or a ValueError that names the valid ones."""
    return _known("figure", figures, FIGURE_FORMATS), _known("table", tables, TABLE_FORMATS)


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


def pieces(text: str) -> list[str]:
    """The parts between which a line may break: after a space, or a spec's punctuation."""
    return re.findall(rf"[^ \[,_=]{{0,{_WORD}}}[ \[,_=]|[^ \[,_=]{{1,{_WORD}}}", text)


def layout(frame: pd.DataFrame, width: int, size: Callable[[str], int]) -> tuple[list[int], list[list[int]]]:
    """Each column's width, and the columns of each block that fits. Those that name the rows start each."""
    headings, rows, numeric = cells(frame)
    columns = list(zip(headings, *rows, strict=True))
    words = [max(map(size, [*pieces(column[0]), " "])) for column in columns]
    least = np.maximum(words, [max(map(size, column[1:]), default=0) for column in columns])
    # Short of room, headings wrap, and then text does, the longest keeping the widest column.
    shares = np.sqrt(least / least.max())
    choices = [[max(map(size, column)) for column in columns]]
    for cap in (*range(width, _NARROWEST - 1, -1), 2 * width // 5):
        wrapped = np.minimum(least, np.maximum(cap * shares, _WORD))
        choices.append(np.where(numeric, least, wrapped).astype(int).tolist())
    widths = next((each for each in choices if sum(each) + _GAP * len(each) <= width), choices[-1])
    leading = range(1, next((place for place, each in enumerate(numeric) if each), len(numeric)) + 1)
    names = next((count for count in leading if len({tuple(row[:count]) for row in rows}) == len(rows)), 1)
    blocks = [list(range(names))]
    for column in range(names, len(widths)):
        if len(blocks[-1]) > names and sum(widths[each] + _GAP for each in (*blocks[-1], column)) > width:
            blocks.append(list(range(names)))
        blocks[-1].append(column)
    return widths, blocks


def _escaped(text: str, maths: Collection[str], escape: Callable[[str], str]) -> str:
    """The text escaped, but for the pieces of mathematics that were asked for."""
    parts = re.split(f"({'|'.join(map(re.escape, maths))})", text) if maths else [text]
    return "".join(part if part in maths else escape(part) for part in parts)


def _is_typeset(sign: str) -> bool:
    return ord(sign) in _LATEX or bool(_TYPESET.fullmatch(unicodedata.normalize("NFD", sign)))


def _latex_text(text: str) -> str:
    """XeTeX and LuaTeX get any character, and pdfTeX gets the code of one that it cannot set."""
    unknown = r"\ifdefined\Umathchar {}\else{{[}}U+{:04X}{{]}}\fi{{}}"
    signs = (
        sign.translate(_LATEX) if _is_typeset(sign) else unknown.format(sign, ord(sign)) for sign in text
    )
    return re.sub(r"([-,'])(?=\1)", r"\1{}", "".join(signs))


def _latex_breakable(text: str, width: int) -> str:
    parts = (part for piece in pieces(text) for part in ([piece] if _latex_size(piece) <= width else piece))
    return r"\allowbreak{}".join(map(_latex_text, parts)).replace(r" \allowbreak{}", " ")


def _latex_size(text: str) -> int:
    """About its width in digits."""
    text = "".join(sign if _is_typeset(sign) else f"[U+{ord(sign):04X}]" for sign in text)
    return round(sum(1.8 if re.match(r"[A-Zmw%@#&×±=+<>≥]|[^ -~]", sign) else 1 for sign in text))


def latex(table: Table, maths: Collection[str] = ()) -> str:
    """Text for `\\input`, which needs the booktabs package: `tabular` blocks that fit, then the caption."""
    headings, rows, numeric = cells(table.frame)
    widths, blocks = layout(table.frame, _LATEX_WIDTH, _latex_size)

    def set_cell(text: str, row: int, column: int) -> str:
        if _latex_size(text) <= widths[column]:
            text = _escaped(text, maths, _latex_text)
        else:
            text = _escaped(text, maths, lambda part: _latex_breakable(part, widths[column]))
            place, side = "b" if row < 0 else "t", "left" if numeric[column] else "right"
            text = rf"\parbox[{place}]{{{widths[column] / 2}em}}{{\ragged{side}\strut {text}\strut}}"
        return rf"\textbf{{{text}}}" if (row, column) in table.bold else text

    lines = [r"{\footnotesize\setlength{\tabcolsep}{4pt}\setlength{\parindent}{0pt}"]
    # A tabular cannot break over pages.
    heights = [
        max(1 + _latex_size(text) // (1 + width) for text, width in zip(row, widths, strict=True))
        for row in rows
    ]
    pages = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(np.cumsum(heights) // _LATEX_LINES)) + 1)
    for block, page in itertools.product(blocks, pages):
        numbered = [(-1, headings), *((r, rows[r]) for r in page)]
        head, *body = (" & ".join(set_cell(row[c], r, c) for c in block) + r" \\" for r, row in numbered)
        sides = "".join("r" if numeric[c] else "l" for c in block)
        lines += [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}\par\medskip"]
    return "\n".join([*lines, rf"\raggedright {_escaped(cell(table.caption), maths, _latex_text)}\par}}", ""])


def markdown(table: Table, maths: Collection[str] = ()) -> str:
    """A pipe table as GitHub reads it, and the caption."""

    def text(plain: str, is_bold: bool = False) -> str:
        found = _escaped(plain, maths, lambda part: re.sub(r"[\\`*_\[\]<>$&~]", r"\\\g<0>", part))
        return (f"**{found}**" if is_bold else found).replace("|", r"\|")

    headings, rows, numeric = cells(table.frame)
    head, *body = (
        "| " + " | ".join(text(each, (r, c) in table.bold) for c, each in enumerate(row)) + " |"
        for r, row in enumerate([headings, *rows], -1)
    )
    rule = "|" + "|".join("---:" if right else "---" for right in numeric) + "|"
    return "\n".join([head, rule, *body, "", *([text(cell(table.caption)), ""] if table.caption else [])])
