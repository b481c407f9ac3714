"""The examples in docs/running.md work as printed."""

import re
from pathlib import Path

from harness.suites import read_suite
from harness.sweeps.plan import make_plan

PAGE = (Path(__file__).parents[2] / "docs" / "running.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks("python"):
        exec(block, names)
    assert len(names["results"].runs) == 20
    assert names["more"].components.shape == (5, 20)
    assert names["pca"].components_.shape == (5, 20)


def test_the_suite_file_is_read(write):
    suite = read_suite(str(write("suite.toml", blocks("toml")[0])))
    assert make_plan(suite.algorithms, suite.problems, suite.seeds, suite.epochs, 1).runs == 4 * 3 * 10
