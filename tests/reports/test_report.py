import base64
import dataclasses
import html
import io
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from harness import reports
from harness.reports import Plot, Section, Table
from harness.reports.axes import figure_of, new_axes
from harness.reports.chart import Axis, Chart, Text
from harness.reports.gallery import MAX_RULES, Gallery
from harness.reports.overview import Overview
from harness.reports.svg import svg
from harness.results import Results
from tests.statistics.simulated import BUDGET, noisy, run, simulate


def words(path):
    return html.unescape(re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")))


def drawn(results):
    """Each chart of the report by name, with its legend."""
    sections = Gallery(Overview(results)).sections()
    parts = [part for section in sections for part in section.subsections]
    return {plot.name: (plot.figure, part.legend) for part in parts for plot in part.figures}


@pytest.mark.slow
def test_the_page_answers_first_and_stands_alone(sweep, tmp_path):
    settings = dict(dict.items(matplotlib.rcParams))
    path = reports.write_report(sweep, tmp_path / "new", sections=[Section("Mine", ["My words"])])
    assert dict(dict.items(matplotlib.rcParams)) == settings
    assert [file.name for file in path.parent.iterdir()] == ["report.html"]
    page, text = path.read_text(encoding="utf-8"), words(path)
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert set(re.findall(r'href="#([^"]*)', page)) == set(re.findall(r' id="([^"]*)', page))
    phrases = ["7 runs still to do", "3 older runs", "2 workers", "sanger wins", "over 5 s"]
    phrases += [
        "weights [/not] finite",
        "My words",
        "subspace (oja)",
        "7.2% apart",
        "learnbench run quick --seeds 5",
        "abacus",
    ]
    places = [text.index(phrase) for phrase in phrases]
    assert places == sorted(places)


@pytest.mark.slow
def test_figures_are_whole_and_a_rule_keeps_its_style(sweep):
    figures = drawn(sweep)
    kinds = {"convergence", "scaling", "profile", "components", "images", "fit"}
    assert {name.split()[0] for name in figures} == kinds
    looks = set()
    for name, (chart, legend) in figures.items():
        assert chart.images or any(np.isfinite(line.x + line.y).any() for line in chart.lines), name
        assert "nan" not in re.sub('base64,[^"]*', "", svg(chart)), name
        looks |= {(rule, *style.values()) for rule, style in legend.items()}
    for name in {name.split()[0]: name for name in figures}.values():
        figure = figure_of(figures[name][0])
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        used = figure.get_tightbbox(canvas.get_renderer()).transformed(figure.dpi_scale_trans)
        assert (used.min >= -0.5).all() and (used.max <= figure.bbox.max + 0.5).all(), name
    assert len(looks) == len({look[1] for look in looks}) == sweep.runs.algorithm.nunique()


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
@pytest.mark.slow
def test_exported_labels_stay_at_their_values_and_the_legend_clear_of_them(kind, tmp_path):
    results = simulate([run("a", 1e3), run("broken", 1e3, status="failed")])
    chart, legend = drawn(results)["convergence digits samples"]
    figure = figure_of(chart)
    (axes,), seen = figure.axes, []

    def measure(event):
        (label,) = (text for text in axes.get_yticklabels() if text.get_text() == "10⁻⁴")
        box, height = label.get_window_extent(event.renderer), axes.transData.transform((1, 1e-4))[1]
        lowest = axes.xaxis.label.get_window_extent(event.renderer).y0
        below = all(own.get_window_extent(event.renderer).y1 < lowest for own in figure.legends)
        seen.append(box.y0 < height < box.y1 and below)

    figure.canvas.mpl_connect("draw_event", measure)
    section = Section("One", figures=[Plot("one", figure)], legend=legend)
    reports.write_page(results, tmp_path, title="", sections=[section], figures=[kind])
    assert len(seen) > 1 and all(seen)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["a"]


@pytest.mark.slow
def test_a_rule_that_a_figure_lacks_is_named_on_the_page_and_in_its_file(tmp_path):
    results = simulate(noisy("a", 1e3) + noisy("uncounted", 1e4, flops_each=-1))
    text = words(reports.write_report(results, tmp_path, by="flops", figures=["svg"]))
    note = "Not drawn, for lack of a value or of room: uncounted."
    assert note in text and note in (tmp_path / "figures/convergence-digits-flops.svg").read_text("utf-8")


@pytest.mark.slow
def test_exported_images_name_the_rules_that_they_lack(sweep, tmp_path):
    chart, legend = drawn(sweep)["images spiked"]
    section = Section("One", figures=[Plot("one", chart, note="Not drawn: oja.")], legend=legend)
    reports.write_page(sweep, tmp_path, title="", sections=[section], figures=["svg"])
    assert "Not drawn: oja." in (tmp_path / "figures/one.svg").read_text("utf-8")


def test_a_diverged_curve_ends_in_a_mark():
    results = simulate([run("a", 1e3), run("b", 1e3, status="diverged")])
    chart, legend = drawn(results)["convergence digits samples"]
    own = [line for line in chart.lines if line.style["color"] == legend["b"]["color"]]
    assert [list(line.x) for line in own if line.style.get("marker") == "x"] == [[results.runs.samples[1]]]
    assert all(np.nanmax(line.x[np.isfinite(line.y)]) <= BUDGET / 50 for line in own)


@pytest.mark.slow
@pytest.mark.parametrize(("is_log", "scale"), [(True, 1e-9), (False, -3e7)])
def test_the_page_puts_points_and_ticks_where_matplotlib_does(is_log, scale):
    chart = Chart(Axis("x", True), Axis("y", is_log))
    chart.plot([1, 30, 50, 70, 900], scale * np.array([1, 5, np.inf, 40, 900]), {"color": "red"})
    chart.texts.append(Text(30, 0.25, "<&>"))
    page, (axes,) = ElementTree.fromstring(svg(chart)), figure_of(chart).axes
    left, top, right, bottom, _ = map(float, re.findall(r"[\d.]+", page.find("{*}clipPath/{*}path").get("d")))

    def expected(points):
        shares = (axes.transData - axes.transAxes).transform(points)
        return [left, bottom] + shares * [right - left, top - bottom]

    path = page.find(".//{*}g[@stroke='red']/{*}path").get("d")
    assert path.count("M") == 2  # it breaks at the infinite point
    found = np.array(path.replace("M", " ").split(), float).reshape(-1, 2)
    np.testing.assert_allclose(found, expected(axes.lines[0].get_xydata()[[0, 1, 3, 4]]), atol=0.06)
    heights = {text.text: float(text.get("y")) for text in page.findall(".//{*}text")}
    for label in axes.get_yticklabels():
        assert heights[label.get_text()] == pytest.approx(expected([1, label.get_position()[1]])[1], abs=0.06)
    assert heights["<&>"] == pytest.approx(bottom + (top - bottom) / 4, abs=0.06)


def test_an_image_on_the_page_reads_back():
    pixels = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
    chart = Chart(Axis(limits=(0, 1)), Axis(limits=(0, 1)), images=[(pixels, (0, 1, 0, 1))])
    file = io.BytesIO(base64.b64decode(re.search('base64,([^"]*)', svg(chart))[1]))
    np.testing.assert_array_equal((255 * matplotlib.image.imread(file)).round(), pixels)


@pytest.mark.parametrize("middle", [0, 1e-20, -0.97, 12345.678, 3e200])
@pytest.mark.parametrize("share", [0, 1e-12, 1e-8, 0.03, 7])
def test_ticks_on_an_even_scale_say_where_they_are(middle, share):
    axis = Axis(least=middle - share * abs(middle), most=middle + share * abs(middle))
    ticks, (low, high) = axis.labelled_ticks(), axis.span()
    assert 2 <= len(ticks) <= 7 and low < axis.least <= axis.most < high
    values = [float(label.replace(",", "")) for label in ticks.values()]
    np.testing.assert_allclose(values, list(ticks), rtol=0, atol=(high - low) / 1000)


@pytest.mark.parametrize("is_log", [False, True])
@pytest.mark.parametrize("values", [[], [0, 0], [-5, 3], [np.nan, 1], [np.inf, -np.inf], [0, 5e-324]])
def test_any_values_and_words_make_a_sound_chart(values, is_log):
    chart = Chart(Axis("<b>&\x00\ufffe", is_log), Axis("y", is_log))
    chart.plot(values, values, {"color": "#000000", "marker": "o"})
    chart.fill(values, values, values, "#000000")
    assert r"<b>&\x00\ufffe" in ElementTree.fromstring(drawn := svg(chart)).itertext()
    assert not re.search("nan|inf", drawn)


@pytest.mark.parametrize("width", [0.5, 0.9, 1.7, 2.4, 5.9, 6.1, 13, 40])
def test_ticks_say_where_they_are(width):
    plain = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789", ",")
    axes = new_axes("", "", "x")[1]
    for low in np.linspace(-15, 9, 60):
        axes.set_xlim(10**low, 10 ** (low + width))
        places, labels = np.log10(axes.get_xticks()), [label.get_text() for label in axes.get_xticklabels()]
        values = [float(re.sub(r"^10(?=\D)", "1e", x.replace("×10", "e")).translate(plain)) for x in labels]
        assert 2 <= len(places) <= 7
        np.testing.assert_allclose(np.log10(values), places, atol=1e-9)


def without_runs():
    return Results(pd.DataFrame(), pd.DataFrame(), missing=4)


CASES = {
    "one rule and seed": (lambda: simulate([run("a", 1e3)]), "only a is ranked"),
    "one seed": (lambda: simulate([run("a", 1e3), run("b", 1e4)]), "too few seeds"),
    "all diverged": (
        lambda: simulate(noisy("a", 1e3, status="diverged") + noisy("b", 1, status="diverged", ends=0)),
        "no winner",
    ),
    "all failed": (lambda: simulate(noisy("a", 1e3, status="failed", message="it broke")), "it broke"),
    "unfinished": (lambda: simulate([*noisy("a", 1e3), run("b", 1e4, seed=9)], missing=4), "too few seeds"),
    "nothing yet": (without_runs, "4 runs still to do"),
    "no flops": (lambda: simulate(noisy("a", 1e3, flops_each=-1, one_shot=True)), "only a is ranked"),
    "no target": (lambda: simulate(noisy("a", 1e6) + noisy("b", 1e8)), "By final error"),
    "cluster": (
        lambda: simulate(
            [
                row | {"machine": f"node{row['seed']}"}
                for n in (4, 8)
                for rule in "ab"
                for row in noisy(rule, 1e3, problem=f"p[n={n}]", n=n)
            ]
        ),
        "5 machines",
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_odd_sweeps_are_reported_everywhere(case, tmp_path, printed):
    make, phrase = CASES[case]
    results = make()
    assert phrase in words(reports.write_report(results, tmp_path, tables=["csv"]))
    assert phrase in reports.notebook_html(results)
    assert phrase in " ".join(printed(reports.print_ranking, results).split())


@pytest.mark.slow
def test_thirty_rules_are_all_ranked_and_the_best_are_drawn(tmp_path):
    rules = [f"rule[rate={k}]" for k in range(30)]
    results = simulate([row for k, rule in enumerate(rules) for row in noisy(rule, 300 * 1.2**k, spread=0)])
    text = words(reports.write_report(results, tmp_path))
    assert all(rule in text for rule in rules)
    assert f"Not drawn, for lack of a value or of room: {rules[MAX_RULES]}," in text and "and 10 more" in text
    assert len({(style["color"], style["linestyle"]) for style in reports.rule_styles(rules).values()}) == 30


@pytest.mark.slow
def test_exports_are_written_and_unknown_formats_refused(tmp_path):
    results = simulate(noisy("a", 1e3) + noisy("b", 1e4))
    with pytest.raises(ValueError, match="Did you mean 'pdf'"):
        reports.write_report(results, tmp_path / "out", figures=["pfd"])
    assert not (tmp_path / "out").exists()
    reports.write_report(results, tmp_path, figures=["pdf", "png"], tables=["latex", "markdown", "csv"])
    assert (tmp_path / "figures/convergence-digits-samples.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figures/summary-pca.png").read_bytes().startswith(b"\x89PNG")
    assert {file.stem for file in tmp_path.glob("tables/*")} == {"summary-pca", "winners", "ranking"}
    assert len(list(tmp_path.glob("figures/*.pdf"))) == 2
    reports.write_report(results, tmp_path / "all", figures=["svg"], tables=["csv"], everything=True)
    assert {"profile-pca-flops", "comparisons", "throughput"} < {
        file.stem for file in tmp_path.glob("all/*/*")
    }
    assert "a wins" in (tmp_path / "tables/winners.tex").read_text(encoding="utf-8")
    assert "a wins" in (tmp_path / "tables/winners.md").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "tables/winners.csv").ratio.tolist() == pytest.approx([10] * 3, rel=0.2)


def test_a_page_of_ones_own_sections(tmp_path):
    figure, axes = reports.new_figure()
    axes.plot([1, 2], label="one $ two $", **reports.rule_styles(["a"])["a"])
    axes.set_title(reports.literal(r"$\nonsense$ \$"))
    reports.add_legend(figure)
    twins = [Table("../same", pd.DataFrame({"x": [value]})) for value in (0.123456, np.nan)]
    section = Section("Claims", ["It holds."], twins, [Plot("lines", figure, "Two points.")])
    results = dataclasses.replace(simulate([run("a", 1e3)]), origin=pd.DataFrame())
    options = {"figures": ["svg"], "tables": ["csv"], "method": ["By hand."], "command": "learnbench study"}
    path = reports.write_page(results, tmp_path, title="Study", sections=[section], **options)
    assert all(
        part in words(path) for part in ("It holds.", "0.123", "Two points.", "By hand.", "learnbench study")
    )
    assert "wins" not in words(path)
    image = base64.b64decode(re.findall(r'base64,([^"]*)', path.read_text(encoding="utf-8"))[0]).decode()
    assert ">one $ two $<" in image and r">$\nonsense$ \$<" in image
    assert {file.name for file in tmp_path.glob("*/*")} == {"lines.svg", "same.csv", "same-2.csv"}


@pytest.mark.slow
def test_a_page_needs_no_matplotlib_and_exports_no_pyplot():
    script = """
import sys, tempfile, harness.reports
from tests.statistics.simulated import run, simulate
results = simulate([run("a", 1e3)])
results._repr_html_()
with tempfile.TemporaryDirectory() as folder:
    harness.reports.write_report(results, folder)
    assert "matplotlib" not in sys.modules
    harness.reports.write_report(results, folder, figures=["svg"])
assert not {"matplotlib.pyplot", "scipy.stats"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
