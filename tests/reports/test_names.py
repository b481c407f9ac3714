"""Users' names come out as typed, wherever they are written."""

import base64
import html
import re

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from harness import reports
from harness.reports.formats import latex, markdown
from harness.reports.text import number
from tests.statistics.simulated import noisy, simulate

RULE = r"_é<b>$x_1$ 5%|\n[/red]&*"
PROBLEM = r"<i>$\ü$|[a]"


@pytest.fixture(scope="module")
def results():
    broken = noisy("b", 1e3, problem=PROBLEM, status="failed", message="<script>\x1b[2J:smile:")
    return simulate(noisy(RULE, 1e3, problem=PROBLEM) + broken)


def test_in_pages_and_figures(results, tmp_path):
    page = reports.write_report(results, tmp_path, title=RULE, figures=["svg"]).read_text(encoding="utf-8")
    for text in (page, reports.notebook_html(results)):
        assert RULE not in text and PROBLEM not in text and "<script" not in text
        assert f"{RULE} wins" in html.unescape(text) and PROBLEM in html.unescape(text)
    images = "".join(base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]*)', page))
    assert f">{PROBLEM}<" in html.unescape(images)
    assert f"<!-- {RULE} -->" in html.unescape(
        next(tmp_path.glob("figures/conv*")).read_text(encoding="utf-8")
    )


def test_in_the_terminal(results, printed):
    text = printed(reports.print_ranking, results)
    assert f"{RULE} wins" in text and f"{PROBLEM}  (target" in text
    assert r"<script>\x1b[2J:smile:" in text


def test_long_names_wrap_within_80_columns(printed):
    name = "§" * 95
    lines = printed(reports.print_ranking, simulate(noisy(name, 1e3))).splitlines()
    assert max(map(len, lines)) <= 80
    assert "".join(lines).count("§") == 4 * len(name)  # in the opening, both tables and the verdict


def test_in_markdown():
    rendered = MarkdownIt("js-default").render(markdown(pd.DataFrame({PROBLEM: [RULE, r"a\|b `c` ~~d~~"]})))
    found = re.findall(r"<t[hd]>([^<]*)</t[hd]>", rendered)
    assert list(map(html.unescape, found)) == [PROBLEM, RULE, r"a\|b `c` ~~d~~"]


def test_in_latex():
    assert latex(pd.DataFrame({"a_b": [r"[é]<$\%|--"], "β": [float("inf")]})).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & $\beta$ \\",
        r"\midrule",
        r"{[}é{]}\textless{}\$\textbackslash{}\%\textbar{}-{}- & $\infty$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    "value", [0, 1e-30, 1.005e-10, 9.996e-4, 0.5, 10, 1234.5, 999_999, 1e10, 1.2e100, -3e7]
)
def test_numbers_read_back(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.005, abs=0)
