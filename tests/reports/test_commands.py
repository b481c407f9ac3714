import sys

import pytest

from harness.cli import main
from tests.statistics.simulated import noisy, simulate

FOLDERS = {
    "old": noisy("a", 2e3) + noisy("gone", 2e3),
    "slow": noisy("a", 2e3, seconds_each=3e-6),
    "elsewhere": noisy("a", 2e3, 4, seconds_each=3e-6, machine="far", target=0.01, budget=50_000),
    "disturbed": noisy("a", 2e3, seconds_each=3e-6, busy=True),
    "broken": noisy("a", 2e3, status="diverged"),
    "unrelated": noisy("z", 2e3),
}


@pytest.fixture
def learnbench(monkeypatch, capsys):
    monkeypatch.setattr("harness.sweeps.store.tables.load", lambda folder: simulate(FOLDERS[str(folder)]))

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["learnbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, " ".join("".join(capsys.readouterr()).split())

    return call


@pytest.mark.parametrize(
    ("new", "status", "phrases"),
    [
        ("old", 0, ["No clear regression"]),
        (
            "slow",
            1,
            ["a on digits", "seconds per sample: 3× (2.96 to 3.04)", "Only in the old results: gone"],
        ),
        ("elsewhere", 0, ["Machines differ", "Budgets differ", "Targets differ", "1 old run left out"]),
        ("disturbed", 0, ["seconds per sample: 3×; the machine was busy", "repeat the command"]),
        ("broken", 1, ["broken runs: 0 before, 5 now, of 5"]),
        ("unrelated", 2, ["share no run"]),
    ],
)
@pytest.mark.slow
def test_compare(learnbench, new, status, phrases):
    code, text = learnbench("compare", "old", new)
    assert code == status
    assert [phrase for phrase in phrases if phrase not in text] == []


@pytest.mark.slow
def test_report(learnbench, tmp_path):
    assert learnbench("report", "slow", "--out", tmp_path, "--tables", "latex", "--tables", "csv")[0] == 0
    assert {"report.html", "ranking.tex", "ranking.csv"} <= {file.name for file in tmp_path.rglob("*")}
    code, text = learnbench("report", "slow", "--figures", "jpeg")
    assert code == 2 and "pdf, png, svg" in text
