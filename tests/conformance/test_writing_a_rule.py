"""Every Python example in docs/writing-a-rule.md runs, and its assertions hold."""

import re

import pytest

from tests.conformance.pages import examples, run_script

FILES, SCRIPTS = examples("writing-a-rule.md")


def test_each_plugin_on_the_page_is_checked_by_a_script():
    (checking,) = (script for script in SCRIPTS if "check(" in script)
    assert set(re.findall(r"\w+\.py", checking)) == set(FILES)


@pytest.mark.parametrize("number", range(len(SCRIPTS)))
@pytest.mark.slow
def test_script(number, tmp_path):
    run_script(SCRIPTS[number], FILES, tmp_path)
