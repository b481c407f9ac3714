"""Users' names come out as typed, wherever they are written."""

import base64
import html
import re
import shutil
import subprocess

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import harness
from harness import reports
from harness.families.contract import problems
from harness.reports import Table
from harness.reports.formats import latex, markdown
from harness.reports.text import number
from tests.statistics.simulated import noisy, simulate

RULE = r"_é<b>$x_1$ 5%|\n[/red]&*"
PROBLEM = r"<i>$\ü$|[a]"


@pytest.fixture(scope="module")
def results():
    broken = noisy("b", 1e3, problem=PROBLEM, status="failed", message="<script>\x1b[2J:smile:")
    return simulate(noisy(RULE, 1e3, problem=PROBLEM) + broken)


@pytest.mark.slow
def test_in_pages_and_figures(results, tmp_path):
    page = reports.write_report(results, tmp_path, title=RULE, figures=["svg"]).read_text(encoding="utf-8")
    for text in (page, reports.notebook_html(results)):
        assert RULE not in text and PROBLEM not in text and "<script" not in text
        assert f"{RULE} wins" in html.unescape(text) and PROBLEM in html.unescape(text)
    images = "".join(base64.b64decode(image).decode() for image in re.findall(r'base64,([^"]*)', page))
    assert "<i>" not in images
    assert f"<!-- {RULE} -->" in html.unescape(
        next(tmp_path.glob("figures/conv*")).read_text(encoding="utf-8")
    )


def test_in_the_terminal(results, printed):
    text = printed(reports.print_ranking, results)
    assert f"{RULE} wins" in text and f"\n{PROBLEM}\n" in text
    assert r"<script>\x1b[2J:smile:" in text


def test_long_names_wrap_within_80_columns(printed):
    name = "§" * 95
    lines = printed(reports.print_ranking, simulate(noisy(name, 1e3))).splitlines()
    assert max(map(len, lines)) <= 80
    assert "".join(lines).count("§") % len(name) == 0


def test_in_markdown():
    rendered = MarkdownIt("js-default").render(
        markdown(Table("", pd.DataFrame({PROBLEM: [RULE, r"a\|b `c` ~~d~~"]})))
    )
    found = re.findall(r"<t[hd]>([^<]*)</t[hd]>", rendered)
    assert list(map(html.unescape, found)) == [PROBLEM, RULE, r"a\|b `c` ~~d~~"]


def test_in_latex():
    lines = latex(Table("", pd.DataFrame({"a_b": [r"[é]<$\%|--"], "β": [float("inf")]}))).splitlines()
    assert lines[1:6] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & $\beta$ \\",
        r"\midrule",
        r"{[}é{]}\textless{}\$\textbackslash{}\%\textbar{}-{}- & $\infty$ \\",
    ]


@pytest.mark.slow
def test_a_name_holds_mathematics_only_if_it_asks(tmp_path):
    names = {"a": r"math:GHA, $\eta_t$ 5%", "b": r"$\zeta$", "digits": "math:$n=64$"}
    results = simulate(noisy("a", 1e3) + noisy("b", 1e4))
    reports.write_report(results, tmp_path, names=names, tables=["latex", "markdown"], figures=["svg"])
    tex, md = ((tmp_path / f"tables/summary-pca.{kind}").read_text("utf-8") for kind in ("tex", "md"))
    assert all(each in tex for each in (r"GHA, $\eta_t$ 5\% &", r"\$\textbackslash{}zeta\$ &", "& $n=64$ &"))
    assert r"| GHA, $\eta_t$ 5% |" in md and r"| \$\\zeta\$ |" in md
    with pytest.raises(ValueError, match="unmatched"):
        reports.write_report(results, tmp_path, names={"a": "math:$x"})
    with pytest.raises(ValueError, match="backslash"):
        reports.write_report(results, tmp_path, names={"a": "math:$50%$"})


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no pdflatex on the PATH")
def test_the_latex_compiles_and_fits_the_page(tmp_path):
    rules = [RULE, "W" * 60, "學習 ő ą 🙂", "sanger[rate=0.01,schedule=plain,safeguards=false]", "a"]
    names = [PROBLEM, *(f"spiked[n={4**k},samples=1000,noise=0.25]" for k in range(11))]
    rows = [row for k, rule in enumerate(rules) for p in names for row in noisy(rule, 300 * 4**k, problem=p)]
    options = {"names": {"a": r"math:$\eta_t = c/\sqrt{t}$"}, "tables": ["latex"]}
    reports.write_report(simulate(rows), tmp_path, **options)
    inputs = "".join(rf"\input{{tables/{file.name}}}" for file in tmp_path.glob("tables/*"))
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper.tex"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout.decode(errors="replace")


@pytest.mark.slow
def test_a_folder_remembers_the_names_of_rules_and_problems(tmp_path):
    def run(**options):
        return harness.run("sanger", ["spiked[n=8]", "spiked"], seeds=1, epochs=1, out=tmp_path, **options)

    run(names={"sanger": "GHA", f"spiked[ n={problems['spiked']().n} ]": "Wide"})
    assert run().names == harness.load(tmp_path).names == {"sanger": "GHA", "spiked": "Wide"}
    page = reports.write_report(harness.load(tmp_path), tmp_path, tables=["csv"]).read_text("utf-8")
    table = pd.read_csv(tmp_path / "tables/summary-pca.csv")
    assert table.loc[1, ["problem", "problem_label", "label"]].tolist() == ["spiked", "Wide", "GHA"]
    assert "spiked[n=*]" in page  # a name does not hide the problem's size
    (tmp_path / "names.json").write_text("[")
    with pytest.raises(ValueError, match="does not hold display names"):
        harness.load(tmp_path)


@pytest.mark.parametrize(
    "value", [0, 1e-30, 1.005e-10, 9.996e-4, 0.5, 10, 1234.5, 999_999, 1e10, 1.2e100, -3e7]
)
def test_numbers_read_back(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.005, abs=0)
