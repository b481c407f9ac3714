"""The walk-through's commands work as printed, and the manual's links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
_, PCA, NETWORK = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8").split("\n## ")


@pytest.mark.slow
@pytest.mark.parametrize("section", [PCA, NETWORK], ids=["pca", "network"])
def test_the_commands_make_the_table_shown_and_a_figure(section, learnbench, write, tmp_path):
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", section, re.DOTALL):
        write(name, text)
    # `check` is slow and has tests of its own, and only the last command need write the report.
    for line in re.findall(r"^\$ (?!learnbench check)(.*)", section, re.MULTILINE):
        program, *arguments = shlex.split(line)
        if program == "python":
            subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
        else:
            learnbench(*arguments, *([] if arguments[0] == "report" else ["--no-report"]))
    table = tmp_path / re.search(r"`(\S+/summary-\w+\.tex)`", section)[1]
    shown, made = means(section, " | "), means(table.read_text(encoding="utf-8"), " & ")
    assert len(shown) == 3
    assert made == pytest.approx(shown, rel=0.1)  # rounding can move a run by a checkpoint
    assert list(table.parents[1].glob("figures/*-digits*-samples.png"))


def means(table, separator):
    """The number after each rule's name."""
    rows = [line.split(separator) for line in table.splitlines() if "Mflop" in line and separator in line]
    return [float(re.sub(r"[^\d.]", "", row[1])) for row in rows]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for link in re.findall(r'(?:\]\(|src=")(?!https?:)([\w./#-]+)[)"]', page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
