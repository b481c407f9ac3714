"""The example in docs/reports.md works as printed."""

import pytest

from tests.conformance.pages import examples


@pytest.mark.slow
def test_the_example_adds_its_section(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script,) = examples("reports.md")[1]
    exec(script, {})
    assert "Gap by seed." in (tmp_path / "paper" / "report.html").read_text(encoding="utf-8")
