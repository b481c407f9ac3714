"""The studies through their own sweeps."""

import numpy as np
import pandas as pd
import pytest

import harness
from harness import studies
from harness.results import Results
from harness.studies.curve_fit import race
from harness.studies.curve_fit.fits import SCG_SWEEP, Fits, scg, sine
from harness.studies.reading import Runs


@pytest.fixture(scope="module")
def curve_fit(tmp_path_factory):
    out = tmp_path_factory.mktemp("curve-fit")
    return out, studies.find("curve-fit").measure(out, studies.SEEDS)


@pytest.mark.parametrize("variant", ["worksheet", "default"])
@pytest.mark.slow
def test_scg_reaches_the_known_medians(curve_fit, variant):
    def median_error(hidden, iterations=500):
        return np.median(Fits(curve_fit[1][SCG_SWEEP], scg(iterations, variant), sine(hidden)).E)

    assert median_error(1) == pytest.approx(0.5891, abs=1e-4)
    assert [median_error(hidden) for hidden in (3, 4, 10)] == pytest.approx([0.168, 0.167, 0.170], rel=0.1)
    if variant == "default":  # the worksheet's interpolates in two seeds of three, so 30 may miss
        assert median_error(10, 5000) < 1e-4


def test_sgd_reaches_the_known_median(curve_fit):
    fits = Fits(curve_fit[1][race.SGD_SWEEP], race.SGD, race.PROBLEM)
    assert np.median(fits.E) == pytest.approx(0.32, rel=0.1)
    x, t = fits.points.T
    assert fits.noise == pytest.approx(np.sqrt(np.mean((t - np.sin(2 * np.pi * x)) ** 2)))


def test_equal_flops_are_nearly_equal_and_never_more(curve_fit):
    measured = curve_fit[1]
    for sweep, rule, rival in ((race.SGD_SWEEP, race.SGD, scg()), (SCG_SWEEP, scg(), race.SGD)):
        budgets = Fits(measured[sweep], rule, race.PROBLEM).flops
        spent = Runs(measured[race.FLOPS_SWEEP], rival, race.PROBLEM).within("flops", "flops", budgets)
        assert np.all((spent <= budgets) & (spent > 0.98 * budgets))


@pytest.mark.slow
def test_the_command_writes_and_prints_the_claims(curve_fit, learnbench):
    out = curve_fit[0]
    printed = learnbench("reproduce", "curve-fit", "--out", out, "--tables", "csv", "--figures", "svg")
    claims = pd.read_csv(out / "tables" / "claims.csv")
    assert list(claims) == ["claim", "measurement", "verdict"]
    assert set(claims.verdict[claims.claim.str.contains("SCG beats SGD")]) == {"holds"}
    assert "verdict" in printed and "holds" in printed
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.index(claims.claim[0]) < page.index("<img")
    assert page.count("<img") == len(list((out / "figures").glob("*.svg"))) > 0
    assert harness.load(out).runs.seed.nunique() == 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["oja"], "Choose curve-fit or aprl"),
        (["aprl", "--seeds", "0"], "seeds"),
        (["aprl", "--figures", "gif"], "no figure format"),
    ],
)
@pytest.mark.slow
def test_bad_input_is_refused_before_any_run(learnbench, tmp_path, arguments, message):
    assert message in learnbench("reproduce", *arguments, status=2)
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_aprl_agrees_with_theory(tmp_path):
    study = studies.find("aprl")
    measured = study.measure(tmp_path, 3)
    claims = study.report(measured, tmp_path, tables=["csv"])
    assert not any(claim.verdict.startswith("holds") for claim in claims)  # three seeds can establish nothing
    assert harness.load(tmp_path).runs.seed.nunique() == 3

    def table(name):
        return pd.read_csv(tmp_path / "tables" / f"{name}.csv", thousands=",")

    laterals = table("laterals")
    assert list(laterals["measured"]) == pytest.approx(list(np.exp(-laterals["β′σ"])), rel=0.03)
    assert laterals["β′σ"][0] == pytest.approx(1, abs=0.02)
    weights = table("table-2-weights")
    assert weights["f = 1"].max() < 2e-3
    assert np.median(weights["f = 1"] / weights["f = 5"]) == pytest.approx(25, rel=0.3)
    cost = table("cost").set_index(["rule", "m"]).flops
    for m in (2, 32):
        assert cost["APRL", m] == pytest.approx(2 * (m - 1) * 64 + 5 * 64 + 7 * m, rel=0.1)
        assert cost["Sanger", m] == pytest.approx(6 * m * 64, rel=0.1)
    captured = table("drift").set_index("rule")["captured, at the end"]
    assert captured["frozen APRL"] < 0.1 and min(captured["growing APRL"], captured["APEX"]) > 0.85
    steps = {name: set(table(name).steps) for name in ("cost", "drift", "alignment", "laterals")}
    assert list(steps.values()) == [{"constant"}, {"adaptive"}, {"adaptive", "decaying"}, {"published"}]
    least = table("alignment").set_index("rule")["least alignment"]
    assert least["Földiák"] < 0.9 < 0.99 < least["Sanger"]


def test_a_diverged_run_is_missing_everywhere():
    keys = {"algorithm": "sanger", "problem": "wine"}
    runs = pd.DataFrame(
        {**keys, "seed": [0, 1], "status": ["diverged", "converged"], "rows": 10, "flops": 7.0}
    )
    curves = pd.DataFrame({**keys, "seed": [0, 1, 1], "samples": [10, 10, 20], "error": [0.5, 0.4, 0.3]})
    components = pd.DataFrame({**keys, "seed": 1, "component": [1, 2], "alignment": [0.9, 0.8]})
    found = Runs(Results(runs.assign(components=2), curves, components), "sanger[gain=1]", "wine")
    np.testing.assert_array_equal(found.final("flops"), [np.nan, 7])
    np.testing.assert_array_equal(found.at("error", [1, 2]), [[np.nan, np.nan], [0.4, 0.3]])
    np.testing.assert_array_equal(found.within("error", "samples", [19, 19]), [np.nan, 0.4])
    np.testing.assert_array_equal(found.components("alignment"), [[np.nan, np.nan], [0.9, 0.8]])
