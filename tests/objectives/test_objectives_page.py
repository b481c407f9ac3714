"""The examples in docs/objectives.md work as printed."""

import re
from pathlib import Path

from algorithms import rules
from harness.families.contract import problems

PAGE = (Path(__file__).parents[2] / "docs" / "objectives.md").read_text(encoding="utf-8")


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "objectives_page"}
    try:
        for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
            exec(block, names)
    finally:
        rules.forget("objectives_page")
        problems.forget("objectives_page")
    assert set(names["results"].runs.status) == {"converged"}


def test_every_built_in_objective_is_listed():
    built_in = [
        name for name, cls in problems.items() if cls.__module__.startswith("harness.families.objectives")
    ]
    assert [name for name in built_in if f"`{name}`" not in PAGE] == []
